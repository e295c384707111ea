package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var describeTopicPartitionsAPI = api{min: 0, max: 0, serve: unlessOutdated(caughtUp(caller.describeTopicPartitions))}

// maxPartitionsPerPage is Kafka's max.request.partition.size.limit.
const maxPartitionsPerPage = 2000

// describeTopicPartitions is Metadata in pages, in order of topic name.
func (c caller) describeTopicPartitions(req *kmsg.DescribeTopicPartitionsRequest) *kmsg.DescribeTopicPartitionsResponse {
	topics, resp := c.Controller.Directory(), kmsg.NewPtrDescribeTopicPartitionsResponse()
	var names []string
	for _, t := range req.Topics {
		names = append(names, t.Topic)
	}
	var from kmsg.DescribeTopicPartitionsRequestCursor
	if req.Cursor != nil {
		from = *req.Cursor
	}
	if from.Partition < 0 || (req.Cursor != nil && len(names) > 0 && !slices.Contains(names, from.Topic)) {
		for _, name := range names {
			refused := kmsg.NewDescribeTopicPartitionsResponseTopic()
			refused.Topic, refused.ErrorCode = &name, kerr.InvalidRequest.Code
			resp.Topics = append(resp.Topics, refused)
		}
		return resp
	}
	if slices.Sort(names); len(names) == 0 {
		names = topics.Names()
	}
	first, _ := slices.BinarySearch(names, from.Topic)

	room := min(max(int(req.ResponsePartitionLimit), 1), maxPartitionsPerPage)
	for _, name := range slices.Compact(names[first:]) {
		if room == 0 {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		whole := describeNamedTopic(topics, name)
		rest := whole.Partitions
		if name == from.Topic {
			rest = rest[min(int(from.Partition), len(rest)):]
		}
		page := rest[:min(room, len(rest))]
		resp.Topics, room = append(resp.Topics, pageOf(whole, page)), room-len(page)
		if len(page) < len(rest) {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: rest[len(page)].Partition}
			break
		}
	}
	return resp
}

func pageOf(t kmsg.MetadataResponseTopic, partitions []kmsg.MetadataResponseTopicPartition) kmsg.DescribeTopicPartitionsResponseTopic {
	page := kmsg.DescribeTopicPartitionsResponseTopic{
		ErrorCode: t.ErrorCode, Topic: t.Topic, TopicID: t.TopicID, IsInternal: t.IsInternal, AuthorizedOperations: topicOperations,
	}
	for _, p := range partitions {
		page.Partitions = append(page.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: p.Partition, LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
			OfflineReplicas: p.OfflineReplicas, EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{},
		})
	}
	return page
}
