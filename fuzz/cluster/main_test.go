package cluster

import (
	"flag"
	"os"
	"testing"
	"time"
)

var seed = flag.Uint64("seed", 1, "seed of the clients' work")

const (
	// Only a broken cluster gets near it.
	patience     = 2 * time.Minute
	pollInterval = 50 * time.Millisecond
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more run at once than there may be cores. -parallel still overrides it.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
