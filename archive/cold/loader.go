package cold

import (
	"context"
	"errors"

	"github.com/penstock-io/penstock/archive/cache"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/parquet"
)

// footerExpansion is about how much larger a footer is once parsed.
const footerExpansion = 2

// part names what is downloaded and cached in one go: a block of an object, or its footer. Objects never change.
type part struct {
	key   string
	block int
}

const footerPart = -1

// block is a layout.Block in the cache, as the store has it. It does not change while it is held.
type block struct {
	part
	pin *Pin
	// An exported segment's block is batches already. Parquet's are rebuilt from its pieces, as they are read.
	whole  *span
	pieces []parquet.Piece
}

// loader gets parts from the caches, and into them.
type loader struct {
	*Reader
	*caches
}

func (l loader) file(ctx context.Context, f layout.File) (*Object, error) {
	if f.Key == "" {
		return &Object{file: f}, nil
	}
	p := part{f.Key, footerPart}
	defer l.footers.Release(p)
	if open, ok := l.footers.Lookup(p); ok {
		return open, nil
	}
	return await(ctx, l.health, l.footers, p, l.footerLoad(f), func() {})
}

// block returns a block, with a lease and a hold on it that the caller releases. It calls meanwhile once it has the
// block or has asked for it.
func (l loader) block(ctx context.Context, f *Object, number int, meanwhile func()) (*block, error) {
	p := part{f.file.Key, number}
	if b, ok := l.blocks.Lookup(p); ok && b.pin.hold() {
		l.metrics.hits.Inc()
		meanwhile()
		return b, nil
	}
	l.metrics.misses.Inc()
	for {
		// The hold fails only if the cache has dropped the block before this goroutine woke up.
		if b, err := await(ctx, l.health, l.blocks, p, l.blockLoad(f, number), meanwhile); err != nil || b.pin.hold() {
			return b, err
		}
	}
}

// await waits for a part to be loaded, unless that is likely to be in vain.
func await[V any](ctx context.Context, h *health, c *cache.Cache[part, V], p part, load cache.Load[V], meanwhile func()) (value V, err error) {
	if probe, trouble := h.consult(p); trouble != nil {
		if probe {
			c.Request(p, load)
		}
		return value, trouble
	}
	pending := c.Request(p, load)
	meanwhile()
	return wait(ctx, pending)
}

func wait[K comparable, V any](ctx context.Context, pending cache.Pending[K, V]) (V, error) {
	value, err := pending.Wait(ctx)
	if err != nil && errors.Is(err, ctx.Err()) {
		return value, ErrLoading
	}
	return value, err
}

func (l loader) footerLoad(f layout.File) cache.Load[*Object] {
	bytes := max(f.FooterSize, minCacheBytes) * footerExpansion
	return cache.Load[*Object]{Bytes: bytes, Run: func(ctx context.Context) (*Object, int64, error) {
		p := part{f.Key, footerPart}
		l.health.begin(p)
		o, err := Open(ctx, l.store, f)
		l.health.end(ctx, p, f.FooterSize, err)
		return o, bytes, err
	}}
}

func (l loader) blockLoad(f *Object, number int) cache.Load[*block] {
	size := f.blocks[number].Size
	bytes := cachedBytes(capacityFor(size))
	return cache.Load[*block]{Bytes: bytes, Run: func(ctx context.Context) (*block, int64, error) {
		b := &block{part: part{f.file.Key, number}}
		l.health.begin(b.part)
		stored, err := f.downloadBlock(ctx, number, l.spares.take(size))
		b.pin = newPin(stored, &l.spares) // the cache's hold
		if err == nil {
			err = b.fill(f, stored)
		}
		if l.health.end(ctx, b.part, size, err); err != nil {
			b.pin.Release()
			return nil, 0, err
		}
		if b.whole == nil {
			return b, bytes + parquet.PiecesBytes(b.pieces), nil
		}
		return b, bytes, nil
	}}
}

func (b *block) fill(f *Object, stored []byte) (err error) {
	if footer, ok := f.footer.(*parquet.Footer); ok {
		b.pieces, err = footer.Pieces(b.block, stored)
		return f.damaged(err)
	}
	if b.whole, err = f.decodeBlock(b.block, stored); err == nil {
		b.whole.pin = b.pin
	}
	return err
}
