package shard

import (
	"slices"
	"testing"
	"time"
)

func TestPacedTasksKeepTheirOrderAndEachFullSliceEndsATurn(t *testing.T) {
	const tasks = 8
	s := startPool(t, 1).Shards[0]
	var order []int
	turns := map[uint64]bool{}
	s.Await(func(done func()) {
		for i := range tasks {
			s.Defer(Paced(func(*Shard) {
				order, turns[s.Metrics.Turns.Load()] = append(order, i), true
				time.Sleep(paceSlice) // the work
			}))
		}
		s.Defer(Paced(func(*Shard) { done() }))
	})
	if len(order) != tasks || !slices.IsSorted(order) || len(turns) != tasks {
		t.Errorf("ran %v in %d turns", order, len(turns))
	}
}

func TestAPacedTaskThatNeverEndsLetsOthersRun(t *testing.T) {
	s := startPool(t, 1).Shards[0]
	s.Await(func(done func()) {
		var (
			endless   Task
			overtaken bool
		)
		endless = Paced(func(*Shard) {
			if overtaken {
				done()
				return
			}
			s.Defer(endless)
		})
		s.Defer(endless)
		s.Yield(Func(func(*Shard) { overtaken = true }))
	})
}
