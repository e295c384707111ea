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
	"github.com/penstock-io/penstock/core/limit"
	"github.com/penstock-io/penstock/netpoll"
)

const (
	acceptRetryPause = 100 * time.Millisecond

	// maxDisplaced bounds the connections that have made way for others, and are still closing.
	maxDisplaced = 64
	// A TLS handshake can take ten times the memory of an idle connection, so fewer may be under way.
	connectionsPerHandshake, minHandshakes = 4, 256
)

var errDisplaced = errors.New("the client had not logged in, and made way for a newer one")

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
		s.welcome(newConn(s, l, sock))
	}
}

// welcome takes c to the next station in turn, by way of its TLS handshake.
func (s *Server) welcome(c *conn) {
	home := s.stations[(s.dealt.Add(1)-1)%uint64(len(s.stations))]
	dismiss := func() { home.shard.Post(func() { home.closeStranger(c, errDisplaced) }) }
	settle := func(certified string) {
		c.greet(certified)
		home.shard.Post(func() { c.arrive(home) })
	}
	if c.listener.TLSConfig == nil {
		s.census.strangers.Join(&c.login.place, dismiss)
		settle("")
		return
	}

	ctx, cancel := context.WithCancelCause(s.stopping)
	displace, place := func() { cancel(errDisplaced) }, new(limit.Place)
	s.census.strangers.Join(&c.login.place, func() {
		displace()
		dismiss()
	})
	s.census.handshakes.Join(place, displace)
	s.census.handshakes.DismissBeyond(max(s.Limits.Connections/connectionsPerHandshake, minHandshakes))
	s.accepting.Go(func() {
		defer cancel(nil)
		certified, ok := s.shakeHands(ctx, c)
		if s.census.handshakes.Leave(place); ok {
			settle(certified)
		}
	})
}

// shakeHands returns the name in the client's certificate, if it showed one. A failure ends the connection.
func (s *Server) shakeHands(ctx context.Context, c *conn) (certified string, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	state, err := c.sock.Handshake(ctx, c.listener.TLSConfig)
	if err != nil {
		s.failedHandshakes.Add(1)
		s.complain("a TLS handshake failed", c.sock.Remote, errors.Join(err, c.sock.Close()))
		s.forget(c)
		return "", false
	}
	certified, _ = auth.CertificateName(state)
	return certified, true
}

// forget counts a connection as closed.
func (s *Server) forget(c *conn) {
	s.census.strangers.Leave(&c.login.place)
	s.census.remove(c.sock.Remote.Addr())
	s.conns.Done()
}

// census counts the open connections. At the limit, a new one displaces the oldest that has not logged in.
type census struct {
	limits                config.Limits
	strangers, handshakes limit.Line

	mu        sync.Mutex // held only to count, so a shard may take it
	total     int
	byAddress map[netip.Addr]int
}

func newCensus(limits config.Limits) *census {
	return &census{limits: limits, byAddress: map[netip.Addr]int{}}
}

func (c *census) add(from netip.Addr) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch each, most := c.limits.ConnectionsPerAddress, c.limits.Connections; {
	case each > 0 && c.byAddress[from] >= each:
		return fmt.Errorf("this address has limits.connections_per_address (%d) open", each)
	case c.total >= most+maxDisplaced || c.total >= most && !c.strangers.DismissOldest():
		return fmt.Errorf("%d are open, which is all that limits.connections, the memory budget and the open-file limit allow", c.total)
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
