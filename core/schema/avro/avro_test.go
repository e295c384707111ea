package avro

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/schema/internal/codectest"
	"github.com/penstock-io/penstock/core/schema/model"
)

func mustCompile(t testing.TB, text string, references ...model.Reference) *schema {
	t.Helper()
	s, err := compile(model.Definition{Text: text, References: references})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

// record takes each field's name and then its type.
func record(name string, fields ...string) string {
	var written []string
	for pair := range slices.Chunk(fields, 2) {
		written = append(written, fmt.Sprintf(`{"name":%q,"type":%s}`, pair[0], pair[1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(written, ","))
}

func TestTypes(t *testing.T) {
	for text, want := range map[string]string{
		`"long"`:            "long",
		`["null","string"]`: "string",
		`["null","int",` + record("a.P", "x", `"float"`) + `,` + record("b.P", "y", `"a.P"`) + `]`:    "{int:int P:{x:float} P_3:{y:{x:float}}}",
		`{"type":"map","values":{"type":"array","items":{"type":"enum","name":"E","symbols":["A"]}}}`: "map[string][string]",
		record("List", "next", `["null","List"]`, "unit", record("Unit")):                             "{next:binary unit:binary}",
		`{"type":"bytes","logicalType":"decimal","precision":10,"scale":2}`:                           "decimal(10,2)",
		`{"type":"bytes","logicalType":"decimal","precision":39}`:                                     "binary",
		`{"type":"string","logicalType":"uuid"}`:                                                      "uuid",
		`{"type":"string","logicalType":"date"}`:                                                      "string",
		`{"type":"int","logicalType":"date"}`:                                                         "date",
		`{"type":"int","logicalType":"time-millis"}`:                                                  "time",
		`{"type":"long","logicalType":"timestamp-millis"}`:                                            "timestamptz",
		`{"type":"long","logicalType":"local-timestamp-nanos"}`:                                       "timestamp",
	} {
		if got := codectest.Describe(mustCompile(t, text).Type()); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}

func TestRefusalsNameTheFieldAndTheCause(t *testing.T) {
	s := mustCompile(t, record("Order",
		"user", `["null",`+record("User", "id", `["null","long"]`)+`]`,
		"tags", `{"type":"array","items":{"type":"enum","name":"Tag","symbols":["A"]}}`))
	validator := codectest.Validator(t, s, "user.id")
	for want, body := range map[string][]byte{
		"ok": longs(1, 1, 7, 0),
		`field "user.id": is required, and is missing`:                         longs(0, 0),
		`field "user.id": is required, and is null`:                            longs(1, 0, 0),
		`field "user": the union has no branch with this index`:                longs(-1),
		`field "user.id": the body ends before the value does`:                 longs(1, 1),
		`field "tags.1": the enum has no symbol with this index`:               longs(1, 1, 7, 2, 0, 1, 0),
		`field "tags": a block counts more items than the body has bytes left`: longs(1, 1, 7, math.MinInt64, 0),
		"bytes follow the end of the Avro value":                               longs(1, 1, 7, 0, 0),
	} {
		if got := codectest.Verdict(validator.Validate(body)); got != want {
			t.Errorf("%x: %s, want %s", body, got, want)
		}
	}
	for _, path := range []string{"", "other", "user.name", "tags.0", "user.id.x"} {
		if _, err := s.Validator([]string{path}); err == nil {
			t.Errorf("%q can be required", path)
		}
	}
}

func TestValuesMustFitTheirColumns(t *testing.T) {
	const decimal = `{"type":"bytes","logicalType":"decimal","precision":2}`
	for _, c := range []struct {
		schema string
		body   []byte
		want   string
	}{
		{decimal, sized("\x63"), "ok"},
		{decimal, sized(strings.Repeat("\xff", 20) + "\x9d"), "ok"},
		{decimal, sized("\x64"), "has more digits than the decimal's precision"},
		{decimal, sized("\x9c"), "has more digits than the decimal's precision"},
		{decimal, sized("\x01" + strings.Repeat("\x00", 16)), "has more digits than the decimal's precision"},
		{`"string"`, sized("\xff"), "is not valid UTF-8"},
		{`{"type":"string","logicalType":"uuid"}`, sized("x"), "is not a UUID"},
		{`{"type":"int","logicalType":"time-millis"}`, longs(86_400_000), "is not a time of day"},
	} {
		if _, err := mustCompile(t, c.schema).Decode(c.body, new(model.Arena)); codectest.Verdict(err) != c.want {
			t.Errorf("%s, %x: %v, want %s", c.schema, c.body, err, c.want)
		}
	}
}

func TestWorkFollowsTheSizeOfTheBody(t *testing.T) {
	// One value of this has 2^50 fields, and takes no bytes.
	doubling := record("T0", "a", `"null"`)
	for i := range 50 {
		doubling = record(fmt.Sprint("T", i+1), "a", doubling, "b", fmt.Sprintf(`"T%d"`, i))
	}
	s := mustCompile(t, `{"type":"array","items":{"type":"array","items":`+doubling+`}}`)
	body := slices.Concat(longs(100_000), bytes.Repeat(longs(4096, 0), 100_000), longs(0))
	if err := codectest.Validator(t, s).Validate(body); err != nil {
		t.Error(err)
	}
	if _, err := s.Decode(body, new(model.Arena)); !strings.Contains(codectest.Verdict(err), "too many values") {
		t.Errorf("decoding: %v", err)
	}

	list := codectest.Validator(t, mustCompile(t, record("List", "next", `["null","List"]`)))
	for depth, valid := range map[int]bool{model.MaxDepth: true, model.MaxDepth + 1: false} {
		if err := list.Validate(append(bytes.Repeat(longs(1), depth-1), 0)); (err == nil) != valid {
			t.Errorf("depth %d: %v", depth, err)
		}
	}
}

func TestReferencesAndLayout(t *testing.T) {
	references := []model.Reference{
		{Name: "geo.Zip", Text: `{"type":"fixed","name":"Zip","namespace":"geo","size":5}`},
		{Name: "geo.Address", Text: "\uFEFF" + record("geo.Address", "zip", `"Zip"`)},
	}
	text := "\uFEFF{\r\n\"fields\": [{\"type\": \"geo.Address\", \"name\": \"home\"},\r\n" +
		`{"default": 1, "type": {"type": "int"}, "name": "age"}], "name": "User", "type": "record"}` + "\r\n"
	s := mustCompile(t, text, references...)
	want := `{"type":"record","name":"User","fields":[{"name":"home","type":"geo.Address"},{"name":"age","type":"int","default":1}]}`
	if s.Canonical() != want || codectest.Describe(s.Type()) != "{home:{zip:binary} age:int}" {
		t.Errorf("%s is %s", s.Canonical(), codectest.Describe(s.Type()))
	}
	if got := codectest.Describe(mustCompile(t, `["geo.Address","geo.Zip"]`, references...).Type()); got != "{Address:{zip:binary} Zip:binary}" {
		t.Errorf("a union of references is %s", got)
	}
	deep := strings.Repeat(`{"type":"array","items":`, 70) + `"int"` + strings.Repeat("}", 70)
	for _, bad := range []string{"", text, `{"type":"record"}`, `"int" x`, deep, `"int"` + strings.Repeat(" ", 1<<20)} {
		if _, err := Compile(model.Definition{Text: bad}); err == nil {
			t.Errorf("%.80q compiles", bad)
		}
	}
}

func TestCompatible(t *testing.T) {
	old := record("R", "a", `"int"`)
	for _, c := range []struct {
		reader, writer string
		compatible     bool
	}{
		{record("R", "a", `"int"`, "b", `"int","default":0`), old, true},
		{record("R", "a", `"int"`, "b", `"int"`), old, false},
		{record("R", "b", `"int","aliases":["a"]`), old, true},
		{record("R"), old, true},
		{record("S", "a", `"int"`), old, false},
		{record("R", "a", `["null","long"]`), old, true},
		{old, record("R", "a", `"long"`), false},
		{old, record("R", "a", `["null","int"]`), false},
		{`{"type":"enum","name":"E","symbols":["A"]}`, `{"type":"enum","name":"E","symbols":["A","B"]}`, false},
		{`{"type":"enum","name":"E","symbols":["A"],"default":"A"}`, `{"type":"enum","name":"E","symbols":["A","B"]}`, true},
	} {
		if problems := Compatible(mustCompile(t, c.reader), mustCompile(t, c.writer)); (len(problems) == 0) != c.compatible {
			t.Errorf("%s reading %s: %q", c.reader, c.writer, problems)
		}
	}
}

// event returns a record of twenty fields and about 1 KiB.
func event(t testing.TB) (*schema, []byte) {
	fields := []string{"id", `{"type":"string","logicalType":"uuid"}`, "labels", `{"type":"map","values":"long"}`}
	body := slices.Concat(sized("123e4567-e89b-12d3-a456-426614174000"), longs(2), sized("a"), longs(1), sized("b"), longs(2, 0))
	for i := range 9 {
		fields = append(fields, fmt.Sprint("text", i), `["null","string"]`, fmt.Sprint("count", i), `"long"`)
		body = slices.Concat(body, longs(1), sized(strings.Repeat("x", 100)), longs(1_700_000_000_000))
	}
	return mustCompile(t, record("Event", fields...)), body
}

func TestNoAllocation(t *testing.T) {
	s, body := event(t)
	codectest.CheckNoAllocation(t, s, body, "id", "text8")
}

func BenchmarkEvent(b *testing.B) {
	s, body := event(b)
	codectest.Benchmark(b, s, body, "id", "text8")
}
