package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/netpoll"
)

const acceptRetryPause = 100 * time.Millisecond

// Listener is one address that clients connect to, and its security.
type Listener struct {
	config.Listener
	Socket    *netpoll.Listener
	TLSConfig *tls.Config // or nil

	advertised endpoint // no host: the address that the client reached
}

func (s *Server) accept(l *Listener) {
	for {
		sock, err := l.Socket.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Usually out of descriptors, which closing connections will cure.
			s.Logger.Warn("cannot accept a connection", "cause", err)
			time.Sleep(acceptRetryPause)
			continue
		}
		if err := s.census.add(sock.Remote.Addr()); err != nil {
			s.refusedConnections.Add(1)
			s.complain("refusing a connection", sock.Remote, errors.Join(err, sock.Close()))
			continue
		}
		s.conns.Add(1)
		if l.TLSConfig == nil {
			s.deal(newConn(s, l, sock, ""))
		} else {
			s.accepting.Go(func() { s.shakeHands(l, sock) })
		}
	}
}

func (s *Server) shakeHands(l *Listener, sock *netpoll.Conn) {
	ctx, cancel := context.WithTimeout(s.stopping, loginTimeout)
	defer cancel()
	state, err := sock.Handshake(ctx, l.TLSConfig)
	if err != nil {
		s.failedHandshakes.Add(1)
		s.complain("a TLS handshake failed", sock.Remote, errors.Join(err, sock.Close()))
		s.forget(sock)
		return
	}
	certified, _ := auth.CertificateName(state)
	s.deal(newConn(s, l, sock, certified))
}

func (s *Server) deal(c *conn) {
	home := s.stations[(s.dealt.Add(1)-1)%uint64(len(s.stations))]
	home.shard.Post(func() { c.arrive(home) })
}

// forget counts a connection as closed.
func (s *Server) forget(sock *netpoll.Conn) {
	s.census.remove(sock.Remote.Addr())
	s.conns.Done()
}

// census counts the open connections.
type census struct {
	limits config.Limits

	mu        *sync.Mutex // held only to count, so a shard may take it
	total     int
	byAddress map[netip.Addr]int
}

func newCensus(limits config.Limits) census {
	return census{limits: limits, mu: new(sync.Mutex), byAddress: map[netip.Addr]int{}}
}

func (c *census) add(from netip.Addr) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch each := c.limits.ConnectionsPerAddress; {
	case c.total >= c.limits.Connections:
		return fmt.Errorf("%d are open, which is all that limits.connections, the memory budget and the open-file limit allow", c.total)
	case each > 0 && c.byAddress[from] >= each:
		return fmt.Errorf("this address has limits.connections_per_address (%d) open", each)
	}
	c.total++
	c.byAddress[from]++
	return nil
}

func (c *census) remove(from netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.total--
	if c.byAddress[from]--; c.byAddress[from] == 0 {
		delete(c.byAddress, from)
	}
}
