package jsonschema

import (
	"encoding/json"
	"maps"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"

	library "github.com/santhosh-tekuri/jsonschema/v6"
)

// rule is the part of a schema that one pass can check. A value that meets it is valid; one that does not may still be.
type rule struct {
	types typeSet
	free  bool // nothing but the type is checked
	// choices stand for the rule: the first that allows a value's type decides.
	choices []*rule

	names      names
	members    []member // by the number of the name
	required   uint64
	additional *rule

	items              *rule
	minItems, maxItems int

	listed               bool
	strings, literals    names // the listed values; those that are no strings as they are written
	minLength, maxLength int
	pattern              *regexp.Regexp
	format               *library.Format
	bounds               []bound
}

type member struct {
	rule *rule
	bit  uint64 // its place in required, or zero
}

// bound is a limit on a number. Rounding keeps order, so a number that is strictly inside as a float64 is inside.
type bound struct {
	limit     float64
	upper     bool
	inclusive bool // and limit is exact
}

var (
	anything = &rule{types: allTypes, free: true}
	nothing  = &rule{}
)

// rules has the rule of each schema met so far, so that a recursive schema is a cycle.
type rules map[*library.Schema]*rule

func (known rules) of(s *library.Schema) *rule {
	s = resolve(s)
	if r := known[s]; r != nil {
		return r
	}
	r := &rule{}
	known[s] = r
	switch {
	case isChoice(s) && disjoint(s.OneOf):
		for _, choice := range alternatives(s) {
			r.types |= declaredTypes(resolve(choice))
			r.choices = append(r.choices, known.of(choice))
		}
	case hasRare(s) || len(conjuncts(s))+len(alternatives(s)) > 0 || s.Const != nil && s.Enum != nil:
	default:
		known.fill(r, s)
	}
	return r
}

// disjoint reports whether the first byte of a value rules out all of the schemas but one.
func disjoint(schemas []*library.Schema) bool {
	var taken typeSet
	for _, s := range schemas {
		types := declaredTypes(resolve(s))
		if types&taken != 0 {
			return false
		}
		taken |= types
	}
	return true
}

func (known rules) fill(r *rule, s *library.Schema) {
	untyped := *s
	untyped.Types = nil
	r.types, r.free = declaredTypes(s), !hasCommon(&untyped)
	r.minItems, r.maxItems = valueOr(s.MinItems, 0), valueOr(s.MaxItems, math.MaxInt)
	r.minLength, r.maxLength = valueOr(s.MinLength, 0), valueOr(s.MaxLength, math.MaxInt)
	r.pattern, _ = s.Pattern.(*regexp.Regexp)
	r.format = s.Format
	r.addBound(s.Minimum, bound{inclusive: true})
	r.addBound(s.ExclusiveMinimum, bound{})
	r.addBound(s.Maximum, bound{upper: true, inclusive: true})
	r.addBound(s.ExclusiveMaximum, bound{upper: true})
	r.addListed(s)

	_, items := itemSchemas(s)
	r.items, r.additional = known.of(items), known.of(asSchema(s.AdditionalProperties))
	list := slices.Concat(slices.Collect(maps.Keys(s.Properties)), s.Required)
	slices.Sort(list)
	r.names = newNames(slices.Compact(list))
	for _, name := range r.names.list {
		r.members = append(r.members, member{rule: known.of(memberSchemas(s, name)[0])})
	}
	for _, name := range s.Required {
		r.requireMember(r.names.find(quoted{[]byte(name), true}))
	}
}

func valueOr(keyword *int, absent int) int {
	if keyword == nil {
		return absent
	}
	return *keyword
}

func (r *rule) addBound(limit *big.Rat, b bound) {
	if limit != nil {
		var exact bool
		b.limit, exact = limit.Float64()
		b.inclusive = b.inclusive && exact
		r.bounds = append(r.bounds, b)
	}
}

func (r *rule) addListed(s *library.Schema) {
	values, listed := enumerated(s)
	if !listed {
		return
	}
	var strings, literals []string
	for _, value := range values {
		switch value := value.(type) {
		case string:
			strings = append(strings, value)
		case json.Number:
			literals = append(literals, value.String())
		case bool:
			literals = append(literals, strconv.FormatBool(value))
		case nil:
			literals = append(literals, "null")
		}
	}
	r.listed, r.strings, r.literals = true, newNames(strings), newNames(literals)
	r.types &^= arrays | objects
}

// requireMember gives a member the next bit. With none left, the rule accepts no object.
func (r *rule) requireMember(index int) {
	if m := &r.members[index]; m.bit == 0 {
		m.bit = r.required + 1
		if r.required |= m.bit; m.bit == 0 {
			r.types &^= objects
		}
	}
}

// require returns a copy of the rule that also asks for a value that is not null at path.
func (r *rule) require(path []string) *rule {
	changed := *r
	changed.types &^= nulls
	if len(path) == 0 {
		return &changed
	}
	if changed.types &= objects; changed.types == 0 {
		return nothing
	}
	if r.choices != nil {
		changed.choices = make([]*rule, len(r.choices))
		for i, choice := range r.choices {
			changed.choices[i] = choice.require(path)
		}
		return &changed
	}
	if changed.free {
		changed.free, changed.additional = false, anything
	}
	changed.members = slices.Clone(r.members)
	index := slices.Index(r.names.list, path[0])
	if index < 0 {
		index = len(r.members)
		changed.names = newNames(append(slices.Clone(r.names.list), path[0]))
		changed.members = append(changed.members, member{rule: changed.additional})
	}
	changed.members[index].rule = changed.members[index].rule.require(path[1:])
	changed.requireMember(index)
	return &changed
}
