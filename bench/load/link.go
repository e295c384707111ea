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
}

// link is one connection with its unread input and unsent output.
type link struct {
	socket rawio.Socket
	poller *rawio.Poller
	token  int32

	buffer   []byte
	input    []byte // the unread part of buffer
	unsent   []byte // belongs to the client, which must not touch it until it is empty
	watching bool   // for room to write
}

// fill reads once, behind the unread input.
func (l *link) fill() error {
	kept := copy(l.buffer, l.input)
	n, err := l.socket.Read(l.buffer[kept:])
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
	n, err := l.socket.Write(l.unsent, 0)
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
	if events != unix.EPOLLOUT {
		if err := c.receive(); err != nil {
			return err
		}
	}
	return c.send()
}
