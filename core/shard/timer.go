package shard

import (
	"time"

	"github.com/penstock-io/penstock/core/timers"
)

// Arm sets or moves t, which fires on the shard and belongs to it meanwhile. The
// zero time disarms it.
func (s *Shard) Arm(t *timers.Timer, at time.Time) { s.timers.Set(t, at) }

// Disarm stops t if it is armed.
func (s *Shard) Disarm(t *timers.Timer) { s.timers.Stop(t) }

// Every runs f on the shard each time interval has passed.
func (s *Shard) Every(interval time.Duration, f func()) {
	t := new(timers.Timer)
	t.Fire = func(now time.Time) {
		s.Arm(t, now.Add(interval))
		f()
	}
	s.Arm(t, s.now.Add(interval))
}

func (s *Shard) fireTimers() {
	// Bounded, so that a timer that re-arms in the past cannot hold the loop.
	for range s.timers.Len() {
		if !s.timers.FireNext(s.now) {
			return
		}
	}
}
