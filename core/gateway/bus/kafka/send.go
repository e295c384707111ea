package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/gateway/bus/dispatch"
)

const (
	// These are at least what a batch of one record, and each of its headers, take beyond their content.
	framingBytes, headerFramingBytes = 100, 10

	// shortestRun is the fewest records of one key that are worth a solo client.
	shortestRun = 3
)

// Check refuses a record that franz-go would, since it would go on with the next.
func (p *publisher) Check(m bus.Message) error {
	size, limit := dispatch.Size(m)+framingBytes+headerFramingBytes*len(m.Headers), p.tuning.Extra.MessageMaxBytes
	if size > limit {
		return fmt.Errorf("%w: it has %d bytes with its framing, and message.max.bytes is %d", bus.ErrTooLarge, size, limit)
	}
	return nil
}

// Send passes the records of one key together through a solo client, or one by one while none is free.
func (p *publisher) Send(ctx context.Context, items []*dispatch.Item) {
	if items[0].Key == nil || p.tuning.Acks == 0 { // without answers, only one connection keeps the order
		p.produce(ctx, p.shared, items)
		return
	}
	for i, item := range items {
		if len(items)-i >= shortestRun {
			select {
			case s := <-p.idle:
				p.sendThrough(ctx, s, items[i:])
				return
			default:
			}
		}
		if p.produce(ctx, p.shared, items[i:i+1]); item.Err != nil {
			dispatch.Fail(items[i:], item.Err)
			return
		}
	}
}

// SendApart waits for a solo client.
func (p *publisher) SendApart(ctx context.Context, items []*dispatch.Item) {
	select {
	case s := <-p.idle:
		p.sendThrough(ctx, s, items)
	case <-ctx.Done():
		dispatch.Fail(items, p.Explain(ctx.Err()))
	}
}

// sendThrough uses s, and gives it back.
func (p *publisher) sendThrough(ctx context.Context, s *solo, items []*dispatch.Item) {
	defer func() { p.idle <- s }()
	if err := p.open(s); err != nil {
		dispatch.Fail(items, err)
		return
	}
	// Records that wait for a topic's metadata reach their partition one by one, in the middle of the flush.
	if first := items[0]; s.target != p.target && first.Key != nil {
		if p.produce(ctx, s.client, items[:1]); first.Err != nil {
			dispatch.Fail(items, first.Err)
			return
		}
		s.target, items = p.target, items[1:]
	}
	p.produce(ctx, s.client, items)
}

// produce gives each item its outcome. It sends again what franz-go has dropped, unwritten, for no fault of its own.
func (p *publisher) produce(ctx context.Context, client *kgo.Client, items []*dispatch.Item) {
	for purged := false; len(items) > 0; {
		p.produceOnce(ctx, client, items)
		var again []*dispatch.Item
		var recreated bool
		for _, item := range items {
			ended := errors.Is(item.Err, context.Canceled) || errors.Is(item.Err, context.DeadlineExceeded)
			switch {
			case ended && ctx.Err() == nil: // the context was that of another record in the partition
				again = append(again, item)
			case ended:
				item.Err = p.Explain(ctx.Err())
			case errors.Is(item.Err, kerr.UnknownTopicID) && !purged:
				again, recreated = append(again, item), true
			default:
				item.Err = translate(item.Err)
			}
		}
		if recreated { // the client would otherwise ask for the deleted topic for ever
			client.PurgeTopicsFromProducing(p.target)
			purged = true
		}
		items = again
	}
}

func (p *publisher) produceOnce(ctx context.Context, client *kgo.Client, items []*dispatch.Item) {
	var answers sync.WaitGroup
	answers.Add(len(items))
	for _, item := range items {
		record := &kgo.Record{Topic: p.target, Key: item.Key, Value: item.Value, Headers: make([]kgo.RecordHeader, len(item.Headers))}
		for i, h := range item.Headers {
			record.Headers[i] = kgo.RecordHeader{Key: string(h.Key), Value: h.Value}
		}
		client.TryProduce(ctx, record, func(written *kgo.Record, err error) {
			item.Receipt, item.Err = bus.Receipt{Partition: written.Partition, Offset: written.Offset}, err
			if p.tuning.Acks == 0 {
				item.Receipt.Offset = -1
			}
			answers.Done()
		})
	}
	// Flush fails only when its context ends, and each record has its own outcome.
	switch {
	case client != p.shared:
		_ = client.Flush(context.WithoutCancel(ctx))
	case p.tuning.Linger > 0 && client.BufferedProduceBytes() >= int64(p.tuning.BatchBytes):
		// Nothing lingers during a flush. This one ends with the call's own records, not those of others.
		answered, end := context.WithCancel(ctx)
		go func() {
			answers.Wait()
			end()
		}()
		_ = client.Flush(answered)
	}
	answers.Wait()
}
