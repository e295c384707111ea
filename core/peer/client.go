package peer

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/penstock-io/penstock/core/config"
)

var errClosed = errors.New("this broker is shutting down")

// Client calls other brokers. It is safe for concurrent use.
type Client[Req, Resp any] struct {
	token string
	id    clientID
	tls   *config.PeerSettings // nil: plain text
	calls *callCounts

	running sync.WaitGroup

	mu    sync.Mutex
	links map[string]*link[Req, Resp] // by address; nil once closed
}

// link is one connection, from before it is dialled until it fails.
type link[Req, Resp any] struct {
	alive    context.Context
	fail     context.CancelCauseFunc
	requests chan frame[Req]

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan Resp
}

// NewClient returns a client that dials each broker when it first needs to. It has the TLS settings of own,
// this broker's Server.
func NewClient[Req, Resp any](own *Server, kind Service, token string) *Client[Req, Resp] {
	return &Client[Req, Resp]{token: token, id: newClientID(kind), tls: own.tls, calls: &own.calls, links: make(map[string]*link[Req, Resp])}
}

// Call sends req, which must never change afterwards, to the broker at addr. It
// fails when ctx ends, or sooner if that broker is gone or silent; the next call dials again.
func (c *Client[Req, Resp]) Call(ctx context.Context, addr string, req Req) (resp Resp, err error) {
	c.calls.begun.Add(1)
	c.calls.waiting.Add(1)
	defer c.calls.waiting.Add(-1)
	l, err := c.linkTo(addr)
	if err == nil {
		resp, err = l.call(ctx, req)
	}
	if err != nil {
		c.calls.failed.Add(1)
		return resp, fmt.Errorf("call the broker at %s: %w", addr, err)
	}
	return resp, nil
}

// Close fails the calls in flight, and all later ones.
func (c *Client[Req, Resp]) Close() {
	c.mu.Lock()
	for _, l := range c.links {
		l.fail(errClosed)
	}
	c.links = nil
	c.mu.Unlock()
	c.running.Wait()
}

func (c *Client[Req, Resp]) linkTo(addr string) (*link[Req, Resp], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links == nil {
		return nil, errClosed
	}
	if l := c.links[addr]; l != nil && l.alive.Err() == nil {
		return l, nil
	}
	l := &link[Req, Resp]{requests: make(chan frame[Req], maxCallsInFlight), waiting: make(map[uint64]chan Resp)}
	l.alive, l.fail = context.WithCancelCause(context.Background())
	c.links[addr] = l
	c.running.Go(func() {
		l.fail(c.run(l, addr))
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.links[addr] == l {
			delete(c.links, addr)
		}
	})
	return l, nil
}

// run connects l, and works it until it fails.
func (c *Client[Req, Resp]) run(l *link[Req, Resp], addr string) error {
	dialed, err := (&net.Dialer{Timeout: maxSilence}).DialContext(l.alive, "tcp", addr)
	if err != nil {
		return err
	}
	context.AfterFunc(l.alive, func() { _ = dialed.Close() })
	raw := &socket{Conn: dialed}
	conn, err := secureClient(raw, c.tls, addr)
	if err == nil {
		err = introduce(conn, c.token, c.id)
	}
	if err != nil {
		return fmt.Errorf("handshake: %w", err)
	}
	raw.proved.Store(true)
	c.running.Go(func() { l.fail(l.send(conn)) })
	return l.receive(conn)
}

func (l *link[Req, Resp]) call(ctx context.Context, req Req) (resp Resp, err error) {
	response := make(chan Resp, 1)
	l.mu.Lock()
	l.lastID++
	id := l.lastID
	l.waiting[id] = response
	l.mu.Unlock()
	defer l.claim(id)

	for requests := l.requests; ; {
		select {
		case requests <- frame[Req]{ID: id, Body: req}:
			requests = nil
		case resp = <-response:
			return resp, nil
		case <-ctx.Done():
			return resp, ctx.Err()
		case <-l.alive.Done():
			return resp, context.Cause(l.alive)
		}
	}
}

// claim ends the wait of a call, and returns where its response goes, or nil if it had ended.
func (l *link[Req, Resp]) claim(id uint64) chan<- Resp {
	l.mu.Lock()
	defer l.mu.Unlock()
	response := l.waiting[id]
	delete(l.waiting, id)
	return response
}

func (l *link[Req, Resp]) send(conn net.Conn) error {
	writer := newFrameWriter[Req](conn)
	for {
		select {
		case request := <-l.requests:
			if err := writer.write(request, len(l.requests) > 0); err != nil {
				return err
			}
		case <-l.alive.Done():
			return nil
		}
	}
}

func (l *link[Req, Resp]) receive(conn net.Conn) error {
	for decoder := gob.NewDecoder(conn); ; {
		if err := conn.SetReadDeadline(time.Now().Add(maxSilence)); err != nil {
			return err
		}
		var response frame[Resp]
		if err := decoder.Decode(&response); err != nil {
			return err
		}
		if to := l.claim(response.ID); to != nil {
			to <- response.Body
		}
	}
}
