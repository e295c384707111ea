package cold

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/penstock-io/penstock/archive/cache"
	"github.com/penstock-io/penstock/archive/layout"
)

const (
	// footerExpansion is about how much larger a footer is once parsed.
	footerExpansion = 2
	// parquetExpansion is a guess at how much larger a block is once decoded, until one of its file has been.
	parquetExpansion = 4
)

// part names what is loaded and cached in one piece: a block of an object, or its footer. Objects never change.
type part struct {
	key   string
	block int
}

const footerPart = -1

// openFile is an Object in the cache.
type openFile struct {
	*Object
	decodedBytes atomic.Int64 // of its largest block so far
}

// loader gets parts from the caches, and into them.
type loader struct {
	*Reader
	*caches
}

func (l loader) file(ctx context.Context, f layout.File) (*openFile, error) {
	if f.Key == "" {
		return &openFile{Object: &Object{file: f}}, nil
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
func (l loader) block(ctx context.Context, f *openFile, number int, meanwhile func()) (*block, error) {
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

func (l loader) footerLoad(f layout.File) cache.Load[*openFile] {
	bytes := max(f.FooterSize, minCacheBytes) * footerExpansion
	return cache.Load[*openFile]{Bytes: bytes, Run: func(ctx context.Context) (*openFile, int64, error) {
		p := part{f.Key, footerPart}
		l.health.begin(p)
		o, err := Open(ctx, l.store, f)
		l.health.end(ctx, p, f.FooterSize, err)
		return &openFile{Object: o}, bytes, err
	}}
}

func (l loader) blockLoad(f *openFile, number int) cache.Load[*block] {
	storedBytes := f.blocks[number].Size
	bytes := storedBytes + storedBytes/64 // with room for the index
	if f.file.Format == layout.Parquet {
		if bytes += f.decodedBytes.Load(); f.decodedBytes.Load() == 0 {
			bytes += storedBytes * parquetExpansion
		}
	}
	return cache.Load[*block]{Bytes: bytes, Run: func(ctx context.Context) (*block, int64, error) {
		b, err := l.loadBlock(ctx, f, number)
		if err != nil {
			return nil, 0, err
		}
		f.decodedBytes.Store(max(f.decodedBytes.Load(), b.bytes()))
		return b, b.bytes(), nil
	}}
}

func (l loader) loadBlock(ctx context.Context, f *openFile, number int) (*block, error) {
	p := part{f.file.Key, number}
	l.health.begin(p)
	stored, err := f.downloadBlock(ctx, number, nil)
	if err != nil {
		l.health.end(ctx, p, 0, err)
		return nil, err
	}
	l.health.answered(p)
	b, err := l.decode(ctx, f, number, stored)
	l.health.end(ctx, p, int64(len(stored)), err)
	return b, err
}

func (l loader) decode(ctx context.Context, f *openFile, number int, stored []byte) (*block, error) {
	if f.file.Format == layout.Parquet {
		if err := l.decoders.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer l.decoders.Release(1)
	}
	return f.decodeBlock(number, stored)
}
