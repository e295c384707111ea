package cold

import (
	"fmt"
	"iter"
	"math"
	"sort"
	"unsafe"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
)

// indexIntervalBytes bounds the walk from an index entry to a batch.
const indexIntervalBytes = 4 << 10

// block is a layout.Block in memory: whole batches in order, the last of which ends where the block does. It does
// not change while it is held.
type block struct {
	batches []byte
	index   []boundary // sparse; the first is at position 0
	pin     *Pin       // nil outside the cache
}

// boundary is a place between batches. Those before it end at or below offset, and those after it end above.
type boundary struct {
	offset   int64
	position int
}

func indexBlock(batches []byte, extent layout.Block) (*block, error) {
	b := &block{batches: batches, index: make([]boundary, 0, len(batches)/indexIntervalBytes+1)}
	at := boundary{offset: extent.BaseOffset}
	for at.position < len(batches) {
		next := batch.Batch(batches[at.position:])
		if len(next) < batch.HeaderSize || next.Size() < batch.HeaderSize || next.Size() > len(next) ||
			next.BaseOffset() < at.offset || next.LastOffsetDelta() < 0 {
			return nil, fmt.Errorf("no batch follows offset %d", at.offset)
		}
		if len(b.index) == 0 || at.position >= b.index[len(b.index)-1].position+indexIntervalBytes {
			b.index = append(b.index, at)
		}
		at = boundary{next.NextOffset(), at.position + next.Size()}
	}
	if at.offset != extent.EndOffset {
		return nil, fmt.Errorf("a block's batches end at offset %d instead of %d", at.offset, extent.EndOffset)
	}
	return b, nil
}

func (b *block) bytes() int64 { return int64(cap(b.batches)) + indexBytes(int64(len(b.batches))) }

func indexBytes(batchesBytes int64) int64 {
	return (batchesBytes/indexIntervalBytes + 1) * int64(unsafe.Sizeof(boundary{}))
}

func (b *block) batchAt(position int) batch.Batch {
	end := position + batch.Batch(b.batches[position:]).Size()
	return b.batches[position:end:end]
}

// seek returns the last boundary that is beyond neither offset nor position, or else the first.
func (b *block) seek(offset int64, position int) boundary {
	after := sort.Search(len(b.index), func(i int) bool { return b.index[i].offset > offset || b.index[i].position > position })
	at := b.index[max(after-1, 0)]
	for at.position < len(b.batches) {
		next := b.batchAt(at.position)
		if next.NextOffset() > offset || at.position+len(next) > position {
			break
		}
		at = boundary{next.NextOffset(), at.position + len(next)}
	}
	return at
}

// overlapping yields the batches that cover any of the offsets [from, to).
func (b *block) overlapping(from, to int64) iter.Seq[batch.Batch] {
	return func(yield func(batch.Batch) bool) {
		for position := b.seek(from, math.MaxInt).position; position < len(b.batches); {
			next := b.batchAt(position)
			if next.BaseOffset() >= to || !yield(next) {
				return
			}
			position += len(next)
		}
	}
}

// read is Reader.Read for an offset that is below both limitOffset and the block's end.
func (b *block) read(offset, limitOffset int64, maxBytes int) (Run, error) {
	start := b.seek(offset, math.MaxInt).position
	first := b.batchAt(start)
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
	end := b.seek(limitOffset, start+min(max(maxBytes, len(first)), len(b.batches)-start))
	return Run{Bytes: b.batches[start:end.position:end.position], FirstBatchSize: len(first), NextOffset: end.offset}, nil
}

func runOf(b batch.Batch) Run {
	return Run{Bytes: b, FirstBatchSize: len(b), NextOffset: b.NextOffset()}
}
