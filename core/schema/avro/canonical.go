package avro

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// The order in which Java's Avro, and so Confluent's registry, writes attributes. Others follow, sorted.
var (
	typeAttributes  = []string{"type", "name", "namespace", "doc", "fields", "symbols", "items", "values", "size", "default"}
	fieldAttributes = []string{"name", "type", "doc", "default", "order"}
)

// canonicalize drops white space and orders attributes. Unlike Avro's Parsing Canonical Form it keeps defaults, aliases
// and logical types, and leaves references as names.
func canonicalize(text string) (string, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var document any
	if err := decoder.Decode(&document); err != nil {
		return "", err
	}
	var out bytes.Buffer
	err := writeCanonical(&out, document, typeAttributes)
	return out.String(), err
}

func writeCanonical(out *bytes.Buffer, value any, order []string) error {
	switch value := value.(type) {
	case map[string]any:
		if name, isName := value["type"].(string); isName && len(value) == 1 {
			return writeJSON(out, name)
		}
		return writeAttributes(out, value, order)
	case []any:
		out.WriteByte('[')
		for i, element := range value {
			if i > 0 {
				out.WriteByte(',')
			}
			if err := writeCanonical(out, element, order); err != nil {
				return err
			}
		}
		return out.WriteByte(']')
	}
	return writeJSON(out, value)
}

func writeAttributes(out *bytes.Buffer, attributes map[string]any, order []string) error {
	out.WriteByte('{')
	for _, name := range slices.Concat(order, slices.Sorted(maps.Keys(attributes))) {
		value, unwritten := attributes[name]
		if !unwritten {
			continue
		}
		delete(attributes, name)
		err := writeJSON(out, name)
		out.WriteByte(':')
		switch {
		case err != nil:
		case name == "type" || name == "items" || name == "values":
			err = writeCanonical(out, value, typeAttributes)
		case name == "fields":
			err = writeCanonical(out, value, fieldAttributes)
		default:
			err = writeJSON(out, value)
		}
		if err != nil {
			return err
		}
		if len(attributes) > 0 {
			out.WriteByte(',')
		}
	}
	return out.WriteByte('}')
}

func writeJSON(out *bytes.Buffer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	out.Truncate(out.Len() - len("\n"))
	return nil
}
