package jsonschema

import (
	"maps"
	"slices"
	"strings"

	library "github.com/santhosh-tekuri/jsonschema/v6"
)

// typeSet is a set of JSON Schema's types. Its "number" is integers and fractions.
type typeSet uint8

const (
	nulls typeSet = 1 << iota
	booleans
	integers
	fractions
	texts
	arrays
	objects
	numbers  = integers | fractions
	allTypes = nulls | booleans | numbers | texts | arrays | objects
)

var typesByName = map[string]typeSet{
	"null": nulls, "boolean": booleans, "integer": integers, "number": numbers, "string": texts, "array": arrays, "object": objects,
}

// typeAt returns the types that a value with this first byte may be of.
func typeAt(first byte) typeSet {
	switch first {
	case '"':
		return texts
	case '{':
		return objects
	case '[':
		return arrays
	case 't', 'f':
		return booleans
	case 'n':
		return nulls
	}
	return numbers
}

// declaredTypes returns what the schema's own "type" allows.
func declaredTypes(s *library.Schema) typeSet {
	if isFalse(s) {
		return 0
	}
	if s.Types == nil {
		return allTypes
	}
	var types typeSet
	for _, name := range s.Types.ToStrings() {
		types |= typesByName[name]
	}
	return types
}

func isFalse(s *library.Schema) bool { return s.Bool != nil && !*s.Bool }

// hasCommon reports whether a schema has one of the keywords that a rule can hold.
func hasCommon(s *library.Schema) bool {
	return isFalse(s) || s.Types != nil || s.Enum != nil || s.Const != nil || s.Format != nil ||
		len(s.Properties) > 0 || len(s.Required) > 0 || s.AdditionalProperties != nil ||
		s.Items != nil || s.Items2020 != nil || s.MinItems != nil || s.MaxItems != nil ||
		s.MinLength != nil || s.MaxLength != nil || s.Pattern != nil ||
		s.Minimum != nil || s.Maximum != nil || s.ExclusiveMinimum != nil || s.ExclusiveMaximum != nil
}

// hasRare reports whether a schema has a keyword that only the library judges.
func hasRare(s *library.Schema) bool {
	prefix, _ := itemSchemas(s)
	return s.Not != nil || s.If != nil || s.MultipleOf != nil ||
		s.MinProperties != nil || s.MaxProperties != nil || s.PropertyNames != nil || len(s.PatternProperties) > 0 ||
		len(s.Dependencies) > 0 || len(s.DependentRequired) > 0 || len(s.DependentSchemas) > 0 ||
		len(prefix) > 0 || s.UniqueItems || s.Contains != nil || s.UnevaluatedProperties != nil || s.UnevaluatedItems != nil
}

// conjuncts returns the schemas that must all hold besides s itself.
func conjuncts(s *library.Schema) []*library.Schema {
	if s.Ref == nil {
		return s.AllOf
	}
	return append([]*library.Schema{s.Ref}, s.AllOf...)
}

func alternatives(s *library.Schema) []*library.Schema { return slices.Concat(s.AnyOf, s.OneOf) }

// isChoice reports whether a schema is an anyOf or a oneOf, and nothing else.
func isChoice(s *library.Schema) bool {
	return (len(s.AnyOf) > 0) != (len(s.OneOf) > 0) && !hasCommon(s) && !hasRare(s) && len(conjuncts(s)) == 0
}

// resolve follows schemas that only stand for another. checkBounded has made sure that this ends.
func resolve(s *library.Schema) *library.Schema {
	for len(conjuncts(s)) == 1 && !hasCommon(s) && !hasRare(s) && len(alternatives(s)) == 0 {
		s = conjuncts(s)[0]
	}
	return s
}

var trueSchema, falseSchema = &library.Schema{Bool: new(true)}, &library.Schema{Bool: new(false)}

// asSchema reads a keyword that the library keeps as nil, a bool or a schema.
func asSchema(keyword any) *library.Schema {
	if s, ok := keyword.(*library.Schema); ok && s != nil {
		return s
	}
	if allowed, ok := keyword.(bool); ok && !allowed {
		return falseSchema
	}
	return trueSchema
}

// itemSchemas returns the schemas of an array's first items and of the rest, however the draft spells them.
func itemSchemas(s *library.Schema) (prefix []*library.Schema, rest *library.Schema) {
	if s.DraftVersion >= 2020 {
		return s.PrefixItems, asSchema(s.Items2020)
	}
	if prefix, ok := s.Items.([]*library.Schema); ok {
		return prefix, asSchema(s.AdditionalItems)
	}
	return nil, asSchema(s.Items)
}

// memberSchemas returns the schemas that an object's member must meet, its own property first. There is at least one.
func memberSchemas(s *library.Schema, name string) []*library.Schema {
	var found []*library.Schema
	for pattern, property := range s.PatternProperties {
		if pattern.MatchString(name) {
			found = append(found, property)
		}
	}
	slices.SortFunc(found, func(a, b *library.Schema) int { return strings.Compare(a.Location, b.Location) })
	if property := s.Properties[name]; property != nil {
		found = slices.Insert(found, 0, property)
	}
	if found == nil {
		found = append(found, asSchema(s.AdditionalProperties))
	}
	return found
}

// dependencies returns what the presence of each member asks for, however the draft spells it.
func dependencies(s *library.Schema) (members map[string][]string, schemas map[string]*library.Schema) {
	members, schemas = map[string][]string{}, map[string]*library.Schema{}
	maps.Copy(members, s.DependentRequired)
	maps.Copy(schemas, s.DependentSchemas)
	for name, dependency := range s.Dependencies {
		if list, ok := dependency.([]string); ok {
			members[name] = list
		} else {
			schemas[name] = asSchema(dependency)
		}
	}
	return members, schemas
}

// enumerated returns the only values that a schema allows, if it lists them.
func enumerated(s *library.Schema) (values []any, listed bool) {
	switch {
	case s.Const != nil:
		return []any{*s.Const}, true
	case s.Enum != nil:
		return s.Enum.Values, true
	}
	return nil, false
}
