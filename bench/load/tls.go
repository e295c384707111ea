package load

import (
	"crypto/tls"
	"errors"
	"net"
	"os"

	"github.com/penstock-io/penstock/bench/rawio"
)

const (
	// sealBytes bounds what is encrypted before the socket has taken it.
	sealBytes      = 256 << 10
	tlsRecordBytes = 16 << 10
)

// errNoInput is an error after which crypto/tls can read on.
var errNoInput = os.ErrDeadlineExceeded

// carrier is what crypto/tls takes for the network. It is an ordinary connection for the handshake and the login.
// Once detached it never waits: a read may find nothing, and a write only queues.
type carrier struct {
	net.Conn
	detached bool
	socket   rawio.Socket
	emptied  bool   // the last read left nothing in the socket, so the next need not ask
	sealed   []byte // queued
}

func (c *carrier) Read(p []byte) (int, error) {
	if !c.detached {
		return c.Conn.Read(p)
	}
	if c.emptied {
		c.emptied = false
		return 0, errNoInput
	}
	n, err := c.socket.Read(p)
	if n == 0 && err == nil {
		return 0, errNoInput
	}
	c.emptied = n < len(p)
	return n, err
}

func (c *carrier) Write(p []byte) (int, error) {
	if !c.detached {
		return c.Conn.Write(p)
	}
	c.sealed = append(c.sealed, p...)
	return len(p), nil
}

// tlsStream runs TLS on the loop, with the manners of a rawio.Socket.
type tlsStream struct {
	conn    *tls.Conn
	carrier *carrier

	// mayHoldInput is set by a read that found text: crypto/tls may have more, which no event would announce.
	mayHoldInput bool
	dropped      []byte

	sealedFrom int // the bytes of text that the carrier's queue stands for
	sent       int // of the queue
}

func (s *tlsStream) read(p []byte) (int, error) {
	n, err := s.conn.Read(p)
	s.mayHoldInput = n > 0
	if errors.Is(err, errNoInput) {
		return n, nil
	}
	return n, err
}

// discard has to decrypt what it drops.
func (s *tlsStream) discard(n int) (int, error) {
	if s.dropped == nil {
		s.dropped = make([]byte, tlsRecordBytes)
	}
	return s.read(s.dropped[:min(n, tlsRecordBytes)])
}

// write counts text as sent only once the socket has taken all of its records. Until then p must start with it.
func (s *tlsStream) write(p []byte) (n int, err error) {
	if s.sealedFrom == 0 {
		if s.sealedFrom, err = s.conn.Write(p[:min(len(p), sealBytes)]); err != nil {
			return 0, err
		}
	}
	c := s.carrier
	n, err = c.socket.Write(c.sealed[s.sent:], 0)
	if s.sent += n; err != nil || s.sent < len(c.sealed) {
		return 0, err
	}
	n, s.sealedFrom, s.sent, c.sealed = s.sealedFrom, 0, 0, c.sealed[:0]
	return n, nil
}
