package local

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/meta"
)

// stickyBytes is how much goes to one partition before records without a key move on to the next.
const stickyBytes = 64 << 10

// byKey partitions as Java's producer does. For a record with a key it keeps no state.
var byKey = kgo.StickyKeyPartitioner(nil).ForTopic("")

// publisher deals messages to the lanes of one target.
type publisher struct {
	bus     *Bus
	target  string
	tuning  tuning
	creates bool

	known        atomic.Pointer[knownLanes]
	keylessBytes atomic.Uint64
}

type knownLanes struct {
	topic meta.TopicID
	lanes []*lane
}

func newPublisher(b *Bus, target string, t tuning, creates bool) *publisher {
	p := &publisher{bus: b, target: target, tuning: t, creates: creates}
	p.keylessBytes.Store(uint64(rand.Uint32()) * stickyBytes) // so that brokers do not all begin at partition 0
	return p
}

func (p *publisher) ExistingOnly() bus.Publisher {
	return newPublisher(p.bus, p.target, p.tuning, false)
}

// Publish may outlast ctx if a message shares its batch with one whose own context ends later.
func (p *publisher) Publish(ctx context.Context, messages []bus.Message, receipts []bus.Receipt, errs []error) {
	topic, err := p.bus.topic(ctx, p.target, p.creates)
	if err != nil {
		for i := range messages {
			errs[i] = err
		}
		return
	}
	lanes, c := p.lanesOf(topic), calls.Get().(*call)
	c.ctx, c.messages, c.receipts, c.errs = ctx, messages, receipts, errs
	c.pending.Add(len(messages))
	for i := range messages {
		e := entry{call: c, index: i, bytes: encodedBytes(&messages[i])}
		lanes[p.partition(topic, e)].push(e)
	}
	c.pending.Wait()
	*c = call{}
	calls.Put(c)
}

func (p *publisher) lanesOf(topic *cluster.Topic) []*lane {
	known := p.known.Load()
	if known == nil || known.topic != topic.ID || len(known.lanes) < len(topic.Partitions) {
		known = &knownLanes{topic.ID, p.bus.lanesOf(topic, p.tuning)}
		p.known.Store(known)
	}
	return known.lanes
}

func (p *publisher) partition(topic *cluster.Topic, e entry) int {
	count := len(topic.Partitions)
	if key := e.message().Key; key != nil {
		e.call.keyed.Key = key
		return byKey.Partition(&e.call.keyed, count)
	}
	first := int(p.keylessBytes.Add(uint64(e.bytes)) / stickyBytes % uint64(count))
	directory := p.bus.controller.Directory()
	for step := range count {
		index := (first + step) % count
		if node, _ := directory.Leader(topic, int32(index)); node != meta.NoNode {
			return index
		}
	}
	return first
}

// encodedBytes is at least what m takes in an uncompressed batch.
func encodedBytes(m *bus.Message) int {
	const recordFraming, headerFraming = 27, 10
	bytes := recordFraming + len(m.Key) + len(m.Value)
	for _, h := range m.Headers {
		bytes += headerFraming + len(h.Key) + len(h.Value)
	}
	return bytes
}

var calls = sync.Pool{New: func() any { return new(call) }}

// call is one Publish. Its caller waits until the lanes have settled every entry.
type call struct {
	ctx      context.Context
	messages []bus.Message
	receipts []bus.Receipt
	errs     []error
	pending  sync.WaitGroup
	keyed    kgo.Record // the partitioner's argument, here so that it is not allocated

	mu       sync.Mutex
	failedAt map[string]int // by key, the first message that failed
}

// entry is one message of a call. It must not be used after succeed or fail.
type entry struct {
	call         *call
	index, bytes int
}

func (e entry) message() *bus.Message { return &e.call.messages[e.index] }

func (e entry) succeed(receipt bus.Receipt) {
	e.call.receipts[e.index], e.call.errs[e.index] = receipt, nil
	e.call.pending.Done()
}

func (e entry) fail(err error) {
	c := e.call
	c.mu.Lock()
	c.errs[e.index] = err
	if key := e.message().Key; key != nil && len(c.messages) > 1 {
		if c.failedAt == nil {
			c.failedAt = map[string]int{}
		}
		if first, failed := c.failedAt[string(key)]; !failed || e.index < first {
			c.failedAt[string(key)] = e.index
		}
	}
	c.mu.Unlock()
	c.pending.Done()
}

// obstacle says why the message may no longer be written, or is nil.
func (e entry) obstacle() error {
	c := e.call
	if err := context.Cause(c.ctx); err != nil {
		return err
	}
	if key := e.message().Key; key != nil && e.index > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		if first, failed := c.failedAt[string(key)]; failed && first < e.index {
			return bus.ErrSkipped
		}
	}
	return nil
}
