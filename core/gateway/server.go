// Package gateway is the HTTP listener: it validates and orders publishes and hands them to a bus, and serves the schema
// registry and the probes beside them.
//
// core/broker wires it. It runs on ordinary goroutines, one for each connection, and knows nothing of shards. It shares
// their heap, so it allocates nothing for a publish that succeeds; fasthttp takes 24 bytes for each request.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/schema/source"
)

// Options is what a Server works with. It closes none of them.
type Options struct {
	Addr      string
	TLS       config.TLSServer
	Authority *auth.Authority
	// MemoryBytes bounds what connections, requests and answers take together.
	MemoryBytes int64

	Routes map[string]config.Route
	Bus    bus.Bus
	// AnyTopic takes a name that is not among the Routes for a target, with the tuning of Defaults.
	AnyTopic bool
	Defaults config.Tuning
	Schemas  *source.Sources
	Registry *guard.API // or nil
	Probes   guard.API  // /healthz, /readyz and /metrics
	Logger   *slog.Logger
}

// Server is the HTTP listener.
type Server struct {
	opts   Options
	limits limits
	addr   string

	gate *guard.Gate
	// These read a path by other rules than dispatch does. Kept apart, neither can be reached by a path that looks like the other's.
	probes, registry *guard.Table

	listener *listener
	http     *fasthttp.Server
	stopped  chan struct{}

	routes    *routes
	keys      *sequencer
	deadlines *deadlines
	records   budget // that wait for the bus
	bodyBytes budget
	metrics   *counters
}

// Listen binds opts.Addr, whose port may be 0, and serves there until Close.
func Listen(opts Options) (*Server, error) {
	socket, err := net.Listen("tcp", opts.Addr)
	if err != nil {
		return nil, err
	}
	gate, err := guard.NewGate(opts.Authority, opts.TLS, socket.Addr().(*net.TCPAddr), opts.Logger)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return start(socket.(*net.TCPListener), gate, opts, limitsWithin(opts.MemoryBytes, opts.TLS.Enabled()))
}

func start(socket *net.TCPListener, gate *guard.Gate, opts Options, limits limits) (_ *Server, err error) {
	s := &Server{
		opts: opts, limits: limits, addr: socket.Addr().String(), gate: gate, probes: guard.NewTable(gate, opts.Probes),
		listener: newListener(socket, gate.TLS(), limits.connections, opts.Logger), stopped: make(chan struct{}),
		keys: newSequencer(limits.waitingPerKey), deadlines: newDeadlines(limits.publishTimeout),
		records: budget{limit: limits.waitingRecords}, bodyBytes: budget{limit: limits.bytesInFlight},
	}
	if opts.Registry != nil {
		s.registry = guard.NewTable(gate, *opts.Registry)
	}
	if gate.Exposed() && (opts.AnyTopic || opts.Registry != nil) {
		opts.Logger.Warn("the HTTP listener is off loopback and auth.enabled is off, so it serves only the names under topics, health and metrics", "addr", s.addr)
	}
	if s.routes, err = newRoutes(&s.opts, opts.AnyTopic && !gate.Exposed()); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	s.metrics = newMetrics(s)
	s.http = &fasthttp.Server{
		Handler: s.serve, ErrorHandler: s.refuseUnreadable, Logger: debugLog{opts.Logger},
		ReadBufferSize: limits.headerBytes, ReadTimeout: limits.readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		// The handler reads the body, and pays for it as it arrives.
		StreamRequestBody: true, MaxRequestBodySize: limits.bodyBytes, DisablePreParseMultipartForm: true,
		NoDefaultServerHeader: true, NoDefaultContentType: true, SecureErrorLogMessage: true, LazyRequestTime: true, CloseOnShutdown: true,
	}
	go func() {
		defer close(s.stopped)
		if err := s.http.Serve(s.listener); err != nil {
			opts.Logger.Error("HTTP listener failed", "addr", s.addr, "error", err)
		}
	}()
	return s, nil
}

// Addr returns the address that the server is bound to.
func (s *Server) Addr() string { return s.addr }

// Close frees the port and answers the requests in flight. A publish that the bus does not settle soon gets 503.
func (s *Server) Close() error {
	err := s.listener.Close()
	<-s.stopped
	defer s.deadlines.expire()
	impatience := time.AfterFunc(drainTimeout, s.deadlines.expire)
	defer impatience.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout+time.Second)
	defer cancel()
	if s.http.ShutdownWithContext(ctx) != nil && ctx.Err() != nil {
		s.opts.Logger.Warn("left slow HTTP clients unanswered", "connections", s.listener.open.used.Load())
	}
	return err
}

// debugLog takes what fasthttp says of broken connections, which any client can cause.
type debugLog struct{ logger *slog.Logger }

func (l debugLog) Printf(format string, args ...any) { l.logger.Debug(fmt.Sprintf(format, args...)) }
