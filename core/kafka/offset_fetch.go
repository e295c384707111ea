package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/group"
)

var offsetFetchAPI = api{min: 1, max: 10, serve: blocking(caller.offsetFetch)}

func (c caller) offsetFetch(req *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	if req.Version < 8 {
		return singleGroupResponse(req, c.groupOffsets(req, singleGroupRequest(req)))
	}
	resp := kmsg.NewPtrOffsetFetchResponse()
	for _, asked := range distinctBy(req.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }) {
		resp.Groups = append(resp.Groups, c.groupOffsets(req, asked))
	}
	return resp
}

func (s *Server) groupOffsets(req *kmsg.OffsetFetchRequest, asked kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup {
	dropRepeatedPartitions(asked.Topics)
	offsets, err := coordinator.Await(s.Groups.For(asked.Group),
		func(groups *group.Coordinator, now time.Time, reply func(kmsg.OffsetFetchResponseGroup)) {
			groups.OffsetFetch(now, req.Version, req.RequireStable, &asked, reply)
		})
	if err != nil {
		return kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: errcode.Of(err)}
	}
	return offsets
}

// dropRepeatedPartitions keeps a short request from asking for a huge answer.
func dropRepeatedPartitions(topics []kmsg.OffsetFetchRequestGroupTopic) {
	seen := make(map[topicRef]map[int32]bool)
	for i, t := range topics {
		ref := topicRef{name: t.Topic, id: t.TopicID}
		if seen[ref] == nil {
			seen[ref] = make(map[int32]bool)
		}
		topics[i].Partitions = slices.DeleteFunc(t.Partitions, alreadyIn(seen[ref]))
	}
}

// singleGroupRequest restates a request from before version 8, which has one group.
func singleGroupRequest(req *kmsg.OffsetFetchRequest) kmsg.OffsetFetchRequestGroup {
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group = req.Group
	if req.Topics != nil {
		asked.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
	}
	for i, t := range req.Topics {
		asked.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
	}
	return asked
}

func singleGroupResponse(req *kmsg.OffsetFetchRequest, offsets kmsg.OffsetFetchResponseGroup) *kmsg.OffsetFetchResponse {
	resp := &kmsg.OffsetFetchResponse{ErrorCode: offsets.ErrorCode}
	if req.Version < 2 && offsets.ErrorCode != 0 {
		// Version 1 has no place for the group's error but its partitions.
		for _, t := range req.Topics {
			topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
			for _, index := range t.Partitions {
				topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition{
					Partition: index, Offset: -1, Metadata: new(""), ErrorCode: offsets.ErrorCode,
				})
			}
			resp.Topics = append(resp.Topics, topic)
		}
		return resp
	}
	for _, t := range offsets.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
