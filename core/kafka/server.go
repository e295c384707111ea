// Package kafka speaks the Kafka protocol: one file per API, and one table, in
// apis.go, of their handlers and versions.
//
// Connections live on shards. Produce and Fetch are served there without
// allocating; requests for a coordinator travel to its shard; the rest, which may
// wait for a disk, run on a goroutine. Handlers on a shard must never block.
package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/metrics"
	"github.com/penstock-io/penstock/core/quota"
	"github.com/penstock-io/penstock/core/shard"
)

const (
	// drainTimeout is how long a shutdown waits for answers to requests in flight.
	drainTimeout = 2 * time.Second

	// What clients can provoke is logged this often, after a burst.
	complaintsPerSecond, complaintBurst = 1, 100
)

// Options is what a Server serves.
type Options struct {
	Config       config.Kafka
	Controller   *cluster.Controller
	Groups       *coordinator.Groups
	Transactions *coordinator.Transactions
	Authority    *auth.Authority
	Quotas       *quota.Quotas
	Shards       []*shard.Shard
	// Limits has a value for each limit that depends on the machine.
	Limits config.Limits
	// NetworkBytes is the memory for all requests and answers.
	NetworkBytes int
	Logger       *slog.Logger
}

// Server serves Kafka's clients on any number of listeners.
type Server struct {
	Options

	apis       apiTable
	stations   []*station
	frames     frameLimits
	census     *census
	dealt      atomic.Uint64 // connections, to the stations in turn
	complaints *rate.Limiter
	validators chan *batch.Reader // those that are free, of one for each shard
	decoding   sync.Mutex         // held off the shards, since one malformed request can take all of NetworkBytes

	refusedConnections, failedHandshakes atomic.Uint64

	stopping  context.Context
	stop      context.CancelFunc
	accepting sync.WaitGroup
	conns     sync.WaitGroup
	handlers  sync.WaitGroup
}

// Serve starts accepting connections from the listeners, until their sockets are closed.
func Serve(listeners []Listener, opts Options) (*Server, error) {
	for i := range listeners {
		if l := &listeners[i]; l.AdvertisedAddr != "" {
			var err error
			if l.advertised, err = parseEndpoint(l.AdvertisedAddr); err != nil {
				return nil, fmt.Errorf("advertised address of the listener %s: %w", l.Name, err)
			}
		}
	}
	share := max(opts.NetworkBytes/len(opts.Shards), minStationBytes)
	s := &Server{
		Options: opts, apis: newAPITable(), frames: newFrameLimits(opts, share), census: newCensus(opts.Limits),
		complaints: rate.NewLimiter(complaintsPerSecond, complaintBurst), validators: make(chan *batch.Reader, len(opts.Shards)),
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	for _, sh := range opts.Shards {
		s.validators <- new(batch.Reader)
		s.stations = append(s.stations, newStation(sh, share, max(opts.Limits.FetchSessions/len(opts.Shards), 1)))
	}
	for i := range listeners {
		s.accepting.Go(func() { s.accept(&listeners[i]) })
	}
	return s, nil
}

// Collectors returns the metrics that belong to no shard.
func (s *Server) Collectors() []prometheus.Collector {
	connections := func() (open int64) {
		for _, sh := range s.Shards {
			open += sh.Metrics.Connections.Load()
		}
		return open
	}
	return []prometheus.Collector{
		metrics.Usage("kafka_connections", connections, int64(s.Limits.Connections)),
		metrics.Counter("kafka_refused_connections_total", "Connections above the broker's limit, or their address's.", s.refusedConnections.Load),
		metrics.Counter("kafka_failed_handshakes_total", "TLS handshakes that failed.", s.failedHandshakes.Load),
	}
}

// complain logs what a client did, unless there has been too much of that.
func (s *Server) complain(message string, client fmt.Stringer, cause error) {
	if s.complaints.Allow() {
		s.Logger.Warn(message, "client", client, "cause", cause)
	}
}

// Close gives requests in flight a moment to be answered, and closes every
// connection. The listeners must be closed, and the shards must still run.
func (s *Server) Close() {
	s.stop()
	s.accepting.Wait()
	for _, st := range s.stations {
		st.shard.Post(func() { st.drain(drainTimeout) })
	}
	s.conns.Wait()
	s.handlers.Wait()
}
