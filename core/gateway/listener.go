package gateway

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/penstock-io/penstock/core/limit"
)

const (
	// acceptPause follows a failed accept, which most often means that descriptors have run out.
	acceptPause = 100 * time.Millisecond
	// farewellTimeout is how long a refused client has to read its answer.
	farewellTimeout = 500 * time.Millisecond
	// maxFarewells bounds the connections above the limit that are being told so. Further ones are just closed.
	maxFarewells = 128
)

// listener bounds the open connections, and outlives a shortage of descriptors.
type listener struct {
	*net.TCPListener
	tls             *tls.Config // or nil
	logger          *slog.Logger
	open, farewells budget
	strangers       limit.Line // the open connections on which nobody has logged in
	refused         atomic.Uint64
}

func newListener(socket *net.TCPListener, secured *tls.Config, connections int64, logger *slog.Logger) *listener {
	return &listener{TCPListener: socket, tls: secured, logger: logger, open: budget{limit: connections}, farewells: budget{limit: maxFarewells}}
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		tcp, err := l.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil, io.EOF
		case err != nil:
			l.logger.Warn("cannot accept an HTTP connection", "cause", err)
			time.Sleep(acceptPause)
		case l.open.take(1):
			return l.admit(tcp), nil
		case l.strangers.DismissOldest():
			l.open.used.Add(1) // the other gives its own back as its goroutine ends
			return l.admit(tcp), nil
		default:
			l.turnAway(tcp)
		}
	}
}

// admit takes in a stranger, with TLS if the listener has it.
func (l *listener) admit(tcp *net.TCPConn) net.Conn {
	c := newConn(tcp, &l.open)
	c.strangers.Store(&l.strangers)
	l.strangers.Join(&c.place, func() { _ = tcp.Close() }) // its goroutine hears of it, and ends
	if l.tls == nil {
		return c
	}
	return &tlsConn{Conn: tls.Server(c, l.tls), plain: c}
}

// turnAway says why, unless that would cost a TLS handshake.
func (l *listener) turnAway(tcp *net.TCPConn) {
	l.refused.Add(1)
	if l.tls != nil || !l.farewells.take(1) {
		_ = tcp.Close() // nothing was written
		return
	}
	go func() {
		c := newConn(tcp, &l.farewells)
		defer c.Close()
		c.sayFarewell(unavailable, fmt.Sprintf("the gateway has its %d connections already", l.open.limit))
	}()
}
