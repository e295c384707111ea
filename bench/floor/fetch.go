package floor

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"golang.org/x/sys/unix"
)

// oldestFetch lacks sessions, epochs, log starts and preferred replicas. The only other version that is understood is 11.
const oldestFetch = 4

// parkedFetch is a request that waits for records.
type parkedFetch struct {
	correlation int32
	oldest      bool
	// sessionID is zero outside a session. In one, wanted is not what the request names, but what has been appended
	// since the last answer.
	sessionID int32
	topic     string
	wanted    []wanted
}

type wanted struct {
	partition int32
	offset    int64
	maxBytes  int64
}

func (s *server) parseFetch(c *conn, version int16, correlation int32, r *kbin.Reader) {
	f := &c.fetch
	f.correlation, f.oldest = correlation, version == oldestFetch
	r.Span(17) // replica, limits, isolation
	if !f.oldest {
		r.Int32() // session id
		switch epoch := r.Int32(); {
		case epoch > 0:
			return
		case epoch == 0:
			f.sessionID, s.sessions = 1, append(s.sessions, c)
		}
	}
	r.Int32() // count of topics
	if topic := r.Span(int(r.Int16())); string(topic) != f.topic {
		f.topic = string(topic)
	}
	f.wanted = f.wanted[:0]
	for range r.ArrayLen() {
		w := f.parseWanted(r)
		if f.sessionID != 0 {
			w.maxBytes = math.MaxInt32
		}
		f.wanted = append(f.wanted, w)
	}
}

func (f *parkedFetch) parseWanted(r *kbin.Reader) (w wanted) {
	w.partition = r.Int32()
	if f.oldest {
		w.offset = r.Int64()
	} else {
		r.Int32() // leader epoch
		w.offset = r.Int64()
		r.Int64() // log start
	}
	w.maxBytes = int64(r.Int32())
	return w
}

// tellSessions is called before an append.
func (s *server) tellSessions(partition int32) {
	for _, c := range s.sessions {
		if f := &c.fetch; !slices.ContainsFunc(f.wanted, func(w wanted) bool { return w.partition == partition }) {
			f.wanted = append(f.wanted, wanted{partition, s.store.log(partition).endOffset, math.MaxInt32})
		}
	}
}

// extent is the part of its file that w asks for. It is empty at the end of the log, and may end inside a batch.
func (w wanted) extent(log *partitionLog) (from, to int64) {
	if w.offset >= log.endOffset {
		return 0, 0
	}
	from = log.position(w.offset)
	return from, min(log.size, from+w.maxBytes)
}

// blankBytes are the sizes of the fields that stay zero: those before an answer's topics, and those between a
// partition's index and its size.
func (f *parkedFetch) blankBytes() (head, partition int) {
	if f.oldest {
		return 4, 22
	}
	return 6, 34
}

// answerFetch sends what the connection's parked request has not seen, and reports whether there was anything.
func (s *server) answerFetch(c *conn) bool {
	f := &c.fetch
	headBlank, partitionBlank := f.blankBytes()
	partitions, size := 0, 0
	for _, w := range f.wanted {
		if from, to := w.extent(s.store.log(w.partition)); to > from {
			partitions++
			size += 4 + partitionBlank + 4 + int(to-from)
		}
	}
	if partitions == 0 {
		return false
	}
	start := len(c.output)
	c.output = append(kbin.AppendInt32(kbin.AppendInt32(c.output, 0), f.correlation), make([]byte, headBlank)...)
	if !f.oldest {
		c.output = kbin.AppendInt32(c.output, f.sessionID)
	}
	c.output = appendTopicList(c.output, f.topic, partitions)
	binary.BigEndian.PutUint32(c.output[start:], uint32(len(c.output)-start-4+size))
	for _, w := range f.wanted {
		log := s.store.log(w.partition)
		if from, to := w.extent(log); to > from {
			c.output = append(kbin.AppendInt32(c.output, w.partition), make([]byte, partitionBlank)...)
			c.output = kbin.AppendInt32(c.output, int32(to-from))
			s.sendFile(c, log.fd, from, to)
		}
	}
	f.wanted = f.wanted[:0]
	return true
}

// sendFile sends the output, and then a part of a file.
func (s *server) sendFile(c *conn, fd int, from, to int64) {
	c.flush(unix.MSG_MORE)
	if c.tls != nil {
		s.encryptFile(c, fd, from, to)
		return
	}
	for from < to {
		if c.socket.SendFile(fd, &from, int(to-from)) != nil {
			return // as in flush
		}
	}
}
