package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// It also needs Read on the group, and the coordinator asks for Read on each topic.
var txnOffsetCommitAPI = api{min: 0, max: 6, serve: inTransaction(opWrite,
	func(req *kmsg.TxnOffsetCommitRequest) string { return req.TransactionalID },
	txnOffsetCommit, refuseTxnOffsetCommit)}

func txnOffsetCommit(who caller, k *kmsgCall, req *kmsg.TxnOffsetCommitRequest) {
	var refuse refusal[*kmsg.TxnOffsetCommitRequest, *kmsg.TxnOffsetCommitResponse] = refuseTxnOffsetCommit
	if !refuse.answers(k, req, who.need(onGroup(opRead), req.Group)) {
		who.Transactions.CommitOffsets(k.conn.shard(), who.groupClient(), req, refuse.replyTo(k, req))
	}
}

func refuseTxnOffsetCommit(req *kmsg.TxnOffsetCommitRequest, code int16) *kmsg.TxnOffsetCommitResponse {
	resp := kmsg.NewPtrTxnOffsetCommitResponse()
	for _, t := range req.Topics {
		topic := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
