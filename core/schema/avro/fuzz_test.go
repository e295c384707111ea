package avro

import "testing"

// FuzzAvro holds any body to the library's verdict and values, under one of 256 random schemas.
func FuzzAvro(f *testing.F) {
	var trials [256]*trial
	for i := range trials {
		c := newTrial(f, uint64(i))
		trials[i] = c
		f.Add(uint8(i), c.body(c.root, 0))
	}
	f.Fuzz(func(t *testing.T, schema uint8, body []byte) { trials[schema].agree(t, body) })
}
