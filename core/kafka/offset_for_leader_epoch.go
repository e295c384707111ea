package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

var offsetForLeaderEpochAPI = api{min: 2, max: 4, serve: blocking(forEach(onTopic(opDescribe).orOnCluster(opClusterAction), caller.offsetForLeaderEpoch))}

func (c caller) offsetForLeaderEpoch(allow guard, req *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, t := range req.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			answer := kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: asked.Partition, LeaderEpoch: -1, EndOffset: -1}
			p, err := c.allowedPartition(allow, t.Topic, asked.Partition)
			if err == nil {
				answer.LeaderEpoch, answer.EndOffset, err = p.EpochEnd(asked.CurrentLeaderEpoch, asked.LeaderEpoch)
			}
			answer.ErrorCode = errcode.Of(err)
			topic.Partitions = append(topic.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
