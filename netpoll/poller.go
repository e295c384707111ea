// Package netpoll is an edge-triggered epoll loop with pooled buffers, batched
// writes, sendfile and TLS. It moves bytes and knows nothing of what they mean.
//
// A Poller and its connections belong to one thread. Only Poller.Wake, the
// Listener and Conn.Handshake may be used from others. Nothing that runs on
// that thread blocks, except Poller.Wait.
package netpoll

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

const (
	maxEventsPerWait = 256

	// wakeSlot tags the eventfd's events; connections have slots from zero up.
	wakeSlot = -1

	// A wait up to this long keeps the thread's P. Handing it to the runtime
	// on every short sleep keeps the runtime's monitor thread spinning, which
	// costs more than the requests. The collector can still interrupt us, with
	// its preemption signal.
	shortWait = 20 * time.Millisecond
	// One empty sleep proves nothing: that signal comes every 10 ms anyway.
	sleepsBeforeIdle = 3
)

// Forever makes Wait sleep until an event or a Wake.
const Forever time.Duration = -1

// Poller waits for readiness on its connections and for wake-ups.
type Poller struct {
	epollFD     int
	wakeFD      int
	events      [maxEventsPerWait]unix.EpollEvent
	ready       int
	emptySleeps int // in a row

	conns     []*Conn // by slot
	freeSlots []int32

	buffers bufferPool
	outputs []*Output
	vectors []unix.Iovec
	record  []byte // gathers the small pieces of one TLS record

	heldBytes int
	appending *Conn // the last to ask for its Output, which may have grown since it was counted

	_ cpu.CacheLinePad // the next in memory is another thread's
}

// NewPoller creates a poller with no connections.
func NewPoller() (*Poller, error) {
	epollFD, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("create epoll instance: %w", err)
	}
	wakeFD, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("create eventfd: %w", err), unix.Close(epollFD))
	}
	p := &Poller{epollFD: epollFD, wakeFD: wakeFD}
	// Edge-triggered, every signal is an event, so the counter is never read.
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: wakeSlot}
	if err := unix.EpollCtl(epollFD, unix.EPOLL_CTL_ADD, wakeFD, &event); err != nil {
		return nil, errors.Join(fmt.Errorf("watch eventfd: %w", err), p.Close())
	}
	return p, nil
}

// WakeFD is an eventfd that ends the current or next Wait when signalled.
func (p *Poller) WakeFD() int { return p.wakeFD }

// Wake ends the current or next Wait. Any goroutine may call it.
func (p *Poller) Wake() {
	one := uint64(1)
	// The only failure is a full counter, 2^64 wake-ups away.
	_, _, _ = unix.RawSyscall(unix.SYS_WRITE, uintptr(p.wakeFD), uintptr(unsafe.Pointer(&one)), 8)
}

// Wait sleeps until there is an event, for at most timeout. It may return early.
func (p *Poller) Wait(timeout time.Duration) {
	var (
		n     uintptr
		errno unix.Errno
	)
	long := timeout == Forever || timeout > shortWait
	if long && p.emptySleeps >= sleepsBeforeIdle {
		n, _, errno = unix.Syscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.epollFD),
			uintptr(unsafe.Pointer(&p.events)), maxEventsPerWait, milliseconds(timeout), 0, 0)
	} else {
		if long {
			timeout = shortWait
		}
		n, _, errno = unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.epollFD),
			uintptr(unsafe.Pointer(&p.events)), maxEventsPerWait, milliseconds(timeout), 0, 0)
	}
	switch errno {
	case 0:
		p.ready = int(n)
	case unix.EINTR:
		p.ready = 0
	default:
		panic(fmt.Sprintf("netpoll: epoll_pwait: %v", errno))
	}
	if p.ready > 0 {
		p.emptySleeps = 0
	} else if timeout != 0 {
		p.emptySleeps++
	}
}

// milliseconds rounds up, so that a timer is due when the wait ends.
func milliseconds(timeout time.Duration) uintptr {
	if timeout == Forever {
		return ^uintptr(0)
	}
	return uintptr((min(timeout, time.Hour) + time.Millisecond - 1) / time.Millisecond)
}

// Dispatch tells each connection that the last Wait found ready.
func (p *Poller) Dispatch() {
	for _, event := range p.events[:p.ready] {
		if event.Fd == wakeSlot {
			continue
		}
		if c := p.conns[event.Fd]; c != nil {
			c.notify(event.Events)
		}
	}
	p.ready = 0
}

func (p *Poller) add(c *Conn) error {
	if len(p.freeSlots) == 0 {
		p.freeSlots = append(p.freeSlots, int32(len(p.conns)))
		p.conns = append(p.conns, nil)
	}
	last := len(p.freeSlots) - 1
	c.slot = p.freeSlots[last]
	if err := p.watch(unix.EPOLL_CTL_ADD, c); err != nil {
		return err
	}
	p.freeSlots = p.freeSlots[:last]
	p.conns[c.slot] = c
	return nil
}

// watch adds or renews the connection's entry. Either raises an event if it is ready now.
func (p *Poller) watch(op int, c *Conn) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET, Fd: c.slot}
	if err := unix.EpollCtl(p.epollFD, op, c.fd, &event); err != nil {
		return fmt.Errorf("watch connection: %w", err)
	}
	return nil
}

func (p *Poller) remove(c *Conn) {
	if err := unix.EpollCtl(p.epollFD, unix.EPOLL_CTL_DEL, c.fd, nil); err != nil {
		panic(fmt.Sprintf("netpoll: connection was not watched: %v", err))
	}
	p.conns[c.slot] = nil
	p.freeSlots = append(p.freeSlots, c.slot)
}

// Close releases the poller. Its connections must be closed first.
func (p *Poller) Close() error {
	return errors.Join(unix.Close(p.wakeFD), unix.Close(p.epollFD))
}
