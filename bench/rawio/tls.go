package rawio

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"os"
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
	socket   Socket
	emptied  bool          // the last read left nothing in the socket, so the next need not ask
	sealed   []byte        // queued
	ahead    *bufio.Reader // nil unless it reads ahead
}

// Carry wraps a TCP connection for tls.Client or tls.Server, so that Detach can take it later.
func Carry(conn net.Conn) net.Conn { return &carrier{Conn: conn} }

// Detach takes a connection out of Go's poller, for a loop. The stream is nil unless it has TLS.
func Detach(conn net.Conn) (socket Socket, stream *TLSStream, err error) {
	if secured, ok := conn.(*tls.Conn); ok {
		stream = &TLSStream{conn: secured, carrier: secured.NetConn().(*carrier)}
		conn = stream.carrier.Conn
	}
	socket, err = Adopt(conn.(*net.TCPConn))
	if stream != nil {
		stream.carrier.socket, stream.carrier.detached = socket, true
	}
	return socket, stream, errors.Join(err, conn.Close())
}

func (c *carrier) Read(p []byte) (int, error) {
	switch {
	case !c.detached:
		return c.Conn.Read(p)
	case c.ahead != nil:
		return c.ahead.Read(p)
	default:
		return c.receive(p)
	}
}

type readFunc func(p []byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

func (c *carrier) receive(p []byte) (int, error) {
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

// TLSStream runs TLS on an epoll loop, with the manners of a Socket.
type TLSStream struct {
	conn    *tls.Conn
	carrier *carrier

	// mayHoldInput is set by a read that found text: crypto/tls may have more, which no event would announce.
	mayHoldInput bool
	dropped      []byte

	sealedFrom int // the bytes of text that the carrier's queue stands for
	sent       int // of the queue
}

// ReadAhead has each system call read up to so many bytes. By itself crypto/tls asks for little more than a record.
func (s *TLSStream) ReadAhead(bytes int) {
	s.carrier.ahead = bufio.NewReaderSize(readFunc(s.carrier.receive), bytes)
}

// HoldsInput reports, once, that Read must be called again without an event. A nil stream holds none.
func (s *TLSStream) HoldsInput() (holds bool) {
	if s != nil {
		holds, s.mayHoldInput = s.mayHoldInput, false
	}
	return holds
}

// Read returns at most one record.
func (s *TLSStream) Read(p []byte) (int, error) {
	n, err := s.conn.Read(p)
	s.mayHoldInput = n > 0
	if errors.Is(err, errNoInput) {
		return n, nil
	}
	return n, err
}

// Discard has to decrypt what it drops.
func (s *TLSStream) Discard(n int) (int, error) {
	if s.dropped == nil {
		s.dropped = make([]byte, tlsRecordBytes)
	}
	return s.Read(s.dropped[:min(n, tlsRecordBytes)])
}

// Write counts text as sent only once the socket has taken all of its records. Until then p must start with it.
func (s *TLSStream) Write(p []byte) (n int, err error) {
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
