package avro

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	library "github.com/twmb/avro"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/internal/codectest"
	"github.com/penstock-io/penstock/core/schema/model"
)

type generator struct {
	*rand.Rand
	named int
}

func (g *generator) record(depth int) string {
	g.named++
	name, fields := fmt.Sprint("R", g.named), []string{}
	for i := range 1 + g.IntN(4) {
		fields = append(fields, fmt.Sprintf(`{"name":"f%d","type":%s}`, i, g.schema(depth+1, name)))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"namespace":"test","fields":[%s]}`, name, strings.Join(fields, ","))
}

func (g *generator) schema(depth int, enclosing string) string {
	g.named++
	switch choice := g.IntN(14 + 6*depth); choice {
	case 0, 1:
		return g.record(depth)
	case 2, 3:
		return `{"type":"array","items":` + g.schema(depth+1, enclosing) + `}`
	case 4:
		return `{"type":"map","values":` + g.schema(depth+1, enclosing) + `}`
	case 5:
		return `["null",` + g.record(depth) + `]`
	case 6:
		return codectest.Pick(g.Rand, `["string","null"]`, `["null","long","string"]`, `["int","boolean"]`, `["null","`+enclosing+`"]`)
	case 7:
		return fmt.Sprintf(`{"type":"enum","name":"E%d","symbols":["A","B","C"]}`, g.named)
	case 8:
		return fmt.Sprintf(`{"type":"fixed","name":"F%d",%s}`, g.named, codectest.Pick(g.Rand,
			`"size":0`, `"size":3`, `"size":16,"logicalType":"uuid"`, `"size":4,"logicalType":"decimal","precision":9,"scale":2`))
	case 9, 10, 11:
		return codectest.Pick(g.Rand, `{"type":"int","logicalType":"date"}`, `{"type":"int","logicalType":"time-millis"}`,
			`{"type":"long","logicalType":"time-micros"}`, `{"type":"long","logicalType":"timestamp-millis"}`,
			`{"type":"long","logicalType":"timestamp-nanos"}`, `{"type":"long","logicalType":"local-timestamp-micros"}`,
			`{"type":"string","logicalType":"uuid"}`, `{"type":"bytes","logicalType":"decimal","precision":38,"scale":3}`)
	}
	return codectest.Pick(g.Rand, `"null"`, `"boolean"`, `"int"`, `"long"`, `"float"`, `"double"`, `"bytes"`, `"string"`)
}

func (g *generator) noise(size int) []byte {
	noise := make([]byte, size)
	for i := range noise {
		noise[i] = byte(g.Uint32())
	}
	return noise
}

func sized(content string) []byte { return append(longs(int64(len(content))), content...) }

func longs(values ...int64) (body []byte) {
	for _, value := range values {
		body = binary.AppendVarint(body, value)
	}
	return body
}

func (g *generator) body(n *node, depth int) (body []byte) {
	switch n.kind {
	case kindBoolean:
		return []byte{byte(g.IntN(2))}
	case kindInt:
		return longs(int64(int32(g.Uint32()) >> g.IntN(32)))
	case kindLong:
		return longs(int64(g.Uint64()) >> g.IntN(64))
	case kindFloat:
		return g.noise(4)
	case kindDouble:
		return g.noise(8)
	case kindFixed:
		return g.noise(n.size)
	case kindBytes:
		return sized(string(g.noise(g.IntN(18))))
	case kindString:
		if n.logical != "" {
			return sized(uuid.UUID(g.noise(16)).String())
		}
		return sized(codectest.Pick(g.Rand, "", "a", "żółw", "a longer string"))
	case kindEnum:
		return longs(g.Int64N(3))
	case kindUnion:
		index := g.IntN(len(n.branches)) * min(max(6-depth, 0), 1)
		return append(longs(int64(index)), g.body(n.branches[index], depth+1)...)
	case kindRecord:
		for _, f := range n.fields {
			body = append(body, g.body(f.node, depth+1)...)
		}
	case kindArray, kindMap:
		for range g.IntN(3) {
			count, block := 1+g.Int64N(3), []byte{}
			for range count {
				if n.kind == kindMap {
					block = append(block, sized(codectest.Pick(g.Rand, "a", "b", "c", "d"))...)
				}
				block = append(block, g.body(n.element, depth+1)...)
			}
			body = slices.Concat(body, codectest.Pick(g.Rand, longs(count), longs(-count, int64(len(block)))), block)
		}
		body = append(body, 0)
	}
	return body
}

// trial is a random schema, and a path to require of its records.
type trial struct {
	generator
	*schema
	text, path        string
	validator, strict model.Validator // strict is nil if the schema has no such path
}

func newTrial(tb testing.TB, seed uint64) *trial {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	text := g.record(0)
	s := mustCompile(tb, text)
	c := &trial{generator: g, schema: s, text: text, path: codectest.Pick(g.Rand, "f0", "f1", "f0.f0", "f1.f0"), validator: codectest.Validator(tb, s)}
	if strict, err := s.Validator([]string{c.path}); err == nil {
		c.strict = strict
	}
	return c
}

// agree holds the validators and the decoder to the library, and reports whether the body decoded.
func (c *trial) agree(t *testing.T, body []byte) bool {
	err := c.validator.Validate(body)
	if strings.Contains(codectest.Verdict(err), codec.TooDeep) {
		return false
	}
	var want any
	rest, libraryErr := c.parsed.Decode(body, &want)
	valid := libraryErr == nil && len(rest) == 0
	if (err == nil) != valid {
		t.Fatalf("%s\n%x: %v; the library: %v, %d bytes left", c.text, body, err, libraryErr, len(rest))
	}
	if c.strict != nil && (c.strict.Validate(body) == nil) != (valid && has(want, c.path)) {
		t.Fatalf("%s\n%v requiring %s: %v", c.text, want, c.path, c.strict.Validate(body))
	}
	got, err := c.Decode(body, new(model.Arena))
	if err == nil && (!valid || !same(c.columns, got, want)) || err != nil && valid && !unfitForColumn(err) {
		t.Fatalf("%s\n%x: %+v, %v; the library: %v, %v", c.text, body, got, err, want, libraryErr)
	}
	return err == nil
}

func TestAgreesWithTheLibrary(t *testing.T) {
	fragments := []string{"\x00", "\x01", "\x02", "\x80", "\x80\x80\x80\x80\x80\x00", string(longs(math.MinInt64)),
		string(longs(math.MaxInt64)), string(longs(1 << 31)), string(longs(4096)), string(longs(4097))}
	decoded, refused := 0, 0
	for seed := range uint64(600) {
		c := newTrial(t, seed)
		for range 8 {
			for _, body := range codectest.Variants(c.Rand, c.body(c.root, 0), fragments...) {
				if c.agree(t, body) {
					decoded++
				} else {
					refused++
				}
			}
		}
	}
	if decoded < 5000 || refused < 5000 {
		t.Errorf("only %d bodies decoded, and %d were refused", decoded, refused)
	}
}

func has(value any, path string) bool {
	for name := range strings.SplitSeq(path, ".") {
		record, _ := value.(map[string]any)
		value = record[name]
	}
	return value != nil
}

func unfitForColumn(err error) bool {
	return slices.ContainsFunc([]string{"UTF-8", "UUID", "precision", "time of day", "1970", codec.TooManyValues}, func(cause string) bool {
		return strings.Contains(err.Error(), cause)
	})
}

// same reports whether a value is what the library decoded.
func same(c *column, got *model.Value, want any) bool {
	switch {
	case !got.Present || want == nil:
		return !got.Present && want == nil
	case c.raw:
		return validator{c.node}.Validate(got.Bytes) == nil
	case c.node.kind == kindUnion:
		return slices.ContainsFunc(c.parts, func(part *column) bool {
			if part.node.kind == kindNull {
				return false
			}
			if c.isStruct {
				return same(part, &got.Items[part.slot], want)
			}
			return same(part, got, want)
		})
	}
	equal := true
	switch want := want.(type) {
	case []any:
		return slices.EqualFunc(got.Items, want, func(item model.Value, want any) bool { return same(c.parts[0], &item, want) })
	case map[string]any:
		for i, f := range c.node.fields {
			equal = equal && same(c.parts[i], &got.Items[i], want[f.name])
		}
		for i := 0; c.node.kind == kindMap && i < len(got.Items); i += 2 {
			equal = equal && len(got.Items) == 2*len(want) && same(c.parts[0], &got.Items[i+1], want[string(got.Items[i].Bytes)])
		}
		return equal && (len(want) == 0) == (len(got.Items) == 0)
	}
	return sameScalar(c.typ, got, want)
}

func sameScalar(typ *model.Type, got *model.Value, want any) bool {
	switch want := want.(type) {
	case bool:
		return want == (got.Int == 1)
	case int32:
		return got.Int == int64(want)
	case int64:
		return got.Int == want
	case float32:
		return fmt.Sprint(got.Float) == fmt.Sprint(float64(want))
	case float64:
		return fmt.Sprint(got.Float) == fmt.Sprint(want)
	case string:
		return typ.Kind == model.UUID && uuid.UUID(got.Bytes) == uuid.MustParse(want) || string(got.Bytes) == want
	case []byte:
		return bytes.Equal(got.Bytes, want)
	case [16]byte:
		return bytes.Equal(got.Bytes, want[:])
	case *big.Rat:
		return library.RatFromBytes(got.Bytes, typ.Scale).Cmp(want) == 0
	case time.Duration:
		return got.Int == want.Microseconds()
	case time.Time:
		return typ.Kind == model.Date && got.Int*86400 == want.Unix() || got.Int == want.UnixMicro()
	}
	return false
}

func TestBigDecimalsAgreeWithTheLibrary(t *testing.T) {
	s := mustCompile(t, `{"type":"bytes","logicalType":"big-decimal"}`)
	random, validator := rand.New(rand.NewPCG(1, 0)), codectest.Validator(t, s)
	for _, scale := range []int64{0, 2, -2, 1 << 16, 1<<16 + 1, -1 << 16, -1<<16 - 1} {
		for _, content := range codectest.Variants(random, append(sized("\x01\x02"), longs(scale)...), "\x00", "\x01") {
			_, want := s.parsed.Decode(sized(string(content)), new(any))
			if got := validator.Validate(sized(string(content))); (got == nil) != (want == nil) {
				t.Errorf("%x: %v; the library: %v", content, got, want)
			}
		}
	}
}
