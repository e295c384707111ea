package protobuf

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/penstock-io/penstock/core/schema/model"
)

// maxReasons bounds the answer of Compatible.
const maxReasons = 100

// Compatible says why reader cannot read what was written with writer, both of this package. The rules are those of
// Confluent's registry, and each reason starts with the name that it has there. Fields match by number, and messages
// by name.
func Compatible(reader, writer model.Schema) []string {
	r, w := reader.(*schema).file.descriptor, writer.(*schema).file.descriptor
	c := comparison{compared: map[[2]protoreflect.FullName]bool{}}
	if r.Package() != w.Package() {
		c.refuse("PACKAGE_CHANGED", "the reader's package is %q, and the writer's is %q", r.Package(), w.Package())
	}
	c.messages(r.Messages(), w.Messages())
	return c.reasons
}

type comparison struct {
	compared map[[2]protoreflect.FullName]bool
	reasons  []string
}

func (c *comparison) refuse(rule, format string, args ...any) {
	if len(c.reasons) < maxReasons {
		c.reasons = append(c.reasons, rule+": "+fmt.Sprintf(format, args...))
	}
}

func (c *comparison) messages(readers, writers protoreflect.MessageDescriptors) {
	for _, w := range each(writers) {
		switch r := readers.ByName(w.Name()); {
		case w.IsMapEntry():
		case r == nil:
			c.refuse("MESSAGE_REMOVED", "the reader has no message %s", w.FullName())
		default:
			c.message(r, w)
		}
	}
}

func (c *comparison) message(reader, writer protoreflect.MessageDescriptor) {
	pair := [2]protoreflect.FullName{reader.FullName(), writer.FullName()}
	if c.compared[pair] {
		return
	}
	c.compared[pair] = true
	for _, w := range each(writer.Fields()) {
		if r := reader.Fields().ByNumber(w.Number()); r != nil {
			c.labels(r, w)
			c.types(r, w)
		} else if w.Cardinality() == protoreflect.Required {
			c.refuse("REQUIRED_FIELD_REMOVED", "the reader lacks the required field %s", w.FullName())
		}
	}
	for _, r := range each(reader.Fields()) {
		if r.Cardinality() == protoreflect.Required && writer.Fields().ByNumber(r.Number()) == nil {
			c.refuse("REQUIRED_FIELD_ADDED", "the writer lacks the required field %s", r.FullName())
		}
	}
	for _, oneof := range each(reader.Oneofs()) {
		if !oneof.IsSynthetic() {
			c.oneof(oneof, writer)
		}
	}
	c.messages(reader.Messages(), writer.Messages())
}

// oneof refuses a reader that would keep only one of several fields which the writer may set together.
func (c *comparison) oneof(reader protoreflect.OneofDescriptor, writer protoreflect.MessageDescriptor) {
	var moved, stayed int
	for _, r := range each(reader.Fields()) {
		switch w := writer.Fields().ByNumber(r.Number()); {
		case w == nil:
		case realOneof(w) == nil:
			moved++
		default:
			stayed++
		}
	}
	if moved > 1 {
		c.refuse("MULTIPLE_FIELDS_MOVED_TO_ONEOF", "%s holds several fields that the writer has outside any oneof", reader.FullName())
	} else if moved == 1 && stayed > 0 {
		c.refuse("FIELD_MOVED_TO_EXISTING_ONEOF", "%s gains a field that the writer has outside any oneof", reader.FullName())
	}
	if namesake := writer.Oneofs().ByName(reader.Name()); namesake != nil {
		for _, w := range each(namesake.Fields()) {
			if reader.Fields().ByNumber(w.Number()) == nil {
				c.refuse("ONEOF_FIELD_REMOVED", "%s lacks the writer's field %s", reader.FullName(), w.Name())
			}
		}
	}
}

// labels compares only those that both files spell out.
func (c *comparison) labels(reader, writer protoreflect.FieldDescriptor) {
	r, w := label(reader), label(writer)
	if r != "" && w != "" && r != w && isNumeric(reader) && isNumeric(writer) {
		c.refuse("FIELD_NUMERIC_LABEL_CHANGED", "%s is %sfor the reader, and %sfor the writer", reader.FullName(), r, w)
	}
}

func isNumeric(f protoreflect.FieldDescriptor) bool {
	return f.Message() == nil && family(f.Kind()) != protoreflect.BytesKind
}

func (c *comparison) types(reader, writer protoreflect.FieldDescriptor) {
	var rule string
	switch {
	case reader.IsMap() && writer.IsMap():
		c.types(reader.MapKey(), writer.MapKey())
		c.types(reader.MapValue(), writer.MapValue())
	case reader.Message() == nil && writer.Message() == nil:
		if family(reader.Kind()) != family(writer.Kind()) {
			rule = "FIELD_SCALAR_KIND_CHANGED"
		}
	case reader.Kind() != writer.Kind() || reader.IsMap() != writer.IsMap():
		rule = "FIELD_KIND_CHANGED"
	case localName(reader.Message()) != localName(writer.Message()):
		rule = "FIELD_NAMED_TYPE_CHANGED"
	default:
		c.message(reader.Message(), writer.Message())
	}
	if rule != "" {
		c.refuse(rule, "%s is %s for the reader, and %s for the writer", reader.FullName(), typeName(reader), typeName(writer))
	}
}

// localName leaves out the package, which an imported message may change.
func localName(m protoreflect.MessageDescriptor) string {
	return strings.TrimPrefix(string(m.FullName()), string(m.ParentFile().Package())+".")
}

// family is the same for the scalars that can be read as each other.
func family(kind protoreflect.Kind) protoreflect.Kind {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.BoolKind, protoreflect.EnumKind:
		return protoreflect.Int64Kind
	case protoreflect.Sint32Kind:
		return protoreflect.Sint64Kind
	case protoreflect.StringKind:
		return protoreflect.BytesKind
	case protoreflect.Sfixed32Kind:
		return protoreflect.Fixed32Kind
	case protoreflect.Sfixed64Kind:
		return protoreflect.Fixed64Kind
	}
	return kind
}
