package shard

import (
	"context"
	"errors"
	"sort"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/archive/cold"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/valkey"
)

// storeWait bounds how long a leg that has nothing to return waits for the store. The loads go on.
const storeWait = 250 * time.Millisecond

// storeLinger is how much longer it waits once one read has records. The others may be queued behind room in the
// cache that only this consumer can free.
const storeLinger = 2 * time.Millisecond

// errStore is one that clients retry. Told that the offset is out of range, they would skip the history.
var errStore = errcode.New(kerr.KafkaStorageError, "the partition's history cannot be read from the store")

// storedRun is what the store gave a Read since its leg set out. It holds the run's pin for the leg's later attempts.
type storedRun struct {
	history *archive.History // nil if it has not been asked
	run     cold.Run
	err     error
}

func (r *Read) setStored(stored storedRun) {
	r.stored.run.Pin.Release()
	r.stored = stored
}

// patience is the wait for the store that a leg's reads share. It is the owning shard's.
type patience struct {
	ctx       context.Context
	cancel    context.CancelFunc
	timer     *time.Timer
	reads     int
	lingering bool
}

// join returns the context of one more read, which leaves when it ends.
func (p *patience) join() context.Context {
	if p.reads++; p.reads == 1 {
		p.ctx, p.cancel = context.WithCancel(context.Background())
		p.timer = time.AfterFunc(storeWait, p.cancel)
	}
	return p.ctx
}

func (p *patience) leave(hasRecords bool) {
	switch p.reads--; {
	case p.reads == 0:
		p.timer.Stop()
		p.cancel()
		*p = patience{}
	case hasRecords && !p.lingering:
		p.lingering = true
		p.timer.Reset(storeLinger)
	}
}

// loadStored asks the buffer and then the store, off the shard, and then runs done on it.
func (r *Read) loadStored(limit int64, done func()) {
	p := r.Partition
	history, reader, offset, maxBytes := p.history, p.tier.Reader(), r.Offset, r.MaxBytes
	loaded, stream, bufferLimit := storedRun{history: history}, p.stream, min(limit, p.bufferedUpTo(offset))
	ctx := r.leg.patience.join()
	p.owner.Background(func() {
		if offset < bufferLimit {
			if loaded.run = readBuffer(stream, offset, bufferLimit, maxBytes); len(loaded.run.Bytes) > 0 {
				return
			}
		}
		loaded.run, loaded.err = reader.Read(ctx, history.Files, offset, limit, maxBytes)
	}, func() {
		r.leg.patience.leave(loaded.err == nil)
		r.setStored(loaded)
		done()
	})
}

// bufferedUpTo says how far from offset the buffer may answer for the store. It has the batches as they were appended,
// and the partition forgets the aborted transactions that compaction or Parquet has removed.
func (p *Partition) bufferedUpTo(offset int64) int64 {
	files := p.history.Files
	i := sort.Search(len(files), func(i int) bool { return files[i].EndOffset > offset })
	if p.stream == nil || !p.stream.Holds(offset) || offset < p.log.CleanedOffset() || i == len(files) || files[i].Format != layout.Flat {
		return offset
	}
	return files[i].EndOffset
}

// readBuffer returns nothing if the buffer does not have offset or fails, since the store has it too.
func readBuffer(stream *valkey.Stream, offset, limit int64, maxBytes int) (run cold.Run) {
	ctx, cancel := context.WithTimeout(context.Background(), storeWait)
	defer cancel()
	batches, err := stream.Read(ctx, offset, limit, maxBytes)
	if err != nil || len(batches) == 0 {
		return run
	}
	run = cold.Run{Bytes: batches, FirstBatchSize: batch.Batch(batches).Size()}
	for rest := batch.Batch(batches); len(rest) > 0; rest = rest[rest.Size():] {
		run.NextOffset = rest.NextOffset()
	}
	return run
}

func (r *Read) outwaitedStore() bool { return errors.Is(r.stored.err, cold.ErrLoading) }

// takeStored is readLocal for the store. What was read under an older history is not used, since the partition may
// have forgotten the aborted transactions in it. The buffer is worth a wait, as the disk is.
func (r *Read) takeStored(limit int64) (inBuffer bool) {
	p, stored := r.Partition, r.stored
	unasked := stored.history != p.history
	if unasked && r.Offset < p.bufferedUpTo(r.Offset) {
		r.loading = true
		return true
	}
	if unasked || r.outwaitedStore() {
		stored.run, stored.err = p.tier.Reader().TryRead(p.history.Files, r.Offset, limit, r.MaxBytes)
		if stored.err == nil {
			r.setStored(storedRun{history: p.history, run: stored.run})
		}
	}
	switch {
	case errors.Is(stored.err, cold.ErrLoading):
		r.loading = true
	case stored.err != nil:
		r.Err = errStore
	default:
		r.Range = wal.Range{Bytes: stored.run.Bytes, FirstBatchSize: stored.run.FirstBatchSize, NextOffset: stored.run.NextOffset}
		r.StoredPin = stored.run.Pin.Share()
	}
	return false
}
