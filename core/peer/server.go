package peer

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-io/penstock/core/config"
)

const (
	// maxConnections bounds brokers and strangers together. A broker needs a few for each of the others.
	maxConnections = 1024

	acceptRetryPause = 100 * time.Millisecond

	// warningPause keeps strangers from filling the log.
	warningPause = 10 * time.Second
)

var errStarting = errors.New("this broker is still starting")

// Handler starts a call, and sees to it that reply is called once. The handlers
// of one connection run one at a time, in order, so none may wait for its result.
// reply never blocks, and any goroutine may call it.
type Handler[Req, Resp any] func(req Req, reply func(Resp))

// Server is the listener that other brokers call.
type Server struct {
	listener net.Listener
	tls      *config.PeerSettings // nil: plain text
	logger   *slog.Logger
	token    atomic.Pointer[string]
	services [serviceCount]atomic.Pointer[service]
	calls    callCounts

	closing context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	sessions map[clientID]*session
	warnedAt time.Time
}

// service answers one connection.
type service func(ctx context.Context, conn net.Conn) error

// session is a client's newest connection.
type session struct {
	hangUp context.CancelFunc
	ended  chan struct{} // closed once it can start no more calls
}

// Listen binds addr. The server hangs up on callers until Serve.
func Listen(addr string, files config.PeerTLS, logger *slog.Logger) (*Server, error) {
	settings, err := files.Load(logger)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, tls: settings, logger: logger, sessions: make(map[clientID]*session)}
	s.closing, s.cancel = context.WithCancel(context.Background())
	s.running.Go(s.accept)
	return s, nil
}

// Serve has s pass one kind of call to handle, from those who know token, which is the same for all kinds.
func Serve[Req, Resp any](s *Server, kind Service, token string, handle Handler[Req, Resp]) {
	if token == "" {
		panic("peer: the cluster has no token")
	}
	answer := service(handle.answer)
	s.token.Store(&token)
	s.services[kind].Store(&answer)
}

// Addr is the address that the listener is bound to.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close hangs up, and returns once no Handler runs. It may be called again.
func (s *Server) Close() error {
	s.cancel()
	err := s.listener.Close()
	s.running.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

func (s *Server) accept() {
	slots := make(chan struct{}, maxConnections)
	var newest arrivals
	for {
		slots <- struct{}{}
		conn, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			<-slots
			s.logger.Warn("cannot accept a connection from a broker", "cause", err)
			time.Sleep(acceptRetryPause)
			continue
		}
		raw := &socket{Conn: conn}
		newest.admit(raw)
		s.running.Go(func() {
			cause := s.converse(raw)
			s.logger.Log(s.closing, s.levelOf(cause), "hung up on a caller at the port for brokers", "caller", conn.RemoteAddr(), "cause", cause)
			<-slots
		})
	}
}

// levelOf has a caller's refusal warned about now and then. A probe that only connects is no refusal.
func (s *Server) levelOf(cause error) slog.Level {
	isRefusal := errors.Is(cause, errProof) || errors.Is(cause, errTLS) && !errors.Is(cause, io.EOF) && !errors.Is(cause, net.ErrClosed)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !isRefusal || time.Since(s.warnedAt) < warningPause {
		return slog.LevelDebug
	}
	s.warnedAt = time.Now()
	return slog.LevelWarn
}

func (s *Server) converse(raw *socket) error {
	ctx, hangUp := context.WithCancel(s.closing)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = raw.Close() })

	token := s.token.Load()
	if token == nil {
		return errStarting
	}
	conn, err := secureServer(raw, s.tls)
	if err != nil {
		return err
	}
	id, welcome, err := examine(conn, *token)
	if err != nil {
		return err
	}
	raw.proved.Store(true)
	if id.service() >= serviceCount {
		return errGreeting
	}
	answer := s.services[id.service()].Load()
	if answer == nil {
		return errStarting
	}
	// A client sends no call before the welcome, which keeps its calls in order.
	defer s.supersede(id, hangUp)()
	if _, err := conn.Write(welcome); err != nil {
		return err
	}
	return (*answer)(ctx, conn)
}

// supersede begins a client's session, once its last one has ended.
func (s *Server) supersede(id clientID, hangUp context.CancelFunc) (end func()) {
	next := &session{hangUp: hangUp, ended: make(chan struct{})}
	s.mu.Lock()
	last := s.sessions[id]
	s.sessions[id] = next
	s.mu.Unlock()
	if last != nil {
		last.hangUp()
		<-last.ended
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if close(next.ended); s.sessions[id] == next {
			delete(s.sessions, id)
		}
	}
}

// answer serves one connection until it fails or ctx ends.
func (handle Handler[Req, Resp]) answer(ctx context.Context, conn net.Conn) error {
	// A call holds a slot until its response has left the queue, so that never fills.
	slots, responses := make(chan struct{}, maxCallsInFlight), make(chan frame[Resp], maxCallsInFlight)
	ctx, fail := context.WithCancelCause(ctx)
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		fail(respond(ctx, conn, responses, slots))
		_ = conn.Close()
	})
	for decoder := gob.NewDecoder(conn); ctx.Err() == nil; {
		var request frame[Req]
		if err := decoder.Decode(&request); err != nil {
			fail(err)
			break
		}
		select {
		case slots <- struct{}{}:
			handle(request.Body, func(resp Resp) { responses <- frame[Resp]{ID: request.ID, Body: resp} })
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func respond[Resp any](ctx context.Context, conn net.Conn, responses <-chan frame[Resp], slots <-chan struct{}) error {
	writer, pulse := newFrameWriter[Resp](conn), time.NewTicker(pulseInterval)
	defer pulse.Stop()
	for {
		var next frame[Resp]
		select {
		case next = <-responses:
			<-slots
		case <-pulse.C:
		case <-ctx.Done():
			return nil
		}
		if err := writer.write(next, len(responses) > 0); err != nil {
			return err
		}
	}
}
