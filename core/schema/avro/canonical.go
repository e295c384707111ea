package avro

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// The order in which Java's Avro, and so Confluent's registry, writes attributes. Others follow, sorted.
var (
	typeAttributes  = []string{"type", "name", "namespace", "doc", "fields", "symbols", "items", "values", "size", "default"}
	fieldAttributes = []string{"name", "type", "doc", "default", "order"}
)

// canonicalize drops white space and orders attributes. Unlike Avro's Parsing Canonical Form it keeps defaults, aliases
// and logical types, and leaves references as names.
func canonicalize(text string) (string, error) {
	var out bytes.Buffer
	err := writeCanonical(&out, bytes.TrimSpace([]byte(text)), typeAttributes)
	return out.String(), err
}

func writeCanonical(out *bytes.Buffer, raw json.RawMessage, order []string) error {
	switch raw[0] {
	case '{':
		return writeAttributes(out, raw, order)
	case '[':
		var elements []json.RawMessage
		if err := json.Unmarshal(raw, &elements); err != nil {
			return err
		}
		out.WriteByte('[')
		for i, element := range elements {
			if i > 0 {
				out.WriteByte(',')
			}
			if err := writeCanonical(out, element, order); err != nil {
				return err
			}
		}
		return out.WriteByte(']')
	}
	return json.Compact(out, raw)
}

func writeAttributes(out *bytes.Buffer, raw json.RawMessage, order []string) error {
	var attributes map[string]json.RawMessage
	if err := json.Unmarshal(raw, &attributes); err != nil {
		return err
	}
	if name := attributes["type"]; len(attributes) == 1 && bytes.HasPrefix(name, []byte(`"`)) {
		return json.Compact(out, name)
	}
	separator := byte('{')
	for _, name := range slices.Concat(order, slices.Sorted(maps.Keys(attributes))) {
		value, unwritten := attributes[name]
		if !unwritten {
			continue
		}
		delete(attributes, name)
		quoted, err := json.Marshal(name)
		if err != nil {
			return err
		}
		out.WriteByte(separator)
		out.Write(append(quoted, ':'))
		separator = ','
		switch name {
		case "type", "items", "values":
			err = writeCanonical(out, value, typeAttributes)
		case "fields":
			err = writeCanonical(out, value, fieldAttributes)
		default:
			err = json.Compact(out, value)
		}
		if err != nil {
			return err
		}
	}
	if separator == '{' {
		out.WriteByte('{')
	}
	return out.WriteByte('}')
}
