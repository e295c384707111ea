package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/group"
)

// It also needs Describe on each topic.
var offsetFetchAPI = api{min: 1, max: 10, serve: blocking(forEach(onGroup(opDescribe), caller.offsetFetch))}

const offsetsByIDFrom = 10

func (c caller) offsetFetch(allow guard, req *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	if req.Version < 8 {
		return singleGroupResponse(req, c.groupOffsets(allow, req, singleGroupRequest(req)))
	}
	resp := kmsg.NewPtrOffsetFetchResponse()
	for _, asked := range distinctBy(req.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }) {
		resp.Groups = append(resp.Groups, c.groupOffsets(allow, req, asked))
	}
	return resp
}

func (c caller) groupOffsets(allow guard, req *kmsg.OffsetFetchRequest, asked kmsg.OffsetFetchRequestGroup) kmsg.OffsetFetchResponseGroup {
	dropRepeatedPartitions(asked.Topics)
	var refused []kmsg.OffsetFetchResponseGroupTopic
	asked.Topics, refused = c.splitHidden(asked.Topics, req.Version >= offsetsByIDFrom)
	offsets, err := awaitIf(allow, c.Groups, asked.Group,
		func(groups *group.Coordinator, now time.Time, reply func(kmsg.OffsetFetchResponseGroup)) {
			groups.OffsetFetch(now, req.Version, req.RequireStable, &asked, reply)
		})
	switch {
	case err != nil:
		return kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: errcode.Of(err)}
	case asked.Topics == nil:
		offsets.Topics = slices.DeleteFunc(offsets.Topics, func(t kmsg.OffsetFetchResponseGroupTopic) bool { return c.hidden(t.Topic) })
	case offsets.ErrorCode == 0:
		offsets.Topics = append(offsets.Topics, refused...)
	}
	return offsets
}

// splitHidden takes out and answers for the topics that the caller may not describe, and for ids
// that have no name to check. It reuses asked.
func (c caller) splitHidden(asked []kmsg.OffsetFetchRequestGroupTopic, byID bool) (rest []kmsg.OffsetFetchRequestGroupTopic, refused []kmsg.OffsetFetchResponseGroupTopic) {
	topics := c.Controller.Directory()
	rest = slices.DeleteFunc(asked, func(t kmsg.OffsetFetchRequestGroupTopic) bool {
		var err error = kerr.UnknownTopicID
		if !byID {
			err = c.need(onTopic(opDescribe), t.Topic)
		} else if topic := topics.ByID[t.TopicID]; topic != nil {
			err = c.need(onTopic(opDescribe), topic.Name)
		}
		if err != nil {
			refused = append(refused, refuseOffsets(t, errcode.Of(err)))
		}
		return err != nil
	})
	return rest, refused
}

func refuseOffsets(asked kmsg.OffsetFetchRequestGroupTopic, code int16) kmsg.OffsetFetchResponseGroupTopic {
	topic := kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topic, TopicID: asked.TopicID}
	for _, index := range asked.Partitions {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
			Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code,
		})
	}
	return topic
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
		for _, t := range singleGroupRequest(req).Topics {
			offsets.Topics = append(offsets.Topics, refuseOffsets(t, offsets.ErrorCode))
		}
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
