package kafka

import (
	"bytes"
	"fmt"
	"strings"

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
}

func (k *kmsgCall) writeTo(out *netpoll.Output) {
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
		msg := req.api.key.Request()
		msg.SetVersion(req.version)
		// kmsg's byte slices point into their input, and this one is about to be reused.
		if err := msg.ReadFrom(bytes.Clone(req.body)); err != nil {
			return fmt.Errorf("malformed %s request, version %d: %w", req.api.key.Name(), req.version, err)
		}
		who := caller{
			Server:   c.server,
			Subject:  c.login.subject,
			listener: c.listener,
			client:   group.Client{ID: strings.Clone(req.clientID), Host: c.clientHost},
			self:     c.self,
		}
		c.pause(c.throttle.meter.Spend(0, c.shard().Now()))
		k := &kmsgCall{pauseMs: c.pauseMs()}
		c.enqueue(&k.call, req, k)
		start(who, k, msg.(Req))
		return nil
	}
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
