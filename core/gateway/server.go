// Package gateway is the HTTP listener: it validates and orders publishes and hands them to a bus, and serves the schema
// registry and the probes beside them.
//
// core/broker wires it. It runs on ordinary goroutines, one for each connection, and knows nothing of shards. It shares
// their heap, so it allocates nothing for a publish that succeeds; fasthttp takes 24 bytes for each request.
package gateway

import (
	"bytes"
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

func (s *Server) serve(c *fasthttp.RequestCtx) {
	r := newRequest(s, c)
	err := r.dispatch()
	if r.stillSending() {
		closeGently(c)
	}
	if err == nil {
		r.sendAnswer()
		return
	}
	s.refuse(c, err)
	r.release()
}

// dispatch leaves the body of the answer in r.answer.
func (r *request) dispatch() error {
	s, path := r.server, r.http.Path()
	switch string(path) {
	case "/healthz", "/readyz", "/metrics":
		return r.delegate(s.probes)
	}
	if err := checkOrigin(&r.http.Request.Header); err != nil {
		return err
	}
	name, isPublish := bytes.CutPrefix(path, []byte("/v1/publish/"))
	if !isPublish && isRegistryPath(path) && s.registry != nil && !s.gate.Exposed() {
		return r.delegate(s.registry)
	}
	switch sender, err := r.logIn(); {
	case err != nil:
		return err
	case isPublish:
		return r.publish(sender, name)
	case !isRegistryPath(path):
		return notFound.because("there is no such route; publish with POST /v1/publish/{name}")
	case s.registry == nil:
		return notFound.because("this gateway has no schema registry of its own")
	}
	return forbidden.because("off loopback, the schema registry is served only with auth.enabled")
}

func (r *request) logIn() (auth.Subject, error) {
	h, from := &r.http.Request.Header, connOf(r.http)
	sender, refusal := r.server.gate.Admit(r.server.deadlines.base, guard.Sender{
		Host: h.Host(), Authorization: h.Peek(fasthttp.HeaderAuthorization), TLS: from.session, Addr: from.remote,
	})
	if refusal != nil {
		return sender, r.turnAway(refusal)
	}
	return sender, nil
}

func (r *request) turnAway(refusal *guard.RefusedError) error {
	if name, value := refusal.Header(); name != "" {
		r.http.Response.Header.Set(name, value)
	}
	return &refusedError{guardVerdicts[refusal.Status], refusal.Reason}
}

func isRegistryPath(path []byte) bool {
	first, _, _ := bytes.Cut(bytes.TrimPrefix(path, []byte("/")), []byte("/"))
	switch string(first) {
	case "subjects", "schemas", "config", "compatibility", "mode", "contexts", "associations", "":
		return true
	}
	return false
}

// refuseUnreadable answers a request that never reached the handler.
func (s *Server) refuseUnreadable(c *fasthttp.RequestCtx, err error) {
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		s.refuse(c, headersTooLarge.because("a request's line and headers may take %d bytes", s.limits.headerBytes))
	} else {
		s.refuse(c, s.unreadable(err))
	}
	closeGently(c)
}

func (s *Server) unreadable(err error) error {
	if timeout, ok := errors.AsType[timeoutError](err); ok && timeout.Timeout() {
		return slowRequest.because("a request must arrive within %v", s.limits.readTimeout)
	}
	return badRequest.because("cannot read the request: %v", err)
}

type timeoutError interface {
	error
	Timeout() bool
}

// debugLog takes what fasthttp says of broken connections, which any client can cause.
type debugLog struct{ logger *slog.Logger }

func (l debugLog) Printf(format string, args ...any) { l.logger.Debug(fmt.Sprintf(format, args...)) }
