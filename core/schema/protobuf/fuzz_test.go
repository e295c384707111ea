package protobuf

import (
	"math/rand/v2"
	"testing"
)

// FuzzProtobuf holds any body to the library's verdict and values, under a schema of each syntax.
func FuzzProtobuf(f *testing.F) {
	trials, g := newTrials(f), generator{rand.New(rand.NewPCG(1, 7))}
	for i, c := range trials {
		for range 40 {
			f.Add(uint8(i), g.message(c.message.descriptor, 0))
		}
	}
	f.Fuzz(func(t *testing.T, schema uint8, body []byte) { trials[int(schema)%len(trials)].agree(t, body) })
}
