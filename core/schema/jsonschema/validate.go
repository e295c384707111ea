package jsonschema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	library "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/penstock-io/penstock/core/schema/model"
)

const (
	isMissing    = "is required, and is missing"
	isNotAllowed = "is not allowed by the schema"
)

type validator struct {
	compiled *library.Schema // nil for any JSON
	rule     *rule           // with the required fields
	required []requiredField
}

type requiredField struct {
	path  string
	steps []names // each has one name
}

func (s *schema) Validator(required []string) (model.Validator, error) {
	v := &validator{compiled: s.compiled, rule: s.rule}
	for _, path := range required {
		steps := strings.Split(path, ".")
		if slices.Contains(steps, "") {
			return nil, fmt.Errorf("required field %q has an empty name in its path", path)
		}
		if s.compiled != nil && !canHave(s.compiled, steps) {
			return nil, fmt.Errorf("required field %q is not allowed by the JSON schema, or is always null", path)
		}
		v.rule = v.rule.require(steps)
		field := requiredField{path: path}
		for _, step := range steps {
			field.steps = append(field.steps, newNames([]string{step}))
		}
		v.required = append(v.required, field)
	}
	return v, nil
}

// canHave is false if the schema plainly rules out a value that is not null at path.
func canHave(s *library.Schema, path []string) bool {
	s = withoutNull(s)
	if len(path) == 0 {
		return declaredTypes(s)&^nulls != 0
	}
	return declaredTypes(s)&objects != 0 && canHave(memberSchemas(s, path[0])[0], path[1:])
}

func (v *validator) Validate(body []byte) error {
	if s := v.scan(body); s.accepts(v.rule) {
		return nil
	}
	return v.judge(body)
}

func (v *validator) scan(body []byte) scanner {
	return scanner{body: body, boundNumbers: v.compiled != nil}
}

// judge gives the exact verdict on any body, and the cause.
func (v *validator) judge(body []byte) error {
	s := v.scan(body)
	if err := s.check(); err != nil {
		return err
	}
	for _, field := range v.required {
		switch at := s.locate(field.steps); {
		case at < 0:
			return &model.ViolationError{Field: field.path, Cause: isMissing}
		case body[at] == 'n':
			return &model.ViolationError{Field: field.path, Cause: "is required, and is null"}
		}
	}
	if v.compiled == nil {
		return nil
	}
	if len(body) > maxJudgedValues && s.countValues() > maxJudgedValues {
		return &model.ViolationError{Cause: "it is not plainly valid, and has over 100,000 values, too many to check in full"}
	}
	value, err := library.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return &model.ViolationError{Cause: "not valid JSON"}
	}
	if work := (meter{min(baseSteps+stepsPerByte*len(body), maxSteps)}); !work.afford(v.compiled, value, 0) {
		return &model.ViolationError{Cause: "checking it against the schema takes too much work for its size"}
	}
	var refusal *library.ValidationError
	if errors.As(v.compiled.Validate(value), &refusal) {
		return explain(refusal)
	}
	return nil
}

// locate returns the start of the value at a path in a well-formed body, or -1. Of a repeated name the last counts.
func (s *scanner) locate(steps []names) int {
	found := s.space(0)
	for i := range steps {
		if s.peek(found) != '{' {
			return -1
		}
		at, more := s.open(found, '}', 1)
		for found = -1; more; at, more = s.next(s.value(at, 1), '}') {
			var key quoted
			if key, at = s.key(at); steps[i].find(key) == 0 {
				found = at
			}
		}
	}
	return found
}

// explain picks one cause, always the same for a body: the deepest, since that is of the alternative that came closest.
// The library's own messages quote values, so they are not used.
func explain(refusal *library.ValidationError) *model.ViolationError {
	if _, ofName := refusal.ErrorKind.(*kind.PropertyNames); ofName || len(refusal.Causes) == 0 || isContains(refusal) {
		member, cause := describe(refusal.ErrorKind)
		return &model.ViolationError{Field: strings.Join(slices.Concat(refusal.InstanceLocation, member), "."), Cause: cause}
	}
	causes := make([]*model.ViolationError, len(refusal.Causes))
	for i, cause := range refusal.Causes {
		causes[i] = explain(cause)
	}
	return slices.MinFunc(causes, func(a, b *model.ViolationError) int {
		return cmp.Or(
			cmp.Compare(strings.Count(b.Field, "."), strings.Count(a.Field, ".")),
			cmp.Compare(vagueness(a), vagueness(b)), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Cause, b.Cause))
	})
}

func isContains(refusal *library.ValidationError) bool {
	switch refusal.ErrorKind.(type) {
	case *kind.Contains, *kind.MinContains:
		return true
	}
	return false
}

// vagueness ranks last the complaint of the null branch of a nullable value, and then those that name no field.
func vagueness(v *model.ViolationError) int {
	switch {
	case strings.HasPrefix(v.Cause, "must be null,"):
		return 2
	case v.Field == "":
		return 1
	}
	return 0
}

// describe returns the cause, and the member that it is about if that is not the value itself.
func describe(problem library.ErrorKind) (member []string, cause string) {
	switch problem := problem.(type) {
	case *kind.Required:
		return problem.Missing[:1], isMissing
	case *kind.Dependency:
		return problem.Missing[:1], isMissing
	case *kind.DependentRequired:
		return problem.Missing[:1], isMissing
	case *kind.AdditionalProperties:
		return []string{slices.Min(problem.Properties)}, isNotAllowed
	case *kind.PropertyNames:
		return []string{problem.Property}, isNotAllowed
	case *kind.FalseSchema, *kind.Not:
		return nil, isNotAllowed
	case *kind.Type:
		return nil, fmt.Sprintf("must be %s, not %s", strings.Join(problem.Want, " or "), problem.Got)
	case *kind.Format:
		return nil, "is not a valid " + problem.Want
	case *kind.Pattern:
		return nil, fmt.Sprintf("does not match the pattern %.200q", problem.Want)
	case *kind.Enum, *kind.Const:
		return nil, "is not one of the values that the schema lists"
	case *kind.OneOf:
		return nil, "matches more than one branch of the schema's oneOf"
	}
	return nil, "violates the schema's " + strings.Join(problem.KeywordPath(), "/")
}
