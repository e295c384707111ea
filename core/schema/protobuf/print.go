package protobuf

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
)

// printer writes a descriptor as .proto text, without comments and with every type's full name.
type printer struct {
	text       strings.Builder
	indent     int
	extensions *dynamicpb.Types
}

func printFile(f protoreflect.FileDescriptor, files *protoregistry.Files) string {
	p := &printer{extensions: dynamicpb.NewTypes(files)}
	if f.Syntax() == protoreflect.Editions {
		p.line(`edition = "%s";`, strings.TrimPrefix(protodesc.ToFileDescriptorProto(f).GetEdition().String(), "EDITION_"))
	} else {
		p.line(`syntax = "%s";`, f.Syntax())
	}
	if f.Package() != "" {
		p.line("package %s;", f.Package())
	}
	for i, imported := range each(f.Imports()) {
		if i == 0 {
			p.line("")
		}
		if imported.IsPublic {
			p.line("import public %s;", quote(imported.Path()))
		} else {
			p.line("import %s;", quote(imported.Path()))
		}
	}
	if len(p.options(f.Options())) > 0 {
		p.line("")
		p.optionLines(f)
	}
	p.line("")
	p.declarations(newScope(f, nil))
	for _, service := range each(f.Services()) {
		p.service(service)
	}
	return p.text.String()
}

func (p *printer) line(format string, args ...any) {
	p.text.WriteString(strings.Repeat("  ", p.indent))
	fmt.Fprintf(&p.text, format, args...)
	p.text.WriteByte('\n')
}

func (p *printer) block(heading string, body func()) {
	p.line("%s {", heading)
	p.indent++
	body()
	p.indent--
	p.line("}")
}

// container is a file or a message.
type container interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
	Extensions() protoreflect.ExtensionDescriptors
}

// scope keeps each message at its index, by which frames name it. A map or a group declares one too, where its field is.
type scope struct {
	container
	implied  map[protoreflect.MessageDescriptor]bool
	declared int
}

func newScope(c container, fields protoreflect.FieldDescriptors) *scope {
	s := &scope{container: c, implied: map[protoreflect.MessageDescriptor]bool{}}
	lists := []list[protoreflect.FieldDescriptor]{c.Extensions()}
	if fields != nil {
		lists = append(lists, fields)
	}
	for _, l := range lists {
		for _, f := range each(l) {
			if impliesMessage(f) {
				s.implied[f.Message()] = true
			}
		}
	}
	return s
}

func impliesMessage(f protoreflect.FieldDescriptor) bool { return f.IsMap() || isGroup(f) }

// isGroup is false in an edition, where a message of any name may have a group's encoding.
func isGroup(f protoreflect.FieldDescriptor) bool {
	return f.Kind() == protoreflect.GroupKind && f.Syntax() == protoreflect.Proto2
}

// messages prints the scope's messages up to the next that a field implies.
func (p *printer) messages(s *scope) {
	for ; s.declared < s.Messages().Len() && !s.implied[s.Messages().Get(s.declared)]; s.declared++ {
		m := s.Messages().Get(s.declared)
		p.block("message "+string(m.Name()), func() { p.messageBody(m) })
	}
}

func (p *printer) declarations(s *scope) {
	p.messages(s)
	for _, extension := range each(s.Extensions()) {
		p.block("extend ."+string(extension.ContainingMessage().FullName()), func() { p.field(s, extension) })
		p.messages(s)
	}
	for _, enum := range each(s.Enums()) {
		p.enum(enum)
	}
}

func (p *printer) messageBody(m protoreflect.MessageDescriptor) {
	p.optionLines(m)
	s := newScope(m, m.Fields())
	for _, f := range each(m.Fields()) {
		switch oneof := realOneof(f); {
		case oneof == nil:
			if impliesMessage(f) {
				p.messages(s)
			}
			p.field(s, f)
		case oneof.Fields().Get(0) == f:
			p.oneof(s, oneof)
		}
	}
	for i, r := range each(m.ExtensionRanges()) {
		p.line("extensions %s%s;", span(int64(r[0]), int64(r[1])-1, int64(protowire.MaxValidNumber)), bracketed(p.options(m.ExtensionRangeOptions(i))))
	}
	for _, r := range each(m.ReservedRanges()) {
		p.line("reserved %s;", span(int64(r[0]), int64(r[1])-1, int64(protowire.MaxValidNumber)))
	}
	p.reservedNames(m, m.ReservedNames())
	p.declarations(s)
}

