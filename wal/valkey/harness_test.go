package valkey

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/wal"
)

const (
	testPrefix = "/test"
	testTimeMs = 1_700_000_000_000
	longTime   = 20 * time.Second
)

func testID(partition int) wal.ID { return wal.ID{Topic: [16]byte{7}, Partition: int32(partition)} }

func optionsFor(addrs ...string) Options {
	o := Options{
		Config: config.WriteBuffer{WaitTimeout: time.Second, MaxCachedClosedSegments: 5, MaxBytes: 1 << 30},
		Prefix: testPrefix, ClusterID: "ours", RotationBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler),
	}
	for _, addr := range addrs {
		o.Config.Endpoints = append(o.Config.Endpoints, config.Endpoint{Addr: addr})
	}
	return o
}

func waitingFor(replicas int, addrs ...string) Options {
	o := optionsFor(addrs...)
	o.Config.WaitReplicas = replicas
	return o
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantErr(tb testing.TB, got, want error) {
	tb.Helper()
	if !errors.Is(got, want) {
		tb.Fatalf("got error %v, want %v", got, want)
	}
}

func wantRetriable(tb testing.TB, err error) {
	tb.Helper()
	if !kerr.IsRetriable(err) {
		tb.Fatalf("got %v, want a retriable error", err)
	}
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(longTime); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("still waiting for %s", what)
		}
	}
}

func splitAddr(tb testing.TB, addr string) (host, port string) {
	tb.Helper()
	host, port, err := net.SplitHostPort(addr)
	check(tb, err)
	return host, port
}

func relayTo(tb testing.TB, addr string) *servers.Relay {
	tb.Helper()
	relay, err := servers.StartRelay(addr)
	check(tb, err)
	tb.Cleanup(relay.Close)
	return relay
}

// do runs a command that must succeed, and returns its reply if that is a number.
func do(tb testing.TB, set *servers.ValkeySet, p *servers.Process, tokens ...string) int64 {
	tb.Helper()
	reply, err := set.Do(tb.Context(), p, tokens...)
	check(tb, err)
	if !reply.IsInt64() {
		return 0
	}
	n, err := reply.AsInt64()
	check(tb, err)
	return n
}

// detach leaves a replica with what it has: it cannot log in to its primary.
func detach(tb testing.TB, set *servers.ValkeySet, replica *servers.Process) {
	tb.Helper()
	do(tb, set, replica, "CONFIG", "SET", "primaryauth", "wrong")
	do(tb, set, replica, "CLIENT", "KILL", "TYPE", "PRIMARY")
}

func reattach(tb testing.TB, set *servers.ValkeySet, replica *servers.Process) {
	tb.Helper()
	do(tb, set, replica, "CONFIG", "SET", "primaryauth", "")
}

// broker is a Buffer with one shard.
type broker struct {
	tb testing.TB
	*Buffer
	sink    *Sink
	mailbox chan func()
	stopped chan struct{}
}

func newBroker(tb testing.TB, o Options) *broker {
	tb.Helper()
	buffer, err := Open(tb.Context(), o)
	check(tb, err)
	b := &broker{tb: tb, Buffer: buffer, mailbox: make(chan func(), 1024), stopped: make(chan struct{})}
	b.sink = buffer.NewSink(b)
	go func() {
		defer close(b.stopped)
		for {
			select {
			case f := <-b.mailbox:
				f()
				b.sink.Turn()
			case <-buffer.ctx.Done():
				return
			}
		}
	}()
	tb.Cleanup(b.Close)
	return b
}

func (b *broker) Post(f func()) {
	select {
	case b.mailbox <- f:
	case <-b.stopped:
	}
}

func (b *broker) onShard(f func()) {
	done := make(chan struct{})
	b.Post(func() { f(); close(done) })
	<-done
}

func (b *broker) fence(partition int, epoch int32) (*Stream, Tail) {
	b.tb.Helper()
	s, tail, err := b.Fence(b.tb.Context(), testID(partition), epoch)
	check(b.tb, err)
	return s, tail
}

// own fences a partition and goes on from whatever its stream has.
func (b *broker) own(partition int, epoch int32) *writer {
	b.tb.Helper()
	s, tail := b.fence(partition, epoch)
	check(b.tb, s.Begin(b.tb.Context(), true, tail.EndOffset, tail.EndOffset, nil))
	return b.attach(s)
}

func (b *broker) attach(s *Stream) *writer {
	w := &writer{Stream: s, broker: b, endOffset: s.ConfirmedOffset()}
	b.onShard(func() { b.sink.Attach(s, w, w.confirmOwner) })
	return w
}

// writer is a partition as its shard sees it.
type writer struct {
	*Stream
	broker    *broker
	endOffset int64

	asked, stalls, crowdings atomic.Int64
	mu                       sync.Mutex
	ownerErr, stallErr, lost error
}

