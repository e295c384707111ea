package admin

import (
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// connections bounds a server's connections. A new one takes the place of the one that has gone longest without a
// request, so that those who connect and say nothing cannot keep a probe out.
type connections struct {
	limit int

	mu      sync.Mutex
	open    map[net.Conn]struct{}
	waiting []net.Conn // the open ones that are not being served, oldest first
}

func newConnections(limit int) *connections {
	return &connections{limit: limit, open: map[net.Conn]struct{}{}}
}

// track is an http.Server's ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, open := c.open[conn]; !open && state != http.StateNew {
		return // it was dropped
	}
	c.waiting = slices.DeleteFunc(c.waiting, func(other net.Conn) bool { return other == conn })
	switch state {
	case http.StateNew, http.StateIdle:
		c.open[conn], c.waiting = struct{}{}, append(c.waiting, conn)
	case http.StateClosed, http.StateHijacked:
		delete(c.open, conn)
	}
	if len(c.open) > c.limit {
		c.dropOldest()
	}
}

func (c *connections) dropOldest() {
	oldest := c.waiting[0]
	c.waiting = slices.Delete(c.waiting, 0, 1)
	delete(c.open, oldest)
	if secured, ok := oldest.(*tls.Conn); ok {
		oldest = secured.NetConn() // its own Close may wait for the client
	}
	_ = oldest.Close() // its goroutine hears of it, and ends
}
