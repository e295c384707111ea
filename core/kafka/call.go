package kafka

import (
	"encoding/binary"

	"github.com/penstock-io/penstock/netpoll"
)

// call is a request between its start and its answer.
type call struct {
	header
	conn        *conn
	next        *call
	answer      answer
	heldSize    int
	weightBytes int
	brief       bool // as a rule it waits only for other shards
	done        bool
}

// answer is what a finished call has to say.
type answer interface {
	// writeTo appends the whole response, if the request gets one.
	writeTo(out *netpoll.Output)
	// release frees what the call holds. It is the last use of it.
	release()
}

// enqueue gives k its place in the order of answers.
func (c *conn) enqueue(k *call, req request, a answer) {
	*k = call{header: req.header, conn: c, answer: a, heldSize: len(req.body)}
	if c.last == nil {
		c.first = k
	} else {
		c.last.next = k
	}
	c.last = k
	c.callsInFlight++
	c.bytesInFlight += k.heldSize
}

// complete runs on the connection's shard, which cannot change while k is queued.
func (k *call) complete() {
	k.done = true
	if k.conn.first == k {
		k.conn.wake()
	}
}

// collectAnswers moves finished calls from the head of the queue to the output.
func (c *conn) collectAnswers() {
	for c.first != nil && c.first.done {
		k := c.first
		if c.first = k.next; c.first == nil {
			c.last = nil
		}
		c.callsInFlight--
		c.bytesInFlight -= k.heldSize
		c.station.memory.callBytes -= k.weightBytes
		if !c.closed {
			k.answer.writeTo(c.sock.Output())
		}
		k.answer.release()
	}
}

// response is a response frame that is being written.
type response struct {
	encoder
	sizeAt    int // in the output's Bytes
	bodyStart int // in the output as a whole
}

// beginResponse writes the header. The caller writes the body, and calls end.
func (h header) beginResponse(out *netpoll.Output) response {
	r := response{encoder: encoder{out: out, flexible: h.flexible()}, sizeAt: len(out.Bytes)}
	r.int32(0)
	r.bodyStart = out.Len()
	r.int32(h.correlationID)
	if !h.api.plainResponseHeader {
		r.noTags()
	}
	return r
}

func (r response) end() {
	binary.BigEndian.PutUint32(r.out.Bytes[r.sizeAt:], uint32(r.out.Len()-r.bodyStart))
}
