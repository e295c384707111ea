package gateway

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"
)

// loopedSocket returns a socket, and the other end of its connection.
func loopedSocket(t *testing.T) (*socket, net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = accepted.Close() })
	return newSocket(accepted.(*net.TCPConn)), client
}

func TestOnlyASocketsLastDeadlineCounts(t *testing.T) {
	now := time.Now()
	longAgo, past, future, never := now.Add(-time.Hour), now.Add(-time.Second), now.Add(time.Hour), time.Time{}
	s, client := loopedSocket(t)
	if _, err := client.Write(make([]byte, 100)); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		deadlines []time.Time
		want      error
	}{
		"put off":            {[]time.Time{past, future}, nil},
		"put off too little": {[]time.Time{longAgo, past}, os.ErrDeadlineExceeded},
		"brought forward":    {[]time.Time{future, past}, os.ErrDeadlineExceeded},
		"off and forward":    {[]time.Time{longAgo, future, past}, os.ErrDeadlineExceeded},
		"lifted":             {[]time.Time{past, never}, nil},
		"lifted and set":     {[]time.Time{never, past}, os.ErrDeadlineExceeded},
	} {
		for _, at := range c.deadlines {
			if err := s.SetDeadline(at); err != nil {
				t.Fatal(err)
			}
		}
		for _, move := range []func([]byte) (int, error){s.Read, s.Write} {
			if _, err := move(make([]byte, 1)); !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		}
	}
}

func TestAWaitingReadLastsUntilItsDeadlineThatWasPutOff(t *testing.T) {
	s, _ := loopedSocket(t)
	began := time.Now()
	const first, second = 5 * time.Millisecond, 50 * time.Millisecond
	if err := errors.Join(s.SetReadDeadline(began.Add(first)), s.SetReadDeadline(began.Add(second))); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) < second {
		t.Errorf("got %v after %v, want a timeout after %v or more", err, time.Since(began), second)
	}
}
