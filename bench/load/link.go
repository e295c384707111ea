package load

import (
	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/bench/rawio"
)

// client is a producer, a consumer, a caller or a publisher, as the loop sees it.
type client interface {
	// send writes the requests that the client may write now.
	send() error
	// receive reads once and handles what has arrived.
	receive() error
	// holdsInput reports, once, that receive must be called again without an event.
	holdsInput() bool
}

// link is one connection with its unread input and unsent output.
type link struct {
	socket rawio.Socket
	tls    *rawio.TLSStream // nil for plain text
	poller *rawio.Poller
	token  int32

	buffer   []byte
	input    []byte // the unread part of buffer
	unsent   []byte // belongs to the client, which must not touch it until it is empty
	watching bool   // for room to write
}

func (l *link) read(p []byte) (int, error) {
	if l.tls != nil {
		return l.tls.Read(p)
	}
	return l.socket.Read(p)
}

func (l *link) discard(n int) (int, error) {
	if l.tls != nil {
		return l.tls.Discard(n)
	}
	return l.socket.Discard(n)
}

func (l *link) write(p []byte) (int, error) {
	if l.tls != nil {
		return l.tls.Write(p)
	}
	return l.socket.Write(p, 0)
}

func (l *link) holdsInput() bool { return l.tls.HoldsInput() }

// fill reads once, behind the unread input.
func (l *link) fill() error {
	kept := copy(l.buffer, l.input)
	n, err := l.read(l.buffer[kept:])
	l.input = l.buffer[:kept+n]
	return err
}

// take consumes n bytes of input, or returns nil if fewer have arrived.
func (l *link) take(n int) []byte {
	if len(l.input) < n {
		return nil
	}
	taken := l.input[:n]
	l.input = l.input[n:]
	return taken
}

// flush writes what the socket takes. While output remains, the poller reports
// room for more.
func (l *link) flush() error {
	if len(l.unsent) == 0 {
		return nil
	}
	n, err := l.write(l.unsent)
	if err != nil {
		return err
	}
	l.unsent = l.unsent[n:]
	if blocked := len(l.unsent) > 0; blocked != l.watching {
		l.watching = blocked
		return l.poller.WatchOutput(l.socket, l.token, blocked)
	}
	return nil
}

// serve handles one readiness event.
func serve(c client, events uint32) error {
	for more := events != unix.EPOLLOUT; more; more = c.holdsInput() {
		if err := c.receive(); err != nil {
			return err
		}
	}
	return c.send()
}
