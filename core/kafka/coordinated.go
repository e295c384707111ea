package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/txn"
)

// refusal makes the response to a request that cannot be served.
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

// answers replies to k with a refusal if err is not nil, and reports whether it did.
func (refuse refusal[Req, Resp]) answers(k *kmsgCall, req Req, err error) bool {
	if err != nil {
		k.reply(refuse(req, errcode.Of(err)))
	}
	return err != nil
}

// toGroup passes a request to its group's coordinator, from shard to shard, if the caller may
// do op to the group.
func toGroup[Req kmsg.Request, Resp kmsg.Response](
	op kmsg.ACLOperation,
	groupOf func(Req) string,
	method func(*group.Coordinator, time.Time, group.Client, Req, func(Resp)),
	refuse refusal[Req, Resp],
) handler {
	return toGroupIf(func(who caller, req Req) error { return who.need(onGroup(op), groupOf(req)) }, groupOf, method, refuse)
}

// toGroupIf is toGroup for a request that needs more than one right.
func toGroupIf[Req kmsg.Request, Resp kmsg.Response](
	allow func(caller, Req) error,
	groupOf func(Req) string,
	method func(*group.Coordinator, time.Time, group.Client, Req, func(Resp)),
	refuse refusal[Req, Resp],
) handler {
	return informed(func(who caller, k *kmsgCall, req Req) {
		if refuse.answers(k, req, allow(who, req)) {
			return
		}
		client := who.groupClient()
		coordinator.Ask(k.conn.shard(), who.Groups.For(groupOf(req)),
			func(groups *group.Coordinator, now time.Time, reply func(Resp)) {
				method(groups, now, client, req, reply)
			}, refuse.replyTo(k, req))
	})
}

// askTransaction passes a request to its transaction's coordinator, likewise.
func askTransaction[Req kmsg.Request, Resp kmsg.Response](
	who caller, k *kmsgCall, id string, req Req,
	method func(*txn.Coordinator, time.Time, Req, func(Resp)),
	refuse refusal[Req, Resp],
) {
	coordinator.Ask(k.conn.shard(), who.Transactions.For(id),
		func(transactions *txn.Coordinator, now time.Time, reply func(Resp)) {
			method(transactions, now, req, reply)
		}, refuse.replyTo(k, req))
}

// inTransaction starts a request only for a caller who may do op to its transactional id.
func inTransaction[Req kmsg.Request, Resp kmsg.Response](
	op kmsg.ACLOperation,
	idOf func(Req) string,
	start func(caller, *kmsgCall, Req),
	refuse refusal[Req, Resp],
) handler {
	return informed(func(who caller, k *kmsgCall, req Req) {
		if !refuse.answers(k, req, who.need(onTransaction(op), idOf(req))) {
			start(who, k, req)
		}
	})
}

// awaitIf waits for an answer from the coordinator of id, if allow lets it be asked.
func awaitIf[M coordinator.Machine, Answer any](allow guard, service *coordinator.Service[M], id string, ask coordinator.Op[M, Answer]) (none Answer, err error) {
	if err := allow(id); err != nil {
		return none, err
	}
	return coordinator.Await(service.For(id), ask)
}
