package protobuf

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

// encode turns the text format into the wire format.
func encode(t testing.TB, s *schema, text string) []byte {
	t.Helper()
	m := dynamicpb.NewMessage(s.message.descriptor)
	if err := (prototext.UnmarshalOptions{AllowPartial: true}).Unmarshal([]byte(text), m); err != nil {
		t.Fatal(err)
	}
	body, err := proto.MarshalOptions{AllowPartial: true, Deterministic: true}.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

func TestViolationsNameTheFieldAndTheCause(t *testing.T) {
	proto3, proto2 := compileFixture(t, "proto3"), compileFixture(t, "proto2")
	for _, c := range []struct {
		schema   *schema
		required []string
		body     []byte
		want     string
	}{
		{proto3, []string{"f_int32"}, encode(t, proto3, "f_int32: 0"),
			`field "f_int32": is required, and missing: proto3 omits a zero value from the wire, unless the field is declared optional`},
		{proto3, []string{"f_int32"}, []byte("\x18\x00"), "<nil>"},
		{proto3, []string{"note"}, encode(t, proto3, `note: ""`), "<nil>"},
		{proto3, []string{"note", "part.total"}, encode(t, proto3, `note: "a" part {}`), `field "part.total": is required, and missing`},
		{proto3, []string{"longs"}, []byte("\xc2\x01\x00"), `field "longs": is required, and empty`},
		{proto3, nil, []byte("\x92\x01\x03\x0a\x01\xff"), `field "part.name": is not valid UTF-8`},
		{proto3, nil, []byte("\x72\x05abc"), `field "f_string": is cut short`},
		{proto3, nil, []byte("\xca\x01\x03abc"), `field "floats": has a packed value that is cut short or malformed`},
		{proto3, nil, []byte("\xc2\x01\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02"), `field "longs": has a packed value that is cut short or malformed`},
		{proto3, nil, []byte("\x18\x01\x00"), "bytes that are no field's tag, where kinds.All should go on or end"},
		{proto3, nil, []byte("\xca\x02\x09"), "the unknown field 41 of kinds.All is cut short"},
		{proto2, nil, encode(t, proto2, `id: 1 pairs {left: "a"}`), `field "pairs.right": is required, and missing`},
	} {
		if got := fmt.Sprint(mustValidator(t, c.schema, c.required...).Validate(c.body)); got != c.want {
			t.Errorf("%x: got %s, want %s", c.body, got, c.want)
		}
	}
	for path, want := range map[string]string{
		"part.nope": `kinds.All.Part has no field "nope"`,
		"list.name": "kinds.All.list is not a single message",
	} {
		if _, err := proto3.Validator([]string{path}); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("requiring %s: got %v, want %s", path, err, want)
		}
	}
}

func TestMoreRequiredFieldsThanBits(t *testing.T) {
	const count = 70
	for _, label := range []string{"optional", "required"} {
		var text strings.Builder
		var required []string
		var fields [][]byte
		for n := 1; n <= count; n++ {
			fmt.Fprintf(&text, "%s int32 f%d = %d;", label, n, n)
			fields = append(fields, append(protowire.AppendTag(nil, protowire.Number(n), protowire.VarintType), 1))
			if label == "optional" {
				required = append(required, fmt.Sprint("f", n))
			}
		}
		validator := mustValidator(t, compileText(t, "message M {"+text.String()+"}"), required...)
		if err := validator.Validate(bytes.Join(fields, nil)); err != nil {
			t.Fatal(err)
		}
		for i := range fields {
			body := append(bytes.Join(fields[:i], nil), bytes.Join(fields[i+1:], nil)...)
			if got, want := fmt.Sprint(validator.Validate(body)), fmt.Sprintf(`field "f%d": %s`, i+1, causeMissing); got != want {
				t.Fatalf("%s: got %s, want %s", label, got, want)
			}
		}
	}
}

func TestNestingEndsAtMaxDepth(t *testing.T) {
	s := compileText(t, `syntax = "proto3"; message M { M next = 1; }`)
	var body []byte
	for depth := 1; depth <= model.MaxDepth+1; depth++ {
		_, decodeErr := s.Decode(body, new(model.Arena))
		_, valid, _ := unmarshal(s.message.descriptor, body)
		if err := mustValidator(t, s).Validate(body); valid != (depth <= model.MaxDepth) || valid != (err == nil) || valid != (decodeErr == nil) {
			t.Fatalf("at depth %d the library accepts: %t; Validate: %v; Decode: %v", depth, valid, err, decodeErr)
		}
		body = protowire.AppendBytes([]byte{0x0a}, body)
	}
}

