package jsonschema

import (
	"encoding/json"
	"testing"

	"github.com/penstock-io/penstock/core/schema/internal/codectest"
)

// FuzzJSON holds any body to encoding/json's verdict, and to the library's under one of 256 random schemas.
func FuzzJSON(f *testing.F) {
	var trials [256]*trial
	for i := range trials {
		c := newTrial(f, uint64(i))
		trials[i] = c
		f.Add(uint8(i), []byte(c.value(c.compiled, 0)))
	}
	anyJSON := codectest.Validator(f, mustCompile(f, ""))
	f.Fuzz(func(t *testing.T, schema uint8, body []byte) {
		if err := anyJSON.Validate(body); !overLimit(err) && (err == nil) != json.Valid(body) {
			t.Fatalf("%q: %v", body, err)
		}
		trials[schema].agree(t, body)
	})
}
