package kafka

import (
	"errors"
	"time"

	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/core/timers"
	"github.com/penstock-io/penstock/netpoll"
)

// A connection at one of its bounds is not read from until it is below it again.
const (
	maxCallsInFlight = 256
	maxBytesInFlight = 4 << 20
	maxUnsentBytes   = 256 << 10
)

// One connection's share of a turn of the loop.
const (
	readsPerTurn    = 4
	requestsPerTurn = 256
)

// conn is one client connection. Its requests take effect in the order they
// arrived, and are answered in that order. It belongs to one station at a time.
type conn struct {
	shard.Link

	server     *Server
	listener   *Listener
	sock       *netpoll.Conn
	station    *station
	self       endpoint
	clientHost string

	first, last   *call // unanswered, oldest first
	callsInFlight int
	bytesInFlight int

	login    login
	throttle throttle
	fetcher  *fetcher
	affinity affinity
	progress progress
	holdEnd  timers.Timer

	turn            time.Time // of the loop, in which it has had:
	reads, requests int

	lastActive time.Time
	submitting bool  // the newest request starts over several turns, and nothing may overtake it
	holding    bool  // its latest write was put off
	starved    bool  // it waits for memory
	scheduled  bool  // it is queued on the shard, or running
	finishing  error // why it takes no more requests, or nil
	closed     bool
}

func newConn(server *Server, l *Listener, sock *netpoll.Conn) *conn {
	// The slash is how Kafka's tools show a client's host.
	c := &conn{server: server, listener: l, sock: sock, self: l.advertised, clientHost: "/" + sock.Remote.Addr().String()}
	c.holdEnd.Fire = func(time.Time) { c.wake() }
	if c.self.host == "" {
		c.self = endpoint{host: sock.Local.Addr().String(), port: int32(sock.Local.Port())}
	}
	return c
}

func (c *conn) shard() *shard.Shard { return c.station.shard }

// arrive makes st the connection's home.
func (c *conn) arrive(st *station) {
	c.station, c.lastActive, c.progress.at = st, st.shard.Now(), st.shard.Now()
	c.fetcher.enter(st)
	st.memory.tlsBytes += c.sock.TLSBytes()
	st.conns[c] = struct{}{}
	st.shard.Metrics.Connections.Add(1)
	if err := c.sock.Attach(st.shard.Poller(), c.wake); err != nil {
		c.close(err)
	} else if st.draining {
		c.close(errShuttingDown)
	} else if !c.login.known {
		st.awaitLogin(c)
	}
}

func (c *conn) leave() {
	delete(c.station.conns, c)
	c.fetcher.leave()
	c.station.memory.tlsBytes -= c.sock.TLSBytes()
	c.shard().Disarm(&c.throttle.timer)
	c.shard().Disarm(&c.holdEnd)
	c.shard().Metrics.Connections.Add(-1)
}

// wake has the connection served later in this turn.
func (c *conn) wake() {
	if !c.scheduled {
		c.scheduled = true
		c.shard().Defer(c)
	}
}

// Run sends the answers that are ready and starts the requests that may start.
func (c *conn) Run(s *shard.Shard) {
	var began time.Time
	if c.throttle.meter.Timed() {
		began = time.Now()
	}
	if c.sock.HeldBytes() == 0 {
		c.progress.at = s.Now()
	}
	more := false
	if !c.closed {
		more = c.takeRequests()
	}
	c.collectAnswers()
	if !c.closed && c.sock.PendingBytes() > 0 && !c.holdsAnswers() {
		wasFull := c.sock.PendingBytes() >= maxUnsentBytes
		c.flush()
		more = more || (wasFull && c.sock.PendingBytes() == 0)
	}
	if !began.IsZero() {
		c.spendSince(began)
	}

	idle := c.first == nil && c.sock.PendingBytes() == 0
	switch {
	case c.closed:
	case c.finishing != nil && idle:
		c.close(c.finishing)
	case c.affinity.destination != nil && idle && !c.starved && !c.throttle.timer.Running():
		c.move()
		return
	case more:
		s.Yield(c)
		return
	}
	c.scheduled = false
}

// takeRequests reports whether it stopped only because its turn was up.
func (c *conn) takeRequests() bool {
	if now := c.shard().Now(); !now.Equal(c.turn) {
		c.turn, c.reads, c.requests = now, 0, 0
	}
	for c.requests < requestsPerTurn {
		c.collectAnswers()
		if c.sock.HungUp() {
			c.hurry()
		}
		if !c.hasRoom() {
			return false
		}
		frame, want, err := c.frameLimits().next(c.sock.Unread())
		if frame != nil {
			var started bool
			if started, err = c.start(frame); !started && err == nil {
				return false
			}
			c.requests++
		}
		switch {
		case err != nil:
			c.refuse(err)
			return false
		case frame != nil:
		case !c.sock.Readable(want):
			return false
		case c.reads == readsPerTurn:
			return true
		case !c.mayRead(want):
			return false
		default:
			c.reads++
			c.fill(want)
		}
	}
	return true
}

func (c *conn) hasRoom() bool {
	return !c.closed && c.finishing == nil && !c.submitting && c.affinity.destination == nil && !c.throttle.timer.Running() &&
		c.callsInFlight < maxCallsInFlight && c.bytesInFlight < maxBytesInFlight &&
		c.sock.PendingBytes() < maxUnsentBytes
}

func (c *conn) frameLimits() frameLimits {
	if c.login.known {
		return c.server.frames
	}
	return strangerFrames
}

// start begins the request in frame, unless it must wait for earlier ones.
func (c *conn) start(frame []byte) (started bool, err error) {
	if c.login.unframed {
		c.startUnframedStep(frame)
		c.sock.Consume(sizeBytes + len(frame))
		return true, nil
	}
	req, err := c.server.apis.parseHeader(frame)
	if err != nil {
		return false, err
	}
	if c.last != nil && (c.last.api != req.api || !req.api.overlaps) || !c.mayDecode() {
		return false, nil
	}
	s := c.shard()
	if err := c.login.admit(req.api, s.NowMs()); err != nil {
		return false, err
	}
	if !req.api.beforeLogin {
		c.server.Quotas.Refresh(&c.throttle.meter, c.login.subject.Name(), req.clientID, s.Now())
	}
	if c.putOff(req.api.key) {
		return false, nil
	}
	s.Metrics.Requests[req.api.key].Add(1)
	err = req.api.serve(c, req)
	c.sock.Consume(sizeBytes + len(frame))
	return true, err
}

// refuse ends the connection over a request that cannot be understood.
func (c *conn) refuse(cause error) {
	c.shard().Metrics.MalformedRequests.Add(1)
	c.server.complain("closing a connection after a bad request", c.sock.Remote, cause)
	c.finish(cause)
}

// finish closes the connection once its earlier requests are answered.
func (c *conn) finish(cause error) {
	if c.finishing == nil {
		c.finishing = cause
		c.hurry()
	}
}

// hurry ends a long poll that nobody is left to wait for.
func (c *conn) hurry() {
	if c.fetcher != nil && c.first == &c.fetcher.call {
		c.fetcher.fetch.Hurry()
	}
}

// close drops the socket. Calls in flight still complete, and are discarded.
func (c *conn) close(cause error) {
	if c.closed {
		return
	}
	c.closed = true
	c.hurry()
	c.leave()
	c.server.Logger.Debug("connection closed", "client", c.sock.Remote, "cause", errors.Join(cause, c.sock.Close()))
	c.server.forget(c)
}
