package peer

import (
	"errors"
	"net"
	"sync/atomic"
)

const (
	// maxStrangers bounds the connections that have not proved the token. A further one displaces the oldest, so that
	// idle ones cannot keep a broker waiting.
	maxStrangers = 256

	// maxHandshakeBytes bounds what is read from either end before its proof. It is ample for a chain of certificates.
	maxHandshakeBytes = 64 << 10
)

var errTalkative = errors.New("it sent too much before it proved that it is a broker")

// socket is a TCP connection, below any TLS, whose other end is a stranger until it has proved the token.
type socket struct {
	net.Conn
	proved        atomic.Bool
	unprovedBytes int // belongs to the one goroutine that reads
}

func (s *socket) Read(p []byte) (int, error) {
	if s.proved.Load() {
		return s.Conn.Read(p)
	}
	if s.unprovedBytes == maxHandshakeBytes {
		return 0, errTalkative
	}
	n, err := s.Conn.Read(p[:min(len(p), maxHandshakeBytes-s.unprovedBytes)])
	s.unprovedBytes += n
	return n, err
}

// arrivals are the newest connections that a Server has accepted.
type arrivals struct {
	ring [maxStrangers]*socket
	next int
}

// admit hangs up on the connection that s displaces, if that is still a stranger.
func (a *arrivals) admit(s *socket) {
	if oldest := a.ring[a.next]; oldest != nil && !oldest.proved.Load() {
		_ = oldest.Close()
	}
	a.ring[a.next], a.next = s, (a.next+1)%maxStrangers
}