func TestLogicalTypes(t *testing.T) {
	s := compileText(t, `syntax = "proto3";
		import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
		import "google/type/date.proto"; import "google/type/timeofday.proto";
		message M {
			google.protobuf.Timestamp at = 1; google.type.Date day = 2; google.type.TimeOfDay time = 3;
			google.protobuf.Int32Value wrapped = 4; uint64 big = 5; uint32 wide = 6; M self = 7;
		}`)
	for i, want := range []model.Kind{model.Timestamptz, model.Date, model.Time, model.Int, model.Decimal, model.Long, model.Binary} {
		if got := s.Type().Fields[i]; got.Type.Kind != want {
			t.Errorf("%s has kind %d, want %d", got.Name, got.Type.Kind, want)
		}
	}
	for text, want := range map[string]string{
		"": "{at:null day:null time:null wrapped:null big:0 wide:0 self:null}",
		"at {seconds: -1 nanos: 5000} day {year: 1969 month: 12 day: 31} time {hours: 1 nanos: 1000} wrapped {}" +
			"big: 18446744073709551615 wide: 4294967295 self {wide: 65}": `{at:-999995 day:-1 time:3600000001 wrapped:0 big:18446744073709551615 wide:4294967295 self:"0A"}`,
		"at {nanos: -1} day {year: 2025 month: 2 day: 29} time {hours: 24}": "{at:null day:null time:null wrapped:null big:0 wide:0 self:null}",
	} {
		value, err := s.Decode(encode(t, s, text), new(model.Arena))
		if err != nil {
			t.Fatal(err)
		}
		if got := show(s.Type(), value); got != want {
			t.Errorf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func countFields(t *model.Type) (count int) {
	for _, f := range t.Fields {
		count += 1 + countFields(f.Type)
	}
	return count
}

func TestTypesAndValuesAreBounded(t *testing.T) {
	text := `syntax = "proto3";`
	for i := range 40 {
		text += fmt.Sprintf("message M%d { M%d a = 1; M%[2]d b = 2; }", i, i+1)
	}
	if got := countFields(compileText(t, text+"message M40 { int32 n = 1; }").Type()); got != maxLayoutFields {
		t.Errorf("a schema that doubles 40 times has %d fields", got)
	}
	s := compileText(t, `syntax = "proto3"; import "google/type/postal_address.proto";
		message M { repeated google.type.PostalAddress wide = 1; }`)
	_, err := s.Decode(bytes.Repeat([]byte("\x0a\x00"), 50_000), new(model.Arena))
	if fmt.Sprint(err) != codec.TooManyValues {
		t.Errorf("a body of empty messages: got %v", err)
	}
}

// event returns a record of about 1 KiB, in 45 fields.
func event(t testing.TB) (*schema, []byte) {
	s := compileText(t, `syntax = "proto3"; import "google/protobuf/timestamp.proto";
		message Event {
			string user_id = 1; string event_type = 2; google.protobuf.Timestamp timestamp = 3; string url = 4;
			uint64 session = 5; Kind kind = 6; repeated Item items = 7; map<string, string> labels = 8;
			repeated int64 marks = 9; string text = 10;
			message Item { string sku = 1; int32 count = 2; double price = 3; }
			enum Kind { NONE = 0; CLICK = 1; }
		}`)
	return s, encode(t, s, `user_id: "user-1234567" event_type: "checkout" timestamp {seconds: 1700000000 nanos: 5000000}
		url: "https://shop.example/cart/checkout?step=2&campaign=winter" session: 981273981273 kind: CLICK
		labels {key: "region" value: "eu-west"} labels {key: "device" value: "phone"} labels {key: "app" value: "4.12.0"}
		marks: [1, 200, 30000, 4000000, 5, 600] text: "`+strings.Repeat("lorem ipsum ", 58)+`"`+
		strings.Repeat(` items {sku: "sku-0000001234" count: 2 price: 19.5}`, 6))
}

func TestRecordsCostNoAllocation(t *testing.T) {
	s, body := event(t)
	validator := mustValidator(t, s, "user_id", "timestamp.seconds")
	var arena model.Arena
	allocations := testing.AllocsPerRun(100, func() {
		arena.Reset()
		if _, err := s.Decode(body, &arena); err != nil || validator.Validate(body) != nil {
			t.Fatal("the event is refused")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for each record", allocations)
	}
}

func BenchmarkValidate(b *testing.B) {
	s, body := event(b)
	validator := mustValidator(b, s, "user_id", "event_type", "timestamp")
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		if err := validator.Validate(body); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	s, body := event(b)
	var arena model.Arena
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		arena.Reset()
		if _, err := s.Decode(body, &arena); err != nil {
			b.Fatal(err)
		}
	}
}
