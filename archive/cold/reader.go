package cold

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sort"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/penstock-io/penstock/archive/cache"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/batch"
)

var (
	// ErrLoading means that the context ended while a healthy load goes on. Ask again.
	ErrLoading = errors.New("still loading from the store")
	// ErrHole means that none of the files covers an offset.
	ErrHole = errors.New("no archive file covers the offset")
)

const (
	minCacheBytes = 1 << 10
	// footerShare is the part of the cache, as a divisor, that is for footers. They have their own so that finding a
	// cached block never waits behind loads of other blocks.
	footerShare = 8
	// pieceShare is the part for the batches that are rebuilt from Parquet. They have their own because a block is
	// released only once they have been read.
	pieceShare = 8
	// spareShare is how much memory waits to be reused, at most, as a divisor of the cache's size.
	spareShare = 4
)

// Reader reads any partition's files through one cache. It is safe for concurrent use.
//
// Its methods take a partition's files in order of their end offsets. Of two that overlap, the earlier serves. Loads
// outlive the context of the call that began them. While the store fails or hangs, a call that needs it returns the cause
// at once.
type Reader struct {
	store    objstore.Store
	health   *health
	metrics  *metrics
	streams  streams
	decoders *semaphore.Weighted
	spares   spares

	cacheBytes int64
	makeCaches sync.Once
	caches     atomic.Pointer[caches]
}

type caches struct {
	footers *cache.Cache[part, *Object]
	blocks  *cache.Cache[part, *block]
	pieces  *cache.Cache[piece, *span]
}

// Run is whole batches, back to back. The zero value is nothing to read.
type Run struct {
	Pin            *Pin   // to be released when Bytes is no longer needed; may be nil
	Bytes          []byte // shared, so it must not be changed
	FirstBatchSize int
	NextOffset     int64 // the offset after the last batch
}

// NewReader returns a Reader, which makes its cache when it is first used.
func NewReader(store objstore.Store, cacheBytes int64, logger *slog.Logger) (*Reader, error) {
	if cacheBytes < minCacheBytes {
		return nil, fmt.Errorf("a cache of %d bytes is below the least size, %d", cacheBytes, minCacheBytes)
	}
	// Decoding leaves half of the cores to the shards.
	r := &Reader{store: store, cacheBytes: cacheBytes, decoders: semaphore.NewWeighted(int64(max(runtime.GOMAXPROCS(0)/2, 1)))}
	r.spares.limitBytes = cacheBytes / spareShare
	r.metrics = newMetrics()
	r.health = newHealth(logger, r.metrics)
	return r, nil
}

// Close ends the loads and waits for them. Later calls fail.
func (r *Reader) Close() {
	r.makeCaches.Do(func() {})
	if c := r.caches.Swap(nil); c != nil {
		c.pieces.Close()
		c.footers.Close()
		c.blocks.Close()
	}
}

func (r *Reader) loader() (loader, error) {
	r.makeCaches.Do(func() {
		footerBytes, pieceBytes := r.cacheBytes/footerShare, r.cacheBytes/pieceShare
		pieces := cache.NewWindow[piece](pieceBytes, keptPieces, func(s *span) { s.pin.Release() })
		footers, footersErr := cache.New[part, *Object](footerBytes, func(*Object) {})
		blocks, blocksErr := cache.New[part, *block](r.cacheBytes-footerBytes-pieceBytes, func(b *block) { b.pin.Release() })
		if err := errors.Join(footersErr, blocksErr); err != nil {
			panic(fmt.Sprintf("cold: NewReader accepted a size that the cache does not: %v", err))
		}
		r.caches.Store(&caches{footers, blocks, pieces})
	})
	c := r.caches.Load()
	if c == nil {
		return loader{}, cache.ErrClosed
	}
	return loader{r, c}, nil
}

// Read returns the batches from the one that holds offset, or else the next, that lie wholly below limitOffset. It
// returns at most maxBytes, but always one batch. Below limitOffset it always makes progress: an empty batch covers
// offsets that have no records.
func (r *Reader) Read(ctx context.Context, files []layout.File, offset, limitOffset int64, maxBytes int) (Run, error) {
	if offset >= limitOffset {
		return Run{}, nil
	}
	l, err := r.loader()
	if err != nil {
		return Run{}, err
	}
	if files, err = filesFrom(files, offset); err != nil {
		return Run{}, err
	}
	f, err := l.file(ctx, files[0])
	if err != nil {
		return Run{}, err
	}
	number := f.blockFor(offset)
	if number == len(f.blocks) {
		return runOf(batch.Gap(offset, min(limitOffset, files[0].EndOffset))), nil
	}
	return l.readBlock(ctx, f, number, files, offset, limitOffset, maxBytes)
}

// readBlock is Read for an offset in a block of f, which is files[0].
func (l loader) readBlock(ctx context.Context, f *Object, number int, files []layout.File, offset, limitOffset int64, maxBytes int) (Run, error) {
	here, endOffset := part{f.file.Key, number}, f.blocks[number].EndOffset
	// The block at hand is asked for first, so that read-ahead cannot take its room.
	b, err := l.block(ctx, f, number, func() { l.readAhead(here, files, endOffset, limitOffset) })
	if err != nil {
		return Run{}, err
	}
	defer b.pin.Release()
	s, err := l.span(ctx, b, offset)
	if err != nil {
		return Run{}, err
	}
	run, err := s.read(offset, limitOffset, maxBytes)
	if err != nil {
		s.pin.Release()
		return Run{}, f.damaged(err)
	}
	if run.Pin = s.pin; run.NextOffset < min(s.endOffset, limitOffset) {
		return run, nil
	}
	l.leave(b, offset)
	after, next := partAfter(f, number, files, limitOffset), here
	if run.NextOffset >= min(endOffset, limitOffset) {
		l.blocks.Release(here)
		next = after
	}
	consumers := l.streams.advance(here, next)
	l.rebuildAhead(b, after, run.NextOffset, limitOffset, consumers)
	return run, nil
}

// TryRead is Read that never waits, so a shard may call it. On a miss it starts the load and returns ErrLoading.
func (r *Reader) TryRead(files []layout.File, offset, limitOffset int64, maxBytes int) (Run, error) {
	return r.Read(ended, files, offset, limitOffset, maxBytes)
}

var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// filesFrom returns the file that covers offset, and all after it.
func filesFrom(files []layout.File, offset int64) ([]layout.File, error) {
	files = files[sort.Search(len(files), func(i int) bool { return files[i].EndOffset > offset }):]
	if len(files) == 0 || files[0].BaseOffset > offset {
		return nil, fmt.Errorf("%w: %d", ErrHole, offset)
	}
	return files, nil
}
