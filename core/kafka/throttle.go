package kafka

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/quota"
	"github.com/penstock-io/penstock/core/timers"
)

var errLeftInDebt = errors.New("the client hung up while its request waited for its quota")

// throttle is how a connection is held to its quotas. As in Kafka, the answer leaves at once and says how long the
// client should pause, and for that long none of its requests is taken.
type throttle struct {
	meter quota.Meter
	until time.Time
	timer timers.Timer // runs while the connection is muted
}

// pause mutes the connection for as long as a quota asks.
func (c *conn) pause(length time.Duration) {
	s, t := c.shard(), &c.throttle
	if length < time.Millisecond || c.closed {
		return
	}
	if until := s.Now().Add(length); until.After(t.until) {
		s.Metrics.Throttles.Add(1)
		t.until, t.timer.Fire = until, func(time.Time) { c.wake() }
		s.Arm(&t.timer, until)
	}
}

// putOff mutes the connection before a Produce or Fetch, if the client is too far over its quota for a pause afterwards.
func (c *conn) putOff(key kmsg.Key) bool {
	var wait time.Duration
	if m, now := &c.throttle.meter, c.shard().Now(); key == kmsg.Produce {
		wait = m.Overdrawn(quota.Produced, now)
	} else if key == kmsg.Fetch {
		wait = m.Overdrawn(quota.Consumed, now)
	}
	if wait > 0 && c.sock.HungUp() {
		c.finish(errLeftInDebt) // it has timed out, and sends the request again
	}
	c.pause(wait)
	return wait > 0
}

// pauseMs is what is left of the pause, for an answer's throttle time.
func (c *conn) pauseMs() int32 {
	if !c.throttle.timer.Running() {
		return 0
	}
	return int32(max(c.throttle.until.Sub(c.shard().Now()).Milliseconds(), 0))
}

// spendSince charges for the shard's time.
func (c *conn) spendSince(began time.Time) {
	c.pause(c.throttle.meter.Spend(time.Since(began), c.shard().Now()))
}
