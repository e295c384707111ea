package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

var describeTopicPartitionsAPI = api{min: 0, max: 0, serve: unlessOutdated(caughtUp(forEach(onTopic(opDescribe), caller.describeTopicPartitions)))}

// maxPartitionsPerPage is Kafka's max.request.partition.size.limit.
const maxPartitionsPerPage = 2000

// describeTopicPartitions is Metadata in pages, in order of topic name.
func (c caller) describeTopicPartitions(allow guard, req *kmsg.DescribeTopicPartitionsRequest) *kmsg.DescribeTopicPartitionsResponse {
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
			resp.Topics = append(resp.Topics, refusedPage(name, kerr.InvalidRequest))
		}
		return resp
	}
	if slices.Sort(names); len(names) == 0 {
		names = topics.Names()
	}
	first, _ := slices.BinarySearch(names, from.Topic)
	var refused []kmsg.DescribeTopicPartitionsResponseTopic
	names = slices.DeleteFunc(slices.Compact(slices.Clone(names[first:])), func(name string) bool {
		err := allow(name)
		if err != nil && len(req.Topics) > 0 {
			refused = append(refused, refusedPage(name, err))
		}
		return err != nil
	})

	room := min(max(int(req.ResponsePartitionLimit), 1), maxPartitionsPerPage)
	for _, name := range names {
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
		resp.Topics, room = append(resp.Topics, c.pageOf(whole, page)), room-len(page)
		if len(page) < len(rest) {
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: rest[len(page)].Partition}
			break
		}
	}
	resp.Topics = append(resp.Topics, refused...)
	return resp
}

func refusedPage(name string, err error) kmsg.DescribeTopicPartitionsResponseTopic {
	return kmsg.DescribeTopicPartitionsResponseTopic{Topic: &name, ErrorCode: errcode.Of(err), AuthorizedOperations: operationsNotAsked}
}

func (c caller) pageOf(t kmsg.MetadataResponseTopic, partitions []kmsg.MetadataResponseTopicPartition) kmsg.DescribeTopicPartitionsResponseTopic {
	page := kmsg.DescribeTopicPartitionsResponseTopic{
		ErrorCode: t.ErrorCode, Topic: t.Topic, TopicID: t.TopicID, IsInternal: t.IsInternal,
		AuthorizedOperations: c.Operations(kmsg.ACLResourceTypeTopic, *t.Topic),
	}
	for _, p := range partitions {
		page.Partitions = append(page.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: p.Partition, LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
			OfflineReplicas: p.OfflineReplicas, EligibleLeaderReplicas: []int32{}, LastKnownELR: []int32{},
		})
	}
	return page
}
