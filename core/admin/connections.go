package admin

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"

	"github.com/penstock-io/penstock/core/limit"
)

// connections bounds a server's connections. A new one takes the place of the one that has gone longest without a
// request, so that those who connect and say nothing cannot keep a probe out.
type connections struct {
	most int

	mu   sync.Mutex
	open map[net.Conn]*limit.Place
	idle limit.Line
}

func newConnections(most int) *connections {
	return &connections{most: most, open: map[net.Conn]*limit.Place{}}
}

// track is an http.Server's ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == http.StateNew {
		c.open[conn] = new(limit.Place)
	}
	place := c.open[conn]
	if place == nil {
		return // it was dropped
	}
	switch c.idle.Leave(place); state {
	case http.StateNew, http.StateIdle:
		c.idle.Join(place, func() { c.drop(conn) })
	case http.StateClosed, http.StateHijacked:
		delete(c.open, conn)
	}
	if len(c.open) > c.most {
		c.idle.DismissOldest()
	}
}

func (c *connections) drop(conn net.Conn) {
	delete(c.open, conn)
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn() // its own Close may wait for the client
	}
	_ = conn.Close() // its goroutine hears of it, and ends
}
