package floor

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"golang.org/x/sys/unix"
)

const (
	fetchHeadBytes    = 24 // of an answer, without its size and the topic's name
	fetchedFieldBytes = 42 // of each partition in it, before the batches
)

// parkedFetch is a request that waits for records.
type parkedFetch struct {
	correlation int32
	topic       string
	wanted      []wanted
}

type wanted struct {
	partition int32
	offset    int64
}

func (f *parkedFetch) parse(correlation int32, r *kbin.Reader) {
	r.Span(29) // replica, limits, isolation, session, count of topics
	if topic := r.Span(int(r.Int16())); string(topic) != f.topic {
		f.topic = string(topic)
	}
	f.correlation, f.wanted = correlation, f.wanted[:0]
	for range r.ArrayLen() {
		partition := r.Int32()
		r.Int32() // leader epoch
		f.wanted = append(f.wanted, wanted{partition: partition, offset: r.Int64()})
		r.Span(12) // log start, maximum bytes
	}
}

// answerFetch sends all that the connection's parked request has not seen, and
// reports whether there was anything.
func (s *server) answerFetch(c *conn) bool {
	f := &c.fetch
	partitions, size := 0, fetchHeadBytes+len(f.topic)
	for _, w := range f.wanted {
		if log := s.store.log(w.partition); log.endOffset > w.offset {
			partitions++
			size += fetchedFieldBytes + int(log.size-log.position(w.offset))
		}
	}
	if partitions == 0 {
		return false
	}
	c.output = kbin.AppendInt32(kbin.AppendInt32(c.output, int32(size)), f.correlation)
	c.output = append(c.output, make([]byte, 10)...) // throttle time, no error, no session
	c.output = appendTopicList(c.output, f.topic, partitions)
	for _, w := range f.wanted {
		if log := s.store.log(w.partition); log.endOffset > w.offset {
			c.sendTail(w, log)
		}
	}
	return true
}

func (c *conn) sendTail(w wanted, log *partitionLog) {
	position := log.position(w.offset)
	c.output = kbin.AppendInt32(c.output, w.partition)
	c.output = append(c.output, make([]byte, fetchedFieldBytes-8)...)
	c.output = kbin.AppendInt32(c.output, int32(log.size-position))
	c.flush(unix.MSG_MORE)
	for position < log.size {
		if c.socket.SendFile(log.fd, &position, int(log.size-position)) != nil {
			return // as in flush
		}
	}
}
