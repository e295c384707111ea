package wal

import (
	"math"
	"sort"
)

// Span describes a run of a partition's batches, here or in another tier.
type Span struct{ BaseOffset, EndOffset, Bytes, NewestMs int64 }

func (s *segmentImage) span() Span {
	return Span{BaseOffset: s.base, EndOffset: s.EndOffset, Bytes: s.Size, NewestMs: s.NewestMs}
}

// from cuts off what lies below offset, and shares the bytes out by offsets.
func (s Span) from(offset int64) Span {
	if s.BaseOffset < offset && offset <= s.EndOffset {
		s.Bytes = int64(math.Round(float64(s.Bytes) * float64(s.EndOffset-offset) / float64(s.EndOffset-s.BaseOffset)))
		s.BaseOffset = offset
	}
	return s
}

// Retain applies Kafka's rules to the whole partition: the oldest spans go while the
// rest is at least r.Bytes long, and then while their newest batch is older than r.Ms.
// The active segment is no exception. Only spans that are safe and wholly below
// limitOffset go. The start rises as it does for AdvanceStart: once that is durable.
//
// older is what lies in other tiers, ascending. It may overlap the local segments or
// lie below the start. Unless it covers all from StartOffset to LocalStart, nothing goes.
func (l *Log) Retain(r Retention, nowMs, limitOffset int64, older []Span) {
	if l.usable() != nil {
		return
	}
	h := l.history(older)
	start := h.retainedFrom(r, nowMs, min(limitOffset, l.safe.offset))
	if start > l.floor && h.complete() {
		l.rollIfBelow(start)
		l.AdvanceStart(start, func(error) {}) // after an error the next call tries again
	}
}

// history is a partition from its start on, with each offset in one place.
type history struct {
	log    *Log
	remote []Span // those that hold pruned offsets
	joint  int64  // where the last of them ends; 0 if there is none
}

func (l *Log) history(older []Span) history {
	h := history{log: l}
	if l.isPruned() {
		older = older[sort.Search(len(older), func(i int) bool { return older[i].EndOffset > l.floor }):]
		h.remote = older[:sort.Search(len(older), func(i int) bool { return older[i].BaseOffset >= l.LocalStart() })]
	}
	if len(h.remote) > 0 {
		h.joint = h.remote[len(h.remote)-1].EndOffset
	}
	return h
}

// local returns the segments that the remote spans leave to be counted.
func (h history) local() []*segment {
	from := max(h.joint, h.log.floor)
	if from >= h.log.end.offset {
		return nil
	}
	return h.log.segmentsFrom(from)
}

func (h history) spans(yield func(Span) bool) {
	for _, span := range h.remote {
		if !yield(span) {
			return
		}
	}
	for _, s := range h.local() {
		if s.Size == 0 || !yield(s.span().from(h.joint)) {
			return
		}
	}
}

func (h history) bytes() (total int64) {
	for i := range h.remote {
		total += h.remote[i].Bytes
	}
	if local := h.local(); len(local) > 0 {
		total += local[0].span().from(h.joint).Bytes + h.log.BytesFrom(local[0].EndOffset)
	}
	return total
}

// complete reports whether the remote spans reach the local segments without a hole.
func (h history) complete() bool {
	reached := h.log.floor
	for _, span := range h.remote {
		if span.BaseOffset > reached {
			return false
		}
		reached = span.EndOffset
	}
	return reached >= h.log.LocalStart()
}

// retainedFrom returns where retention would have the partition start. Only a limit
// on bytes makes it look beyond the first span that stays.
func (h history) retainedFrom(r Retention, nowMs, limitOffset int64) int64 {
	start, excessBytes := h.log.floor, int64(-1)
	if r.Bytes >= 0 {
		excessBytes = h.bytes() - r.Bytes
	}
	for span := range h.spans {
		excessBytes -= span.Bytes
		tooOld := r.Ms >= 0 && nowMs-span.NewestMs > r.Ms
		if span.EndOffset > limitOffset || excessBytes < 0 && !tooOld {
			break
		}
		start = span.EndOffset
	}
	return start
}
