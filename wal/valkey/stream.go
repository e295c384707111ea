package valkey

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

// Observer hears of a stream, on its shard. It may call the stream.
type Observer interface {
	// Confirmed says that ConfirmedOffset has risen.
	Confirmed()
	// Stalled says that an attempt has failed, with a retriable error for the producers that wait.
	// The stream keeps what was appended, and goes on trying.
	Stalled(err error)
	// Lost is the last call: the error is ErrFenced, or ErrGone if the stream differs from what was confirmed.
	Lost(err error)
	// Crowded asks for the partition's segment to be sealed, so that it can be exported and trimmed.
	Crowded()
}

// Stream is one partition's copy in Valkey, under one epoch. It belongs to the goroutine that fenced it until
// Attach, and then to the shard. Read and ConfirmedOffset are for any goroutine.
type Stream struct {
	// Fixed from Attach on.
	buffer       *Buffer
	id           wal.ID
	keys         keys
	epoch        int32
	token        string // of the last Begin
	torn, begun  bool   // it had a gap when it was fenced; Begin has succeeded
	sink         *Sink
	observer     Observer
	confirmOwner func(context.Context) error

	// The shard's.
	confirmed, appended tip
	head, last          *entry  // those not confirmed; only head is ever sent
	lastEntryBytes      int     // a guess at the next one's size
	trusted             history // no later owner's fence can be missing from a node that continues it
	place               place
	lane                *lane   // where it was last sent
	next                *Stream // in its lane's queue
	unsure              bool    // it must be checked before more is written
	failures            int     // in a row
	stalled, ended      bool
	stopAsking          context.CancelFunc // set while it is asking

	// Written by the shard, and read by others.
	confirmedOffset, releasedOffset, endPosition atomic.Int64
	checked                                      atomic.Pointer[history] // the one that the record names

	first  atomic.Pointer[cut] // what lies before it is trimmed, or about to be
	swept  atomic.Bool         // a watcher has looked at it
	ledger ledger
}

// place is what a stream waits for. It is in one place at a time, so it has one command in flight.
type place uint8

const (
	idle     place = iota
	queued         // for its lane's next pipeline
	inFlight       // for that pipeline's replies
	resting        // for the pause after a failure to end
	asking         // for confirmOwner
)

// Append copies b, which must follow the previous batch, for the next pipeline.
func (s *Stream) Append(b batch.Batch, nowMs int64) {
	if s.ended {
		return
	}
	if b.BaseOffset() != s.appended.offset {
		panic(fmt.Sprintf("valkey: %v ends at offset %d, and was given a batch at %d", s.id, s.appended.offset, b.BaseOffset()))
	}
	k := s.sink
	if s.last != nil && s.last.takes(b, nowMs) {
		k.pool.grow(s.last, len(s.last.value)+len(b))
	} else {
		e := k.pool.get(max(headerBytes+len(b), s.lastEntryBytes))
		if s.last == nil {
			s.head = e
		} else {
			s.last.next = e
		}
		s.last = e
	}
	added := s.extend(s.last, b, nowMs)
	s.endPosition.Store(s.appended.position)
	k.appendedBytes += added
	if !s.stalled {
		k.unconfirmedBytes += added
	}
	s.schedule()
}

// ConfirmedOffset is the offset below which Valkey and its replicas have everything.
func (s *Stream) ConfirmedOffset() int64 { return s.confirmedOffset.Load() }

// Refusal returns a retriable error if nothing should be appended now: while the stream is stalled and, unless the
// write is the broker's own, while the buffer is full.
func (s *Stream) Refusal(own bool) error {
	switch {
	case s.stalled || s.ended:
		return errRefused
	case !own && (s.buffer.budget.spent() || s.lane != nil && s.lane.node.full.Load()):
		return errFull
	}
	return nil
}

// Release says that the next tier holds everything below offset, which is from now on only a cache.
func (s *Stream) Release(offset int64) {
	if offset > s.releasedOffset.Load() {
		s.releasedOffset.Store(offset)
		s.buffer.budget.wake.raise()
	}
}

// Close ends the calls to the observer. The data stays. Any goroutine may close a stream that was never attached.
func (s *Stream) Close() {
	if s.sink == nil || s.ended {
		return
	}
	s.setStalled(false)
	s.sink.unconfirmedBytes -= s.unconfirmedBytes()
	// A lane may still be reading the head, so the entries are left to the garbage collector.
	s.ended, s.head, s.last = true, nil, nil
	if s.stopAsking != nil {
		s.stopAsking()
	}
	s.buffer.streams.Delete(s)
	s.buffer.budget.wake.raise()
}

// HeldBytes is the weight of the entries that Valkey has, or is being sent.
func (s *Stream) HeldBytes() int64 { return s.endPosition.Load() - s.first.Load().position }

func (s *Stream) unconfirmedBytes() int64 { return s.appended.position - s.confirmed.position }

// schedule queues the stream on its primary's lane, if it is idle and has something to send.
func (s *Stream) schedule() {
	if s.place != idle || s.ended || s.head == nil && !s.unsure {
		return
	}
	n := s.buffer.routes.primary(s.keys.slot)
	if n == nil {
		// The observer is not called from within Append.
		s.unsure = true
		s.rest()
		return
	}
	if s.lane == nil || s.lane.node != n {
		s.lane = s.sink.laneTo(n)
	}
	s.lane.push(s)
}

// confirmHead follows the proof that the head is replicated.
func (s *Stream) confirmHead() {
	e, k := s.head, s.sink
	if s.head = e.next; s.head == nil {
		s.last = nil
	}
	size := weight(len(e.value))
	s.confirmed = tip{e.endOffset, s.confirmed.entries + 1, s.confirmed.position + size}
	s.confirmedOffset.Store(e.endOffset)
	s.lastEntryBytes = min(len(e.value), maxEntryBytes)
	k.unconfirmedBytes -= size
	k.pool.put(e)
}
