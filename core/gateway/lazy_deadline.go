package gateway

import (
	"sync"
	"time"
)

// lazyDeadline spares the runtime's timers the three deadlines of each request. One that moves further off is only noted:
// the socket's own is left to pass, and whoever it interrupts calls catchUp.
type lazyDeadline struct {
	arm func(time.Time) error // sets the socket's own

	mu            sync.Mutex
	wanted, armed time.Time // armed is never the later one, and they are zero together
}

func (d *lazyDeadline) set(at time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.wanted = at; !d.armed.IsZero() && at.After(d.armed) {
		return nil
	}
	d.armed = at
	return d.arm(at)
}

// catchUp makes the socket's deadline the wanted one, and reports whether that has moved it.
func (d *lazyDeadline) catchUp() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.armed.Equal(d.wanted) {
		return false
	}
	d.armed = d.wanted
	return d.arm(d.armed) == nil
}
