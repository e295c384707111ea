package kafka

import (
	"errors"
	"io"
	"time"
)

// maxHold is for a next answer that turns out to wait for more than another shard.
const maxHold = 5 * time.Millisecond

// holdsAnswers puts a write off, never twice in a row, when the next answer is about
// to come back from another shard and can share it.
func (c *conn) holdsAnswers() bool {
	c.holding = !c.holding && c.first != nil && c.first.brief && c.sock.PendingBytes() < maxUnsentBytes
	if s := c.shard(); c.holding {
		s.Arm(&c.holdEnd, s.Now().Add(maxHold))
	} else {
		s.Disarm(&c.holdEnd)
	}
	return c.holding
}

func (c *conn) fill(want int) {
	before := c.sock.TLSBytes()
	n, err := c.sock.Fill(want)
	c.station.memory.tlsBytes += c.sock.TLSBytes() - before
	switch {
	case err == nil:
		c.lastActive = c.shard().Now()
		c.progress.add(n, c.lastActive)
		c.shard().Metrics.BytesReceived.Add(uint64(n))
	case errors.Is(err, io.EOF):
		c.finish(err) // it may have shut down only its sending side
	default:
		c.close(err)
	}
}

func (c *conn) flush() {
	sent, err := c.sock.Flush()
	if sent.Bytes > 0 {
		c.lastActive = c.shard().Now()
		c.progress.add(sent.Bytes, c.lastActive)
		c.shard().Metrics.BytesSent.Add(uint64(sent.Bytes))
	}
	if sent.SendfileBytes > 0 {
		c.shard().Metrics.SendfileBytes.Add(uint64(sent.SendfileBytes))
	}
	if err != nil {
		c.close(err)
	} else if st := c.station; c.sock.PendingBytes() > 0 && st.heldBytes() > st.memory.shortFromBytes() {
		st.watchMemory()
	}
}
