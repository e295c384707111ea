package dispatch

import "context"

type lane struct{ target, key string }

// turn is a lock that a waiter can give up on.
type turn struct {
	taken chan struct{}
	users int
}

// sendInTurn first waits for the key's earlier send, whose caller may have given up on it.
func (d *Dispatcher) sendInTurn(ctx context.Context, target string, t Transport, items []*Item) {
	if items[0].Key == nil {
		send(ctx, t, items)
		return
	}
	l := lane{target, string(items[0].Key)}
	own := d.join(l)
	defer d.leave(l, own)
	select {
	case own.taken <- struct{}{}:
		send(ctx, t, items)
		<-own.taken
	case <-ctx.Done():
		Fail(items, t.Explain(ctx.Err()))
	}
}

func (d *Dispatcher) join(l lane) *turn {
	d.mu.Lock()
	defer d.mu.Unlock()
	own := d.turns[l]
	if own == nil {
		own = &turn{taken: make(chan struct{}, 1)}
		d.turns[l] = own
	}
	own.users++
	return own
}

func (d *Dispatcher) leave(l lane, own *turn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if own.users--; own.users == 0 {
		delete(d.turns, l)
	}
}
