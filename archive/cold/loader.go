package cold

import (
	"context"
	"errors"

	"github.com/penstock-io/penstock/archive/cache"
	"github.com/penstock-io/penstock/archive/layout"
)

// footerExpansion is about how much larger a footer is once parsed.
const footerExpansion = 2

// part names what is loaded and cached in one piece: a block of an object, or its footer. Objects never change.
type part struct {
	key   string
	block int
}

const footerPart = -1

// encodedFooter is a layout.Footer whose blocks are decoded into other memory.
type encodedFooter interface {
	BatchesSize(block int) int64
	AppendBatches(dst []byte, block int, stored []byte) ([]byte, error)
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
	if value, err = pending.Wait(ctx); err != nil && errors.Is(err, ctx.Err()) {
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
	bytes := capacityFor(f.blocks[number].Size)
	if footer, ok := f.footer.(encodedFooter); ok {
		bytes += capacityFor(footer.BatchesSize(number))
	}
	return cache.Load[*block]{Bytes: bytes + indexBytes(bytes), Run: func(ctx context.Context) (*block, int64, error) {
		b, err := l.loadBlock(ctx, f, number)
		if err != nil {
			return nil, 0, err
		}
		b.pin = newPin(b.batches, &l.spares) // the cache's hold
		return b, b.bytes(), nil
	}}
}

func (l loader) loadBlock(ctx context.Context, f *Object, number int) (b *block, err error) {
	p, size := part{f.file.Key, number}, f.blocks[number].Size
	l.health.begin(p)
	defer func() { l.health.end(ctx, p, size, err) }()
	stored, err := f.downloadBlock(ctx, number, l.spares.take(size))
	if err != nil {
		l.spares.put(stored)
		return nil, err
	}
	footer, isEncoded := f.footer.(encodedFooter)
	if !isEncoded {
		return f.decodeBlock(number, stored)
	}
	defer l.spares.put(stored)
	l.health.answered(p)
	if err := l.decoders.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.decoders.Release(1)
	batches, err := footer.AppendBatches(l.spares.take(footer.BatchesSize(number)), number, stored)
	if err != nil {
		return nil, f.damaged(err)
	}
	return f.indexBlock(number, batches)
}
