package gateway

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/penstock-io/penstock/core/limit"
)

// conn counts against a budget until it is closed.
type conn struct {
	*socket
	remote  netip.Addr
	session *tls.ConnectionState // once a tlsConn on top of it has shaken hands
	counted *budget
	gentle  atomic.Bool
	closing sync.Once

	strangers atomic.Pointer[limit.Line] // until it has left them
	place     limit.Place
}

func newConn(tcp *net.TCPConn, counted *budget) *conn {
	return &conn{socket: newSocket(tcp), remote: tcp.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), counted: counted}
}

func connOf(c *fasthttp.RequestCtx) *conn {
	if secured, ok := c.Conn().(*tlsConn); ok {
		return secured.plain
	}
	return c.Conn().(*conn)
}

// leaveStrangers keeps the connection from being closed to make room for another.
func (c *conn) leaveStrangers() {
	if line := c.strangers.Load(); line != nil {
		line.Leave(&c.place)
		c.strangers.Store(nil)
	}
}

// closeGently ends the connection after the answer, for a client that may still be sending.
func closeGently(c *fasthttp.RequestCtx) {
	c.SetConnectionClose()
	connOf(c).gentle.Store(true)
}

// sayFarewell refuses, in plain text, a client whose request will not be read.
func (c *conn) sayFarewell(v verdict, message string) {
	c.gentle.Store(true)
	var answer fasthttp.Response
	answer.SetConnectionClose()
	setRefusal(&answer, v, message)
	_, _ = answer.WriteTo(c) // it fits an empty socket's buffer, and a client that has hung up needs none
}

// Close of a gentle connection first takes its input for a moment: closing with unread input resets the connection,
// and the client would lose the answer.
func (c *conn) Close() (err error) {
	c.closing.Do(func() {
		if c.gentle.Load() && c.tcp.CloseWrite() == nil && c.SetReadDeadline(time.Now().Add(farewellTimeout)) == nil {
			c.recv.deadline.catchUp()
			_, _ = io.Copy(io.Discard, c.tcp) // it ends by the deadline at the latest
		}
		c.leaveStrangers()
		c.counted.give(1)
		err = c.tcp.Close()
	})
	return err
}

// tlsConn is TLS on top of a conn.
type tlsConn struct {
	*tls.Conn
	plain *conn
}

// Handshake is called by fasthttp before the first request, under its timeouts.
func (c *tlsConn) Handshake() error {
	err := c.Conn.Handshake()
	if err == nil {
		c.plain.session = new(c.ConnectionState())
	} else if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
		c.plain.sayFarewell(badRequest, "this listener speaks TLS; use https")
	}
	return err
}
