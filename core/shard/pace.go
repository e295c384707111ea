package shard

import (
	"slices"
	"time"
)

const (
	// paceSlice is how much of a turn paced tasks may take. One that has begun is never cut short.
	paceSlice = time.Millisecond
	// partitionsPerVisit keeps one step of a walk over many partitions well within that.
	partitionsPerVisit = 64
)

// Paced makes a Task of work that may come in floods, and that no Produce or Fetch should wait behind. On arrival it
// joins the shard's other paced tasks, which keep their order and share a slice of each turn.
func Paced(run func(*Shard)) Task { return &pacedTask{run: run} }

type pacedTask struct {
	Link
	run     func(*Shard)
	arrived bool
}

func (t *pacedTask) Run(s *Shard) {
	if t.arrived = !t.arrived; !t.arrived {
		t.run(s)
		return
	}
	p := &s.pacer
	if p.waiting.push(t); !p.scheduled {
		p.scheduled = true
		s.Defer(p)
	}
}

// pacer is the task that runs a shard's paced tasks.
type pacer struct {
	Link
	waiting   chain
	scheduled bool
	turn      time.Time // of the loop, in which they have had:
	spent     time.Duration
}

func (p *pacer) Run(s *Shard) {
	if !p.turn.Equal(s.now) {
		p.turn, p.spent = s.now, 0
	}
	for since := time.Now().Add(-p.spent); !p.waiting.empty(); p.spent = time.Since(since) {
		if p.spent >= paceSlice {
			s.Yield(p)
			return
		}
		p.waiting.pop().Run(s)
	}
	p.scheduled = false
}

// Visit calls visit for each partition on its owner, a few at a time. It waits, so it is for goroutines that are not shards.
func Visit(partitions []*Partition, visit func(i int, p *Partition)) {
	byOwner := map[*Shard][]int{}
	for i, p := range partitions {
		byOwner[p.owner] = append(byOwner[p.owner], i)
	}
	for owner, places := range byOwner {
		for chunk := range slices.Chunk(places, partitionsPerVisit) {
			owner.Call(func() {
				for _, i := range chunk {
					visit(i, partitions[i])
				}
			})
		}
	}
}
