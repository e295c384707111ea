package kafka

import (
	"errors"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/metrics"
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

	memory       memory
	sessionsLeft int // fetch sessions

	strangers  []stranger // oldest first
	loginTimer timers.Timer

	_ cpu.CacheLinePad // the next shard's station follows in memory
}

// stranger is a connection that had not logged in when it arrived.
type stranger struct {
	conn     *conn
	deadline time.Time
}

func newStation(s *shard.Shard, memoryBytes, fetchSessions int) *station {
	st := &station{shard: s, conns: make(map[*conn]struct{}), memory: memory{limitBytes: memoryBytes}, sessionsLeft: fetchSessions}
	st.memory.timer.Fire, st.loginTimer.Fire = st.relieve, st.closeStrangers
	s.Post(func() {
		s.Every(idleTimeout/10, st.closeIdle)
		s.Metrics.MemoryLimitBytes.Store(int64(memoryBytes))
		s.Every(metrics.SampleInterval, func() { s.Metrics.MemoryBytes.Store(int64(st.heldBytes())) })
	})
	return st
}

func (st *station) closeIdle() {
	for c := range st.conns {
		if c.first == nil && st.shard.Now().Sub(c.lastActive) > idleTimeout {
			c.close(errIdle)
		}
	}
}

func (st *station) awaitLogin(c *conn) {
	st.strangers = append(st.strangers, stranger{conn: c, deadline: st.shard.Now().Add(loginTimeout)})
	st.shard.Arm(&st.loginTimer, st.strangers[0].deadline)
}

func (st *station) closeStrangers(now time.Time) {
	for ; len(st.strangers) > 0 && !st.strangers[0].deadline.After(now); st.strangers = st.strangers[1:] {
		st.closeStranger(st.strangers[0].conn, errLoginTimeout)
	}
	if len(st.strangers) > 0 {
		st.shard.Arm(&st.loginTimer, st.strangers[0].deadline)
	} else {
		st.strangers = nil
	}
}

// closeStranger spares a connection that has logged in. One that is elsewhere is not ours to look at.
func (st *station) closeStranger(c *conn, cause error) {
	if _, here := st.conns[c]; here && !c.login.known {
		c.close(cause)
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
