// Package dispatch turns a client library into a bus.Publisher. Such a library holds on to a record after its sender has
// given up, and fails a whole batch for one bad record; a Dispatcher keeps both from a caller. Only the outside buses use
// it. It never lets two sends with one key overlap.
package dispatch

import (
	"context"
	"slices"
	"sync"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/gateway/bus"
)

// Item is a message and its outcome.
type Item struct {
	bus.Message
	Receipt bus.Receipt
	Err     error
	index   int // in the call
}

// Transport writes to one target. The items of a send have no key, or all the same. A send sets each one's Receipt and
// Err, writes none after one with its key has failed, and returns only once it will write none of them any more, even if
// ctx has ended.
type Transport interface {
	// Check refuses what the bus or its library is sure to.
	Check(m bus.Message) error
	// Send may batch the items with those of other calls.
	Send(ctx context.Context, items []*Item)
	// SendApart does not, so that a refusal is about one of them.
	SendApart(ctx context.Context, items []*Item)
	// Explain says why the bus has not answered before a context ended with err.
	Explain(err error) error
}

// Limits bound what a Dispatcher holds. One call is always admitted.
type Limits struct{ Messages, Bytes int }

// Dispatcher is the state that the publishes through one client share. It is safe for concurrent use.
type Dispatcher struct {
	limits Limits

	mu    sync.Mutex
	held  Limits
	turns map[lane]*turn // only while a send holds or awaits one
}

// New returns a Dispatcher that answers bus.ErrBusy beyond limits.
func New(limits Limits) *Dispatcher {
	return &Dispatcher{limits: limits, turns: map[lane]*turn{}}
}

// group is the messages of one call that have one key, or none. Its goroutine owns the items until done is closed.
type group struct {
	items []*Item
	cut   bool // one of its messages failed the check
	size  Limits
	done  chan struct{}
}

// Publish is bus.Publisher's, for the target that t writes to.
func (d *Dispatcher) Publish(ctx context.Context, target string, t Transport, messages []bus.Message, receipts []bus.Receipt, errs []error) {
	groups, size := split(t, messages, errs)
	err := ctx.Err()
	if err == nil {
		err = d.admit(size)
	}
	if err != nil {
		for _, g := range groups {
			g.report(errs, err)
		}
		return
	}
	for _, g := range groups {
		go func() {
			defer close(g.done)
			defer d.release(g.size)
			d.sendInTurn(ctx, target, t, g.items)
		}()
	}
	for _, g := range groups {
		if !g.await(ctx) {
			g.report(errs, t.Explain(ctx.Err()))
			continue
		}
		for _, item := range g.items {
			receipts[item.index], errs[item.index] = item.Receipt, item.Err
		}
	}
}

// split copies the messages that pass t's check into groups, and sets the errors of the others.
func split(t Transport, messages []bus.Message, errs []error) (groups []*group, size Limits) {
	byKey := map[string]*group{}
	var unkeyed group
	for i, m := range messages {
		g := &unkeyed
		if m.Key != nil {
			if g = byKey[string(m.Key)]; g == nil {
				g = new(group)
				byKey[string(m.Key)] = g
			}
		}
		if m.Key != nil && g.cut {
			errs[i] = bus.ErrSkipped
			continue
		}
		if errs[i] = t.Check(m); errs[i] != nil {
			g.cut = true
			continue
		}
		if g.items == nil {
			g.done = make(chan struct{})
			groups = append(groups, g)
		}
		g.items = append(g.items, &Item{Message: clone(m), index: i})
		bytes := Size(m)
		g.size = Limits{g.size.Messages + 1, g.size.Bytes + bytes}
		size = Limits{size.Messages + 1, size.Bytes + bytes}
	}
	return groups, size
}

// Size is the bytes of a message's key, value and headers.
func Size(m bus.Message) int {
	size := len(m.Key) + len(m.Value)
	for _, h := range m.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// clone keeps null apart from empty.
func clone(m bus.Message) bus.Message {
	own := bus.Message{Key: slices.Clone(m.Key), Value: slices.Clone(m.Value), Headers: make([]batch.Header, len(m.Headers))}
	for i, h := range m.Headers {
		own.Headers[i] = batch.Header{Key: slices.Clone(h.Key), Value: slices.Clone(h.Value)}
	}
	return own
}

// await reports whether the group is done, which wins over a context that has ended too.
func (g *group) await(ctx context.Context) bool {
	select {
	case <-g.done:
	case <-ctx.Done():
	}
	select {
	case <-g.done:
		return true
	default:
		return false
	}
}

// report answers for the whole group, and writes nothing that its goroutine may be using.
func (g *group) report(errs []error, err error) {
	for _, item := range g.items {
		errs[item.index] = err
	}
}

func (d *Dispatcher) admit(size Limits) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	sum := Limits{d.held.Messages + size.Messages, d.held.Bytes + size.Bytes}
	if d.held.Messages > 0 && (sum.Messages > d.limits.Messages || sum.Bytes > d.limits.Bytes) {
		return bus.ErrBusy
	}
	d.held = sum
	return nil
}

func (d *Dispatcher) release(size Limits) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.held = Limits{d.held.Messages - size.Messages, d.held.Bytes - size.Bytes}
}
