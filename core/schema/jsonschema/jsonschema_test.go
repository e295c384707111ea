package jsonschema

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/schema/internal/codectest"
	"github.com/penstock-io/penstock/core/schema/model"
)

func mustCompile(t testing.TB, text string, references ...model.Reference) *schema {
	t.Helper()
	s, err := Compile(model.Definition{Text: text, References: references})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s.(*schema)
}

func TestTypes(t *testing.T) {
	for _, c := range [][2]string{
		{``, "none"},
		{`{"type":"object"}`, "none"},
		{`{"type":["integer","null"]}`, "long"},
		{`{"oneOf":[{"type":"null"},{"type":"number"}]}`, "double"},
		{`{"type":"array","items":{"type":"string","format":"date"}}`, "[date]"},
		{`{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"string","format":"date-time"}`, "timestamptz"},
		{`{"type":"object","additionalProperties":{"type":"boolean"}}`, "map[string]boolean"},
		{`{"properties":{"z":{"enum":["a"]},"next":{"$ref":"#"},"either":{"type":["string","integer"]}}}`, "{z:string next:string either:string}"},
	} {
		if got := codectest.Describe(mustCompile(t, c[0]).Type()); got != c[1] {
			t.Errorf("%s is %s, want %s", c[0], got, c[1])
		}
	}
}

func TestRefusalsNameTheFieldAndTheCause(t *testing.T) {
	s := mustCompile(t, `{"type":"object","additionalProperties":false,"properties":{
		"user":{"oneOf":[{"type":"null"},{"type":"object","required":["name"],"properties":{"age":{"type":"integer","minimum":0}}}]},
		"tags":{"type":"array","items":{"enum":["a"]}},"mail":{"type":"string","format":"email"},"id":{}}}`)
	validator := codectest.Validator(t, s, "id")
	for _, c := range [][2]string{
		{`{"id":null,"\u0069d":1}`, "ok"},
		{`{"id":1,"id":null}`, `field "id": is required, and is null`},
		{`{}`, `field "id": is required, and is missing`},
		{`{"id":1,"user":{}}`, `field "user.name": is required, and is missing`},
		{`{"id":1,"user":"secret"}`, `field "user": must be object, not string`},
		{`{"id":1,"user":{"name":1,"age":-77}}`, `field "user.age": violates the schema's minimum`},
		{`{"id":1,"tags":["a","secret"]}`, `field "tags.1": is not one of the values that the schema lists`},
		{`{"id":1,"mail":"secret"}`, `field "mail": is not a valid email`},
		{`{"id":1,"other":1}`, `field "other": is not allowed by the schema`},
		{`{"id":1} x`, "not valid JSON: expected the end of the body at byte 9"},
		{`{"id":"a`, "not valid JSON: it ends before the end of a string"},
		{`{"id":1e999999999999}`, "a number has more than 400 characters, or an exponent beyond 400"},
		{`{"id":` + strings.Repeat("[", 63) + strings.Repeat("]", 63) + `}`, "ok"},
		{`{"id":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`, "nested more than 64 levels deep"},
	} {
		if got := codectest.Verdict(validator.Validate([]byte(c[0]))); got != c[1] {
			t.Errorf("%s: %s, want %s", c[0], got, c[1])
		}
	}
	for _, path := range []string{"", "other", "mail.x", "user..age"} {
		if _, err := s.Validator([]string{path}); err == nil {
			t.Errorf("%q can be required", path)
		}
	}
	if _, err := s.Decode([]byte(`{"user":{"age":1.5}}`), new(model.Arena)); codectest.Verdict(err) != `field "user.age": is not an integer of 64 bits` {
		t.Errorf("decoding: %v", err)
	}
}

func TestMoreRequiredFieldsThanBits(t *testing.T) {
	var required, members []string
	for i := range 70 {
		required, members = append(required, fmt.Sprint("f", i)), append(members, fmt.Sprintf(`"f%d":1`, i))
	}
	validator := codectest.Validator(t, mustCompile(t, ""), required...)
	for count, want := range map[int]string{70: "ok", 69: `field "f69": is required, and is missing`} {
		if got := codectest.Verdict(validator.Validate([]byte("{" + strings.Join(members[:count], ",") + "}"))); got != want {
			t.Errorf("%d members: %s", count, got)
		}
	}
}

