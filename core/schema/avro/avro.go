// Package avro compiles Avro schemas, and validates and decodes Avro's binary encoding. The library parses schemas and
// resolves one against another; bodies are read here, without allocating. Anyone may call it, and it does no I/O.
package avro

import (
	"fmt"

	library "github.com/twmb/avro"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

type schema struct {
	parsed    *library.Schema
	canonical string
	root      *node
	columns   *column
}

// Compile parses a schema. It may use the named types that its references define.
func Compile(definition model.Definition) (model.Schema, error) {
	compiled, err := compile(definition)
	if err != nil {
		return nil, fmt.Errorf("invalid Avro schema: %w", err)
	}
	return compiled, nil
}

func compile(definition model.Definition) (*schema, error) {
	if err := codec.CheckSize(definition); err != nil {
		return nil, err
	}
	var cache library.SchemaCache
	for _, reference := range definition.References {
		if _, err := cache.Parse(codec.TrimBOM(reference.Text)); err != nil {
			return nil, fmt.Errorf("reference %q: %w", reference.Name, err)
		}
	}
	text := codec.TrimBOM(definition.Text)
	parsed, err := cache.Parse(text)
	if err != nil {
		return nil, err
	}
	root, err := namedTypes{}.build(parsed.Root(), "", 0)
	if err != nil {
		return nil, err
	}
	canonical, err := canonicalize(text)
	if err != nil {
		return nil, err
	}
	return &schema{parsed: parsed, canonical: canonical, root: root, columns: planColumns(root)}, nil
}

// Compatible says why reader cannot read what writer wrote, by Avro's rules of schema resolution, which are also
// Confluent's. Both must come from Compile.
func Compatible(reader, writer model.Schema) []string {
	if err := library.CheckCompatibility(writer.(*schema).parsed, reader.(*schema).parsed); err != nil {
		return []string{err.Error()}
	}
	return nil
}

func (s *schema) Format() model.Format { return model.Avro }

func (s *schema) Canonical() string { return s.canonical }

func (s *schema) Select(framed []byte) (model.Schema, []byte, error) { return s, framed, nil }

func (s *schema) Type() *model.Type { return s.columns.typ }
