package netpoll

import (
	"net"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Conn is a non-blocking TCP connection. It holds buffers only while it has
// unread input or unsent output, so an idle one costs a few hundred bytes, and
// with TLS what crypto/tls keeps besides.
type Conn struct {
	Local, Remote netip.AddrPort

	fd      int
	poller  *Poller
	slot    int32
	onReady func()

	// With edge-triggered events these stay set until a call proves otherwise.
	readable bool
	writable bool
	hungUp   bool

	in         *Buffer
	start, end int // the unread bytes of in
	lowWater   int // the input that it takes to raise an event; zero for any
	out        *Output
	tls        *session // nil for plain text

	heldBytes       int
	heldOutputBytes int // of heldBytes: what out took when it was last counted
}

// Attach makes p the connection's poller. onReady runs, from p.Dispatch,
// whenever the connection may have become readable or writable; it must only
// note that there is work to do.
func (c *Conn) Attach(p *Poller, onReady func()) error {
	if err := p.add(c); err != nil {
		return err
	}
	c.poller, c.onReady = p, onReady
	p.heldBytes += c.inputCapacity()
	return nil
}

// Detach frees the connection to be attached on another thread, with its unread
// input. No output may be pending, and no Buffer of it held.
func (c *Conn) Detach() {
	c.dropOutput()
	c.poller.heldBytes -= c.inputCapacity()
	c.poller.remove(c)
	c.poller = nil
}

func (c *Conn) notify(events uint32) {
	const broken = unix.EPOLLERR | unix.EPOLLHUP
	c.hungUp = c.hungUp || events&(unix.EPOLLRDHUP|broken) != 0
	c.readable = c.readable || c.hungUp || events&unix.EPOLLIN != 0
	c.writable = c.writable || events&(unix.EPOLLOUT|broken) != 0
	c.onReady()
}

// setOption is for options that only tune. On a broken socket the next read or
// write reports the error.
func (c *Conn) setOption(level, name uintptr, value int32) {
	_, _, _ = unix.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(c.fd), level, name,
		uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value), 0)
}

// HungUp reports whether the peer has stopped sending. Input may remain.
func (c *Conn) HungUp() bool { return c.hungUp }

// ResetOnClose has the peer see a broken connection instead of the end of its input.
// What the kernel has yet to send is then lost too.
func (c *Conn) ResetOnClose() {
	if c.tls != nil {
		c.tls.writeErr = net.ErrClosed // so that no close_notify says otherwise
	}
	_ = unix.SetsockoptLinger(c.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // it fails only if the socket is broken already
}

// Close drops unread input and unsent output, and closes the socket, if that is still open.
func (c *Conn) Close() error {
	if c.poller != nil {
		c.Consume(c.end - c.start)
		if c.tls != nil {
			c.tls.end()
		}
		c.Detach()
	}
	fd := c.fd
	if fd == NoFile {
		return nil
	}
	c.fd = NoFile // the number may soon be another's
	return unix.Close(fd)
}
