package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
)

// In a cluster, a client may have heard of a topic before this broker has. Produce
// and Fetch call it unknown, and their clients try again. Other APIs catch up first.

var errOutdated = errors.New("this broker has been replaced, and cannot find out by which")

// unlessOutdated hangs up rather than direct a client by a directory that is known to be wrong.
// The client then asks another broker. It must be a reset: franz-go takes an orderly close at a
// connection's first request for a missing login, and fails its records.
func unlessOutdated(serve handler) handler {
	return func(c *conn, req request) error {
		if c.server.Controller.Outdated() {
			c.sock.ResetOnClose()
			c.finish(errOutdated)
			return nil
		}
		return serve(c, req)
	}
}

// caughtUp is blocking for administration, which sees every change that another broker has acknowledged.
func caughtUp[Req kmsg.Request, Resp kmsg.Response](handle func(caller, Req) Resp) handler {
	return blocking(func(who caller, req Req) Resp {
		who.Controller.CatchUp()
		return handle(who, req)
	})
}

// informed is decoded for a coordinator's requests. One that names an unknown
// partition waits, and its connection with it, until the directory has caught up.
func informed[Req kmsg.Request](start func(caller, *kmsgCall, Req)) handler {
	return decoded(func(who caller, k *kmsgCall, req Req) {
		if !who.Controller.Clustered() || !namesUnknown(req, who.Controller.Directory()) {
			start(who, k, req)
			return
		}
		k.conn.suspend(who.Controller.CatchUp, func() { start(who, k, req) })
	})
}

func namesUnknown(req kmsg.Request, topics *cluster.Directory) bool {
	// A request has a name or an id, depending on its version.
	lacks := func(name string, id [16]byte, index int32) bool {
		ref := topicRef{byID: name == "", id: id, name: name}
		return ref.lookup(topics).Partition(index) == nil
	}
	switch req := req.(type) {
	case *kmsg.OffsetCommitRequest:
		return slices.ContainsFunc(req.Topics, func(t kmsg.OffsetCommitRequestTopic) bool {
			return slices.ContainsFunc(t.Partitions, func(p kmsg.OffsetCommitRequestTopicPartition) bool {
				return lacks(t.Topic, t.TopicID, p.Partition)
			})
		})
	case *kmsg.TxnOffsetCommitRequest:
		return slices.ContainsFunc(req.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) bool {
			return slices.ContainsFunc(t.Partitions, func(p kmsg.TxnOffsetCommitRequestTopicPartition) bool {
				return lacks(t.Topic, t.TopicID, p.Partition)
			})
		})
	case *kmsg.AddPartitionsToTxnRequest:
		return slices.ContainsFunc(req.Topics, func(t kmsg.AddPartitionsToTxnRequestTopic) bool {
			return slices.ContainsFunc(t.Partitions, func(index int32) bool { return lacks(t.Topic, [16]byte{}, index) })
		})
	default:
		return false
	}
}
