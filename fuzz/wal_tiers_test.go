package fuzz

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

var errStoreDown = errors.New("the store is down")

// tierEvents says which of the rarer things a run has done with other tiers.
type tierEvents struct{ prepended, adopted bool }

// spans plays a store that has every batch as an object of its own.
func (m logModel) spans() (spans []wal.Span) {
	for _, b := range m.below(m.safe) {
		spans = append(spans, wal.Span{BaseOffset: b.BaseOffset(), EndOffset: b.NextOffset(), Bytes: int64(len(b)), NewestMs: b.MaxTimestamp()})
	}
	return spans
}

func (r *walRun) tierStep(i int) {
	log, m := r.logs[i], &r.model[i]
	r.note(m.observe(log))
	switch roll := r.random.IntN(25); {
	case log.LocalStart() > log.StartOffset() && r.random.IntN(2) == 0:
		r.prepend(i)
	case roll < 4:
		log.Seal()
	case roll < 18:
		offset := log.SafeOffset() - r.random.Int64N(3)
		m.pruned = max(m.pruned, offset)
		log.Prune(offset)
	case roll < 23:
		m.hold = []int64{wal.NoHold, log.SafeOffset()}[r.random.IntN(2)]
		log.Hold(m.hold)
	default:
		r.adopt(i)
	}
}

// prepend brings back up to three batches, from a store that sometimes fails at the end.
func (r *walRun) prepend(i int) {
	log, m := r.logs[i], &r.model[i]
	batches := m.below(log.LocalStart())
	batches = batches[max(len(batches)-1-r.random.IntN(3), 0):]
	outcome := []error{nil, nil, nil, errStoreDown}[r.random.IntN(4)]
	log.Prepend(batches[0].BaseOffset(), r.random.Int64N(2), func(add func(batch.Batch, int64) error) error {
		for _, b := range batches {
			if err := add(b, b.MaxTimestamp()); err != nil {
				return err
			}
		}
		return outcome
	}, func(err error) {
		switch {
		case r.logs[i] != log || r.closing:
		case err == nil:
			r.seen.prepended = true
			r.note(m.observe(log))
		case !errors.Is(err, errStoreDown) && !errors.Is(err, wal.ErrBusy) && !errors.Is(err, wal.ErrNoSpace):
			r.note(err)
		}
	})
}

// adopt replaces a log with one that goes on where it was safe.
func (r *walRun) adopt(i int) {
	m := &r.model[i]
	r.detach(i, func() {
		kept := m.below(m.safe)
		state := digestOf(kept)
		m.keptFrom = m.safe
		err := r.drive.AdoptLogs(map[wal.ID]wal.Origin{modelID(i): {StartOffset: m.start, EndOffset: m.safe, State: state.Snapshot(nil)}})
		if errors.Is(err, wal.ErrNoSpace) {
			r.removeDetached(i)
		} else if r.note(err); err == nil {
			*m = logModel{presence: present, batches: kept, start: m.start, maxStart: m.start, safe: m.safe, keptFrom: m.safe, hold: wal.NoHold}
			r.seen.adopted = r.seen.adopted || m.safe > m.start
		}
	}, func() {
		if m.presence == present && r.logs[i] == nil && !r.closing {
			r.note(r.attach(i))
		}
	})
}

// An exportedSegment is a copy of a sealed one in another tier.
type exportedSegment struct {
	wal.Sealed
	batches []batch.Batch
	timesMs []int64
}

// exportAndPrune copies some of the oldest segments, whatever compaction is doing to them.
func (r *keyedRun) exportAndPrune() {
	shelf := r.log.Shelf()
	defer shelf.Close()
	for _, s := range shelf.Segments[:r.random.IntN(len(shelf.Segments)+1)] {
		exported := exportedSegment{Sealed: s}
		r.note(s.Scan(r.disk, s.BaseOffset, func(b batch.Batch, ingestedMs int64) error {
			exported.batches, exported.timesMs = append(exported.batches, bytes.Clone(b)), append(exported.timesMs, ingestedMs)
			return nil
		}))
		r.keyed.exported = append(slices.Clip(r.keyed.exported), exported)
		r.log.Prune(s.EndOffset)
	}
}

// bringBack prepends the latest copies until the whole log is local.
func (r *keyedRun) bringBack() {
	for r.err == nil && r.log.LocalStart() > r.log.StartOffset() {
		s, err := r.keyed.exportedUpTo(r.log.LocalStart())
		if r.note(err); err != nil {
			return
		}
		waiting := true
		r.log.Prepend(s.BaseOffset, s.Generation, s.fill, func(err error) {
			if waiting = false; !errors.Is(err, wal.ErrBusy) {
				r.note(err)
				r.seen.prepended = true
			}
		})
		for waiting {
			r.advance()
		}
	}
}

func (m keyedModel) exportedUpTo(offset int64) (exportedSegment, error) {
	for _, s := range slices.Backward(m.exported) {
		if s.EndOffset == offset {
			return s, nil
		}
	}
	return exportedSegment{}, fmt.Errorf("%w: the segment that ends at offset %d is in no tier", errLost, offset)
}

func (s exportedSegment) fill(add func(batch.Batch, int64) error) error {
	for i, b := range s.batches {
		if err := add(b, s.timesMs[i]); err != nil {
			return err
		}
	}
	return nil
}
