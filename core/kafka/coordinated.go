package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/txn"
)

// refusal makes the response to a request that its coordinator cannot serve.
type refusal[Req kmsg.Request, Resp kmsg.Response] func(req Req, code int16) Resp

// replyTo returns a function that replies to k with a coordinator's answer.
func (refuse refusal[Req, Resp]) replyTo(k *kmsgCall, req Req) func(Resp, error) {
	return func(resp Resp, err error) {
		if err != nil {
			resp = refuse(req, errcode.Of(err))
		}
		k.reply(resp)
	}
}

// toGroup passes a request to its group's coordinator, from shard to shard.
func toGroup[Req kmsg.Request, Resp kmsg.Response](
	groupOf func(Req) string,
	method func(*group.Coordinator, time.Time, group.Client, Req, func(Resp)),
	refuse refusal[Req, Resp],
) handler {
	return informed(func(who caller, k *kmsgCall, req Req) {
		coordinator.Ask(k.conn.shard(), who.Groups.For(groupOf(req)),
			func(groups *group.Coordinator, now time.Time, reply func(Resp)) {
				method(groups, now, who.client, req, reply)
			}, refuse.replyTo(k, req))
	})
}

// toTransaction passes a request to its transaction's coordinator, likewise.
func toTransaction[Req kmsg.Request, Resp kmsg.Response](
	idOf func(Req) string,
	method func(*txn.Coordinator, time.Time, Req, func(Resp)),
	refuse refusal[Req, Resp],
) handler {
	return informed(func(who caller, k *kmsgCall, req Req) {
		coordinator.Ask(k.conn.shard(), who.Transactions.For(idOf(req)),
			func(transactions *txn.Coordinator, now time.Time, reply func(Resp)) {
				method(transactions, now, req, reply)
			}, refuse.replyTo(k, req))
	})
}
