package gateway

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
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
	logger          *slog.Logger
	open, farewells budget
	refused         atomic.Uint64
}

func newListener(socket *net.TCPListener, connections int64, logger *slog.Logger) *listener {
	return &listener{TCPListener: socket, logger: logger, open: budget{limit: connections}, farewells: budget{limit: maxFarewells}}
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
			return &conn{socket: newSocket(tcp), counted: &l.open}, nil
		default:
			l.turnAway(tcp)
		}
	}
}

func (l *listener) turnAway(tcp *net.TCPConn) {
	l.refused.Add(1)
	if !l.farewells.take(1) {
		_ = tcp.Close() // nothing was written
		return
	}
	go func() {
		c := &conn{socket: newSocket(tcp), counted: &l.farewells}
		defer c.Close()
		c.gentle.Store(true)
		var answer fasthttp.Response
		answer.SetConnectionClose()
		setRefusal(&answer, unavailable, fmt.Sprintf("the gateway has its %d connections already", l.open.limit))
		_, _ = answer.WriteTo(c) // it fits an empty socket's buffer, and a client that has hung up needs none
	}()
}

// conn counts against a budget until it is closed.
type conn struct {
	*socket
	counted *budget
	gentle  atomic.Bool
	closing sync.Once
}

// closeGently ends the connection after the answer, for a client that may still be sending.
func closeGently(c *fasthttp.RequestCtx) {
	c.SetConnectionClose()
	c.Conn().(*conn).gentle.Store(true)
}

// Close of a gentle connection first takes its input for a moment: closing with unread input resets the connection,
// and the client would lose the answer.
func (c *conn) Close() (err error) {
	c.closing.Do(func() {
		if c.gentle.Load() && c.CloseWrite() == nil && c.SetReadDeadline(time.Now().Add(farewellTimeout)) == nil {
			_, _ = io.Copy(io.Discard, c.TCPConn) // it ends by the deadline at the latest
		}
		c.counted.give(1)
		err = c.TCPConn.Close()
	})
	return err
}