func TestReferencesAndLayout(t *testing.T) {
	references := []model.Reference{
		{Name: "urn:example:zip", Text: `{"type":"integer"}`},
		{Name: "types/address.json", Text: "\uFEFF" + `{"properties":{"zip":{"$ref":"urn:example:zip"}}}`},
	}
	for _, id := range []string{"", `"$id":"https://schemas.invalid/v1/user.json",`} {
		s := mustCompile(t, "\uFEFF{\r\n"+id+` "properties": {"home": {"$ref": "types/address.json"}}}`+"\r\n", references...)
		if s.Canonical() != "{"+id+`"properties":{"home":{"$ref":"types/address.json"}}}` || codectest.Describe(s.Type()) != "{home:{zip:long}}" {
			t.Errorf("%s is %s", s.Canonical(), codectest.Describe(s.Type()))
		}
	}
}

func TestSchemasThatAreRefused(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	doubling := `"d40":{"type":"null"}`
	for i := range 40 {
		doubling += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/definitions/d%d"},{"$ref":"#/definitions/d%[2]d"}]}`, i, i+1)
	}
	for _, c := range [][2]string{
		{`{"type":`, "not valid JSON"},
		{`{"type":"text"}`, "type"},
		{`{"$ref":"file://` + file + `"}`, "nothing is fetched"},
		{`{"$schema":"file://` + file + `"}`, "nothing is fetched"},
		{`{"minimum":1e999999}`, "exponent"},
		{`{"properties":{"a":{"not":{"$ref":"#/properties/a"}}}}`, "loop"},
		{`{"$ref":"#/definitions/d0","definitions":{` + doubling + `}}`, "expand too far"},
		{`{"anyOf":[` + strings.Repeat("{},", maxSubschemas) + `{}]}`, "subschemas"},
		{`{"$schema":"https://json-schema.org/draft/2020-12/schema","items":{"$dynamicRef":"#"}}`, "not supported"},
	} {
		if _, err := Compile(model.Definition{Text: c[0]}); !strings.Contains(codectest.Verdict(err), c[1]) {
			t.Errorf("%.80s: %v, want %s", c[0], err, c[1])
		}
	}
}

func TestWorkFollowsTheSizeOfTheBody(t *testing.T) {
	validator := codectest.Validator(t, mustCompile(t, `{"allOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"}}]}`))
	for depth, want := range map[int]string{5: "ok", 60: "too much work"} {
		if got := codectest.Verdict(validator.Validate([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)))); !strings.Contains(got, want) {
			t.Errorf("depth %d: %s", depth, got)
		}
	}
	var properties []string
	for i := range 100 {
		properties = append(properties, fmt.Sprintf(`"p%d":{}`, i))
	}
	wide := mustCompile(t, `{"type":"array","items":{"properties":{`+strings.Join(properties, ",")+`}}}`)
	if _, err := wide.Decode([]byte("["+strings.Repeat("{},", 10_000)+"{}]"), new(model.Arena)); !strings.Contains(codectest.Verdict(err), "too many values") {
		t.Errorf("decoding: %v", err)
	}
}

func TestAHugeBodyIsNotDecodedInFull(t *testing.T) {
	many := "[" + strings.Repeat("0,", maxJudgedValues) + "0]"
	branches := strings.Repeat(`{"minimum":1},`, 99) + `{"minimum":1}`
	for _, c := range []struct{ schema, body, want string }{
		{`{"items":{"type":"integer"}}`, many, "ok"},
		{`{"items":{"type":"string"}}`, many, "over 100,000 values"},
		{`{"uniqueItems":true}`, `["` + many + `"]`, "ok"},
		{`{"items":{"anyOf":[` + branches + `]}}`, "[" + strings.Repeat("0,", 10_000) + "0]" + strings.Repeat(" ", 2<<20), "too much work"},
	} {
		validator := codectest.Validator(t, mustCompile(t, c.schema))
		if got := codectest.Verdict(validator.Validate([]byte(c.body))); !strings.Contains(got, c.want) {
			t.Errorf("%.40s: %s, want %s", c.schema, got, c.want)
		}
	}
}

