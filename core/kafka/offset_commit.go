package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/group"
)

// Commits may overlap: those of one group travel to one shard, in order. The coordinator asks for
// Read on each topic.
var offsetCommitAPI = api{min: 2, max: 10, overlaps: true, serve: toGroup(opRead,
	func(req *kmsg.OffsetCommitRequest) string { return req.Group },
	(*group.Coordinator).OffsetCommit,
	refuseOffsetCommit)}

func refuseOffsetCommit(req *kmsg.OffsetCommitRequest, code int16) *kmsg.OffsetCommitResponse {
	resp := kmsg.NewPtrOffsetCommitResponse()
	for _, t := range req.Topics {
		topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
