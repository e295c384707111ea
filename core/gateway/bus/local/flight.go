package local

import (
	"context"
	"sync"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/shard"
)

// maxReusedBytes keeps one huge record from pinning its buffer.
const maxReusedBytes = 2 << 20

var flights = sync.Pool{New: func() any {
	f := &flight{landed: make(chan struct{}, 1)}
	f.Done = func() { f.landed <- struct{}{} }
	f.submit = shard.Func(func(owner *shard.Shard) { submitConvoy(owner, f) })
	return f
}}

// flight is one batch on its way to a partition, with the memory that it takes.
type flight struct {
	shard.Append
	submit shard.Task
	next   *flight // in its convoy
	landed chan struct{}

	checker batch.Checker
	records []batch.Record
	buffer  []byte
	nowMs   int64

	stamped   bool // a broker may have changed Batch, which is then no longer as a producer sends it
	abandoned bool // a shard may still use it
}

func newFlight(entries []entry) *flight {
	f := flights.Get().(*flight)
	f.nowMs = time.Now().UnixMilli()
	for _, e := range entries {
		m := e.message()
		f.records = append(f.records, batch.Record{TimestampMs: f.nowMs, Key: m.Key, Value: m.Value, Headers: m.Headers})
	}
	return f
}

func (f *flight) encode(producer batch.Producer, codec batch.Codec) {
	f.buffer = batch.Append(f.buffer[:0], producer, codec, f.records)
	f.Batch = f.buffer
}

// appendHere waits for the shard's answer, unless the publish's or the bus's context ends first.
func (b *Bus) appendHere(ctx context.Context, f *flight, to *shard.Partition, acksAll bool) (offset int64, err error) {
	f.Partition, f.AcksAll = to, acksAll
	b.convoys.send(f)
	select {
	case <-f.landed:
		return f.BaseOffset, f.Err
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-b.ctx.Done():
		err = errClosed
	}
	f.abandoned = true
	return 0, err
}

func (f *flight) release() {
	clear(f.records)
	if f.records = f.records[:0]; !f.abandoned && cap(f.buffer) <= maxReusedBytes {
		f.Partition, f.Batch = nil, nil
		flights.Put(f)
	}
}
