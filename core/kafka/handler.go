package kafka

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/netpoll"
)

// maxBlockingPerAPI bounds the answers that are being built, which no budget counts yet.
const maxBlockingPerAPI = 128

// kmsgCall is a call whose request and response kmsg codes.
type kmsgCall struct {
	call
	body    []byte
	pauseMs int32
	// malformed says that the request has no answer, since it ends its connection.
	malformed bool
}

func (k *kmsgCall) writeTo(out *netpoll.Output) {
	if k.malformed {
		return
	}
	r := k.beginResponse(out)
	out.Bytes = append(out.Bytes, k.body...)
	r.end()
}

func (*kmsgCall) release() {}

// encode may run on any goroutine, before complete.
func (k *kmsgCall) encode(resp kmsg.Response) {
	resp.SetVersion(k.version)
	if throttled, ok := resp.(kmsg.SetThrottleResponse); ok {
		throttled.SetThrottle(k.pauseMs)
	}
	k.body = resp.AppendTo(nil)
}

func (k *kmsgCall) reply(resp kmsg.Response) {
	k.encode(resp)
	k.complete()
}

// caller is who sent a request, and what serves it.
type caller struct {
	*Server
	auth.Subject
	listener *Listener
	client   group.Client
	// self is the address under which this client can reach the broker.
	self endpoint
}

// decoded makes a handler of a function that takes the decoded request on the
// connection's shard, and sees to it that the call is replied to.
func decoded[Req kmsg.Request](start func(caller, *kmsgCall, Req)) handler {
	return func(c *conn, req request) error {
		who := caller{
			Server:   c.server,
			Subject:  c.login.subject,
			listener: c.listener,
			client:   group.Client{ID: strings.Clone(req.clientID), Host: c.clientHost},
			self:     c.self,
		}
		// kmsg's byte slices point into their input, and this one is about to be reused.
		body := bytes.Clone(req.body)
		if len(body) > smallMessageBytes {
			k := c.newKmsgCall(req)
			k.decodeElsewhere(body, func(msg kmsg.Request) { start(who, k, msg.(Req)) })
			return nil
		}
		msg, err := req.decode(body)
		if err == nil {
			start(who, c.newKmsgCall(req), msg.(Req))
		}
		return err
	}
}

func (c *conn) newKmsgCall(req request) *kmsgCall {
	c.pause(c.throttle.meter.Spend(0, c.shard().Now()))
	k := &kmsgCall{pauseMs: c.pauseMs()}
	c.enqueue(&k.call, req, k)
	return k
}

func (h header) decode(body []byte) (kmsg.Request, error) {
	msg := h.api.key.Request()
	msg.SetVersion(h.version)
	if err := msg.ReadFrom(body); err != nil {
		return nil, fmt.Errorf("malformed %s request, version %d: %w", h.api.key.Name(), h.version, err)
	}
	return msg, nil
}

// decodeElsewhere spares the shard a large request, and then runs start on it. The connection waits meanwhile.
func (k *kmsgCall) decodeElsewhere(body []byte, start func(kmsg.Request)) {
	var (
		c     = k.conn
		msg   kmsg.Request
		err   error
		spent time.Duration
	)
	k.weigh(decodedExpansion * len(body))
	c.suspend(func() {
		c.server.decoding.Lock()
		defer c.server.decoding.Unlock()
		began := time.Now()
		msg, err = k.decode(body)
		spent = time.Since(began)
	}, func() {
		c.station.memory.callBytes -= k.weightBytes
		k.weightBytes = 0
		c.pause(c.throttle.meter.Spend(spent, c.shard().Now()))
		if err != nil {
			k.malformed = true
			c.refuse(err)
			k.complete()
			return
		}
		start(msg)
	})
}

// suspend runs work off the shard, and then resume on it. No later request starts in between.
func (c *conn) suspend(work, resume func()) {
	c.submitting = true
	c.server.handlers.Add(1)
	c.shard().Background(work, func() {
		defer c.server.handlers.Done()
		c.submitting = false
		c.wake()
		resume()
	})
}

// blocking runs handle on a goroutine, where it may wait for shards and disks. A
// connection has at most one such request at a time.
func blocking[Req kmsg.Request, Resp kmsg.Response](handle func(caller, Req) Resp) handler {
	return decoded(func(who caller, k *kmsgCall, req Req) {
		home := k.conn.shard()
		k.weigh(decodedExpansion * k.heldSize)
		who.handlers.Go(func() {
			shard.DropLabel()
			k.api.running <- struct{}{}
			k.encode(handle(who, req))
			<-k.api.running
			home.Post(k.complete)
		})
	})
}
