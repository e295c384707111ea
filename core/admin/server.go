package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	// The timeouts keep a stalled client from holding a connection. net/http/pprof adds a profile's duration to the
	// write timeout itself, so profiles may be longer than any of them.
	readTimeout  = 10 * time.Second
	writeTimeout = 30 * time.Second
	idleTimeout  = 2 * time.Minute

	maxHeaderBytes = 64 << 10
	maxBodyBytes   = 1 << 20

	// drainTimeout is how long Close lets requests in flight finish.
	drainTimeout = time.Second
)

// Server is one HTTP listener.
type Server struct {
	http    *http.Server
	addr    string
	cancel  context.CancelFunc // ends the requests that wait, such as a CPU profile
	stopped chan struct{}
}

// Listen binds addr, whose port may be 0, and serves handler there until Close.
func Listen(addr string, handler http.Handler, logger *slog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("start HTTP listener: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		http: &http.Server{
			Handler:        http.MaxBytesHandler(handler, maxBodyBytes),
			ReadTimeout:    readTimeout,
			WriteTimeout:   writeTimeout,
			IdleTimeout:    idleTimeout,
			MaxHeaderBytes: maxHeaderBytes,
			ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
			BaseContext:    func(net.Listener) context.Context { return ctx },
		},
		addr:    listener.Addr().String(),
		cancel:  cancel,
		stopped: make(chan struct{}),
	}
	go func() {
		defer close(s.stopped)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("HTTP listener failed", "addr", s.addr, "error", err)
		}
	}()
	return s, nil
}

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
