package protobuf

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/penstock-io/penstock/core/schema/model"
)

func compileText(t testing.TB, text string) *schema {
	t.Helper()
	compiled, err := Compile(model.Definition{Text: text})
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return compiled.(*schema)
}

func compileFixture(t testing.TB, name string) *schema {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name + ".proto")
	if err != nil {
		t.Fatal(err)
	}
	return compileText(t, string(text))
}

// generator writes the wire format itself, to reach what no encoder produces: fields twice, out of order, or mistyped.
type generator struct{ *rand.Rand }

func (g generator) body(d protoreflect.MessageDescriptor) []byte {
	b := g.message(d, 0)
	if len(b) == 0 {
		return b
	}
	switch at := g.IntN(len(b)); g.IntN(10) {
	case 0:
		return b[:at]
	case 1:
		b[at] ^= 1 << g.IntN(8)
	case 2:
		return slices.Insert(b, at, g.bytes()...)
	case 3:
		return append(b, g.bytes()...)
	case 4:
		return append(b, g.message(d, 0)...)
	}
	return b
}

func (g generator) message(d protoreflect.MessageDescriptor, depth int) (b []byte) {
	fields := d.Fields()
	for _, f := range each(fields) {
		if f.Cardinality() == protoreflect.Required && g.IntN(8) > 0 {
			b = g.field(b, f, depth)
		}
	}
	if fields.Len() == 0 || depth > 3 {
		return b
	}
	f := fields.Get(g.IntN(fields.Len()))
	for range g.IntN(12 >> min(depth, 1)) {
		if g.IntN(3) > 0 {
			f = fields.Get(g.IntN(fields.Len()))
		}
		switch {
		case g.IntN(20) > 0:
			b = g.field(b, f, depth)
		case g.IntN(2) == 0 || d.IsMapEntry(): // the library panics at a mistyped key that follows a good one
			b = g.value(b, protowire.Number(41+g.IntN(9)), protowire.BytesType, g.bytes())
		default:
			b = g.value(b, f.Number(), []protowire.Type{0, 1, 2, 3, 5}[g.IntN(5)], nil)
		}
	}
	return b
}

func (g generator) field(b []byte, f protoreflect.FieldDescriptor, depth int) []byte {
	wireType, payload := wireTypeOf(f.Kind()), []byte(nil)
	switch {
	case f.Message() != nil:
		payload = g.message(f.Message(), depth+1)
	case f.Kind() == protoreflect.BytesKind || f.Kind() == protoreflect.StringKind && g.IntN(40) == 0:
		payload = g.bytes()
	case f.Kind() == protoreflect.StringKind:
		payload = []byte([]string{"", "a", "é", "日本", strings.Repeat("long", 40)}[g.IntN(5)])
	case f.IsList() && g.IntN(2) == 0:
		for range g.IntN(4) {
			payload = g.number(payload, wireType)
		}
		wireType = protowire.BytesType
	}
	return g.value(b, f.Number(), wireType, payload)
}

func (g generator) value(b []byte, number protowire.Number, wireType protowire.Type, payload []byte) []byte {
	b = protowire.AppendTag(b, number, wireType)
	switch wireType {
	case protowire.BytesType:
		return protowire.AppendBytes(b, payload)
	case protowire.StartGroupType:
		return protowire.AppendGroup(b, number, payload)
	}
	return g.number(b, wireType)
}

func (g generator) number(b []byte, wireType protowire.Type) []byte {
	n := []uint64{g.Uint64N(3), g.Uint64N(3), 1<<32 + 1, math.MaxUint64, g.Uint64() >> g.IntN(64)}[g.IntN(5)]
	switch wireType {
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(b, uint32(n))
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(b, n)
	}
	return protowire.AppendVarint(b, n)
}

func (g generator) bytes() []byte {
	b := make([]byte, 1+g.IntN(4))
	for i := range b {
		b[i] = byte(g.Uint32())
	}
	return b
}

// unmarshal is the library's verdict. It has none if it panics, as it does on some maps.
func unmarshal(d protoreflect.MessageDescriptor, body []byte) (m *dynamicpb.Message, valid, judged bool) {
	defer func() { judged = recover() == nil }()
	m = dynamicpb.NewMessage(d)
	return m, boundedUnmarshal.Unmarshal(body, m) == nil, true
}

func has(m protoreflect.Message, path string) bool {
	name, rest, nested := strings.Cut(path, ".")
	f := m.Descriptor().Fields().ByName(protoreflect.Name(name))
	return m.Has(f) && (!nested || has(m.Get(f).Message(), rest))
}

// trial is a fixture's schema, with a validator for each of some paths to require.
type trial struct {
	*schema
	fixture   string
	plain     model.Validator
	demanding map[string]model.Validator
	arena     model.Arena
}

func newTrials(tb testing.TB) []*trial {
	newTrial := func(fixture string, paths ...string) *trial {
		s := compileFixture(tb, fixture)
		c := &trial{schema: s, fixture: fixture, plain: mustValidator(tb, s), demanding: map[string]model.Validator{}}
		for _, path := range paths {
			c.demanding[path] = mustValidator(tb, s, path)
		}
		return c
	}
	return []*trial{
		newTrial("proto3", "note", "longs", "counts", "text", "picked.total", "part.steps", "next.next"),
		newTrial("proto2", "name", "pair.owner", "box.item", "other.blob", "level"),
		newTrial("edition", "explicit", "delimited.again"),
	}
}

