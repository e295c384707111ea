package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/config"
)

const token = "a secret of the cluster"

func listen(t *testing.T) *Server {
	t.Helper()
	return listenWith(t, config.PeerTLS{})
}

func listenWith(t *testing.T, files config.PeerTLS) *Server {
	t.Helper()
	s, err := Listen("127.0.0.1:0", files, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func serve(t *testing.T, handle Handler[int, int]) *Server {
	t.Helper()
	s := listen(t)
	Serve(s, Transactions, token, handle)
	return s
}

func double(n int, reply func(int)) { reply(2 * n) }

func newClient(t *testing.T, token string) *Client[int, int] {
	c := NewClient[int, int](new(Server), Transactions, token)
	t.Cleanup(c.Close)
	return c
}

func wantDoubled(t *testing.T, c *Client[int, int], addr string, n int) {
	t.Helper()
	if got, err := c.Call(t.Context(), addr, n); err != nil || got != 2*n {
		t.Errorf("%d gives %d, %v", n, got, err)
	}
}

// impostor listens where a broker is expected, and has act deal with the first connection.
func impostor(t *testing.T, act func(net.Conn)) (addr string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var acting sync.WaitGroup
	t.Cleanup(acting.Wait)
	acting.Go(func() {
		defer listener.Close()
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			act(conn)
			<-t.Context().Done()
		}
	})
	return listener.Addr().String()
}

func TestCallsOverlapAndAreAnsweredInAnyOrder(t *testing.T) {
	const calls = 300
	var held []func()
	s := serve(t, func(n int, reply func(int)) {
		if held = append(held, func() { double(n, reply) }); len(held) == calls {
			for i := range held {
				held[calls-1-i]()
			}
		}
	})
	c := newClient(t, token)
	var callers sync.WaitGroup
	for n := range calls {
		callers.Go(func() { wantDoubled(t, c, s.Addr(), n) })
	}
	callers.Wait()
}

func TestCallsFailUntilTheServerServes(t *testing.T) {
	s, c := listen(t), newClient(t, token)
	if _, err := c.Call(t.Context(), s.Addr(), 1); err == nil {
		t.Fatal("the call was answered")
	}
	Serve(s, Transactions, token, double)
	wantDoubled(t, c, s.Addr(), 1)
}

func TestCallerWithAnotherTokenIsNotHeard(t *testing.T) {
	s := serve(t, func(int, func(int)) { t.Error("the call was handled") })
	if _, err := newClient(t, "another").Call(t.Context(), s.Addr(), 1); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want to be hung up on", err)
	}
}

func TestServerMustProveTheTokenAndIsNotToldIt(t *testing.T) {
	addr := impostor(t, func(conn net.Conn) {
		said, err := exchange(conn, append([]byte(greeting), nonce()...), 2*nonceBytes+proofBytes)
		if err != nil || bytes.Contains(said, []byte(token)) {
			t.Errorf("the client said %q, %v", said, err)
			return
		}
		_, _ = conn.Write(said[2*nonceBytes:]) // its own proof
	})
	if _, err := newClient(t, token).Call(t.Context(), addr, 1); !errors.Is(err, errProof) {
		t.Errorf("got %v, want %v", err, errProof)
	}
}

func TestSilentCallerIsHungUpOn(t *testing.T) {
	t.Parallel()
	conn, err := net.Dial("tcp", serve(t, double).Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if said, err := io.ReadAll(conn); err != nil || len(said) != len(greeting)+nonceBytes {
		t.Errorf("the server said %q, %v", said, err)
	}
}

func TestCallFailsWhenTheServerFallsSilent(t *testing.T) {
	t.Parallel()
	addr := impostor(t, func(conn net.Conn) {
		if _, welcome, err := examine(conn, token); err == nil {
			_, _ = conn.Write(welcome)
		}
	})
	if _, err := newClient(t, token).Call(t.Context(), addr, 1); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v, want a timeout", err)
	}
}

func TestSlowAnswerIsNotSilence(t *testing.T) {
	t.Parallel()
	s := serve(t, func(n int, reply func(int)) {
		time.AfterFunc(maxSilence+pulseInterval, func() { double(n, reply) })
	})
	wantDoubled(t, newClient(t, token), s.Addr(), 4)
}

func TestCallThatIsGivenUpLeavesTheOthersAlone(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	var late func(int)
	s := serve(t, func(n int, reply func(int)) {
		if late == nil {
			late = reply
			giveUp()
			return
		}
		late(-1)
		double(n, reply)
	})
	c := newClient(t, token)
	if _, err := c.Call(ctx, s.Addr(), 1); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want %v", err, context.Canceled)
	}
	wantDoubled(t, c, s.Addr(), 2)
}

func TestRetryOnANewConnectionWaitsForTheCallThatFailed(t *testing.T) {
	s, c, handled := listen(t), newClient(t, token), make(chan int, 2)
	Serve(s, Transactions, token, func(n int, reply func(int)) {
		if n == 1 {
			first := s.sessionOf(c.id)
			if l, err := c.linkTo(s.Addr()); err == nil {
				l.fail(io.ErrClosedPipe)
			}
			for s.sessionOf(c.id) == first {
				time.Sleep(time.Millisecond)
			}
			time.Sleep(20 * time.Millisecond) // for the retry to overtake, if it can
		}
		handled <- n
		double(n, reply)
	})
	if _, err := c.Call(t.Context(), s.Addr(), 1); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("got %v, want %v", err, io.ErrClosedPipe)
	}
	wantDoubled(t, c, s.Addr(), 2)
	if first := <-handled; first != 1 {
		t.Errorf("call %d was handled first", first)
	}
}

func (s *Server) sessionOf(id clientID) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[id]
}

func TestClosingEitherEndFailsTheCallsInFlight(t *testing.T) {
	for name, stop := range map[string]func(*Server, *Client[int, int]){
		"server": func(s *Server, _ *Client[int, int]) { _ = s.Close() },
		"client": func(_ *Server, c *Client[int, int]) { c.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			arrived := make(chan struct{})
			s, c := serve(t, func(int, func(int)) { close(arrived) }), newClient(t, token)
			go func() {
				<-arrived
				stop(s, c)
			}()
			for range 2 {
				if _, err := c.Call(t.Context(), s.Addr(), 1); err == nil {
					t.Error("the call was answered")
				}
			}
		})
	}
}
