package compact

import (
	"slices"

	"github.com/penstock-io/penstock/core/batch"
)

// foreverMs of delete retention set no horizon. Records' times are stored as their
// distance from it, which not every client could add up.
const foreverMs = 1 << 48

// Facts are what the owner of a log knows about it when a pass begins.
type Facts struct {
	Policy Policy
	NowMs  int64
	// StableOffset is the last stable offset. A pass stays below it.
	StableOffset int64
	// Aborted has at least the aborted transactions with records left below StableOffset.
	Aborted []Aborted
	// ProducerEnds has the last offset of each active producer's last batch. Such a
	// batch stays, if only as a header, since it bears the producer's epoch and sequence.
	ProducerEnds []int64
}

// Range is the part of a log that a pass is about.
type Range struct {
	Start int64 // the log's; any record below it is dropped
	Dirty int64 // no earlier pass has dealt with the records from here on
	End   int64
}

// A Pass cleans a log once. It is shown the dirty batches through Learn, and then
// all batches from the log's first on through Clean, each time in order.
type Pass struct {
	facts  Facts
	bounds Range
	keys   *keyMap
	reader batch.Reader
	filter batch.Filter
	// withData has the producers of which a batch has stayed since their last marker.
	withData map[int64]struct{}
}

// NewPass takes over the slices of facts, and at most mapBytes for the keys.
func NewPass(facts Facts, bounds Range, mapBytes int) *Pass {
	slices.SortFunc(facts.Aborted, compareAborted)
	slices.Sort(facts.ProducerEnds)
	return &Pass{facts: facts, bounds: bounds, keys: newKeyMap(bounds.End-bounds.Dirty, mapBytes), withData: map[int64]struct{}{}}
}

// End is the offset below which the pass cleans. Learn lowers it when the map is full.
func (p *Pass) End() int64 { return p.bounds.End }

// Learn notes the keys of a dirty batch, and reports whether it has room for more.
func (p *Pass) Learn(b batch.Batch) (more bool, err error) {
	if b.IsControl() || abortedSet(p.facts.Aborted).holds(b) {
		return true, nil
	}
	more = true
	err = p.reader.Each(b, func(record *batch.Record) bool {
		if record.Offset >= p.bounds.Dirty && record.Key != nil {
			if more = p.keys.put(record.Key, record.Offset); !more {
				p.bounds.End = record.Offset
			}
		}
		return more
	})
	return more, err
}

// Clean returns what stays of b, which is valid until the next call, or nil. It
// also reports whether that differs from b. A batch that ends a segment always
// stays, so that a reader finds its way to the next.
func (p *Pass) Clean(b batch.Batch, endsSegment bool) (out batch.Batch, changed bool, err error) {
	if b.BaseOffset() >= p.bounds.End {
		return b, false, nil
	}
	horizonMs := p.facts.NowMs + min(p.facts.Policy.DeleteRetentionMs, foreverMs)
	out, changed, err = p.filter.Apply(b, horizonMs, func(record *batch.Record) batch.Verdict { return p.judge(b, record) })
	if err != nil {
		return nil, false, err
	}
	if out.Count() == 0 && !endsSegment {
		if _, endsProducer := slices.BinarySearch(p.facts.ProducerEnds, b.LastOffset()); !endsProducer {
			out, changed = nil, true
		}
	}
	if b.IsControl() {
		delete(p.withData, b.ProducerID())
	} else if out != nil && b.IsTransactional() {
		p.withData[b.ProducerID()] = struct{}{}
	}
	return out, changed, nil
}

func (p *Pass) judge(b batch.Batch, record *batch.Record) batch.Verdict {
	switch {
	case record.Offset < p.bounds.Start:
		return batch.Drop
	case b.IsControl(): // markers share their keys, so those say nothing
		if _, needed := p.withData[b.ProducerID()]; needed {
			return batch.Keep
		}
		return p.expire(b)
	case record.Offset >= p.bounds.End:
		return batch.Keep
	case record.Key == nil, abortedSet(p.facts.Aborted).holds(b), p.keys.latest(record.Key) > record.Offset:
		return batch.Drop
	case record.Value == nil:
		return p.expire(b)
	}
	return batch.Keep
}

// expire judges a tombstone, or a marker that has outlived its transaction.
func (p *Pass) expire(b batch.Batch) batch.Verdict {
	// The horizon of a dirty batch does not count: its producer may have set it.
	if horizonMs, ok := b.DeleteHorizon(); ok && b.NextOffset() <= p.bounds.Dirty {
		if p.facts.NowMs >= horizonMs {
			return batch.Drop
		}
		return batch.Keep
	}
	if b.NextOffset() > p.bounds.End || p.facts.Policy.DeleteRetentionMs >= foreverMs {
		return batch.Keep
	}
	return batch.KeepUntilHorizon
}
