package protobuf

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// message is what the hot paths need of a descriptor. Extensions count as unknown fields.
type message struct {
	descriptor protoreflect.MessageDescriptor
	fields     []field // in the order of their declaration
	dense      []*field
	sparse     map[uint64]*field // the numbers beyond dense
	// required has the requiredBit of every field. If there are too many for that, it has a bit that no field has.
	required uint64
}

type field struct {
	descriptor protoreflect.FieldDescriptor
	index      int
	kind       protoreflect.Kind
	wireType   protowire.Type // of one value
	accepts    uint8          // a bit for each wire type; with any other, the field counts as unknown
	repeated   bool           // a list or a map
	isMap      bool
	checksUTF8 bool
	message    *message // of a message, a group, or a map's entry
	enumNames  map[protoreflect.EnumNumber][]byte
	oneof      protoreflect.OneofDescriptor // nil unless it has other members

	// requiredBit marks a field without which its message may be uninitialized.
	requiredBit uint64
	// The fields that a validator was asked for have a bit each, which this field sets or, in a oneof, clears.
	sets, clears uint64
}

// find returns nil for an unknown field.
func (m *message) find(tag uint64) *field {
	var f *field
	if number := tag >> 3; number < uint64(len(m.dense)) {
		f = m.dense[number]
	} else {
		f = m.sparse[number]
	}
	if f == nil || f.accepts>>(tag&7)&1 == 0 {
		return nil
	}
	return f
}

// packedIn says whether a tag that the field accepts is that of a packed run.
func (f *field) packedIn(tag uint64) bool { return protowire.Type(tag&7) != f.wireType }

func (f *field) name() string { return string(f.descriptor.Name()) }

// indexFields keeps the dense table in proportion to the fields, whatever their numbers.
func (m *message) indexFields() {
	m.dense, m.sparse = make([]*field, 4*len(m.fields)+16), map[uint64]*field{}
	for i := range m.fields {
		if f := &m.fields[i]; int(f.descriptor.Number()) < len(m.dense) {
			m.dense[f.descriptor.Number()] = f
		} else {
			m.sparse[uint64(f.descriptor.Number())] = f
		}
	}
}

// tables builds each message and enum once.
type tables struct {
	messages map[protoreflect.FullName]*message
	enums    map[protoreflect.FullName]map[protoreflect.EnumNumber][]byte
}

func newTables() tables {
	return tables{map[protoreflect.FullName]*message{}, map[protoreflect.FullName]map[protoreflect.EnumNumber][]byte{}}
}

func (t tables) message(descriptor protoreflect.MessageDescriptor) *message {
	if m, ok := t.messages[descriptor.FullName()]; ok {
		return m
	}
	m := &message{descriptor: descriptor, fields: make([]field, descriptor.Fields().Len())}
	t.messages[descriptor.FullName()] = m
	for i, d := range each(descriptor.Fields()) {
		m.fields[i] = t.field(d)
		// A map's entry without its value holds an empty message.
		needsValue := descriptor.IsMapEntry() && d.Message() != nil && d.Message().RequiredNumbers().Len() > 0
		if d.Cardinality() == protoreflect.Required || needsValue {
			m.fields[i].requiredBit = (m.required + 1) &^ (1 << 63)
			m.required = m.required<<1 | 1
		}
	}
	m.indexFields()
	return m
}

func (t tables) field(d protoreflect.FieldDescriptor) field {
	f := field{descriptor: d, index: d.Index(), kind: d.Kind(), wireType: wireTypeOf(d.Kind())}
	f.repeated, f.isMap = d.Cardinality() == protoreflect.Repeated, d.IsMap()
	f.accepts = 1 << f.wireType
	if oneof := d.ContainingOneof(); oneof != nil && oneof.Fields().Len() > 1 {
		f.oneof = oneof
	}
	switch {
	case d.Message() != nil:
		f.message = t.message(d.Message())
	case f.repeated:
		f.accepts |= 1 << protowire.BytesType
	}
	if d.Enum() != nil {
		f.enumNames = t.enum(d.Enum())
	}
	if f.kind == protoreflect.StringKind {
		// The runtime's descriptors resolve the syntax and the edition's features, and have no other way to tell.
		f.checksUTF8 = d.(interface{ EnforceUTF8() bool }).EnforceUTF8()
	}
	return f
}

func (t tables) enum(descriptor protoreflect.EnumDescriptor) map[protoreflect.EnumNumber][]byte {
	names, ok := t.enums[descriptor.FullName()]
	if !ok {
		names = map[protoreflect.EnumNumber][]byte{}
		for _, value := range each(descriptor.Values()) {
			if names[value.Number()] == nil { // of aliases, the first
				names[value.Number()] = []byte(value.Name())
			}
		}
		t.enums[descriptor.FullName()] = names
	}
	return names
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	}
	return protowire.VarintType
}

// list is any of protoreflect's lists.
type list[T any] interface {
	Len() int
	Get(int) T
}

func each[T any](l list[T]) iter.Seq2[int, T] {
	return func(yield func(int, T) bool) {
		for i := range l.Len() {
			if !yield(i, l.Get(i)) {
				return
			}
		}
	}
}
