package shard

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal"
)

// peekPause paces the attempts of a Peek whose records are on their way from the store.
const peekPause = 10 * time.Millisecond

// Peeked is a copy of what a consumer of committed records would fetch.
type Peeked struct {
	Batches []batch.Batch
	Aborted []partition.Aborted
	Local   bool // they came from this broker's disk
}

// Peek reads from offset, in whichever tier: at least one batch, unless offset is not below the stable offset, and
// beyond that at most maxBytes. It is for goroutines that are not shards.
func (p *Partition) Peek(ctx context.Context, offset int64, maxBytes int) (Peeked, error) {
	r := &Read{Partition: p, Offset: offset, MaxBytes: maxBytes, Epoch: NoEpoch, LastEpoch: NoEpoch}
	defer r.Release()
	for {
		p.owner.Await(func(done func()) {
			p.owner.Fetch(&Fetch{Reads: []*Read{r}, MaxBytes: maxBytes, CommittedOnly: true, Done: done})
		})
		if r.Err != nil || offset >= r.Bounds.Stable {
			return Peeked{}, r.Err
		}
		if len(r.Range.Bytes) > 0 {
			data, err := copyRange(r.Range)
			return Peeked{Batches: wholeBatches(data), Aborted: r.Aborted, Local: r.Range.Pin != nil}, err
		}
		select {
		case <-ctx.Done():
			return Peeked{}, fmt.Errorf("wait for the store or the disk: %w", ctx.Err())
		case <-time.After(peekPause):
		}
	}
}

// copyRange reads a segment through its file: off the shard, a bad page of the mapping would end the process.
func copyRange(r wal.Range) ([]byte, error) {
	if r.Pin == nil {
		return bytes.Clone(r.Bytes), nil
	}
	data := make([]byte, len(r.Bytes))
	n, err := unix.Pread(r.FD, data, r.Position)
	if err == nil && n < len(data) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("read a segment: %w", err)
	}
	return data, nil
}

// wholeBatches leaves out the piece of a batch with which a range may end.
func wholeBatches(data batch.Batch) (batches []batch.Batch) {
	for len(data) >= batch.HeaderSize && data.Size() >= batch.HeaderSize && data.Size() <= len(data) {
		batches, data = append(batches, data[:data.Size()]), data[data.Size():]
	}
	return batches
}
