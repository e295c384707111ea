package shard

import (
	"context"
	"runtime/pprof"
	"strconv"
)

// label marks the calling goroutine's samples in profiles as those of a shard.
func label(index int) {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("shard", strconv.Itoa(index))))
}

// DropLabel is the first call of a goroutine that a shard starts. It has inherited the shard's label, and would pass
// for the shard in profiles.
func DropLabel() { pprof.SetGoroutineLabels(context.Background()) }
