// Package partition holds what a partition must remember about its log: each idempotent producer's latest
// batches, and the offset at which each leader epoch began.
//
// Only the partition's owner may call it: recovery first, then its shard. A batch is checked, then appended to
// the log, then applied, and recovery applies the same batches again. The package does no I/O, reads no clock
// and starts no goroutine.
package partition

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
)

// State is one partition's producers and leader epochs. It is not safe for concurrent use, even to read.
type State struct {
	producers producerTable
	epochs    epochHistory
}

// New returns the state of an empty log.
func New() *State { return new(State) }

// Duplicate is where the log already holds a batch that its producer has sent again.
type Duplicate struct {
	BaseOffset, NextOffset int64
	TimestampMs            int64 // the stored batch's max timestamp
}

// Check decides whether a well-formed batch may be appended. A duplicate must be acknowledged with the original's
// offset and not appended. The error wraps a *kerr.Error. Check changes no answer that State gives.
func (s *State) Check(b batch.Batch) (original Duplicate, duplicate bool, err error) {
	if b.IsTransactional() {
		return Duplicate{}, false, fmt.Errorf("producer %d has no transaction open on this partition: %w",
			b.ProducerID(), kerr.InvalidTxnState)
	}
	if b.ProducerID() < 0 {
		return Duplicate{}, false, nil
	}
	p := s.producers.find(b.ProducerID())
	if p == nil {
		p = &producer{epoch: noProducerEpoch}
	}
	if original, duplicate = p.findDuplicate(b); duplicate {
		return original, true, nil
	}
	return Duplicate{}, false, p.checkOrder(b)
}

// Apply records a batch that the log now holds, with its offset and leader epoch set. nowMs is the broker's time.
func (s *State) Apply(b batch.Batch, nowMs int64) {
	s.epochs.begin(b.LeaderEpoch(), b.BaseOffset())
	if b.ProducerID() < 0 {
		return
	}
	p := s.producers.find(b.ProducerID())
	if p == nil {
		p = s.producers.add(producer{id: b.ProducerID()})
	}
	p.remember(b, nowMs)
}

// Expire forgets the producers whose last batch was applied before idleSinceMs, and the epochs that ended at or
// below the log's startOffset. Records' timestamps play no part: clients may set them to anything, or not at all.
func (s *State) Expire(idleSinceMs, startOffset int64) {
	s.producers.expire(idleSinceMs)
	s.epochs.dropBelow(startOffset)
}
