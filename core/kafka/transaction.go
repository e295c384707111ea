package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/txn"
)

// The three APIs with which a producer builds and ends a transaction are the
// coordinator's alone.

// From version 4 this API is one between Kafka's brokers.
var addPartitionsToTxnAPI = api{min: 0, max: 3, serve: toTransaction(
	func(req *kmsg.AddPartitionsToTxnRequest) string { return req.TransactionalID },
	(*txn.Coordinator).AddPartitionsToTxn,
	refuseAddPartitions)}

var addOffsetsToTxnAPI = api{min: 0, max: 4, serve: decoded(addOffsetsToTxn)}

var endTxnAPI = api{min: 0, max: 5, serve: toTransaction(
	func(req *kmsg.EndTxnRequest) string { return req.TransactionalID },
	(*txn.Coordinator).EndTxn,
	func(_ *kmsg.EndTxnRequest, code int16) *kmsg.EndTxnResponse {
		return &kmsg.EndTxnResponse{ErrorCode: code, ProducerID: -1, ProducerEpoch: -1}
	})}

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
	offsets := txn.Partition{Topic: cluster.OffsetsTopic, Index: int32(who.Groups.PartitionFor(req.Group))}
	coordinator.Ask(k.conn.shard(), who.Transactions.For(req.TransactionalID),
		func(transactions *txn.Coordinator, now time.Time, reply func(*kmsg.AddOffsetsToTxnResponse)) {
			transactions.AddOffsetsToTxn(now, req, offsets, reply)
		},
		func(resp *kmsg.AddOffsetsToTxnResponse, err error) {
			if err != nil {
				resp = &kmsg.AddOffsetsToTxnResponse{ErrorCode: errcode.Of(err)}
			}
			k.reply(resp)
		})
}
