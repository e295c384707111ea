// Package protobuf compiles Protobuf schemas, and validates and decodes records straight from their wire format, as a
// full proto.Unmarshal would judge them. Package schema and the registry call it. It never reads a file or the network
// for an import.
package protobuf

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/penstock-io/penstock/core/schema/model"
)

// maxRecordTypes bounds how many of a file's messages give a table its columns.
const maxRecordTypes = 32

// file is what the schemas of one file's messages share.
type file struct {
	descriptor protoreflect.FileDescriptor
	canonical  string
	serialized string
	messages   []*schema // those at the top level, in order
	named      bool      // the definition chose a message
}

// schema is a file with one of its messages chosen.
type schema struct {
	file    *file
	message *message // nil if the file has none, as one that is only imported may
	nested  []*schema
	layout  func() *layout
}

// Compile takes .proto text, a FileDescriptorProto in base64, or a FileDescriptorSet. Google's and Confluent's own
// files may be imported without a reference.
func Compile(definition model.Definition) (model.Schema, error) {
	sources, err := gather(definition)
	if err != nil {
		return nil, err
	}
	files, root, err := sources.link()
	if err != nil {
		return nil, err
	}
	var chosen protoreflect.MessageDescriptor
	if definition.Message != "" {
		if chosen, err = findMessage(files, root, definition.Message); err != nil {
			return nil, err
		}
		if definition.DescriptorSet {
			root = chosen.ParentFile()
		}
	} else if root.Messages().Len() > 0 {
		chosen = root.Messages().Get(0)
	}
	f := &file{descriptor: root, canonical: printFile(root, files), named: definition.Message != ""}
	if f.serialized, err = serialize(root); err != nil {
		return nil, err
	}
	// A registry keeps the text, and a descriptor can hold what no text can say.
	if !definition.DescriptorSet && f.canonical != definition.Text {
		sources.texts[rootPath] = f.canonical
		if _, _, err := sources.link(); err != nil {
			return nil, fmt.Errorf("the schema cannot be written as .proto text: %w", err)
		}
	}
	t := newTables()
	f.messages = f.schemas(root.Messages(), t)
	switch {
	case chosen == nil:
		return &schema{file: f}, nil
	case chosen.ParentFile() != root:
		return f.newSchema(chosen, t), nil
	}
	return f.schemaOf(chosen), nil
}

// serialize marshals twice. The first time makes unknown fields of the custom options, as they are in a descriptor that
// was sent, so that text and descriptor give the same bytes.
func serialize(f protoreflect.FileDescriptor) (string, error) {
	descriptor, deterministic := protodesc.ToFileDescriptorProto(f), proto.MarshalOptions{Deterministic: true}
	wire, err := deterministic.Marshal(descriptor)
	if err != nil {
		return "", err
	}
	if err := proto.Unmarshal(wire, descriptor); err != nil {
		return "", err
	}
	wire, err = deterministic.Marshal(descriptor)
	return base64.StdEncoding.EncodeToString(wire), err
}

// findMessage takes a full name, or one within the root file's package.
func findMessage(files *protoregistry.Files, root protoreflect.FileDescriptor, name string) (protoreflect.MessageDescriptor, error) {
	for _, full := range []string{name, string(root.Package()) + "." + name} {
		found, _ := files.FindDescriptorByName(protoreflect.FullName(full))
		if descriptor, ok := found.(protoreflect.MessageDescriptor); ok {
			return descriptor, nil
		}
	}
	return nil, fmt.Errorf("the schema has no message %.200q", name)
}

func (f *file) schemas(descriptors protoreflect.MessageDescriptors, t tables) []*schema {
	schemas := make([]*schema, descriptors.Len())
	for i, descriptor := range each(descriptors) {
		schemas[i] = f.newSchema(descriptor, t)
	}
	return schemas
}

func (f *file) newSchema(descriptor protoreflect.MessageDescriptor, t tables) *schema {
	m := t.message(descriptor)
	return &schema{
		file:    f,
		message: m,
		nested:  f.schemas(descriptor.Messages(), t),
		layout:  sync.OnceValue(func() *layout { return newLayout(m) }),
	}
}

func (f *file) schemaOf(descriptor protoreflect.MessageDescriptor) *schema {
	if parent, ok := descriptor.Parent().(protoreflect.MessageDescriptor); ok {
		return f.schemaOf(parent).nested[descriptor.Index()]
	}
	return f.messages[descriptor.Index()]
}

// Serialized returns the FileDescriptorProto of one of this package's schemas, in base64.
func Serialized(s model.Schema) string { return s.(*schema).file.serialized }

// Types returns the types that records of one of this package's schemas are likely to have. A frame may name any message
// of the file, so unless the definition chose one, these are the first, and those that no other has as a field.
func Types(s model.Schema) []*model.Type {
	chosen := s.(*schema)
	candidates := []*schema{chosen}
	if !chosen.file.named {
		embedded := map[*message]bool{}
		markEmbedded(chosen.file.messages, embedded)
		for _, other := range chosen.file.messages {
			if other != chosen && !embedded[other.message] && len(candidates) < maxRecordTypes {
				candidates = append(candidates, other)
			}
		}
	}
	types := make([]*model.Type, len(candidates))
	for i, candidate := range candidates {
		types[i] = candidate.Type()
	}
	return slices.DeleteFunc(types, func(t *model.Type) bool { return t == nil })
}

func markEmbedded(schemas []*schema, embedded map[*message]bool) {
	for _, s := range schemas {
		for _, f := range s.message.fields {
			if f.message != nil && f.message != s.message {
				embedded[f.message] = true
			}
		}
		markEmbedded(s.nested, embedded)
	}
}

func (s *schema) Format() model.Format { return model.Protobuf }

func (s *schema) Canonical() string { return s.file.canonical }

// Select reads the message indexes: a count, and that many steps down from the file, all zigzag varints. A count of zero
// stands for the first message.
func (s *schema) Select(framed []byte) (model.Schema, []byte, error) {
	count, framed := cutIndex(framed)
	if count < 0 {
		return nil, nil, &model.ViolationError{Cause: "the frame's message indexes are malformed"}
	}
	var selected *schema
	choices := s.file.messages
	for range max(count, 1) {
		var index int64
		if count > 0 {
			index, framed = cutIndex(framed)
		}
		if index < 0 || index >= int64(len(choices)) {
			return nil, nil, &model.ViolationError{Cause: "the frame's message indexes name no message of its schema"}
		}
		selected = choices[index]
		choices = selected.nested
	}
	return selected, framed, nil
}

// cutIndex returns a negative index if there is none.
func cutIndex(b []byte) (index int64, rest []byte) {
	bits, n := protowire.ConsumeVarint(b)
	if n < 0 {
		return -1, nil
	}
	return protowire.DecodeZigZag(bits), b[n:]
}

const causeNoMessage = "the schema declares no message"

func (s *schema) Validator(required []string) (model.Validator, error) {
	if s.message == nil {
		return nil, errors.New(causeNoMessage)
	}
	return newValidator(s.message, required)
}

func (s *schema) Type() *model.Type {
	if s.message == nil || len(s.message.fields) == 0 {
		return nil
	}
	return s.layout().valueType
}

func (s *schema) Decode(body []byte, arena *model.Arena) (*model.Value, error) {
	if s.message == nil {
		return nil, &model.ViolationError{Cause: causeNoMessage}
	}
	return decode(s.layout(), body, arena)
}