// agree holds the validators and the decoder to the library, and reports whether the body is valid.
func (c *trial) agree(t *testing.T, body []byte) bool {
	original := bytes.Clone(body)
	c.arena.Reset()
	err := c.plain.Validate(body)
	value, decodeErr := c.Decode(body, &c.arena)
	want, valid, judged := unmarshal(c.message.descriptor, original)
	if fmt.Sprint(err) != fmt.Sprint(decodeErr) || judged && valid != (err == nil) || !bytes.Equal(body, original) {
		t.Fatalf("%x: the library accepts: %t; Validate: %v; Decode: %v", original, valid, err, decodeErr)
	}
	if !valid {
		return false
	}
	if !sameMessage(c.Type(), value, want) {
		t.Fatalf("%x:\n got %s\nwant %s", body, show(c.Type(), value), want)
	}
	for path, validator := range c.demanding {
		if err := validator.Validate(body); has(want, path) != (err == nil) {
			t.Fatalf("%x: with %s required: %v", body, path, err)
		}
	}
	return true
}

func TestValidateAndDecodeEqualTheLibrary(t *testing.T) {
	const bodies = 8000
	for _, c := range newTrials(t) {
		t.Run(c.fixture, func(t *testing.T) {
			g, accepted := generator{rand.New(rand.NewPCG(1, 6))}, 0
			for range bodies {
				if c.agree(t, g.body(c.message.descriptor)) {
					accepted++
				}
			}
			if accepted < bodies/10 || accepted > bodies*9/10 {
				t.Errorf("%d of %d bodies are valid: one verdict is hardly tested", accepted, bodies)
			}
		})
	}
}

func mustValidator(t testing.TB, s model.Schema, required ...string) model.Validator {
	t.Helper()
	validator, err := s.Validator(required)
	if err != nil {
		t.Fatal(err)
	}
	return validator
}

func sameMessage(t *model.Type, got *model.Value, want protoreflect.Message) bool {
	fields := want.Descriptor().Fields()
	switch t.Kind {
	case model.Struct:
		for i, f := range each(fields) {
			if t.Fields[i].Name != string(f.Name()) || !sameField(t.Fields[i].Type, &got.Items[i], want, f) {
				return false
			}
		}
		return got.Present
	case model.Binary:
		kept := dynamicpb.NewMessage(want.Descriptor())
		return got.Present && proto.Unmarshal(got.Bytes, kept) == nil && proto.Equal(kept, want.Interface())
	case model.Timestamptz:
		at := &timestamppb.Timestamp{Seconds: want.Get(fields.Get(0)).Int(), Nanos: int32(want.Get(fields.Get(1)).Int())}
		return got.Present == at.IsValid() && (!got.Present || got.Int == at.AsTime().UnixMicro())
	}
	return sameField(t, got, want, fields.Get(0))
}

func sameField(t *model.Type, got *model.Value, m protoreflect.Message, f protoreflect.FieldDescriptor) bool {
	want, same := m.Get(f), got.Present
	switch {
	case f.HasPresence() && !m.Has(f):
		return !got.Present
	case f.IsList():
		for i, element := range each(want.List()) {
			same = same && len(got.Items) > i && sameValue(t.Element, &got.Items[i], f, element)
		}
		return same && len(got.Items) == want.List().Len()
	case f.IsMap():
		for key, value := range want.Map().Range {
			same = same && slices.ContainsFunc(slices.Collect(slices.Chunk(got.Items, 2)), func(pair []model.Value) bool {
				return sameValue(t.Key, &pair[0], f.MapKey(), key.Value()) && sameValue(t.Element, &pair[1], f.MapValue(), value)
			})
		}
		return same && len(got.Items) == 2*want.Map().Len()
	}
	return sameValue(t, got, f, want)
}

func sameValue(t *model.Type, got *model.Value, f protoreflect.FieldDescriptor, want protoreflect.Value) bool {
	shown := want.String()
	switch v := want.Interface().(type) {
	case protoreflect.Message:
		return sameMessage(t, got, v)
	case protoreflect.EnumNumber:
		if named := f.Enum().Values().ByNumber(v); named != nil {
			shown = string(named.Name())
		}
		shown = strconv.Quote(shown)
	case string:
		shown = strconv.Quote(strings.ToValidUTF8(v, "\uFFFD"))
	case []byte:
		shown = strconv.Quote(string(v))
	case bool:
		shown = map[bool]string{false: "0", true: "1"}[v]
	case float32:
		shown = fmt.Sprint(float64(v))
	}
	return show(t, got) == shown
}

func show(t *model.Type, v *model.Value) string {
	var parts []string
	switch {
	case !v.Present:
		return "null"
	case t.Kind == model.Struct:
		for i, f := range t.Fields {
			parts = append(parts, f.Name+":"+show(f.Type, &v.Items[i]))
		}
	case t.Kind == model.List:
		for i := range v.Items {
			parts = append(parts, show(t.Element, &v.Items[i]))
		}
	case t.Kind == model.Map:
		for pair := range slices.Chunk(v.Items, 2) {
			parts = append(parts, show(t.Key, &pair[0])+"="+show(t.Element, &pair[1]))
		}
		slices.Sort(parts)
	case t.Kind == model.Float || t.Kind == model.Double:
		return fmt.Sprint(v.Float)
	case t.Kind == model.Decimal && v.Bytes[0] < 0x80:
		return new(big.Int).SetBytes(v.Bytes).String()
	case t.Kind == model.String || t.Kind == model.Binary:
		return strconv.Quote(string(v.Bytes))
	default:
		return strconv.FormatInt(v.Int, 10)
	}
	return "{" + strings.Join(parts, " ") + "}"
}
