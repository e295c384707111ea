package cold

import (
	"fmt"
	"iter"
	"math"
	"sort"
	"unsafe"

	"github.com/penstock-io/penstock/core/batch"
)

// indexIntervalBytes bounds the walk from an index entry to a batch.
const indexIntervalBytes = 4 << 10

// span is whole batches in memory, in order: those of a block, or of a piece of one. The last ends where the span does.
// It does not change while it is held.
type span struct {
	batches   []byte
	endOffset int64
	index     []boundary // sparse; the first is at position 0
	pin       *Pin       // nil outside the cache
}

// boundary is a place between batches. Those before it end at or below offset, and those after it end above.
type boundary struct {
	offset   int64
	position int
}

func newSpan(batches []byte, baseOffset, endOffset int64) (*span, error) {
	s := &span{batches: batches, endOffset: endOffset, index: make([]boundary, 0, len(batches)/indexIntervalBytes+1)}
	at := boundary{offset: baseOffset}
	for at.position < len(batches) {
		next := batch.Batch(batches[at.position:])
		if len(next) < batch.HeaderSize || next.Size() < batch.HeaderSize || next.Size() > len(next) ||
			next.BaseOffset() < at.offset || next.LastOffsetDelta() < 0 {
			return nil, fmt.Errorf("no batch follows offset %d", at.offset)
		}
		if len(s.index) == 0 || at.position >= s.index[len(s.index)-1].position+indexIntervalBytes {
			s.index = append(s.index, at)
		}
		at = boundary{next.NextOffset(), at.position + next.Size()}
	}
	if at.offset != endOffset {
		return nil, fmt.Errorf("the batches end at offset %d instead of %d", at.offset, endOffset)
	}
	return s, nil
}

// cachedBytes is the most that a buffer takes together with its index.
func cachedBytes(capacity int64) int64 {
	return capacity + (capacity/indexIntervalBytes+1)*int64(unsafe.Sizeof(boundary{}))
}

func (s *span) batchAt(position int) batch.Batch {
	end := position + batch.Batch(s.batches[position:]).Size()
	return s.batches[position:end:end]
}

// seek returns the last boundary that is beyond neither offset nor position, or else the first.
func (s *span) seek(offset int64, position int) boundary {
	after := sort.Search(len(s.index), func(i int) bool { return s.index[i].offset > offset || s.index[i].position > position })
	at := s.index[max(after-1, 0)]
	for at.position < len(s.batches) {
		next := s.batchAt(at.position)
		if next.NextOffset() > offset || at.position+len(next) > position {
			break
		}
		at = boundary{next.NextOffset(), at.position + len(next)}
	}
	return at
}

// overlapping yields the batches that cover any of the offsets [from, to).
func (s *span) overlapping(from, to int64) iter.Seq[batch.Batch] {
	return func(yield func(batch.Batch) bool) {
		for position := s.seek(from, math.MaxInt).position; position < len(s.batches); {
			next := s.batchAt(position)
			if next.BaseOffset() >= to || !yield(next) {
				return
			}
			position += len(next)
		}
	}
}

// read is Reader.Read for an offset that is below both limitOffset and the span's end.
func (s *span) read(offset, limitOffset int64, maxBytes int) (Run, error) {
	start := s.seek(offset, math.MaxInt).position
	first := s.batchAt(start)
	if first.BaseOffset() >= limitOffset {
		return runOf(batch.Gap(offset, limitOffset)), nil
	}
	if first.NextOffset() > limitOffset { // Parquet's batches need not end where the log's did
		clipped, err := new(batch.Reader).Clip(first, first.BaseOffset(), limitOffset)
		if err != nil {
			return Run{}, err
		}
		return runOf(clipped), nil
	}
	end := s.seek(limitOffset, start+min(max(maxBytes, len(first)), len(s.batches)-start))
	return Run{Bytes: s.batches[start:end.position:end.position], FirstBatchSize: len(first), NextOffset: end.offset}, nil
}

func runOf(b batch.Batch) Run {
	return Run{Bytes: b, FirstBatchSize: len(b), NextOffset: b.NextOffset()}
}
