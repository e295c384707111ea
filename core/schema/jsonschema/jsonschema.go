// Package jsonschema validates and decodes JSON, with a JSON Schema or without one. The library is the judge of a schema;
// a pass that does not allocate spares it the bodies that are plainly valid. Anyone may call the package. It never reads
// a file or the network, whatever a $ref names.
package jsonschema

import (
	"bytes"
	"encoding/json"
	"fmt"

	library "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

type schema struct {
	compiled  *library.Schema // nil for any JSON
	canonical string
	rule      *rule
	columns   *column
}

// Compile parses a schema; an empty text stands for any JSON. One without $schema is of draft 7, as in Confluent's
// registry, and formats are checked in every draft.
func Compile(definition model.Definition) (model.Schema, error) {
	if definition.Text == "" {
		return &schema{rule: anything, columns: textColumn}, nil
	}
	compiled, err := compile(definition)
	if err != nil {
		return nil, fmt.Errorf("invalid JSON schema: %w", err)
	}
	return compiled, nil
}

func compile(definition model.Definition) (*schema, error) {
	documents, err := readDocuments(definition)
	if err != nil {
		return nil, err
	}
	compiler := library.NewCompiler()
	compiler.DefaultDraft(library.Draft7)
	compiler.AssertFormat()
	compiler.UseLoader(documents)
	compiled, err := compiler.Compile(rootURL)
	if err != nil {
		return nil, err
	}
	if err := checkBounded(compiled); err != nil {
		return nil, err
	}
	var canonical bytes.Buffer
	if err := json.Compact(&canonical, []byte(codec.TrimBOM(definition.Text))); err != nil {
		return nil, err
	}
	columns := planner{documents: documents}
	return &schema{compiled, canonical.String(), rules{}.of(compiled), columns.plan(compiled)}, nil
}

func (s *schema) Format() model.Format { return model.JSON }

func (s *schema) Canonical() string { return s.canonical }

func (s *schema) Select(framed []byte) (model.Schema, []byte, error) { return s, framed, nil }

func (s *schema) Type() *model.Type {
	if s.columns == textColumn {
		return nil
	}
	return s.columns.typ
}
