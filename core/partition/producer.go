package partition

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
)

// recentBatches is how many requests an idempotent producer may have in flight, and so may send again.
const recentBatches = 5

// producer is one idempotent producer's state. It holds no pointers, so the collector never scans a table of them.
type producer struct {
	id               int64
	lastWriteMs      int64 // broker time
	lastOffset       int64 // of its last batch or marker
	lastTimestampMs  int64 // likewise
	transactionStart int64 // the first offset of its open transaction, or -1
	coordinatorEpoch int32 // of its last marker, or -1
	epoch            int16
	recentCount      uint8                      // 0 if a marker began the epoch
	recent           [recentBatches]storedBatch // newest first, all of the current epoch
}

type storedBatch struct {
	baseSequence, lastOffsetDelta int32 // the sequence is -1 in a batch of the group coordinator's
	baseOffset, timestampMs       int64
}

// ProducerInfo describes a producer that the partition remembers. What it does not have is -1.
type ProducerInfo struct {
	ID               int64
	Epoch            int16
	LastSequence     int32 // in this epoch
	LastTimestampMs  int64 // the max timestamp of its last batch or marker
	CoordinatorEpoch int32 // of its last marker
	TransactionStart int64 // the first offset of its open transaction
	LastOffset       int64 // of its last batch or marker
	LastDataOffset   int64 // of its last batch in this epoch
}

func newProducer(id int64) producer {
	return producer{id: id, epoch: undefined, transactionStart: undefined, coordinatorEpoch: undefined}
}

func (p *producer) inTransaction() bool { return p.transactionStart != undefined }

// lastSequence wraps to 0 after MaxInt32.
func (p *producer) lastSequence() int32 {
	last := &p.recent[0]
	if p.recentCount == 0 || last.baseSequence < 0 {
		return undefined
	}
	return (last.baseSequence + last.lastOffsetDelta) & math.MaxInt32
}

func (p *producer) info() ProducerInfo {
	info := ProducerInfo{
		ID:               p.id,
		Epoch:            p.epoch,
		LastSequence:     p.lastSequence(),
		LastTimestampMs:  p.lastTimestampMs,
		CoordinatorEpoch: p.coordinatorEpoch,
		TransactionStart: p.transactionStart,
		LastOffset:       p.lastOffset,
		LastDataOffset:   undefined,
	}
	if p.recentCount > 0 {
		info.LastDataOffset = p.recent[0].baseOffset + int64(p.recent[0].lastOffsetDelta)
	}
	return info
}

func (p *producer) findDuplicate(b batch.Batch) (Duplicate, bool) {
	if b.ProducerEpoch() != p.epoch {
		return Duplicate{}, false
	}
	sequence, delta := b.BaseSequence(), b.LastOffsetDelta()
	for _, stored := range p.recent[:p.recentCount] {
		if stored.baseSequence == sequence && stored.lastOffsetDelta == delta {
			return Duplicate{
				BaseOffset:  stored.baseOffset,
				NextOffset:  stored.baseOffset + int64(delta) + 1,
				TimestampMs: stored.timestampMs,
			}, true
		}
	}
	return Duplicate{}, false
}

// checkNext never answers DUPLICATE_SEQUENCE_NUMBER for an old repeat: Java's producer takes that for success,
// and the broker cannot know that the batch was stored.
func (p *producer) checkNext(b batch.Batch) error {
	epoch, want := b.ProducerEpoch(), int32(0)
	switch {
	case epoch < p.epoch:
		return p.checkEpoch(epoch)
	case p.epoch == undefined:
		// The producer may have been forgotten in mid-stream, so it can begin anywhere.
		want = b.BaseSequence()
	case epoch == p.epoch:
		want = (p.lastSequence() + 1) & math.MaxInt32
	}
	if b.BaseSequence() != want {
		return outOfOrder(p.id, epoch, b.BaseSequence(), want)
	}
	if p.inTransaction() && !b.IsTransactional() {
		return fmt.Errorf("producer %d has a transaction open, but sent a batch outside it: %w", p.id, kerr.InvalidTxnState)
	}
	return nil
}

func (p *producer) checkEpoch(epoch int16) error {
	if epoch < p.epoch {
		return fmt.Errorf("producer %d sent epoch %d, but has reached epoch %d: %w",
			p.id, epoch, p.epoch, kerr.InvalidProducerEpoch)
	}
	return nil
}

func outOfOrder(id int64, epoch int16, got, want int32) error {
	return fmt.Errorf("producer %d sent sequence %d in epoch %d, but the next is %d: %w",
		id, got, epoch, want, kerr.OutOfOrderSequenceNumber)
}

// remember takes note of a batch or a marker.
func (p *producer) remember(b batch.Batch, nowMs int64) {
	if b.ProducerEpoch() != p.epoch {
		p.epoch, p.recentCount = b.ProducerEpoch(), 0
	}
	p.lastWriteMs, p.lastOffset, p.lastTimestampMs = nowMs, b.LastOffset(), b.MaxTimestamp()
	if b.IsControl() {
		return
	}
	copy(p.recent[1:], p.recent[:])
	p.recent[0] = storedBatch{
		baseSequence:    b.BaseSequence(),
		lastOffsetDelta: b.LastOffsetDelta(),
		baseOffset:      b.BaseOffset(),
		timestampMs:     p.lastTimestampMs,
	}
	p.recentCount = min(p.recentCount+1, recentBatches)
}
