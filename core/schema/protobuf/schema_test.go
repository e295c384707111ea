package protobuf

import (
	"encoding/base64"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/penstock-io/penstock/core/schema/model"
)

const (
	addressText = `syntax = "proto3"; package shop; message Address { string city = 1; }`
	orderText   = `syntax = "proto3"; package shop; import "shop/address.proto";
		// A comment.
		message Line { int32 count = 1; }
		message Order { map<string,Line> lines = 1; message Gift { string to = 1; } optional Address address = 2; }`
)

func compileOrder(t *testing.T, address string) *schema {
	t.Helper()
	compiled, err := Compile(model.Definition{Text: orderText, References: []model.Reference{{Name: "shop/address.proto", Text: address}}})
	if err != nil {
		t.Fatal(err)
	}
	return compiled.(*schema)
}

func TestCanonicalText(t *testing.T) {
	const want = `syntax = "proto3";
package shop;

import "shop/address.proto";

message Line {
  int32 count = 1;
}
message Order {
  map<string, .shop.Line> lines = 1;
  optional .shop.Address address = 2;
  message Gift {
    string to = 1;
  }
}
`
	for _, address := range []string{addressText, Serialized(compileText(t, addressText))} {
		if got := compileOrder(t, address).Canonical(); got != want {
			t.Errorf("got\n%s", got)
		}
	}
}

func TestBothFormsReadBackAsTheSameDescriptor(t *testing.T) {
	for _, fixture := range []string{"proto3", "proto2", "edition"} {
		s := compileFixture(t, fixture)
		for _, form := range []string{s.Canonical(), Serialized(s)} {
			again := compileText(t, form)
			if again.Canonical() != s.Canonical() {
				t.Errorf("got\n%s\nwant\n%s", again.Canonical(), s.Canonical())
			}
			if Serialized(again) != Serialized(s) {
				t.Errorf("the descriptor changes when this is read:\n%s", form)
			}
		}
	}
}

func TestMapsAsJavaSerializersWriteThem(t *testing.T) {
	const heading = `syntax = "proto3"; package p; import "confluent/meta.proto"; message M { option (confluent.message_meta) = { doc: "d" };`
	spelled := compileText(t, heading+`repeated .p.M.TagsEntry tags = 1;
		message First {}
		message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; }
		message Third {} }`)
	short := compileText(t, heading+`message First {} map<string, int32> tags = 1; message Third {} }`)
	if spelled.Canonical() != short.Canonical() {
		t.Errorf("got\n%s\nwant\n%s", spelled.Canonical(), short.Canonical())
	}
}

func TestDescriptorsAsPythonWritesThem(t *testing.T) {
	s := compileText(t, `message M { optional int32 a_b = 1; optional int32 c = 2; extensions 9; } extend M { optional int32 d_e = 9; }`)
	descriptor := protodesc.ToFileDescriptorProto(s.file.descriptor)
	for _, f := range slices.Concat(descriptor.MessageType[0].Field, descriptor.Extension) {
		f.JsonName = nil
	}
	wire, err := proto.Marshal(descriptor)
	if err != nil {
		t.Fatal(err)
	}
	if got := compileText(t, base64.StdEncoding.EncodeToString(wire)).Canonical(); got != s.Canonical() {
		t.Errorf("got\n%s", got)
	}
}

func TestDescriptorSet(t *testing.T) {
	address := protodesc.ToFileDescriptorProto(compileText(t, addressText).file.descriptor)
	address.Name = proto.String("shop/address.proto")
	order := protodesc.ToFileDescriptorProto(compileOrder(t, addressText).file.descriptor)
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{address, order}})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"": "count", "shop.Order": "lines", "Order.Gift": "to", "shop.Address": "city"} {
		s, err := Compile(model.Definition{Text: string(set), DescriptorSet: true, Message: name})
		if err != nil {
			t.Fatal(err)
		}
		if got := s.Type().Fields[0].Name; got != want {
			t.Errorf("the message %q starts with %s, want %s", name, got, want)
		}
	}
}

func TestSelect(t *testing.T) {
	s := compileOrder(t, addressText)
	order := s.file.messages[1]
	for indexes, want := range map[string]*schema{
		"\x00": s, "\x02\x00": s, "\x02\x02": order, "\x04\x02\x02": order.nested[1],
		"\x02\x04": nil, "\x02\x01": nil, "\x01": nil, "\x7e\x00": nil,
	} {
		got, payload, err := s.Select([]byte(indexes + "body"))
		if want == nil && err == nil || want != nil && (got != want || string(payload) != "body") {
			t.Errorf("%x: got %v, %q, %v", indexes, got, payload, err)
		}
	}
	if _, _, err := s.Select(nil); err == nil {
		t.Error("a frame without indexes is accepted")
	}
	if got := Types(s); !slices.Equal(got, []*model.Type{s.Type(), order.Type()}) {
		t.Errorf("got the types %v", got)
	}
}