// realOneof is nil for the oneof that proto3 makes up for an optional field.
func realOneof(f protoreflect.FieldDescriptor) protoreflect.OneofDescriptor {
	if oneof := f.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		return oneof
	}
	return nil
}

func (p *printer) oneof(s *scope, oneof protoreflect.OneofDescriptor) {
	for _, member := range each(oneof.Fields()) {
		if isGroup(member) {
			p.messages(s)
		}
	}
	p.block("oneof "+string(oneof.Name()), func() {
		p.optionLines(oneof)
		for _, member := range each(oneof.Fields()) {
			p.field(s, member)
		}
	})
}

func (p *printer) field(s *scope, f protoreflect.FieldDescriptor) {
	var options []string
	if f.HasDefault() {
		options = append(options, "default = "+literal(f, f.Default()))
	}
	if !f.IsExtension() && f.JSONName() != defaultJSONName(f.Name()) {
		options = append(options, "json_name = "+quote(f.JSONName()))
	}
	suffix := bracketed(append(options, p.options(f.Options())...))
	if impliesMessage(f) {
		s.declared++
	}
	if isGroup(f) {
		p.block(fmt.Sprintf("%sgroup %s = %d%s", label(f), f.Message().Name(), f.Number(), suffix), func() { p.messageBody(f.Message()) })
	} else {
		p.line("%s%s %s = %d%s;", label(f), typeName(f), f.Name(), f.Number(), suffix)
	}
}

func label(f protoreflect.FieldDescriptor) string {
	switch {
	case f.IsList():
		return "repeated "
	case f.IsMap() || f.Syntax() == protoreflect.Editions || realOneof(f) != nil:
		return ""
	case f.Syntax() == protoreflect.Proto2 || f.HasOptionalKeyword():
		return f.Cardinality().String() + " "
	}
	return ""
}

func typeName(f protoreflect.FieldDescriptor) string {
	switch {
	case f.IsMap():
		return fmt.Sprintf("map<%s, %s>", typeName(f.MapKey()), typeName(f.MapValue()))
	case f.Message() != nil:
		return "." + string(f.Message().FullName())
	case f.Enum() != nil:
		return "." + string(f.Enum().FullName())
	}
	return f.Kind().String()
}

func defaultJSONName(name protoreflect.Name) string {
	words := strings.Split(string(name), "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

func (p *printer) enum(enum protoreflect.EnumDescriptor) {
	p.block("enum "+string(enum.Name()), func() {
		p.optionLines(enum)
		for _, value := range each(enum.Values()) {
			p.line("%s = %d%s;", value.Name(), value.Number(), bracketed(p.options(value.Options())))
		}
		for _, r := range each(enum.ReservedRanges()) {
			p.line("reserved %s;", span(int64(r[0]), int64(r[1]), math.MaxInt32))
		}
		p.reservedNames(enum, enum.ReservedNames())
	})
}

func (p *printer) reservedNames(owner protoreflect.Descriptor, names protoreflect.Names) {
	for _, name := range each(names) {
		switch {
		case !name.IsValid(): // only a descriptor can hold one, and it reserves nothing
		case owner.Syntax() == protoreflect.Editions:
			p.line("reserved %s;", name)
		default:
			p.line("reserved %q;", name)
		}
	}
}

func span(first, last, limit int64) string {
	switch last {
	case first:
		return strconv.FormatInt(first, 10)
	case limit:
		return fmt.Sprintf("%d to max", first)
	}
	return fmt.Sprintf("%d to %d", first, last)
}

func (p *printer) service(service protoreflect.ServiceDescriptor) {
	stream := map[bool]string{true: "stream "}
	p.block("service "+string(service.Name()), func() {
		p.optionLines(service)
		for _, m := range each(service.Methods()) {
			heading := fmt.Sprintf("rpc %s(%s.%s) returns (%s.%s)",
				m.Name(), stream[m.IsStreamingClient()], m.Input().FullName(), stream[m.IsStreamingServer()], m.Output().FullName())
			p.block(heading, func() { p.optionLines(m) })
		}
	})
}
