// Package kafka speaks the Kafka protocol: one file per API, and one table, in
// apis.go, of their handlers and versions.
//
// Connections live on shards. Produce and Fetch are served there without
// allocating; requests for a coordinator travel to its shard; the rest, which may
// wait for a disk, run on a goroutine. Handlers on a shard must never block.
package kafka

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/netpoll"
)

const (
	acceptRetryPause = 100 * time.Millisecond

	// drainTimeout is how long a shutdown waits for answers to requests in flight.
	drainTimeout = 2 * time.Second
)

var errTooManyConnections = errors.New("too many connections")

// Options is what a Server serves.
type Options struct {
	Config       config.Kafka
	Controller   *cluster.Controller
	Groups       *coordinator.Groups
	Transactions *coordinator.Transactions
	Shards       []*shard.Shard
	// MaxConnections keeps clients from taking the descriptors that logs need.
	MaxConnections int
	Logger         *slog.Logger
}

// Server is a Kafka listener.
type Server struct {
	Options

	apis       apiTable
	listener   *netpoll.Listener
	advertised endpoint // no host: the address that the client reached
	stations   []*station

	slots     chan struct{} // one for each open connection
	accepting sync.WaitGroup
	conns     sync.WaitGroup
	handlers  sync.WaitGroup
}

// Serve starts accepting connections from listener, until that is closed.
func Serve(listener *netpoll.Listener, opts Options) (*Server, error) {
	s := &Server{Options: opts, apis: newAPITable(), listener: listener, slots: make(chan struct{}, opts.MaxConnections)}
	if addr := opts.Config.AdvertisedAddr; addr != "" {
		var err error
		if s.advertised, err = parseEndpoint(addr); err != nil {
			return nil, fmt.Errorf("advertised address: %w", err)
		}
	}
	for _, sh := range opts.Shards {
		s.stations = append(s.stations, newStation(sh))
	}
	s.accepting.Go(s.accept)
	return s, nil
}

func (s *Server) accept() {
	for dealt := 0; ; dealt++ {
		sock, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Usually out of descriptors, which closing connections will cure.
			s.Logger.Warn("cannot accept a connection", "cause", err)
			time.Sleep(acceptRetryPause)
			continue
		}
		select {
		case s.slots <- struct{}{}:
		default:
			s.Logger.Warn("refusing a connection; raise the open-file limit to allow more",
				"client", sock.Remote, "cause", errors.Join(errTooManyConnections, sock.Close()), "limit", s.MaxConnections)
			time.Sleep(acceptRetryPause)
			continue
		}
		s.conns.Add(1)
		c, home := newConn(s, sock), s.stations[dealt%len(s.stations)]
		home.shard.Post(func() { c.arrive(home) })
	}
}

// Close gives requests in flight a moment to be answered, and closes every
// connection. The listener must be closed, and the shards must still run.
func (s *Server) Close() {
	s.accepting.Wait()
	for _, st := range s.stations {
		st.shard.Post(func() { st.drain(drainTimeout) })
	}
	s.conns.Wait()
	s.handlers.Wait()
}