func TestCompatible(t *testing.T) {
	open := func(properties string) string { return `{"type":"object","properties":{` + properties + `}}` }
	closed := func(properties, required string) string {
		return `{"type":"object","additionalProperties":false,"required":[` + required + `],"properties":{` + properties + `}}`
	}
	const a, b, text = `"a":{"type":"string"}`, `"a":{"type":"string"},"b":{"type":"integer"}`, `{"type":"string"}`
	for _, c := range []struct{ reader, writer, want string }{
		{open(b), open(a), "PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL"},
		{open(a + `,"b":{}`), open(a), ""},
		{open(a), open(b), ""},
		{closed(b, ""), closed(a, ""), ""},
		{closed(b, `"b"`), closed(a, ""), "REQUIRED_ATTRIBUTE_ADDED"},
		{closed(a+`,"b":{"default":1}`, `"b"`), closed(a, ""), ""},
		{closed(a, ""), closed(a, `"a"`), ""},
		{closed(a, ""), closed(b, ""), "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL"},
		{closed(a, ""), open(a), "ADDITIONAL_PROPERTIES_REMOVED"},
		{open(a), closed(a, ""), ""},
		{open(a), `{"type":"object","additionalProperties":` + text + `}`, ""},
		{open(`"a":{"type":"integer"}`), open(a), "TYPE_CHANGED at #/properties/a"},
		{`{"type":"number"}`, `{"type":"integer"}`, ""},
		{`{"type":"integer"}`, `{"type":"number"}`, "TYPE_NARROWED"},
		{`{"type":"string","maxLength":1}`, `{"type":"string","maxLength":2}`, "MAX_LENGTH_DECREASED"},
		{`{"type":"number","minimum":1,"multipleOf":2}`, `{"type":"number","minimum":2,"multipleOf":4}`, ""},
		{`{"type":"number","minimum":1}`, `{"type":"number"}`, "MINIMUM_ADDED"},
		{`{"enum":["a","b"]}`, `{"enum":["a"]}`, ""},
		{`{"enum":["a"]}`, `{"enum":["a","b"]}`, "ENUM_ARRAY_NARROWED"},
		{`{"oneOf":[{"type":"null"},` + text + `]}`, text, ""},
		{`{"oneOf":[{"type":"null"},` + text + `]}`, `{"type":["string","null"]}`, ""},
		{text, `{"oneOf":[{"type":"null"},` + text + `]}`, "TYPE_CHANGED"},
		{`{"anyOf":[{"type":"null"},{"type":"integer"}]}`, text, "COMBINED_TYPE_SUBSCHEMAS_CHANGED"},
		{`{"type":"array","items":` + text + `}`, `{"type":"array"}`, "TYPE_CHANGED at #/items"},
		{open(`"next":{"$ref":"#"}`), open(a + `,"next":{"$ref":"#"}`), ""},
	} {
		problems := Compatible(mustCompile(t, c.reader), mustCompile(t, c.writer))
		if got := strings.Join(problems, "; "); !strings.HasPrefix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s reading %s: %q, want %q", c.reader, c.writer, got, c.want)
		}
	}
}

// event returns a record of twenty members and about 1 KiB.
func event(t testing.TB) (*schema, []byte) {
	properties := `"time":{"type":"string","format":"date-time"},"tags":{"type":"array","items":{"enum":["a","é"]}}`
	members := `"time":"2024-02-29T12:00:00.123Z","tags":["a","\u00e9"]`
	for i := range 9 {
		properties += fmt.Sprintf(`,"text_%d":{"type":["string","null"]},"count_%[1]d":{"type":"integer","minimum":0}`, i)
		members += fmt.Sprintf(`,"text_%d":%q,"count_%[1]d":1234567`, i, strings.Repeat("x", 78))
	}
	return mustCompile(t, `{"type":"object","required":["time"],"properties":{`+properties+`}}`), []byte("{" + members + "}")
}

func TestNoAllocation(t *testing.T) {
	s, body := event(t)
	codectest.CheckNoAllocation(t, s, body, "text_8")
	codectest.CheckNoAllocation(t, mustCompile(t, ""), body, "time", "text_8")
}

func BenchmarkEvent(b *testing.B) {
	s, body := event(b)
	b.Run("schema", func(b *testing.B) { codectest.Benchmark(b, s, body, "text_8") })
	b.Run("any", func(b *testing.B) { codectest.Benchmark(b, mustCompile(b, ""), body, "time", "text_8") })
}