func (w *writer) locked(f func()) { w.mu.Lock(); defer w.mu.Unlock(); f() }

func (w *writer) Confirmed()        {}
func (w *writer) Crowded()          { w.crowdings.Add(1) }
func (w *writer) Lost(err error)    { w.locked(func() { w.lost = err }) }
func (w *writer) Stalled(err error) { w.locked(func() { w.stallErr = err }); w.stalls.Add(1) }

func (w *writer) confirmOwner(context.Context) (err error) {
	w.locked(func() { err = w.ownerErr })
	w.asked.Add(1)
	return err
}

func (w *writer) answerOwner(err error) { w.locked(func() { w.ownerErr = err }) }

func (w *writer) lostWith() (err error) {
	w.locked(func() { err = w.lost })
	return err
}

// batchAt has ten records, whose values follow from their offsets.
func batchAt(offset int64, valueBytes int) batch.Batch {
	records := make([]batch.Record, 10)
	for i := range records {
		records[i] = batch.Record{Offset: int64(i), TimestampMs: testTimeMs, Value: fmt.Appendf(bytes.Repeat([]byte{'.'}, valueBytes), "%d", offset+int64(i))}
	}
	b := batch.Batch(batch.Append(nil, batch.NoProducer, batch.None, records))
	b.SetBaseOffset(offset)
	return b
}

// send appends batches in one turn, so that they share an entry if they fit.
func (w *writer) send(batches, valueBytes int) {
	w.broker.onShard(func() {
		for range batches {
			w.Append(batchAt(w.endOffset, valueBytes), testTimeMs)
			w.endOffset += 10
		}
	})
}

// write confirms that many entries, of ten offsets each.
func (w *writer) write(entries int) {
	w.broker.tb.Helper()
	for range entries {
		w.send(1, 0)
		w.awaitConfirmed()
	}
}

func (w *writer) awaitConfirmed() {
	w.broker.tb.Helper()
	eventually(w.broker.tb, "a confirmation", func() bool {
		check(w.broker.tb, w.lostWith())
		return w.ConfirmedOffset() == w.endOffset
	})
}

func (w *writer) awaitLost(want error) {
	w.broker.tb.Helper()
	eventually(w.broker.tb, "the stream to be lost", func() bool { return w.lostWith() != nil })
	wantErr(w.broker.tb, w.lostWith(), want)
}

// awaitStalls returns after that many more attempts have failed.
func (w *writer) awaitStalls(count int64) {
	w.broker.tb.Helper()
	count += w.stalls.Load()
	eventually(w.broker.tb, "a stall", func() bool { return w.stalls.Load() >= count })
	w.locked(func() { wantRetriable(w.broker.tb, w.stallErr) })
}

// awaitChecked returns once the stream has been checked under another history than old.
func (w *writer) awaitChecked(old history) {
	w.broker.tb.Helper()
	eventually(w.broker.tb, "a check", func() bool {
		check(w.broker.tb, w.lostWith())
		return *w.checked.Load() != old
	})
}

func (w *writer) refusal(own bool) (err error) {
	w.broker.onShard(func() { err = w.Refusal(own) })
	return err
}

func (w *writer) release(offset int64) { w.broker.onShard(func() { w.Release(offset) }) }

// logOf is a scan of the batches in [from,to).
func logOf(from, to int64, valueBytes int) func(func(batch.Batch, int64) error) error {
	return func(add func(batch.Batch, int64) error) error {
		for offset := from; offset < to; offset += 10 {
			if err := add(batchAt(offset, valueBytes), testTimeMs); err != nil {
				return err
			}
		}
		return nil
	}
}

func batchesOf(from, to int64, valueBytes int) (batches []byte) {
	for offset := from; offset < to; offset += 10 {
		batches = append(batches, batchAt(offset, valueBytes)...)
	}
	return batches
}

func wantScan(tb testing.TB, s *Stream, from int64, want []byte) {
	tb.Helper()
	var got []byte
	check(tb, s.Scan(tb.Context(), from, func(b batch.Batch, _ int64) error {
		got = append(got, b...)
		return nil
	}))
	if !slices.Equal(got, want) {
		tb.Fatalf("the scan from %d gave %d bytes, which are not the %d written", from, len(got), len(want))
	}
}

func wantTail(tb testing.TB, got Tail, first, end int64, writerEpoch int32, doubted bool) {
	tb.Helper()
	if got.FirstOffset != first || got.EndOffset != end || got.WriterEpoch != writerEpoch || errors.Is(got.Doubt, ErrGone) != doubted {
		tb.Fatalf("got tail %+v, want [%d,%d) by epoch %d, doubted: %v", got, first, end, writerEpoch, doubted)
	}
}
