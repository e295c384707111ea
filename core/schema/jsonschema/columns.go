package jsonschema

import (
	"slices"

	library "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

// column is a schema at one place in the finite tree of types.
type column struct {
	typ   *model.Type
	takes typeSet
	want  string    // takes, in words
	names names     // of a struct's fields
	parts []*column // a struct's fields, or the element of a list or a map
}

// textColumn holds any value as its JSON text.
var textColumn = &column{typ: &model.Type{Kind: model.String}, takes: allTypes}

type planner struct {
	documents *documents
	enclosing []*library.Schema
	planned   int
}

func (p *planner) plan(s *library.Schema) *column {
	s = withoutNull(s)
	p.planned++
	switch types := columnTypes(s); types {
	case booleans:
		return newColumn(model.Boolean, types, "boolean")
	case integers:
		return newColumn(model.Long, numbers, "integer")
	case numbers:
		return newColumn(model.Double, types, "number")
	case texts:
		kind := model.String
		if s.Format != nil && s.Format.Name == "date" {
			kind = model.Date
		} else if s.Format != nil && s.Format.Name == "date-time" {
			kind = model.Timestamptz
		}
		return newColumn(kind, types, "string")
	case arrays, objects:
		if p.planned > codec.MaxColumns || len(p.enclosing) >= model.MaxDepth-1 || slices.Contains(p.enclosing, s) {
			return textColumn
		}
		p.enclosing = append(p.enclosing, s)
		defer func() { p.enclosing = p.enclosing[:len(p.enclosing)-1] }()
		if types == arrays {
			return p.planArray(s)
		}
		return p.planObject(s)
	}
	return textColumn
}

func newColumn(kind model.Kind, takes typeSet, want string) *column {
	return &column{typ: &model.Type{Kind: kind}, takes: takes, want: want}
}

func (p *planner) planArray(s *library.Schema) *column {
	prefix, items := itemSchemas(s)
	if len(prefix) > 0 {
		return textColumn
	}
	c := newColumn(model.List, arrays, "array")
	c.parts = []*column{p.plan(items)}
	c.typ.Element = c.parts[0].typ
	return c
}

func (p *planner) planObject(s *library.Schema) *column {
	c := newColumn(model.Struct, objects, "object")
	switch values := asSchema(s.AdditionalProperties); {
	case len(s.Properties) > 0:
		c.names = newNames(p.documents.propertyNames(s))
		for i, name := range c.names.list {
			c.parts = append(c.parts, p.plan(s.Properties[name]))
			c.typ.Fields = append(c.typ.Fields, model.Field{Name: name, Type: c.parts[i].typ})
		}
	case values.Bool == nil && len(s.PatternProperties) == 0:
		c.parts = []*column{p.plan(values)}
		c.typ = &model.Type{Kind: model.Map, Key: &model.Type{Kind: model.String}, Element: c.parts[0].typ}
	default:
		return textColumn
	}
	return c
}

// withoutNull returns the schema of the values of s that are not null, if s only refers to it or adds null to it.
func withoutNull(s *library.Schema) *library.Schema {
	s = resolve(s)
	if s.Ref != nil && s.Types == nil && len(s.Properties) == 0 {
		return withoutNull(s.Ref)
	}
	if isChoice(s) {
		others := slices.DeleteFunc(alternatives(s), func(choice *library.Schema) bool { return declaredTypes(resolve(choice)) == nulls })
		if len(others) == 1 {
			return withoutNull(others[0])
		}
	}
	return s
}

// columnTypes returns the types of a schema's values but null. Without "type", its other keywords tell.
func columnTypes(s *library.Schema) typeSet {
	values, listed := enumerated(s)
	switch {
	case s.Types != nil:
	case len(s.Properties) > 0:
		return objects
	case listed && !slices.ContainsFunc(values, func(value any) bool { _, isString := value.(string); return !isString && value != nil }):
		return texts
	}
	return declaredTypes(s) &^ nulls
}
