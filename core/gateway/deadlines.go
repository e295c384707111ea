package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// deadlines hands out contexts that end after a timeout. Requests that begin at about the same time share one, since
// making a context allocates.
type deadlines struct {
	timeout time.Duration
	base    context.Context
	cancel  context.CancelCauseFunc

	mu      sync.Mutex // held to replace current
	current atomic.Pointer[deadline]
}

type deadline struct {
	ctx         context.Context
	sharedUntil time.Time
}

func newDeadlines(timeout time.Duration) *deadlines {
	d := &deadlines{timeout: timeout}
	d.base, d.cancel = context.WithCancelCause(context.Background())
	d.current.Store(new(deadline))
	return d
}

// from returns a context that ends the timeout after now, or up to a thirtieth of it later.
func (d *deadlines) from(now time.Time) context.Context {
	if current := d.current.Load(); now.Before(current.sharedUntil) {
		return current.ctx
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if current := d.current.Load(); now.Before(current.sharedUntil) {
		return current.ctx
	}
	until := now.Add(d.timeout / 30)
	ctx, cancel := context.WithDeadlineCause(d.base, until.Add(d.timeout), fmt.Errorf("the bus gave no acknowledgement within %v", d.timeout))
	context.AfterFunc(ctx, cancel)
	d.current.Store(&deadline{ctx, until})
	return ctx
}

// expire ends every context, past and future.
func (d *deadlines) expire() { d.cancel(errors.New("the gateway is shutting down")) }
