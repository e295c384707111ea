package cold

import (
	"context"
	"errors"
	"sort"

	"github.com/penstock-io/penstock/archive/cache"
)

// Parquet's batches are several times the size of its blocks. They are rebuilt a piece at a time, just ahead of their
// consumer, and dropped just behind it. So the cache holds more history, and a piece goes from the decoder to the socket in
// memory that the CPU's cache still has.
const (
	maxAheadPieces = 4
	// keptPieces serve a fetch that is repeated, and a consumer that follows close behind another.
	keptPieces = 4
)

// errDropped ends the load of a piece whose block has left the cache while it was queued.
var errDropped = errors.New("the piece's block is no longer cached")

// piece names one of a block's.
type piece struct {
	part
	number int
}

// pieceFor returns the piece that covers an offset of a Parquet block.
func (b *block) pieceFor(offset int64) piece {
	return piece{b.part, sort.Search(len(b.pieces), func(i int) bool { return b.pieces[i].EndOffset > offset })}
}

// span returns the batches around an offset of a block that the caller holds. The caller releases its hold on them, and
// calls leave once it has read them to their end.
func (l loader) span(ctx context.Context, b *block, offset int64) (*span, error) {
	if b.whole != nil {
		b.pin.Share()
		return b.whole, nil
	}
	p := b.pieceFor(offset)
	if s, ok := l.pieces.Lookup(p); ok && s.pin.hold() {
		return s, nil
	}
	if err := l.health.damage(b.part); err != nil {
		return nil, err
	}
	for {
		s, err := wait(ctx, l.pieces.Request(p, l.pieceLoad(b, p.number)))
		if err == nil && s.pin.hold() || err != nil && !errors.Is(err, errDropped) {
			return s, err
		}
	}
}

// leave ends the lease on what span returned for an offset.
func (l loader) leave(b *block, offset int64) {
	if b.whole == nil {
		l.pieces.Release(b.pieceFor(offset))
	}
}

// rebuildAhead prefetches the first pieces of the offsets [from, limitOffset), which lie in b and then in the part after
// it. As in readAhead, all consumers share half of the window.
func (l loader) rebuildAhead(b *block, after part, from, limitOffset int64, consumers int) {
	if b.whole != nil {
		return
	}
	pieces, bytes := maxAheadPieces, l.pieces.WindowBytes()/2/int64(max(consumers, 1))
	// prefetch reports whether to go on to the next block.
	prefetch := func(b *block) bool {
		for p := b.pieceFor(from); p.number < len(b.pieces); p.number++ {
			next := &b.pieces[p.number]
			if pieces, bytes = pieces-1, bytes-next.BatchesSize; pieces < 0 || bytes < 0 || next.BaseOffset >= limitOffset {
				return false
			}
			if _, ok := l.pieces.Prefetch(p, l.pieceLoad(b, p.number)); !ok {
				return false
			}
		}
		return true
	}
	if from >= limitOffset || !prefetch(b) {
		return
	}
	if next, ok := l.blocks.Lookup(part{after.key, max(after.block, 0)}); ok { // a footer stands for its file's first block
		prefetch(next)
	}
}

func (l loader) pieceLoad(b *block, number int) cache.Load[*span] {
	p := &b.pieces[number]
	return cache.Load[*span]{Bytes: cachedBytes(capacityFor(p.BatchesSize)), Run: func(ctx context.Context) (s *span, bytes int64, err error) {
		if err := l.decoders.Acquire(ctx, 1); err != nil {
			return nil, 0, err
		}
		defer l.decoders.Release(1)
		if !b.pin.hold() {
			return nil, 0, errDropped
		}
		defer b.pin.Release()
		batches, err := p.AppendBatches(l.spares.take(p.BatchesSize))
		if err == nil {
			s, err = newSpan(batches, p.BaseOffset, p.EndOffset)
		}
		if err = damaged(b.key, err); err != nil {
			l.health.end(ctx, b.part, 0, err)
			return nil, 0, err
		}
		s.pin = newPin(batches, &l.spares) // the cache's hold
		return s, cachedBytes(int64(cap(batches))), nil
	}}
}
