package partition

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
)

const (
	// recentBatches is how many requests an idempotent producer may have in flight, and so may send again.
	recentBatches = 5

	noProducerEpoch = -1
)

// producer is one idempotent producer's state. It holds no pointers, so the collector never scans a table of them.
type producer struct {
	id          int64
	lastWriteMs int64 // broker time
	epoch       int16
	recentCount uint8                      // at least 1 for a producer in the table
	recent      [recentBatches]storedBatch // newest first, all of the current epoch
}

type storedBatch struct {
	baseSequence, lastOffsetDelta int32
	baseOffset, timestampMs       int64
}

// nextSequence wraps to 0 after MaxInt32.
func (b *storedBatch) nextSequence() int32 {
	return (b.baseSequence + b.lastOffsetDelta + 1) & math.MaxInt32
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

// checkOrder never answers DUPLICATE_SEQUENCE_NUMBER for an old repeat: Java's producer takes that for success,
// and the broker cannot know that the batch was stored.
func (p *producer) checkOrder(b batch.Batch) error {
	epoch, want := b.ProducerEpoch(), int32(0)
	switch {
	case epoch < p.epoch:
		return fmt.Errorf("producer %d sent epoch %d, but has reached epoch %d: %w",
			b.ProducerID(), epoch, p.epoch, kerr.InvalidProducerEpoch)
	case p.epoch == noProducerEpoch:
		// The producer may have been forgotten in mid-stream, so it can begin anywhere.
		return nil
	case epoch == p.epoch:
		want = p.recent[0].nextSequence()
	}
	if b.BaseSequence() != want {
		return fmt.Errorf("producer %d sent sequence %d in epoch %d, but the next is %d: %w",
			b.ProducerID(), b.BaseSequence(), epoch, want, kerr.OutOfOrderSequenceNumber)
	}
	return nil
}

func (p *producer) remember(b batch.Batch, nowMs int64) {
	if b.ProducerEpoch() != p.epoch {
		*p = producer{id: p.id, epoch: b.ProducerEpoch()}
	}
	copy(p.recent[1:], p.recent[:])
	p.recent[0] = storedBatch{
		baseSequence:    b.BaseSequence(),
		lastOffsetDelta: b.LastOffsetDelta(),
		baseOffset:      b.BaseOffset(),
		timestampMs:     b.MaxTimestamp(),
	}
	p.recentCount = min(p.recentCount+1, recentBatches)
	p.lastWriteMs = nowMs
}
