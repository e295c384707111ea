package netpoll

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// session is a connection's TLS. It is also the net.Conn that crypto/tls runs
// over: the socket itself during the handshake, and from then on two slices of
// memory, which never block.
//
// Between calls crypto/tls keeps its keys and a buffer for one record, which
// grows to fit the largest that the peer has sent and cannot be taken from it.
type session struct {
	conn   *Conn
	crypto *tls.Conn
	socket *os.File // during the handshake

	arrived     []byte // during a Fill: what crypto/tls has yet to read
	record      recordPosition
	barrenBytes int // fed to crypto/tls since it last gave plain text
	peakBytes   int // the most that it has had to make room for
	readErr     error

	sealed         *Buffer // nil unless some records are unsent
	unsent         []byte  // of sealed
	uncountedBytes int     // plain text in those records that no Sent has counted
	writeErr       error
}

// Handshake makes the connection the server's end of a TLS session. It blocks
// until that is done or ctx ends, and nothing else may use the connection
// meanwhile. It must come before the first Attach; from then on input and
// output are plain text. After an error only Close is left.
func (c *Conn) Handshake(ctx context.Context, cfg *tls.Config) (tls.ConnectionState, error) {
	// The runtime's poller borrows the descriptor, so a slow peer costs no thread.
	socket := os.NewFile(uintptr(c.fd), "socket")
	stop := context.AfterFunc(ctx, func() {
		_ = socket.SetDeadline(time.Now()) // it fails only if the handshake is over
	})
	s := &session{conn: c, socket: socket}
	s.crypto = tls.Server(s, cfg)
	err := s.crypto.HandshakeContext(context.WithoutCancel(ctx))
	if !stop() {
		err = context.Cause(ctx)
	}
	s.socket, s.barrenBytes = nil, 0

	fd, takeErr := duplicate(socket)
	if c.fd = fd; takeErr != nil {
		c.fd = NoFile
	}
	if err := errors.Join(err, takeErr, socket.Close()); err != nil {
		return tls.ConnectionState{}, fmt.Errorf("TLS handshake: %w", err)
	}
	c.tls = s
	return s.crypto.ConnectionState(), nil
}

// The rest of net.Conn. The Conn closes the socket, and nothing here needs a deadline.

func (s *session) LocalAddr() net.Addr              { return net.TCPAddrFromAddrPort(s.conn.Local) }
func (s *session) RemoteAddr() net.Addr             { return net.TCPAddrFromAddrPort(s.conn.Remote) }
func (s *session) Close() error                     { return nil }
func (s *session) SetDeadline(time.Time) error      { return nil }
func (s *session) SetReadDeadline(time.Time) error  { return nil }
func (s *session) SetWriteDeadline(time.Time) error { return nil }
