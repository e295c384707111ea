package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/archive/objstore"
)

const (
	// PartBytes is the size of every part but the last, and of the largest object that takes one request.
	PartBytes = 16 << 20
	// maxParts is S3's limit, the lowest of the services. It allows 156 GiB.
	maxParts = 10_000
	// An object of up to tinyBytes, such as a table's metadata, does not take a whole part's buffer.
	tinyBytes    = 256 << 10
	abortTimeout = 2 * time.Second
)

// Upload is an object on its way in parts, invisible until Commit. Its errors are as a Bucket's.
type Upload interface {
	// Parallel is how many parts may be under way. With 1 they are sent in order.
	Parallel() int
	// Put sends a part with a checksum. They are numbered from 1.
	Put(ctx context.Context, number int, data []byte) error
	// Commit makes the object of all parts, unless it exists.
	Commit(ctx context.Context, parts int) error
	// Abort frees what has been sent, as far as the service has a way to.
	Abort(ctx context.Context) error
}

var partBuffers = sync.Pool{New: func() any { return new([PartBytes]byte) }}

// Create implements objstore.Store. It holds the part being filled and those under way.
func (s *Store) Create(ctx context.Context, key string, write func(io.Writer) error) error {
	if err := errors.Join(objstore.CheckKey(key), ctx.Err()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	w := &objectWriter{ctx: ctx, store: s, key: key}
	defer func() {
		cancel()
		w.release()
	}()
	if err := write(w); err != nil {
		return err
	}
	return w.finish()
}

// objectWriter cuts a stream into parts. A full part waits for the next byte, so the last one is never empty.
type objectWriter struct {
	ctx   context.Context
	store *Store
	key   string
	part  []byte // pooled, once it has outgrown tinyBytes
	err   error  // the first failure

	upload     Upload // nil until a second part begins, and again once committed
	parts      int
	sending    *errgroup.Group
	sendingCtx context.Context // ends when a part fails
}

func (w *objectWriter) Write(p []byte) (int, error) {
	written := 0
	for w.err == nil && written < len(p) {
		if len(w.part) == PartBytes {
			w.err = w.store.failure("writing", w.key, w.sendPart())
			continue
		}
		n := min(len(p)-written, PartBytes-len(w.part))
		if cap(w.part) != PartBytes && (len(w.part)+n > tinyBytes || w.parts > 0) {
			w.part = append(partBuffers.Get().(*[PartBytes]byte)[:0], w.part...)
		}
		w.part = append(w.part, p[written:written+n]...)
		written += n
	}
	return written, w.err
}

// sendPart hands the part to a goroutine, once there is room for another.
func (w *objectWriter) sendPart() error {
	if w.upload == nil {
		if err := w.begin(); err != nil {
			return err
		}
	}
	if w.parts == maxParts {
		return fmt.Errorf("an object cannot have more than %d GiB", maxParts*PartBytes>>30)
	}
	w.parts++
	number, part := w.parts, w.part
	w.part = nil
	w.sending.Go(func() error {
		defer recycle(part)
		return retry(w.sendingCtx, func() error { return w.upload.Put(w.sendingCtx, number, part) })
	})
	if w.sendingCtx.Err() != nil {
		return w.sending.Wait()
	}
	return nil
}

func (w *objectWriter) begin() error {
	return retry(w.ctx, func() error {
		upload, err := w.store.bucket.Begin(w.ctx, w.store.prefix+w.key)
		if err != nil {
			return err
		}
		w.upload = upload
		w.sending, w.sendingCtx = errgroup.WithContext(w.ctx)
		w.sending.SetLimit(upload.Parallel())
		return nil
	})
}

func (w *objectWriter) finish() error {
	if w.err != nil {
		return w.err
	}
	if w.upload == nil {
		_, err := w.store.Swap(w.ctx, w.key, w.part, objstore.Absent)
		return err
	}
	return w.store.failure("writing", w.key, w.commit())
}

func (w *objectWriter) commit() error {
	if err := w.sendPart(); err != nil {
		return err
	}
	if err := w.sending.Wait(); err != nil {
		return err
	}
	err := retry(w.ctx, func() error { return w.upload.Commit(w.ctx, w.parts) })
	if err == nil {
		w.upload = nil
		return nil
	}
	// A commit whose answer was lost, or a rival's, uses up the parts, and the service complains of that instead.
	if statusOf(err)/100 == 4 {
		if _, sizeErr := w.store.Size(w.ctx, w.key); sizeErr == nil {
			return objstore.ErrConflict
		}
	}
	return err
}

// release runs after the context has been cancelled.
func (w *objectWriter) release() {
	recycle(w.part)
	w.part, w.err = nil, io.ErrClosedPipe
	if w.upload == nil {
		return
	}
	_ = w.sending.Wait() // the cause has been reported
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), abortTimeout)
	defer cancel()
	_ = w.upload.Abort(ctx) // parts that stay are invisible, like those of a killed process
}

func recycle(part []byte) {
	if cap(part) == PartBytes {
		partBuffers.Put((*[PartBytes]byte)(part[:PartBytes]))
	}
}
