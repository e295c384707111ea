package fuzz

import (
	"errors"
	"flag"
	"math/rand/v2"
	"testing"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the workloads and power losses")
	losses = flag.Int("losses", 1, "power losses to try at each sync point")
)

// newRandom returns the seed's stream of that number.
func newRandom(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(*seed, stream)) }

// payload returns size bytes that follow from a record's identity. None is zero,
// so that a lost sector always shows.
func payload(writer, position uint64, size int) []byte {
	random := rand.NewPCG(writer, position)
	data := make([]byte, size)
	var word uint64
	for i := range data {
		if i%8 == 0 {
			word = random.Uint64()
		}
		data[i] = byte(word>>(i%8*8)) | 1
	}
	return data
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("seed %d: %v", *seed, err)
	}
}

func mustFail(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("seed %d: got error %v, want %v", *seed, err, want)
	}
}
