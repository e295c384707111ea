package records

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

const (
	deliveryTimeout = time.Minute
	bufferedBytes   = 16 << 20
	bufferedRecords = 20_000
)

// Produced counts what a broker has acknowledged.
type Produced struct {
	Records int64 `json:"records"`
	Bytes   int64 `json:"bytes"`
}

// Produce sends a stream's records in order, each once, and waits for all replicas. It stops reading at the first
// failure. options give the client its broker and its topic.
func Produce(ctx context.Context, options []kgo.Opt, in Input, stream io.Reader, progress *show.Progress) (Produced, error) {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerBatchMaxBytes(int32(in.MaxBytes)),
		kgo.MaxBufferedRecords(bufferedRecords), kgo.MaxBufferedBytes(max(bufferedBytes, in.MaxBytes)),
		kgo.RecordDeliveryTimeout(deliveryTimeout), kgo.AllowIdempotentProduceCancellation(),
	}, options...)...)
	if err != nil {
		return Produced{}, err
	}
	defer client.Close()
	defer progress.Clear()

	p := &producer{client: client, input: in, progress: progress}
	readErr := p.sendAll(ctx, stream)
	if err := client.Flush(ctx); err != nil {
		return Produced{}, err
	}
	done := Produced{p.records.Load(), p.bytes.Load()}
	if failure := p.failure.Load(); failure != nil {
		readErr = *failure
	}
	if readErr != nil {
		return done, fmt.Errorf("%w; of the %s records before the stop, %s were acknowledged", readErr, show.Count(p.sent), show.Count(done.Records))
	}
	return done, nil
}

type producer struct {
	client   *kgo.Client
	input    Input
	progress *show.Progress
	sent     int64
	spare    sync.Pool // of *delivery

	// The client's goroutine writes these.
	records, bytes atomic.Int64
	failure        atomic.Pointer[error] // the first
}

// delivery is a record on its way. It is used again, with its buffer and callback, so that a line allocates nothing.
type delivery struct {
	record kgo.Record
	text   []byte
	line   int64
	done   func(*kgo.Record, error)
}

func (p *producer) sendAll(ctx context.Context, stream io.Reader) error {
	status := func() string {
		return fmt.Sprintf("produced %s records, %s", show.Count(p.records.Load()), show.Size(p.bytes.Load()))
	}
	scanner := p.input.scanner(stream)
	for scanner.Scan() && p.failure.Load() == nil {
		if scanner.Err() != nil {
			break // what a failed read leaves is only the start of a record
		}
		d := p.newDelivery()
		d.record, d.text, d.line = kgo.Record{}, append(d.text[:0], scanner.Bytes()...), p.sent+1
		if err := p.input.fill(&d.record, d.text, d.line == 1); err != nil {
			return p.failureAt(d.line, err)
		}
		p.client.Produce(ctx, &d.record, d.done)
		p.sent++
		p.progress.Update(status)
	}
	if err := scanner.Err(); err != nil {
		return p.failureAt(p.sent+1, err)
	}
	return nil
}

func (p *producer) newDelivery() *delivery {
	if d, ok := p.spare.Get().(*delivery); ok {
		return d
	}
	d := &delivery{text: []byte{}} // an empty line is an empty value, and nil would be null
	d.done = func(r *kgo.Record, err error) {
		if err != nil {
			failure := p.failureAt(d.line, err)
			p.failure.CompareAndSwap(nil, &failure)
			return
		}
		p.records.Add(1)
		p.bytes.Add(int64(len(r.Key) + len(r.Value)))
		p.spare.Put(d)
	}
	return d
}

func (p *producer) failureAt(line int64, err error) error {
	if errors.Is(err, bufio.ErrTooLong) || errors.Is(err, kerr.MessageTooLarge) {
		err = fmt.Errorf("the record does not fit a batch of %s bytes (see the topic's max.message.bytes, and --max-bytes)", show.Count(p.input.MaxBytes))
	}
	if p.input.Format == Whole {
		return err
	}
	return fmt.Errorf("line %d: %w", line, err)
}
