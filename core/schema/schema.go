// Package schema compiles schemas of any format, and holds a topic's records to them. The gateway, the shards, the
// registry and the archiver call it. It does no I/O: whoever knows where schemas are kept passes them in.
package schema

import (
	"fmt"

	"github.com/penstock-io/penstock/core/schema/avro"
	"github.com/penstock-io/penstock/core/schema/jsonschema"
	"github.com/penstock-io/penstock/core/schema/model"
	"github.com/penstock-io/penstock/core/schema/protobuf"
)

// Compile compiles a definition by its format.
func Compile(definition model.Definition) (model.Schema, error) {
	switch definition.Format {
	case model.Avro:
		return avro.Compile(definition)
	case model.Protobuf:
		return protobuf.Compile(definition)
	case model.JSON:
		return jsonschema.Compile(definition)
	}
	return nil, fmt.Errorf("the schema type %.40q is none of AVRO, PROTOBUF and JSON", definition.Format)
}

// Compatible says why reader cannot read what was written with writer. It is empty if it can.
func Compatible(reader, writer model.Schema) []string {
	switch {
	case reader.Format() != writer.Format():
		return []string{fmt.Sprintf("the reader's schema is %s, and the writer's is %s", reader.Format(), writer.Format())}
	case reader.Format() == model.Avro:
		return avro.Compatible(reader, writer)
	case reader.Format() == model.Protobuf:
		return protobuf.Compatible(reader, writer)
	}
	return jsonschema.Compatible(reader, writer)
}

// FromBundle returns the contract that decodes a topic's records, and the types that they may have, oldest first.
// An empty bundle has no types.
func FromBundle(bundle model.Bundle) (*Contract, []*model.Type, error) {
	var latest model.Schema
	var types []*model.Type
	byID := make(map[int32]model.Schema, len(bundle.Versions))
	for _, version := range bundle.Versions {
		compiled, err := Compile(version.Definition)
		if err != nil {
			return nil, nil, fmt.Errorf("schema %d: %w", version.ID, err)
		}
		latest, byID[version.ID] = compiled, compiled
		if compiled.Format() == model.Protobuf {
			types = append(types, protobuf.Types(compiled)...)
		} else if t := compiled.Type(); t != nil {
			types = append(types, t)
		}
	}
	var framed Lookup
	if !bundle.Fixed && latest != nil {
		framed = func(id int32) (model.Schema, error) {
			if found, ok := byID[id]; ok {
				return found, nil
			}
			return nil, ErrUnknownID
		}
	}
	contract, err := NewContract(latest, framed, nil)
	return contract, types, err
}
