package protobuf

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/penstock-io/penstock/core/schema/model"
)

// A message stays in its wire format, as Binary, if it contains itself, has no fields, or lies beyond these bounds. A few
// lines of schema can otherwise unfold into millions of columns.
const (
	maxLayoutDepth  = 16
	maxLayoutFields = 2000
)

// uint64Digits is the precision of the Decimal that holds an unsigned 64-bit number, which a Long cannot.
const uint64Digits = 20

// layout is how a message, at one place in a record, becomes a value.
type layout struct {
	message   *message
	valueType *model.Type
	nested    []*layout     // by field; nil for a scalar, and for a message that stays Binary
	defaults  []model.Value // by field
	rivals    [][]int       // by field: the members of its oneof
	// convert, if there is one, derives a logical type's value from the Items, which it leaves for a later merge.
	convert func(*model.Value)
	hasMap  bool // here or further down
	// hasRequired, of a root, says that the schema requires a field of some message that a record can hold.
	hasRequired bool
}

func newLayout(m *message) *layout {
	var p planner
	l := p.layout(m)
	l.hasRequired = reachesRequired(m, map[*message]bool{})
	return l
}

func reachesRequired(m *message, visited map[*message]bool) bool {
	if m == nil || visited[m] {
		return false
	}
	visited[m] = true
	return m.required != 0 || slices.ContainsFunc(m.fields, func(f field) bool { return reachesRequired(f.message, visited) })
}

type planner struct {
	path   []*message
	fields int
}

func (p *planner) layout(m *message) *layout {
	p.path, p.fields = append(p.path, m), p.fields+len(m.fields)
	l := &layout{
		message:   m,
		valueType: &model.Type{Kind: model.Struct},
		nested:    make([]*layout, len(m.fields)),
		defaults:  make([]model.Value, len(m.fields)),
		rivals:    rivalsOf(m),
	}
	for i := range m.fields {
		f := &m.fields[i]
		t := scalarType(f.kind)
		if p.unfolds(f) {
			nested := p.layout(f.message)
			adoptLogicalType(nested)
			l.nested[i], t = nested, nested.valueType
			l.hasMap = l.hasMap || nested.hasMap
		}
		switch {
		case f.isMap:
			t = &model.Type{Kind: model.Map, Key: t.Fields[0].Type, Element: t.Fields[1].Type}
			l.hasMap = true
		case f.repeated:
			t = &model.Type{Kind: model.List, Element: t}
		}
		l.valueType.Fields = append(l.valueType.Fields, model.Field{Name: f.name(), Type: t})
		l.defaults[i] = defaultOf(f, m.descriptor.IsMapEntry())
	}
	p.path = p.path[:len(p.path)-1]
	return l
}

func (p *planner) unfolds(f *field) bool {
	switch {
	case f.message == nil:
		return false
	case f.isMap:
		return true
	}
	return len(f.message.fields) > 0 && !slices.Contains(p.path, f.message) &&
		len(p.path) < maxLayoutDepth && p.fields+len(f.message.fields) <= maxLayoutFields
}

func rivalsOf(m *message) [][]int {
	rivals := make([][]int, len(m.fields))
	for _, oneof := range each(m.descriptor.Oneofs()) {
		var members []int
		for _, member := range each(oneof.Fields()) {
			members = append(members, member.Index())
		}
		for _, member := range members {
			rivals[member] = members
		}
	}
	return rivals
}

// defaultOf is null for a field with presence, and what a reader would see for any other.
func defaultOf(f *field, inMapEntry bool) model.Value {
	var value model.Value
	switch {
	case f.repeated:
		value.Present = true
	case f.message != nil || f.descriptor.HasPresence() && !inMapEntry:
	case f.kind == protoreflect.EnumKind:
		value = model.Value{Present: true, Bytes: f.enumNames[f.descriptor.Default().Enum()]}
	case scalarType(f.kind).Kind == model.Decimal:
		value = model.Value{Present: true, Bytes: make([]byte, uint64Bytes)}
	default:
		value.Present = true
	}
	return value
}

func scalarType(kind protoreflect.Kind) *model.Type {
	switch kind {
	case protoreflect.BoolKind:
		return &model.Type{Kind: model.Boolean}
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		return &model.Type{Kind: model.Int}
	case protoreflect.Int64Kind, protoreflect.Sint64Kind, protoreflect.Sfixed64Kind, protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return &model.Type{Kind: model.Long}
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return &model.Type{Kind: model.Decimal, Precision: uint64Digits}
	case protoreflect.FloatKind:
		return &model.Type{Kind: model.Float}
	case protoreflect.DoubleKind:
		return &model.Type{Kind: model.Double}
	case protoreflect.StringKind, protoreflect.EnumKind:
		return &model.Type{Kind: model.String}
	}
	return &model.Type{Kind: model.Binary}
}
