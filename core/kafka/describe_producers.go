package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
)

var describeProducersAPI = api{min: 0, max: 0, serve: blocking(forEach(onTopic(opRead), caller.describeProducers))}

type activeProducer = kmsg.DescribeProducersResponseTopicPartitionActiveProducer

func (c caller) describeProducers(allow guard, req *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	resp := kmsg.NewPtrDescribeProducersResponse()
	for _, t := range req.Topics {
		topic := kmsg.DescribeProducersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			active, err := c.activeProducers(allow, t.Topic, index)
			topic.Partitions = append(topic.Partitions, kmsg.DescribeProducersResponseTopicPartition{
				Partition: index, ActiveProducers: active, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (s *Server) activeProducers(allow guard, topic string, index int32) (active []activeProducer, err error) {
	if err := cluster.CheckTopicName(topic); err != nil {
		return nil, err
	}
	p, err := s.allowedPartition(allow, topic, index)
	if err != nil {
		return nil, err
	}
	producers, err := p.Producers()
	for _, producer := range producers {
		active = append(active, activeProducer{
			ProducerID: producer.ID, ProducerEpoch: int32(producer.Epoch), LastSequence: producer.LastSequence,
			LastTimestamp: producer.LastTimestampMs, CoordinatorEpoch: producer.CoordinatorEpoch,
			CurrentTxnStartOffset: producer.TransactionStart,
		})
	}
	return active, err
}
