// Package valkey is the write buffer: a second copy, in Valkey, of the batches
// that the next tier does not hold yet, and the fence that gives each partition
// one writer. Shards write through a Sink; everything that blocks is for other
// goroutines.
//
// It must never confirm an offset that a later owner could miss without being
// told to doubt the stream. Four rules see to that:
//
//  1. An entry's id is <epoch>-<end offset>, and Valkey refuses an id at or below
//     the newest. Fence raises the newest id, so each write of an older epoch either
//     came before the fence, and the new owner reads it, or is refused.
//  2. An entry is confirmed only by a write and a WAIT on one connection, to a node
//     whose history was the same before and after them.
//  3. A stream has one entry in flight, which never changes once it has been sent.
//     So a refusal leaves no gap, and a write that lands late is the one that was meant.
//  4. A fence can vanish only with a change of history. After one, the writer asks
//     whether it is still the owner, compares the stream with what it confirmed, and
//     only then records the new history. A reader doubts a stream recorded under another.
package valkey

import (
	"context"
	"crypto/tls"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal"
)

const (
	downAfter       = 2 * time.Second
	warningInterval = 10 * time.Second
	// maxConcurrent bounds the calls that one operation on many streams has under way.
	maxConcurrent = 256
)

// Options configure a Buffer.
type Options struct {
	Config            config.WriteBuffer
	Prefix, ClusterID string
	RotationBytes     int64 // the unit of Config.MaxCachedClosedSegments
	Logger            *slog.Logger
}

// Buffer is one broker's access to Valkey. It is safe for concurrent use.
type Buffer struct {
	options Options
	tls     *tls.Config // nil for plain TCP
	log     *slog.Logger

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	spawnMu sync.Mutex
	running sync.WaitGroup

	routes  routes
	budget  budget
	stamp   atomic.Pointer[error] // what the last look at the cluster's stamp found
	streams sync.Map              // the attached ones, as keys
	asking  chan struct{}         // a token for each call of confirmOwner under way

	metrics                  counters
	stallWarning, ackWarning rate.Sometimes
}

// Open connects to Valkey. It refuses a wrong password or certificate, an eviction policy that could drop
// the buffer's keys, and a prefix that another cluster has stamped. A Valkey that does not answer is no
// error: no node is used before it has passed the same checks.
func Open(ctx context.Context, o Options) (*Buffer, error) {
	b := &Buffer{
		options:      o,
		log:          o.Logger,
		asking:       make(chan struct{}, maxConcurrent),
		stallWarning: rate.Sometimes{Interval: warningInterval},
		ackWarning:   rate.Sometimes{Interval: warningInterval},
	}
	if o.Config.Endpoints[0].TLS {
		var err error
		if b.tls, err = o.Config.TLS.Load(); err != nil {
			return nil, fmt.Errorf("storage.write_buffer: %w", err)
		}
	}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.noteStamp(errUnstamped)
	b.budget.start(b)
	if err := b.routes.start(ctx, b); err != nil {
		b.Close()
		return nil, fmt.Errorf("storage.write_buffer: %w", err)
	}
	return b, nil
}

// Close ends all connections and waits for the buffer's goroutines. The data stays.
func (b *Buffer) Close() {
	b.spawnMu.Lock()
	b.cancel()
	b.spawnMu.Unlock()
	b.running.Wait()
}

// spawn runs f on a goroutine that Close waits for, unless the buffer is closed.
func (b *Buffer) spawn(f func()) {
	b.spawnMu.Lock()
	defer b.spawnMu.Unlock()
	if b.ctx.Err() == nil {
		b.running.Go(f)
	}
}

// Down reports whether no primary has been usable for a couple of seconds.
func (b *Buffer) Down() bool {
	since := b.routes.downSince.Load()
	return since != nil && time.Since(*since) > downAfter
}

// Remove deletes the streams of partitions that no longer exist.
func (b *Buffer) Remove(ctx context.Context, ids []wal.ID) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrent)
	for _, id := range ids {
		group.Go(func() error {
			k := keysOf(b.options.Prefix, id)
			_, err := b.insist(ctx, k.slot, request{command: []string{"UNLINK", k.stream, k.record}})
			return err
		})
	}
	return group.Wait()
}

// attached yields the streams that shards write to.
func (b *Buffer) attached() iter.Seq[*Stream] {
	return func(yield func(*Stream) bool) {
		for key := range b.streams.Range {
			if !yield(key.(*Stream)) {
				return
			}
		}
	}
}

// tell calls f, on its shard, for each of streams that has not ended by then. It posts once to each shard.
func tell(streams []*Stream, f func(*Stream)) {
	bySink := map[*Sink][]*Stream{}
	for _, s := range streams {
		bySink[s.sink] = append(bySink[s.sink], s)
	}
	for sink, streams := range bySink {
		sink.host.Post(func() {
			for _, s := range streams {
				if !s.ended {
					f(s)
				}
			}
		})
	}
}

// signal wakes one goroutine, however often it is raised meanwhile.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// pause sleeps for d, or until wake is raised. It reports false once ctx has ended.
func pause(ctx context.Context, d time.Duration, wake signal) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
