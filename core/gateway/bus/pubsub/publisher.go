package pubsub

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/gateway/bus/dispatch"
)

// Pub/Sub's limits.
const (
	maxAttributes          = 100
	maxAttributeNameBytes  = 256
	maxAttributeValueBytes = 1024
	maxKeyBytes            = 1024
	// maxRequestBytes leaves room for the topic's name.
	maxRequestBytes = pubsub.MaxPublishRequestBytes - 1024
	// framingBytes is at least what a message, or one of its attributes, takes beyond its content.
	framingBytes = 16
)

// batchTimeout ends a request and its retries.
const batchTimeout = 30 * time.Second

// publisher writes to one topic.
type publisher struct {
	bus     *Bus
	batcher *pubsub.Publisher // for messages with no key
}

func (p *publisher) Publish(ctx context.Context, messages []bus.Message, receipts []bus.Receipt, errs []error) {
	p.bus.dispatcher.Publish(ctx, p.batcher.String(), p, messages, receipts, errs)
}

func wireSize(m bus.Message) int { return dispatch.Size(m) + framingBytes*(1+len(m.Headers)) }

// attributesOf joins the values of a repeated header, as HTTP does.
func attributesOf(m bus.Message) map[string]string {
	if len(m.Headers) == 0 {
		return nil
	}
	attributes := make(map[string]string, len(m.Headers))
	for _, h := range m.Headers {
		if earlier, repeated := attributes[string(h.Key)]; repeated {
			attributes[string(h.Key)] = earlier + ", " + string(h.Value)
		} else {
			attributes[string(h.Key)] = string(h.Value)
		}
	}
	return attributes
}

// Check holds a message against Pub/Sub's limits, one of which would fail its whole batch.
func (p *publisher) Check(m bus.Message) error {
	attributes := attributesOf(m)
	switch {
	case wireSize(m) > maxRequestBytes:
		return fmt.Errorf("%w: Pub/Sub takes 10 MB at most", bus.ErrTooLarge)
	case len(m.Value) == 0 && len(attributes) == 0:
		return fmt.Errorf("%w: Pub/Sub needs a body or a header", bus.ErrRefused)
	case m.Key != nil && (len(m.Key) == 0 || len(m.Key) > maxKeyBytes || !utf8.Valid(m.Key)):
		return fmt.Errorf("%w: an ordering key is 1 to %d bytes of UTF-8", bus.ErrRefused, maxKeyBytes)
	case len(attributes) > maxAttributes:
		return fmt.Errorf("%w: Pub/Sub takes %d headers at most", bus.ErrRefused, maxAttributes)
	}
	for _, h := range m.Headers {
		switch name, value := string(h.Key), attributes[string(h.Key)]; {
		case name == "" || len(name) > maxAttributeNameBytes || !utf8.ValidString(name) || strings.HasPrefix(strings.ToLower(name), "goog"):
			return fmt.Errorf("%w: header %.40q: a name is 1 to %d bytes of UTF-8, and may not start with goog", bus.ErrRefused, name, maxAttributeNameBytes)
		case len(value) > maxAttributeValueBytes || !utf8.ValidString(value):
			return fmt.Errorf("%w: header %.40q: a value is up to %d bytes of UTF-8", bus.ErrRefused, name, maxAttributeValueBytes)
		}
	}
	return nil
}

// Send leaves messages with no key to the library's batches. Those with one have nothing to wait for, since a request
// holds one key, and the dispatcher keeps their order: so no key is ever paused, as the library's are after a failure.
func (p *publisher) Send(ctx context.Context, items []*dispatch.Item) {
	if items[0].Key != nil {
		p.SendApart(ctx, items)
		return
	}
	results := make([]*pubsub.PublishResult, len(items))
	for i, item := range items {
		results[i] = p.batcher.Publish(ctx, &pubsub.Message{Data: item.Value, Attributes: attributesOf(item.Message)})
	}
	for i, result := range results {
		id, err := result.Get(context.WithoutCancel(ctx))
		items[i].Receipt, items[i].Err = bus.Receipt{Offset: -1, MessageID: id}, translate(err)
	}
}

// SendApart makes one request after another, each cut at the thresholds.
func (p *publisher) SendApart(ctx context.Context, items []*dispatch.Item) {
	for len(items) > 0 {
		count := p.requestLength(items)
		switch err := p.request(ctx, items[:count]); {
		case err != nil && items[0].Key != nil:
			dispatch.Fail(items, err)
			return
		case err != nil:
			dispatch.Fail(items[:count], err)
		}
		items = items[count:]
	}
}

// requestLength returns how many of the items go in the next request.
func (p *publisher) requestLength(items []*dispatch.Item) int {
	settings, size := p.batcher.PublishSettings, 0
	for i, item := range items {
		next := size + wireSize(item.Message)
		if i > 0 && (i >= settings.CountThreshold || size >= settings.ByteThreshold || next > maxRequestBytes) {
			return i
		}
		size = next
	}
	return len(items)
}

func (p *publisher) request(ctx context.Context, items []*dispatch.Item) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	request := &pubsubpb.PublishRequest{Topic: p.batcher.String(), Messages: make([]*pubsubpb.PubsubMessage, len(items))}
	for i, item := range items {
		request.Messages[i] = &pubsubpb.PubsubMessage{Data: item.Value, Attributes: attributesOf(item.Message), OrderingKey: string(item.Key)}
	}
	// A request that is given up may yet be written, after the key's next. So one in flight outlives its caller.
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), batchTimeout)
	defer cancel()
	response, err := p.bus.client.TopicAdminClient.Publish(lasting, request, retryWhile(ctx))
	if err != nil {
		return translate(err)
	}
	if len(response.MessageIds) != len(items) {
		return fmt.Errorf("the service gave %d ids for %d messages", len(response.MessageIds), len(items))
	}
	for i, item := range items {
		item.Receipt, item.Err = bus.Receipt{Offset: -1, MessageID: response.MessageIds[i]}, nil
	}
	return nil
}

// Explain has nothing to add.
func (p *publisher) Explain(err error) error { return err }
