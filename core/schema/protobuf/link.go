package protobuf

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/protoutil"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/penstock-io/penstock/core/schema/model"
)

const (
	maxSourceBytes = 4 << 20 // of a definition with its references
	maxFiles       = 1000
	linkTimeout    = 10 * time.Second

	// rootPath is what Confluent's clients call a schema's own file, which has no name in a registry.
	rootPath = "default"
)

var boundedUnmarshal = proto.UnmarshalOptions{RecursionLimit: model.MaxDepth}

// sources are a definition's files, by the paths that import them.
type sources struct {
	roots       []string // the last is the schema's own
	texts       map[string]string
	descriptors map[string]*descriptorpb.FileDescriptorProto
}

func gather(definition model.Definition) (*sources, error) {
	s := &sources{texts: map[string]string{}, descriptors: map[string]*descriptorpb.FileDescriptorProto{}}
	size := len(definition.Text)
	for _, reference := range definition.References {
		s.texts[reference.Name] = reference.Text
		size += len(reference.Text)
	}
	if size > maxSourceBytes {
		return nil, fmt.Errorf("the schema and its references are larger than %d bytes", maxSourceBytes)
	}
	if definition.DescriptorSet {
		var set descriptorpb.FileDescriptorSet
		if err := boundedUnmarshal.Unmarshal([]byte(definition.Text), &set); err != nil {
			return nil, fmt.Errorf("not a FileDescriptorSet: %w", err)
		}
		for _, descriptor := range set.File {
			s.roots = append(s.roots, descriptor.GetName())
			s.descriptors[descriptor.GetName()] = descriptor
		}
	} else if strings.TrimSpace(definition.Text) != "" {
		s.roots, s.texts[rootPath] = []string{rootPath}, definition.Text
	}
	switch {
	case len(s.roots) == 0:
		return nil, errors.New("the schema is empty")
	case len(s.texts)+len(s.descriptors) > maxFiles:
		return nil, fmt.Errorf("the schema has more than %d files", maxFiles)
	}
	return s, nil
}

// link resolves names and options with the compiler, and then has the runtime build the descriptors: the compiler
// trusts a descriptor that it did not parse itself, and the runtime does not.
func (s *sources) link() (*protoregistry.Files, protoreflect.FileDescriptor, error) {
	ctx, cancel := context.WithTimeout(context.Background(), linkTimeout)
	defer cancel()
	compiler := protocompile.Compiler{Resolver: s, MaxParallelism: 1}
	linked, err := compiler.Compile(ctx, s.roots...)
	if err != nil {
		return nil, nil, err
	}
	files := new(protoregistry.Files)
	var root protoreflect.FileDescriptor
	for _, f := range linked {
		if root, err = register(files, f); err != nil {
			return nil, nil, err
		}
	}
	return files, root, nil
}

func register(files *protoregistry.Files, linked protoreflect.FileDescriptor) (protoreflect.FileDescriptor, error) {
	if known, err := files.FindFileByPath(linked.Path()); err == nil {
		return known, nil
	}
	for _, imported := range each(linked.Imports()) {
		if _, err := register(files, imported.FileDescriptor); err != nil {
			return nil, err
		}
	}
	built, err := protodesc.NewFile(protoutil.ProtoFromFileDescriptor(linked), files)
	if err != nil {
		return nil, err
	}
	return built, files.RegisterFile(built)
}

// FindFileByPath makes sources a protocompile.Resolver. The well-known types cannot be replaced, because they import
// each other; the other built-in files can.
func (s *sources) FindFileByPath(path string) (protocompile.SearchResult, error) {
	if found, err := wellKnown.FindFileByPath(path); err == nil {
		return found, nil
	}
	if descriptor, ok := s.descriptors[path]; ok {
		nameForJSON(descriptor.MessageType)
		return protocompile.SearchResult{Proto: descriptor}, nil
	}
	if text, ok := s.texts[path]; ok {
		return parse(path, text)
	}
	return findBuiltIn(path)
}

// parse tells base64 from .proto text by trying it: no declaration can be written in base64's alphabet.
func parse(path, text string) (protocompile.SearchResult, error) {
	if serialized, err := base64.StdEncoding.DecodeString(text); err == nil {
		descriptor := new(descriptorpb.FileDescriptorProto)
		if err := boundedUnmarshal.Unmarshal(serialized, descriptor); err != nil {
			return protocompile.SearchResult{}, fmt.Errorf("%s: neither .proto text nor a FileDescriptorProto: %w", path, err)
		}
		descriptor.Name = &path
		nameForJSON(descriptor.MessageType)
		return protocompile.SearchResult{Proto: descriptor}, nil
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	if nestsTooDeep(tree) {
		return protocompile.SearchResult{}, fmt.Errorf("%s: nested more than %d deep", path, model.MaxDepth)
	}
	unchecked, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	if descriptor := unchecked.FileDescriptorProto(); adoptMapEntries(descriptor.MessageType) {
		return protocompile.SearchResult{Proto: descriptor}, nil
	}
	return protocompile.SearchResult{AST: tree}, nil
}

// nameForJSON gives fields their default JSON names. The descriptors in Python's generated code have none, and the
// compiler would take that for several fields with one name.
func nameForJSON(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		for _, field := range m.Field {
			if field.JsonName == nil {
				field.JsonName = new(defaultJSONName(protoreflect.Name(field.GetName())))
			}
		}
		nameForJSON(m.NestedType)
	}
}

func nestsTooDeep(tree *ast.FileNode) bool {
	depth, tokens := 0, tree.Tokens()
	for token, ok := tokens.First(); ok && depth <= model.MaxDepth; token, ok = tokens.Next(token) {
		switch tree.TokenInfo(token).RawText() {
		case "{", "<":
			depth++
		case "}", ">":
			depth--
		}
	}
	return depth > model.MaxDepth
}

// adoptMapEntries finds the messages that say "option map_entry = true", which is how Confluent's Java serializer
// writes a map. The compiler refuses that in text and takes it in a descriptor.
func adoptMapEntries(messages []*descriptorpb.DescriptorProto) (found bool) {
	for _, m := range messages {
		at := slices.IndexFunc(m.GetOptions().GetUninterpretedOption(), func(o *descriptorpb.UninterpretedOption) bool {
			return len(o.Name) == 1 && !o.Name[0].GetIsExtension() && o.Name[0].GetNamePart() == "map_entry" &&
				o.GetIdentifierValue() == "true"
		})
		if at >= 0 {
			m.Options.UninterpretedOption = slices.Delete(m.Options.UninterpretedOption, at, at+1)
			m.Options.MapEntry, found = proto.Bool(true), true
		}
		found = adoptMapEntries(m.NestedType) || found
	}
	return found
}
