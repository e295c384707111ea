package protobuf

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func (p *printer) optionLines(d protoreflect.Descriptor) {
	for _, option := range p.options(d.Options()) {
		p.line("option %s;", option)
	}
}

func bracketed(options []string) string {
	if len(options) == 0 {
		return ""
	}
	return " [" + strings.Join(options, ", ") + "]"
}

// options returns each as "name = value". A descriptor holds its custom options as unknown fields, so they are read
// again with the schema's extensions. Those that no extension explains have no name to be printed by.
func (p *printer) options(options proto.Message) []string {
	wire, err := proto.MarshalOptions{AllowPartial: true}.Marshal(options)
	if err != nil || len(wire) == 0 {
		return nil
	}
	resolved, resolving := options.ProtoReflect().New(), boundedUnmarshal
	resolving.Resolver = p.extensions
	if resolving.Unmarshal(wire, resolved.Interface()) != nil {
		resolved = options.ProtoReflect()
	}
	var printed []string
	for _, f := range populated(resolved) {
		name := string(f.Name())
		if f.IsExtension() {
			name = "(" + string(f.FullName()) + ")"
		}
		for _, value := range literals(f, resolved.Get(f)) {
			printed = append(printed, name+" = "+value)
		}
	}
	return printed
}

func populated(m protoreflect.Message) []protoreflect.FieldDescriptor {
	var fields []protoreflect.FieldDescriptor
	for f := range m.Range {
		fields = append(fields, f)
	}
	slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	return fields
}

// literals has one for each of a field's values. The library's text format will not do: it varies on purpose.
func literals(f protoreflect.FieldDescriptor, v protoreflect.Value) []string {
	var printed []string
	switch {
	case f.IsMap():
		for key, value := range v.Map().Range {
			printed = append(printed, fmt.Sprintf("{key: %s, value: %s}", literal(f.MapKey(), key.Value()), literal(f.MapValue(), value)))
		}
		slices.Sort(printed)
	case f.IsList():
		for _, element := range each(v.List()) {
			printed = append(printed, literal(f, element))
		}
	default:
		printed = append(printed, literal(f, v))
	}
	return printed
}

func literal(f protoreflect.FieldDescriptor, v protoreflect.Value) string {
	switch f.Kind() {
	case protoreflect.StringKind:
		return quote(v.String())
	case protoreflect.BytesKind:
		return quote(string(v.Bytes()))
	case protoreflect.EnumKind:
		if value := f.Enum().Values().ByNumber(v.Enum()); value != nil {
			return string(value.Name())
		}
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return strings.ToLower(strings.TrimPrefix(v.String(), "+")) // inf, -inf, nan
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return aggregate(v.Message())
	}
	return v.String()
}

func aggregate(m protoreflect.Message) string {
	var printed []string
	for _, f := range populated(m) {
		values := strings.Join(literals(f, m.Get(f)), ", ")
		if f.Cardinality() == protoreflect.Repeated {
			values = "[" + values + "]"
		}
		printed = append(printed, f.TextName()+": "+values)
	}
	return "{" + strings.Join(printed, ", ") + "}"
}

// quote uses only the escapes that every parser of .proto text knows.
func quote(s string) string {
	quoted := []byte{'"'}
	text := utf8.ValidString(s)
	for _, c := range []byte(s) {
		switch {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c >= utf8.RuneSelf && text || c < utf8.RuneSelf && strconv.IsPrint(rune(c)):
			quoted = append(quoted, c)
		default:
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		}
	}
	return string(append(quoted, '"'))
}
