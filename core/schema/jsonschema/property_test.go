package jsonschema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	library "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/internal/codectest"
	"github.com/penstock-io/penstock/core/schema/model"
)

var (
	fragments   = []string{`"`, `\`, `\u`, `\ud800`, ",", ":", "{", "}", "[", "]", " ", "\r\n", "\x00", "\x1f", "\xff", "0", "-", ".", "e", "null"}
	someNumbers = strings.Fields(`0 -0 1 2 3 -1 1.0 2.5 1e0 30e-1 0.1 0.10000000000000000001 2.99999999999999999999 1E+2 0e9
		9007199254740993 9007199254740992 9223372036854775807 9223372036854775808 -9223372036854775808 -9223372036854775809 1e19 1e309`)
	someStrings = []string{`""`, `"a"`, `"\u0061"`, `"ab"`, `"żó"`, `"\ud83d\ude00"`, `"\ud83d\u0041"`, `"a\n\"\\\/"`, `"a string of several words, é"`,
		`"2024-02-29"`, `"2023-02-29"`, `"1969-12-31T23:59:59.1234567Z"`, `"2024-01-01t00:00:00-07:30"`, `"2016-12-31T23:59:60Z"`, `"a@b.example"`}
	someKeys = []string{`"a"`, `"b"`, `"c"`, `"\u0061"`, `"é"`, `"\u00e9"`}
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return codectest.Pick(g.Rand, choices...) }

func (g generator) some(most int, one func() string) string {
	parts := make([]string, g.IntN(most+1))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, g.pick(",", " ,\t"))
}

// value leans toward the types that s allows, and may repeat names.
func (g generator) value(s *library.Schema, depth int) string {
	s = resolve(s)
	if choices := alternatives(s); len(choices) > 0 {
		return g.value(codectest.Pick(g.Rand, choices...), depth)
	}
	kind := typeSet(1) << g.IntN(7)
	for tries := 0; tries < 20 && kind&declaredTypes(s) == 0; tries++ {
		kind = 1 << g.IntN(7)
	}
	switch {
	case kind == objects && depth < 4:
		return "{" + g.some(4, func() string {
			key := g.pick(someKeys...)
			name := quoted{raw: []byte(key[1 : len(key)-1])}.appendText(nil)
			return key + g.pick(":", " : ") + g.value(memberSchemas(s, string(name))[0], depth+1)
		}) + "}"
	case kind == arrays && depth < 4:
		_, items := itemSchemas(s)
		return "[" + g.some(3, func() string { return g.value(items, depth+1) }) + "]"
	case kind == texts:
		return g.pick(someStrings...)
	case kind&numbers != 0:
		return g.pick(someNumbers...)
	case kind == booleans:
		return g.pick("true", "false")
	}
	return "null"
}

func (g generator) schema(depth int) string {
	sub := func() string { return g.schema(depth + 1) }
	var keywords string
	switch g.IntN(7 + 4*depth) {
	case 0, 1, 2:
		keywords = fmt.Sprintf(`"type":"object","properties":{"b":%s,"a":%s,"é":{"$ref":"#"}}`, sub(), sub()) +
			g.pick("", `,"required":["a"]`, `,"required":["b","c"]`) +
			g.pick("", "", `,"additionalProperties":false`, `,"additionalProperties":`+g.schema(depth+4))
	case 3:
		keywords = `"type":"array","items":` + sub() + g.pick("", `,"minItems":1`, `,"maxItems":2`, `,"uniqueItems":true`)
	case 4:
		keywords = fmt.Sprintf(`%q:[%s,%s]`, g.pick("anyOf", "oneOf", "oneOf", "allOf"), g.pick(`{"type":"null"}`, sub()), sub())
	case 5:
		keywords = `"type":"object","additionalProperties":` + sub()
	default:
		keywords = g.scalarKeywords()
	}
	if g.IntN(12) == 0 {
		keywords += g.pick(`,"not":{"const":"a"}`, `,"minProperties":2`, `,"patternProperties":{"^c":false}`, `,"multipleOf":2`,
			`,"propertyNames":{"enum":["a"]}`, `,"if":{"required":["a"]},"then":false`, `,"dependencies":{"a":["b"]}`,
			`,"contains":{"type":"null"}`, `,"unevaluatedProperties":false`, `,"prefixItems":[false]`, `,"const":1`)
	}
	return "{" + keywords + "}"
}

func (g generator) scalarKeywords() string {
	switch g.IntN(5) {
	case 0, 1:
		return `"type":` + g.pick(`"integer"`, `"number"`, `["integer","null"]`) +
			g.pick("", fmt.Sprintf(`,%q:%s`, g.pick("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), g.pick(someNumbers...)))
	case 2, 3:
		return `"type":"string"` + g.pick("", `,"minLength":2`, `,"maxLength":1`, `,"pattern":"^a"`, `,"enum":["a","żó"]`,
			`,"format":"date"`, `,"format":"date-time"`, `,"format":"email"`)
	}
	return g.pick(`"type":"boolean"`, `"title":"any"`, `"type":["string","number"]`, `"enum":[1,2.5,"a",null,true,[]]`)
}

func TestAnyJSONAgreesWithEncodingJSON(t *testing.T) {
	g, shape := generator{rand.New(rand.NewPCG(1, 0))}, mustCompile(t, `{"type":"object","properties":{"a":{"$ref":"#"}}}`)
	s := mustCompile(t, "")
	for range 5000 {
		required := codectest.Pick(g.Rand, nil, nil, []string{"a"}, []string{"é", "b"}, []string{"a.b"}, []string{"a.a", "a"})
		validator := codectest.Validator(t, s, required...)
		for _, body := range codectest.Variants(g.Rand, []byte(g.value(shape.compiled, 0)), fragments...) {
			value, _ := library.UnmarshalJSON(bytes.NewReader(body))
			if err := validator.Validate(body); (err == nil) != (json.Valid(body) && has(value, required)) {
				t.Fatalf("%q requiring %q: %v", body, required, err)
			}
		}
	}
}

func has(root any, paths []string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool {
		value := root
		for name := range strings.SplitSeq(path, ".") {
			object, _ := value.(map[string]any)
			value = object[name]
		}
		return value == nil
	})
}

// trial is a schema, and the paths to require of its records.
type trial struct {
	generator
	*schema
	text      string
	required  []string
	validator *validator

	valid, fast, decoded int // bodies
}

func newTrial(tb testing.TB, seed uint64) *trial {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	text := g.pick("{", `{"$schema":"https://json-schema.org/draft/2020-12/schema",`) + g.schema(0)[1:]
	s := mustCompile(tb, text)
	required := codectest.Pick(g.Rand, nil, nil, []string{"a"}, []string{"b.a"})
	if _, err := s.Validator(required); err != nil {
		required = nil
	}
	return &trial{generator: g, schema: s, text: text, required: required, validator: codectest.Validator(tb, s, required...).(*validator)}
}

// agree holds the validator and the decoder to the library.
func (c *trial) agree(t *testing.T, body []byte) {
	err := c.validator.Validate(body)
	if overLimit(err) {
		return
	}
	value, syntaxErr := library.UnmarshalJSON(bytes.NewReader(body))
	if (err == nil) != (syntaxErr == nil && c.compiled.Validate(value) == nil && has(value, c.required)) {
		t.Fatalf("%s\n%q requiring %q: %v", c.text, body, c.required, err)
	}
	scan := c.validator.scan(body)
	accepted := scan.accepts(c.validator.rule)
	if accepted {
		c.fast++
	}
	if err == nil {
		c.valid++
	}
	switch got, err := c.Decode(body, new(model.Arena)); {
	case err == nil && syntaxErr == nil && same(c.columns, got, value):
		c.decoded++
	case err == nil || accepted && !unfitForColumn(err):
		t.Fatalf("%s\n%q decodes to %+v, %v", c.text, body, got, err)
	}
}

// overLimit reports whether a body was refused by a bound that the library lacks.
func overLimit(err error) bool {
	return slices.ContainsFunc([]string{"exponent beyond", codec.TooDeep}, func(cause string) bool {
		return strings.Contains(codectest.Verdict(err), cause)
	})
}

func TestSchemasAgreeWithTheLibrary(t *testing.T) {
	var valid, fast, decoded int
	for seed := range uint64(500) {
		c := newTrial(t, seed)
		for range 12 {
			for _, body := range codectest.Variants(c.Rand, []byte(c.value(c.compiled, 0)), fragments...) {
				c.agree(t, body)
			}
		}
		valid, fast, decoded = valid+c.valid, fast+c.fast, decoded+c.decoded
	}
	if valid < 3000 || fast < valid/2 || decoded < 3000 {
		t.Errorf("only %d bodies were valid, %d of them in one pass, and %d decoded", valid, fast, decoded)
	}
}

func unfitForColumn(err error) bool {
	return slices.ContainsFunc([]string{"UTF-8", "64 bits", "range"}, func(cause string) bool { return strings.Contains(err.Error(), cause) })
}

// same reports whether a value is what encoding/json decoded.
func same(c *column, got *model.Value, want any) bool {
	if !got.Present || want == nil {
		return !got.Present && want == nil
	}
	if c == textColumn {
		again, err := library.UnmarshalJSON(bytes.NewReader(got.Bytes))
		return err == nil && reflect.DeepEqual(again, want)
	}
	switch want := want.(type) {
	case bool:
		return want == (got.Int == 1)
	case json.Number:
		exact, _ := new(big.Rat).SetString(want.String())
		nearest, _ := want.Float64()
		return c.typ.Kind == model.Long && exact.Cmp(big.NewRat(got.Int, 1)) == 0 || c.typ.Kind == model.Double && got.Float == nearest
	case string:
		return sameString(c.typ.Kind, got, want)
	case []any:
		return slices.EqualFunc(got.Items, want, func(item model.Value, want any) bool { return same(c.parts[0], &item, want) })
	}
	object := want.(map[string]any)
	equal := c.typ.Kind == model.Struct || len(got.Items) == 2*len(object)
	for i, field := range c.typ.Fields {
		equal = equal && same(c.parts[i], &got.Items[i], object[field.Name])
	}
	for i := 0; c.typ.Kind == model.Map && i < len(got.Items); i += 2 {
		equal = equal && same(c.parts[0], &got.Items[i+1], object[string(got.Items[i].Bytes)])
	}
	return equal
}

func sameString(kind model.Kind, got *model.Value, want string) bool {
	switch kind {
	case model.Date:
		date, err := time.Parse(time.DateOnly, want)
		return err == nil && date.Unix() == got.Int*secondsPerDay
	case model.Timestamptz:
		instant, err := time.Parse(time.RFC3339, strings.ToUpper(want))
		return err == nil && instant.UnixMicro() == got.Int || strings.Contains(want, "59:60")
	}
	return string(got.Bytes) == want
}

func TestTimesAgreeWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for format, samples := range map[string][]string{
		"date":      {"2024-02-29", "0001-12-31"},
		"date-time": {"2024-02-29T23:59:60Z", "1999-11-30T10:29:59.5+10:30", "2016-12-31T15:59:60.25-08:00"},
	} {
		s := mustCompile(t, `{"type":"string","format":"`+format+`"}`)
		for range 500 {
			for _, text := range codectest.Variants(random, []byte(codectest.Pick(random, samples...)), strings.Split("0123469+-:.Zzt ", "")...) {
				if s.rule.acceptsFormat(text) && s.compiled.Validate(string(text)) != nil {
					t.Fatalf("%q is taken for a %s", text, format)
				}
			}
		}
	}
}

func TestEverySchemaReadsItself(t *testing.T) {
	for seed := range uint64(200) {
		text := generator{rand.New(rand.NewPCG(seed, 1))}.schema(0)
		if problems := Compatible(mustCompile(t, text), mustCompile(t, text)); len(problems) > 0 {
			t.Fatalf("seed %d: %s\n%q", seed, text, problems)
		}
	}
}
