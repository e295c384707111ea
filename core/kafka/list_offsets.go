package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/shard"
)

var listOffsetsAPI = api{min: 1, max: 11, serve: blocking(forEach(onTopic(opDescribe), caller.listOffsets))}

// Negative timestamps ask for something other than a time.
const (
	latestOffset          = -1
	earliestOffset        = -2
	maxTimestampOffset    = -3
	earliestLocalOffset   = -4
	latestTieredOffset    = -5
	earliestPendingUpload = -6
)

// specialTimestampFrom gives the version that introduced each of those.
var specialTimestampFrom = map[int64]int16{
	latestOffset: 1, earliestOffset: 1, maxTimestampOffset: 7,
	earliestLocalOffset: 8, latestTieredOffset: 9, earliestPendingUpload: 11,
}

type topicPartition struct {
	topic string
	index int32
}

func (c caller) listOffsets(allow guard, req *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	asked := make(map[topicPartition]int)
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			asked[topicPartition{t.Topic, p.Partition}]++
		}
	}
	type askedPartition = kmsg.ListOffsetsRequestTopicPartition
	topics := mergeTopics(req.Topics,
		func(t *kmsg.ListOffsetsRequestTopic) (string, *[]askedPartition) { return t.Topic, &t.Partitions },
		func(p askedPartition) int32 { return p.Partition })
	resp := kmsg.NewPtrListOffsetsResponse()
	for _, t := range topics {
		topic, forbidden := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}, allow(t.Topic)
		for _, p := range t.Partitions {
			found, err := shard.Nowhere, cmp.Or(forbidden, error(kerr.InvalidRequest))
			if forbidden == nil && asked[topicPartition{t.Topic, p.Partition}] == 1 {
				found, err = c.findOffset(req, t.Topic, p)
			}
			if err != nil {
				found = shard.Nowhere
			}
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: errcode.Of(err),
				Offset: found.Offset, Timestamp: found.TimestampMs, LeaderEpoch: found.LeaderEpoch,
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (s *Server) findOffset(req *kmsg.ListOffsetsRequest, topic string, asked kmsg.ListOffsetsRequestTopicPartition) (shard.Position, error) {
	if from, special := specialTimestampFrom[asked.Timestamp]; asked.Timestamp < 0 && (!special || req.Version < from) {
		return shard.Nowhere, kerr.UnsupportedVersion
	}
	p, err := s.partition(topic, asked.Partition)
	if err != nil {
		return shard.Nowhere, err
	}
	epoch, committedOnly := asked.CurrentLeaderEpoch, req.IsolationLevel != readUncommitted
	switch asked.Timestamp {
	case latestOffset:
		return p.Latest(epoch, committedOnly)
	case earliestOffset:
		return p.Earliest(epoch)
	case earliestLocalOffset:
		return p.EarliestLocal(epoch)
	case latestTieredOffset:
		return p.LatestStored(epoch)
	case earliestPendingUpload:
		return p.EarliestUnstored(epoch)
	case maxTimestampOffset:
		return p.MaxTime(epoch, committedOnly)
	default:
		return p.FindTime(epoch, committedOnly, asked.Timestamp)
	}
}
