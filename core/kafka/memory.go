package kafka

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/penstock-io/penstock/core/timers"
)

const (
	minStationBytes = 16 << 20

	// smallMessageBytes fits the buffer that any read takes.
	smallMessageBytes = 64 << 10
	// usualMessageBytes is above what clients send by default.
	usualMessageBytes = 2 << 20
	// A connection that holds memory keeps up if it moves this much in each grace period.
	progressBytes = 64 << 10

	// The grace periods: while memory is short, when none is left, and for a connection that we keep waiting ourselves.
	shortGrace, exhaustedGrace, starvedGrace = 2 * time.Second, 250 * time.Millisecond, 5 * time.Second

	reliefInterval, sweepInterval = 2 * time.Millisecond, 50 * time.Millisecond
)

var errStalled = errors.New("memory is short, and the client held some without sending the rest of its request or reading its answers")

// memory is a station's share of the budget for requests and answers.
//
// Usual messages may fill three quarters of it and larger ones five eighths, so smaller ones go on beside them. A connection
// that would take more is not read from. That alone would let stalled clients keep the others out, so while memory is
// short their buffers are cut to size, and then they are closed, largest first.
type memory struct {
	limitBytes int
	callBytes  int // of decoded requests that finish without their client's help
	fetchBytes int // of fetch sets, which last as long as their client likes
	tlsBytes   int // that TLS keeps for connections that have sent large records

	starved []*conn
	timer   timers.Timer
	sweptAt time.Time
}

func (m *memory) shortFromBytes() int { return m.limitBytes / 4 * 3 }

func (st *station) heldBytes() int {
	return st.shard.Poller().HeldBytes() + st.memory.callBytes + st.memory.tlsBytes
}

func (c *conn) heldBytes() int { return c.sock.HeldBytes() + c.sock.TLSBytes() }

// mayRead reports whether there is memory for Fill(want). If not, the connection is woken when there may be.
func (c *conn) mayRead(want int) bool {
	st, limit := c.station, c.station.memory.limitBytes
	if want > usualMessageBytes {
		limit = limit / 8 * 5
	} else if want > smallMessageBytes {
		limit = st.memory.shortFromBytes()
	}
	if growth := c.sock.Growth(want); growth == 0 || st.heldBytes()+growth <= limit {
		return true
	}
	c.starve()
	return false
}

// mayDecode is mayRead for starting a request. It leaves buffers out, since starting requests is what frees those.
func (c *conn) mayDecode() bool {
	if m := &c.station.memory; m.callBytes < m.limitBytes/2 {
		return true
	}
	c.starve()
	return false
}

func (c *conn) starve() {
	if m := &c.station.memory; !c.starved {
		c.starved, m.starved = true, append(m.starved, c)
		c.shard().Metrics.MemoryWaits.Add(1)
		c.station.watchMemory()
	}
}

// watchMemory has relieve run soon.
func (st *station) watchMemory() {
	if m := &st.memory; !m.timer.Running() {
		st.shard.Arm(&m.timer, st.shard.Now().Add(reliefInterval))
	}
}

// relieve runs while memory is short.
func (st *station) relieve(now time.Time) {
	m := &st.memory
	swept := now.Sub(m.sweptAt) >= sweepInterval
	if swept {
		m.sweptAt = now
		st.sweep(now)
	}
	short := st.heldBytes() > m.shortFromBytes()
	if swept || !short {
		for _, c := range m.starved {
			c.starved = false
			c.wake()
		}
		clear(m.starved)
		m.starved = m.starved[:0]
	}
	if short || len(m.starved) > 0 {
		st.watchMemory()
	}
}

// sweep frees what stalled connections hold, until three quarters of the memory is free.
func (st *station) sweep(now time.Time) {
	grace := shortGrace
	if st.heldBytes() > st.memory.limitBytes-2*smallMessageBytes {
		grace = exhaustedGrace
	}
	var stalled []*conn
	for c := range st.conns {
		if c.review(now, grace) {
			stalled = append(stalled, c)
		}
	}
	slices.SortFunc(stalled, func(a, b *conn) int { return cmp.Compare(b.heldBytes(), a.heldBytes()) })
	// Closing one that holds next to nothing would help nobody, unless there are very many.
	wantedBytes := st.memory.limitBytes / 4
	trifleBytes := min(progressBytes/4, wantedBytes/max(len(st.conns), 1))
	for _, c := range stalled {
		if st.heldBytes() <= wantedBytes || c.heldBytes() < trifleBytes {
			return
		}
		st.shard.Metrics.ConnectionsShed.Add(1)
		c.server.complain("closing a stalled connection", c.sock.Remote, errStalled)
		c.sock.ResetOnClose() // frees the kernel's buffers too
		c.close(errStalled)
	}
}

// review frees what it can of a connection's memory without harm, and reports whether the connection has stalled.
func (c *conn) review(now time.Time, grace time.Duration) (stalled bool) {
	still, buffered := now.Sub(c.progress.at), c.sock.HeldBytes() > 0
	if still < sweepInterval || c.heldBytes() == 0 {
		return false
	}
	c.sock.Shrink()
	switch {
	case c.sock.PendingBytes() > 0:
	case c.first != nil && c.first.weightBytes > 0: // the delay is the broker's alone
		c.progress.at = now
		return false
	case c.first != nil || c.throttle.timer.Running() || !buffered: // a client can make these last as long as it likes
		if buffered && still > grace {
			c.hurry()
		}
		grace = starvedGrace
	}
	return still > grace && (still > starvedGrace || !c.starved)
}

// progress tells a slow client from one that has stalled, or only trickles.
type progress struct {
	at    time.Time
	bytes int // moved since
}

func (p *progress) add(bytes int, now time.Time) {
	if p.bytes += bytes; p.bytes >= progressBytes {
		*p = progress{at: now}
	}
}

// weigh counts memory that the call holds, beside the connection's buffers, until it is answered.
func (k *call) weigh(bytes int) {
	k.weightBytes = bytes
	k.conn.station.memory.callBytes += bytes
}
