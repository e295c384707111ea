// Package codectest is what the tests of the Avro and JSON formats share. Only tests may call it.
package codectest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/core/schema/model"
)

// Pick returns one of the choices.
func Pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// Variants returns the body, and copies that are truncated, extended, or changed with one of the fragments.
func Variants(random *rand.Rand, body []byte, fragments ...string) [][]byte {
	variants := [][]byte{body}
	for range 2 {
		at := random.IntN(len(body) + 1)
		after := min(at+1, len(body))
		fragment := []byte(Pick(random, fragments...))
		variants = append(variants,
			body[:at:at],
			slices.Concat(body, fragment),
			slices.Concat(body[:at], fragment, body[at:]),
			slices.Concat(body[:at], fragment, body[after:]),
			slices.Concat(body[:at], []byte{byte(random.Uint32())}, body[after:]),
			slices.Concat(body[:at], body[after:]))
	}
	return variants
}

var kindNames = strings.Fields("none boolean int long date time timestamp timestamptz float double string binary uuid")

// Describe writes a type on one line.
func Describe(t *model.Type) string {
	switch {
	case t == nil:
		return "none"
	case t.Kind == model.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.Kind == model.List:
		return "[" + Describe(t.Element) + "]"
	case t.Kind == model.Map:
		return "map[" + Describe(t.Key) + "]" + Describe(t.Element)
	case t.Kind == model.Struct:
		var fields []string
		for _, field := range t.Fields {
			fields = append(fields, field.Name+":"+Describe(field.Type))
		}
		return "{" + strings.Join(fields, " ") + "}"
	}
	return kindNames[t.Kind]
}

// Verdict returns an error's text, or "ok".
func Verdict(err error) string {
	if err == nil {
		return "ok"
	}
	return err.Error()
}

// Validator returns the schema's validator, or fails the test.
func Validator(t testing.TB, schema model.Schema, required ...string) model.Validator {
	t.Helper()
	validator, err := schema.Validator(required)
	if err != nil {
		t.Fatal(err)
	}
	return validator
}

// CheckNoAllocation fails unless a body validates and decodes without allocating.
func CheckNoAllocation(t *testing.T, schema model.Schema, body []byte, required ...string) {
	t.Helper()
	validator, arena := Validator(t, schema, required...), new(model.Arena)
	allocations := testing.AllocsPerRun(100, func() {
		arena.Reset()
		if _, err := schema.Decode(body, arena); err != nil {
			t.Fatal(err)
		}
		if err := validator.Validate(body); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for each record", allocations)
	}
}

// Benchmark measures validating and decoding a body.
func Benchmark(b *testing.B, schema model.Schema, body []byte, required ...string) {
	validator, arena := Validator(b, schema, required...), new(model.Arena)
	measure := func(name string, step func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				if err := step(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	measure("validate", func() error { return validator.Validate(body) })
	measure("decode", func() error {
		arena.Reset()
		_, err := schema.Decode(body, arena)
		return err
	})
}
