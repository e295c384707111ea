// Package partition holds what a partition must remember about its log: each idempotent producer's latest
// batches, the open and the aborted transactions, and the offset at which each leader epoch began.
//
// Only the partition's owner may call it: recovery first, then its shard. A batch is checked, then appended to
// the log, then applied, and recovery applies the same batches again. The package does no I/O, reads no clock
// and starts no goroutine.
package partition

import (
	"maps"

	"github.com/penstock-io/penstock/core/batch"
)

// State is one partition's producers, transactions and leader epochs. It is not safe for concurrent use, even to read.
type State struct {
	producers producerTable
	unstable  unstableTransactions
	aborted   abortedIndex
	epochs    epochHistory
	attempts  map[int64]attempt // by producer id

	maxProducers int
	overflows    int
}

// New returns the state of an empty log.
func New() *State { return &State{maxProducers: MaxProducers} }

// LimitProducers bounds the producers that are remembered, apart from those with an open transaction, which the
// coordinator bounds. One more makes the State forget the quarter that wrote longest ago, just as if they had expired.
func (s *State) LimitProducers(count int) { s.maxProducers = count }

// Overflows counts how often that has happened.
func (s *State) Overflows() int { return s.overflows }

// Remembered counts the producers, and the attempts to open a transaction.
func (s *State) Remembered() int { return len(s.producers.entries) + len(s.attempts) }

// KeepProducers brings Remembered down to count, but spares the producers with an open transaction.
func (s *State) KeepProducers(count int) {
	if len(s.attempts) > count/2 {
		s.attempts = nil
	}
	s.producers.keepNewest(count - len(s.attempts))
}

// Duplicate is where the log already holds a batch that its producer has sent again.
type Duplicate struct {
	BaseOffset, NextOffset int64
	TimestampMs            int64 // the stored batch's max timestamp
}

// Check decides whether a client's well-formed batch may be appended. A duplicate must be acknowledged with the
// original's offset and not appended. The error wraps a *kerr.Error. Check changes no answer that State gives.
//
// It does not know whether a batch may open a transaction: see InTransaction.
func (s *State) Check(b batch.Batch) (original Duplicate, duplicate bool, err error) {
	if b.ProducerID() < 0 {
		return Duplicate{}, false, nil
	}
	p := s.producers.find(b.ProducerID())
	known := p != nil
	if !known {
		unknown := newProducer(b.ProducerID())
		p = &unknown
	}
	if original, duplicate = p.findDuplicate(b); duplicate {
		return original, true, nil
	}
	if err := p.checkNext(b); err != nil {
		return Duplicate{}, false, err
	}
	return Duplicate{}, false, s.checkAttempts(b, known)
}

// Apply records a batch or a marker that the log now holds, with its offset and leader epoch set. nowMs is the
// broker's time. In recovery, compaction may have left gaps between batches and emptied some.
func (s *State) Apply(b batch.Batch, nowMs int64) {
	s.epochs.begin(b.LeaderEpoch(), b.BaseOffset())
	if b.ProducerID() < 0 {
		return
	}
	p := s.producers.find(b.ProducerID())
	if p == nil {
		if len(s.producers.entries)-len(s.unstable.open) >= s.maxProducers {
			s.producers.keepNewest(s.maxProducers * 3 / 4)
			s.overflows++
		}
		p = s.producers.add(newProducer(b.ProducerID()))
	}
	p.remember(b, nowMs)
	if b.IsTransactional() {
		delete(s.attempts, p.id)
	}
	switch {
	case b.IsControl():
		s.applyControl(p, b)
	case b.IsTransactional():
		s.applyTransactional(p, b)
	}
}

// Producers describes every producer that the partition remembers, by rising id.
func (s *State) Producers() []ProducerInfo {
	infos := make([]ProducerInfo, 0, len(s.producers.entries))
	for p := range s.producers.byID() {
		infos = append(infos, p.info())
	}
	return infos
}

// Expire forgets the producers that have no open transaction and whose last batch was applied before idleSinceMs,
// and the epochs and aborted transactions that lie wholly below the log's startOffset. Records' timestamps play no
// part: clients may set them to anything, or not at all.
func (s *State) Expire(idleSinceMs, startOffset int64) {
	s.producers.expire(idleSinceMs)
	maps.DeleteFunc(s.attempts, func(_ int64, a attempt) bool { return a.sinceMs < idleSinceMs })
	s.epochs.dropBelow(startOffset)
	s.aborted.dropBelow(startOffset)
}