func TestBadDefinitions(t *testing.T) {
	for want, definition := range map[string]model.Definition{
		"the schema is empty":            {Text: " \n"},
		"default:1:13: syntax error":     {Text: "message M { = }"},
		"same tag 1":                     {Text: "message M { optional int32 a = 1; optional int32 b = 1; }"},
		`"testdata/proto2.proto" is not`: {Text: `import "testdata/proto2.proto";`},
		"cycle found":                    {Text: `import "a";`, References: []model.Reference{{Name: "a", Text: `import "a";`}}},
		`no message "Nope"`:              {Text: addressText, Message: "Nope"},
		"nor a FileDescriptorProto":      {Text: "nonsense"},
		"not a FileDescriptorSet":        {Text: addressText, DescriptorSet: true},
		"nested more than 64 deep":       {Text: "option (o) = " + strings.Repeat("{a", 100) + "{}" + strings.Repeat("}", 100) + ";"},
		"are larger than 4194304 bytes":  {Text: strings.Repeat(" ", maxSourceBytes+1)},
	} {
		if _, err := Compile(definition); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// A registry keeps the canonical text, so whatever compiles must have one that does too.
func TestDamagedDescriptorsAreRefusedOrReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 6))
	for _, fixture := range []string{"proto3", "proto2", "edition"} {
		serialized, err := base64.StdEncoding.DecodeString(Serialized(compileFixture(t, fixture)))
		if err != nil {
			t.Fatal(err)
		}
		for range 60 {
			damaged := slices.Clone(serialized)
			damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
			s, err := Compile(model.Definition{Text: base64.StdEncoding.EncodeToString(damaged)})
			if err != nil {
				continue
			}
			compileText(t, s.Canonical())
			if _, err := s.Decode(nil, new(model.Arena)); err != nil && !strings.Contains(err.Error(), causeMissing) && s.Type() != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestCompatible(t *testing.T) {
	const proto3, proto2 = `syntax = "proto3"; enum E { Z = 0; } message A {} message B {} message M { `, "message M { "
	for _, c := range []struct{ heading, writer, reader, want string }{
		{proto3, "int32 a = 1; string b = 2;", "uint64 renamed = 1; bytes c = 3;", ""},
		{proto3, "E a = 1; optional string b = 2; M m = 3;", "bool a = 1; repeated bytes b = 2; M m = 3;", ""},
		{proto3, "map<string, int32> a = 1;", "map<string, int64> b = 1;", ""},
		{proto3, "int32 a = 1;", "oneof o { int32 a = 1; int32 b = 2; }", ""},
		{proto3, "oneof o { int32 a = 1; int32 b = 2; }", "int32 a = 1;", ""},
		{proto3, "int32 a = 1;", "sint32 a = 1;", "FIELD_SCALAR_KIND_CHANGED"},
		{proto3, "map<string, int32> a = 1;", "map<string, float> a = 1;", "FIELD_SCALAR_KIND_CHANGED"},
		{proto3, "bytes a = 1;", "A a = 1;", "FIELD_KIND_CHANGED"},
		{proto3, "map<int32, A> a = 1;", "repeated A a = 1;", "FIELD_KIND_CHANGED"},
		{proto3, "A a = 1;", "B a = 1;", "FIELD_NAMED_TYPE_CHANGED"},
		{proto3, "optional int32 a = 1;", "repeated int32 a = 1;", "FIELD_NUMERIC_LABEL_CHANGED"},
		{proto3, "message N {}", "", "MESSAGE_REMOVED"},
		{proto3, "oneof o { int32 a = 1; int32 b = 2; }", "oneof o { int32 a = 1; }", "ONEOF_FIELD_REMOVED"},
		{proto3, "int32 a = 1; optional int32 b = 2;", "oneof o { int32 a = 1; int32 b = 2; }", "MULTIPLE_FIELDS_MOVED_TO_ONEOF"},
		{proto3, "int32 a = 1; oneof o { int32 b = 2; }", "oneof o { int32 a = 1; int32 b = 2; }", "FIELD_MOVED_TO_EXISTING_ONEOF"},
		{proto2, "required int32 a = 1;", "required int32 b = 2;", "REQUIRED_FIELD_REMOVED REQUIRED_FIELD_ADDED"},
		{proto2, "} package a; enum E { Z = 0;", "", "PACKAGE_CHANGED"},
	} {
		var rules []string
		for _, reason := range Compatible(compileText(t, c.heading+c.reader+"}"), compileText(t, c.heading+c.writer+"}")) {
			rule, _, _ := strings.Cut(reason, ":")
			rules = append(rules, rule)
		}
		if got := strings.Join(rules, " "); got != c.want {
			t.Errorf("from %q to %q: got %q, want %q", c.writer, c.reader, got, c.want)
		}
	}
	got := Compatible(compileOrder(t, strings.Replace(addressText, "string", "double", 1)), compileOrder(t, addressText))
	if want := "FIELD_SCALAR_KIND_CHANGED: shop.Address.city is double for the reader, and string for the writer"; !slices.Equal(got, []string{want}) {
		t.Errorf("with a changed import: got %q", got)
	}
}
