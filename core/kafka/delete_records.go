package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
)

var deleteRecordsAPI = api{min: 0, max: 2, serve: blocking(forEach(onTopic(opDelete), caller.deleteRecords))}

func (c caller) deleteRecords(allow guard, req *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	type askedPartition = kmsg.DeleteRecordsRequestTopicPartition
	topics := mergeTopics(req.Topics,
		func(t *kmsg.DeleteRecordsRequestTopic) (string, *[]askedPartition) { return t.Topic, &t.Partitions },
		func(p askedPartition) int32 { return p.Partition })
	resp := kmsg.NewPtrDeleteRecordsResponse()
	for _, t := range topics {
		topic := kmsg.DeleteRecordsResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			start, err := c.deleteRecordsOf(allow, t.Topic, asked)
			topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: asked.Partition, LowWatermark: start, ErrorCode: errcode.Of(err),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (s *Server) deleteRecordsOf(allow guard, topic string, asked kmsg.DeleteRecordsRequestTopicPartition) (start int64, err error) {
	p, err := s.allowedPartition(allow, topic, asked.Partition)
	switch {
	case err != nil:
		return -1, err
	case cluster.IsInternal(topic):
		return -1, kerr.InvalidTopicException
	}
	return p.DeleteRecords(asked.Offset)
}
