package jsonschema

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"

	library "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/penstock-io/penstock/core/schema/model"
)

// The library cannot be interrupted, and a few lines of schema can make its work exponential. So the work is counted
// beforehand, in steps of about one subschema applied to one value.
const (
	baseSteps    = 100_000
	stepsPerByte = 2
	// The library may keep an error for each step, and an object for each value, so neither may grow with a huge body.
	maxSteps        = 1_000_000
	maxJudgedValues = 100_000
)

// countValues returns how many values a well-formed body has. An empty object or array counts twice.
func (s *scanner) countValues() int {
	count := 1
	for at := 0; at < len(s.body); {
		switch s.body[at] {
		case '"':
			at, _ = s.stringEnd(at)
			continue
		case ',', '[', '{':
			count++
		}
		at++
	}
	return count
}

// inPlace returns the subschemas that apply to the same value as s.
func inPlace(s *library.Schema) []*library.Schema {
	all := slices.Concat(conjuncts(s), s.AnyOf, s.OneOf)
	for _, sub := range []*library.Schema{s.Not, s.If, s.Then, s.Else} {
		if sub != nil {
			all = append(all, sub)
		}
	}
	if len(s.Dependencies)+len(s.DependentSchemas) > 0 {
		_, dependent := dependencies(s)
		all = slices.AppendSeq(all, maps.Values(dependent))
	}
	return all
}

// checkBounded refuses a schema whose work cannot be counted, or is too much for even the smallest value.
func checkBounded(root *library.Schema) error {
	seen := map[*library.Schema]bool{nil: true}
	work := meter{stepsLeft: 10 * baseSteps}
	for queue := []*library.Schema{root}; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if seen[s] {
			continue
		}
		seen[s] = true
		if s.DynamicRef != nil || s.RecursiveRef != nil {
			return errors.New("$dynamicRef and $recursiveRef are not supported: use $ref")
		}
		if !work.afford(s, nil, 0) {
			return errors.New("its references and combinations form a loop, or expand too far")
		}
		prefix, rest := itemSchemas(s)
		queue = append(append(queue, inPlace(s)...), prefix...)
		queue = append(queue, rest, asSchema(s.AdditionalProperties), s.PropertyNames, s.Contains, s.UnevaluatedProperties, s.UnevaluatedItems)
		queue = slices.AppendSeq(slices.AppendSeq(queue, maps.Values(s.Properties)), maps.Values(s.PatternProperties))
	}
	return nil
}

type meter struct{ stepsLeft int }

// afford charges the most that the library can spend on a value, and reports whether the steps sufficed. chain is the
// number of schemas that led to s without entering the value.
func (m *meter) afford(s *library.Schema, value any, chain int) bool {
	if s == nil || s.Bool != nil {
		return m.stepsLeft >= 0
	}
	listed, _ := enumerated(s)
	if m.stepsLeft -= 1 + len(listed)/32; chain > model.MaxDepth {
		m.stepsLeft = -1
	}
	if m.stepsLeft < 0 {
		return false
	}
	switch value := value.(type) {
	case string:
		m.stepsLeft -= len(value)/256 + matchSteps(s.Pattern, value)
	case json.Number:
		m.stepsLeft -= len(listed)
	case []any:
		m.chargeArray(s, value)
	case map[string]any:
		m.chargeObject(s, value)
	}
	for _, sub := range inPlace(s) {
		m.stepsLeft--
		m.afford(sub, value, chain+1)
	}
	return m.stepsLeft >= 0
}

func matchSteps(pattern library.Regexp, text string) int {
	if pattern == nil {
		return 0
	}
	return 1 + len(text)*len(pattern.String())/128
}

func (m *meter) chargeArray(s *library.Schema, items []any) {
	m.stepsLeft -= len(items) / 4
	if s.UniqueItems {
		// Items can be made to collide in the library's hash.
		m.stepsLeft -= len(items) * len(items) / 1024
	}
	prefix, rest := itemSchemas(s)
	for i, item := range items {
		own := rest
		if i < len(prefix) {
			own = prefix[i]
		}
		if !m.afford(own, item, 0) || !m.afford(s.Contains, item, 0) || !m.afford(s.UnevaluatedItems, item, 0) {
			return
		}
	}
}

func (m *meter) chargeObject(s *library.Schema, members map[string]any) {
	m.stepsLeft -= (len(members) + len(s.Required) + len(s.Dependencies) + len(s.DependentRequired)) / 4
	for name, member := range members {
		for pattern := range s.PatternProperties {
			m.stepsLeft -= matchSteps(pattern, name)
		}
		if !m.afford(s.PropertyNames, name, 0) || !m.afford(s.UnevaluatedProperties, member, 0) {
			return
		}
		for _, own := range memberSchemas(s, name) {
			m.afford(own, member, 0)
		}
	}
}
