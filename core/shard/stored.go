package shard

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/archive/cold"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/wal"
)

// storeWait bounds how long a leg that has nothing to return waits for the store. The loads go on.
const storeWait = 250 * time.Millisecond

// errStore is one that clients retry. Told that the offset is out of range, they would skip the history.
var errStore = errcode.New(kerr.KafkaStorageError, "the partition's history cannot be read from the store")

// storedRun is what the store gave a Read since its leg set out.
type storedRun struct {
	history *archive.History // nil if it has not been asked
	run     cold.Run
	err     error
}

// loadStored asks the store off the shard, and then runs done on it.
func (r *Read) loadStored(limit int64, done func()) {
	p := r.Partition
	history, reader, offset, maxBytes := p.history, p.tier.Reader(), r.Offset, r.MaxBytes
	loaded := storedRun{history: history}
	p.owner.Background(func() {
		ctx, cancel := context.WithTimeout(context.Background(), storeWait)
		defer cancel()
		loaded.run, loaded.err = reader.Read(ctx, history.Files, offset, limit, maxBytes)
	}, func() {
		r.stored = loaded
		done()
	})
}

func (r *Read) outwaitedStore() bool { return errors.Is(r.stored.err, cold.ErrLoading) }

// takeStored is readLocal for the store. What was read under an older history is not used, since the partition may
// have forgotten the aborted transactions in it.
func (r *Read) takeStored(limit int64) {
	p, stored := r.Partition, r.stored
	if stored.history != p.history || r.outwaitedStore() {
		stored.run, stored.err = p.tier.Reader().TryRead(p.history.Files, r.Offset, limit, r.MaxBytes)
		if stored.err == nil {
			r.stored = storedRun{history: p.history, run: stored.run}
		}
	}
	switch {
	case errors.Is(stored.err, cold.ErrLoading):
		r.loading = true
	case stored.err != nil:
		r.Err = errStore
	default:
		r.Range = wal.Range{Bytes: stored.run.Bytes, FirstBatchSize: stored.run.FirstBatchSize, NextOffset: stored.run.NextOffset}
	}
}
