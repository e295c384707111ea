package kafka

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/txn"
)

// The three APIs with which a producer builds and ends a transaction are the
// coordinator's alone.

// From version 4 this API is one between Kafka's brokers. It also needs Write on each topic.
var addPartitionsToTxnAPI = api{min: 0, max: 3, serve: inTransaction(opWrite,
	func(req *kmsg.AddPartitionsToTxnRequest) string { return req.TransactionalID },
	addPartitionsToTxn, refuseAddPartitions)}

// It also needs Read on the group.
var addOffsetsToTxnAPI = api{min: 0, max: 4, serve: inTransaction(opWrite,
	func(req *kmsg.AddOffsetsToTxnRequest) string { return req.TransactionalID },
	addOffsetsToTxn, refuseAddOffsets)}

var endTxnAPI = api{min: 0, max: 5, serve: inTransaction(opWrite,
	func(req *kmsg.EndTxnRequest) string { return req.TransactionalID },
	endTxn, refuseEndTxn)}

// addPartitionsToTxn adds none if one is forbidden.
func addPartitionsToTxn(who caller, k *kmsgCall, req *kmsg.AddPartitionsToTxnRequest) {
	forbidden := func(topic string) bool { return who.need(onTopic(opWrite), topic) != nil }
	if !slices.ContainsFunc(req.Topics, func(t kmsg.AddPartitionsToTxnRequestTopic) bool { return len(t.Partitions) > 0 && forbidden(t.Topic) }) {
		askTransaction(who, k, req.TransactionalID, req, (*txn.Coordinator).AddPartitionsToTxn, refuseAddPartitions)
		return
	}
	resp := refuseAddPartitions(req, kerr.TopicAuthorizationFailed.Code)
	for _, t := range resp.Topics {
		if forbidden(t.Topic) || cluster.IsInternal(t.Topic) {
			continue
		}
		for i, p := range t.Partitions {
			_, missing := who.partition(t.Topic, p.Partition)
			t.Partitions[i].ErrorCode = cmp.Or(errcode.Of(missing), kerr.OperationNotAttempted.Code)
		}
	}
	k.reply(resp)
}

func refuseAddPartitions(req *kmsg.AddPartitionsToTxnRequest, code int16) *kmsg.AddPartitionsToTxnResponse {
	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	for _, t := range req.Topics {
		topic := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: code})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func addOffsetsToTxn(who caller, k *kmsgCall, req *kmsg.AddOffsetsToTxnRequest) {
	if err := who.need(onGroup(opRead), req.Group); err != nil {
		k.reply(refuseAddOffsets(req, errcode.Of(err)))
		return
	}
	offsets := txn.Partition{Topic: cluster.OffsetsTopic, Index: int32(who.Groups.PartitionFor(req.Group))}
	askTransaction(who, k, req.TransactionalID, req,
		func(transactions *txn.Coordinator, now time.Time, req *kmsg.AddOffsetsToTxnRequest, reply func(*kmsg.AddOffsetsToTxnResponse)) {
			transactions.AddOffsetsToTxn(now, req, offsets, reply)
		}, refuseAddOffsets)
}

func refuseAddOffsets(_ *kmsg.AddOffsetsToTxnRequest, code int16) *kmsg.AddOffsetsToTxnResponse {
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: code}
}

func endTxn(who caller, k *kmsgCall, req *kmsg.EndTxnRequest) {
	askTransaction(who, k, req.TransactionalID, req, (*txn.Coordinator).EndTxn, refuseEndTxn)
}

func refuseEndTxn(_ *kmsg.EndTxnRequest, code int16) *kmsg.EndTxnResponse {
	return &kmsg.EndTxnResponse{ErrorCode: code, ProducerID: -1, ProducerEpoch: -1}
}
