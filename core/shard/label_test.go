package shard

import (
	"bytes"
	"fmt"
	"runtime/pprof"
	"strings"
	"testing"
)

// The goroutine profile has the labels that a CPU profile would, and misses nothing by chance.
func TestAProfileTellsShardsApartAndFromTheirBackgroundWork(t *testing.T) {
	pool := startPool(t, 2)
	working, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	pool.Shards[0].Call(func() {})
	pool.Shards[1].Call(func() {
		pool.Shards[1].Background(func() { close(working); <-release }, func() {})
	})
	<-working

	var profile bytes.Buffer
	if err := pprof.Lookup("goroutine").WriteTo(&profile, 1); err != nil {
		t.Fatal(err)
	}
	text := profile.String()
	for index := range pool.Shards {
		if label := fmt.Sprintf(`# labels: {"shard":"%d"}`, index); strings.Count(text, label) != 1 {
			t.Errorf("want one stack with %s in:\n%s", label, text)
		}
	}
	for stack := range strings.SplitSeq(text, "\n\n") {
		if strings.Contains(stack, "# labels:") && strings.Contains(stack, "(*Shard).Background") {
			t.Errorf("background work passes for a shard:\n%s", stack)
		}
	}
}
