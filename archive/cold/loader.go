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

// encodedFooter is a layout.Footer whose blocks are decoded into new memory.
type encodedFooter interface {
	BatchesSize(block int) int64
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

// block returns a block, with a lease on it that the caller releases. It calls meanwhile once it has the block or has
// asked for it.
func (l loader) block(ctx context.Context, f *Object, number int, meanwhile func()) (*block, error) {
	p := part{f.file.Key, number}
	if b, ok := l.blocks.Lookup(p); ok {
		l.metrics.hits.Inc()
		meanwhile()
		return b, nil
	}
	l.metrics.misses.Inc()
	return await(ctx, l.health, l.blocks, p, l.blockLoad(f, number), meanwhile)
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
	bytes := f.blocks[number].Size
	if footer, ok := f.footer.(encodedFooter); ok {
		bytes += footer.BatchesSize(number)
	}
	return cache.Load[*block]{Bytes: bytes + indexBytes(bytes), Run: func(ctx context.Context) (*block, int64, error) {
		b, err := l.loadBlock(ctx, f, number)
		if err != nil {
			return nil, 0, err
		}
		return b, b.bytes(), nil
	}}
}

func (l loader) loadBlock(ctx context.Context, f *Object, number int) (b *block, err error) {
	p, stored := part{f.file.Key, number}, new([]byte)
	_, isEncoded := f.footer.(encodedFooter)
	if isEncoded { // its stored bytes are of no use once decoded
		if spare, ok := l.buffers.Get().(*[]byte); ok {
			stored = spare
		}
		defer l.buffers.Put(stored)
	}
	l.health.begin(p)
	defer func() { l.health.end(ctx, p, f.blocks[number].Size, err) }()
	if *stored, err = f.downloadBlock(ctx, number, *stored); err != nil {
		return nil, err
	}
	if isEncoded {
		l.health.answered(p)
		if err := l.decoders.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer l.decoders.Release(1)
	}
	return f.decodeBlock(number, *stored)
}
