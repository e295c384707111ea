package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// At least minPaused partitions change hands at a time, and a part of those that wait, so a drain takes few rounds.
	minPaused      = 8
	pausedFraction = 4
	// exportPatience bounds the wait for the other partitions' exports, and openPatience that for a new owner.
	exportPatience = 5 * time.Second
	openPatience   = time.Second
	pacePoll       = 5 * time.Millisecond
)

// pacer keeps a partition's pause short when many move at once. Its new owner's requests would otherwise queue behind
// the exports and the takeovers of all the others.
type pacer struct {
	exporting, waiting, paused atomic.Int32
	line                       sync.Mutex // held by the next to pause
}

// export runs the bulk of a hand-over.
func (p *pacer) export(run func() error) error {
	p.exporting.Add(1)
	defer p.exporting.Add(-1)
	return run()
}

// pause waits for a turn, which lasts until resumed reports true.
func (p *pacer) pause(ctx context.Context, resumed func() bool) error {
	giveUp := time.Now().Add(exportPatience)
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	p.line.Lock()
	defer p.line.Unlock()
	for p.exporting.Load() > 0 && time.Now().Before(giveUp) || p.paused.Load() >= max(minPaused, p.waiting.Load()/pausedFraction) {
		if err := ctx.Err(); err != nil {
			return err
		}
		time.Sleep(pacePoll)
	}
	p.paused.Add(1)
	go func() {
		defer p.paused.Add(-1)
		for began := time.Now(); !resumed() && time.Since(began) < openPatience; {
			time.Sleep(pacePoll)
		}
	}()
	return nil
}
