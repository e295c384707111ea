package admin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/auth/guard"
	"github.com/penstock-io/penstock/core/config"
)

const (
	// The timeouts keep a stalled client from holding a connection. net/http/pprof adds a profile's duration to the
	// write timeout itself, so profiles may be longer than any of them.
	readTimeout  = 10 * time.Second
	writeTimeout = 30 * time.Second
	idleTimeout  = 2 * time.Minute

	maxConnections = 256
	maxHeaderBytes = 32 << 10
	maxBodyBytes   = 1 << 20

	// drainTimeout is how long Close lets requests in flight finish.
	drainTimeout = time.Second
)

// Options is what a Server works with.
type Options struct {
	Addr      string // its port may be 0
	TLS       config.TLSServer
	Authority *auth.Authority
	Logger    *slog.Logger
}

// Server is the admin listener.
type Server struct {
	routes  *guard.Table
	http    *http.Server
	addr    string
	cancel  context.CancelFunc // ends the requests that wait, such as a CPU profile
	stopped chan struct{}
}

// Listen serves apis until Close.
func Listen(opts Options, apis ...guard.API) (*Server, error) {
	listener, err := net.Listen("tcp", opts.Addr)
	if err != nil {
		return nil, fmt.Errorf("start HTTP listener: %w", err)
	}
	gate, err := guard.NewGate(opts.Authority, opts.TLS, listener.Addr().(*net.TCPAddr), opts.Logger)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	if gate.TLS() != nil {
		listener = tls.NewListener(listener, gate.TLS())
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{routes: guard.NewTable(gate, apis...), addr: listener.Addr().String(), cancel: cancel, stopped: make(chan struct{})}
	s.http = &http.Server{
		Handler:        http.MaxBytesHandler(s.routes, maxBodyBytes),
		ReadTimeout:    readTimeout,
		WriteTimeout:   writeTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ConnState:      newConnections(maxConnections).track,
		ErrorLog:       log.New(errorLog{opts.Logger}, "", 0),
		BaseContext:    func(net.Listener) context.Context { return ctx },
	}
	go func() {
		defer close(s.stopped)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			opts.Logger.Error("HTTP listener failed", "addr", s.addr, "error", err)
		}
	}()
	return s, nil
}

// Routes is the table that is served, which features may join as they start.
func (s *Server) Routes() *guard.Table { return s.routes }

// Addr returns the address that the server is bound to.
func (s *Server) Addr() string {
	return s.addr
}

// Close frees the port, gives requests in flight a moment to finish, and drops those that do not.
func (s *Server) Close() error {
	s.cancel()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	err := s.http.Shutdown(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = s.http.Close()
	}
	<-s.stopped
	return err
}

// errorLog takes what net/http has to say. Anyone can fail a handshake, so that is no warning.
type errorLog struct{ logger *slog.Logger }

func (l errorLog) Write(line []byte) (int, error) {
	level, text := slog.LevelWarn, strings.TrimSpace(string(line))
	if strings.HasPrefix(text, "http: TLS handshake error") {
		level = slog.LevelDebug
	}
	l.logger.Log(context.Background(), level, text)
	return len(line), nil
}
