package kafka

import (
	"errors"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/timers"
)

// idleTimeout is Kafka's connections.max.idle.ms.
const idleTimeout = 10 * time.Minute

var (
	errIdle         = errors.New("idle for too long")
	errShuttingDown = errors.New("the broker is shutting down")
)

// station is what the server keeps on one shard.
type station struct {
	shard    *shard.Shard
	conns    map[*conn]struct{}
	checker  batch.Checker
	produces []*produceCall // free for reuse
	draining bool
}

func newStation(s *shard.Shard) *station {
	st := &station{shard: s, conns: make(map[*conn]struct{})}
	s.Post(func() { s.Every(idleTimeout/10, st.closeIdle) })
	return st
}

func (st *station) closeIdle() {
	for c := range st.conns {
		if c.first == nil && st.shard.Now().Sub(c.lastActive) > idleTimeout {
			c.close(errIdle)
		}
	}
}

// drain closes each connection once it has its answers, or after timeout.
func (st *station) drain(timeout time.Duration) {
	st.draining = true
	for c := range st.conns {
		c.finish(errShuttingDown)
		c.wake()
	}
	st.shard.Arm(&timers.Timer{Fire: func(time.Time) {
		for c := range st.conns {
			c.close(errShuttingDown)
		}
	}}, st.shard.Now().Add(timeout))
}
