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

// fireTimers is bounded, so that a timer that re-arms in the past cannot hold the loop.
func (s *Shard) fireTimers() { s.timers.FireDue(s.now, s.timers.Len()) }
