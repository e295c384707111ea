package differential

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	offsetsTopic      = "__consumer_offsets"
	transactionsTopic = "__transaction_state"

	maxPartitions = 5
)

// topic is a name, and the topic that has it or last had it.
type topic struct {
	name string
	id   topicID
	ends []int64 // of each partition's log, roughly; none if the topic does not exist
}

func (t *topic) end(index int32) int64 {
	if index < 0 || int(index) >= len(t.ends) {
		return 0
	}
	return t.ends[index]
}

// target is some partitions of a topic, for a request to name.
type target struct {
	*topic
	indexes []int32
}

type partition struct {
	topic *topic
	index int32
}

func (s *sequence) liveTopics() []*topic {
	return slices.DeleteFunc(slices.Clone(s.topics), func(t *topic) bool { return len(t.ends) == 0 })
}

// topicBy finds the topic that a message names in either way.
func (s *sequence) topicBy(name string, id topicID) *topic {
	for _, t := range s.topics {
		if t.name == name || id != (topicID{}) && t.id == id {
			return t
		}
	}
	return new(topic)
}

// badTopic returns one that cannot exist, or that may not exist.
func (s *sequence) badTopic() *topic {
	if s.oneIn(2) {
		return pick(s, s.topics...)
	}
	return &topic{
		name: pick(s, "", ".", "..", s.prefix+"a b", s.prefix+"é", s.prefix+strings.Repeat("x", 250)),
		id:   pick(s, madeUpTopicID, topicID{}),
	}
}

// someTopics picks among those that exist, but for slips.
func (s *sequence) someTopics(most int) []*topic {
	topics := some(s, most, s.liveTopics()...)
	if s.slips() {
		topics = slices.Insert(topics, s.IntN(len(topics)+1), s.badTopic())
	}
	return topics
}

func (s *sequence) someTargets(most int) []target {
	var targets []target
	for _, t := range s.someTopics(most) {
		indexes := some(s, most, []int32{0, 1, 2, 3, 4}[:min(max(len(t.ends), 1), maxPartitions)]...)
		if s.slips() {
			indexes = slices.Insert(indexes, s.IntN(len(indexes)+1), pick(s, -1, int32(len(t.ends)), 99))
		}
		targets = append(targets, target{t, indexes})
	}
	return targets
}

// surveyTopics asks about all of the sequence's names.
func (s *sequence) surveyTopics() kmsg.Request {
	req := &kmsg.MetadataRequest{Version: s.versionIn(kmsg.Metadata, 10, 13)}
	for _, t := range s.topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &t.name})
	}
	return req
}

func (s *sequence) learnTopics(resp *kmsg.MetadataResponse) {
	for _, described := range resp.Topics {
		if described.Topic == nil {
			continue
		}
		t := s.topicBy(*described.Topic, topicID{})
		switch {
		case t.name == "" || described.ErrorCode == kerr.InvalidRequest.Code:
		case resp.Version < 10:
			s.topicsChanged = s.topicsChanged || len(described.Partitions) != len(t.ends)
		case described.ErrorCode != 0:
			t.ends = nil
		case described.TopicID != t.id:
			t.id, t.ends = described.TopicID, make([]int64, len(described.Partitions))
		default:
			t.ends = append(t.ends, make([]int64, max(len(described.Partitions)-len(t.ends), 0))...)
		}
	}
}

func (s *sequence) metadata() kmsg.Request {
	req := &kmsg.MetadataRequest{
		Version: s.version(kmsg.Metadata), AllowAutoTopicCreation: s.oneIn(3),
		IncludeClusterAuthorizedOperations: s.oneIn(2), IncludeTopicAuthorizedOperations: s.oneIn(2),
	}
	if s.oneIn(8) {
		return req
	}
	req.Topics = []kmsg.MetadataRequestTopic{}
	byID := req.Version >= 12 && s.oneIn(3)
	for _, t := range some(s, 3, append(s.topics[:4:4], s.badTopic(), &topic{name: pick(s, offsetsTopic, transactionsTopic)})...) {
		asked := kmsg.MetadataRequestTopic{Topic: &t.name}
		if req.Version >= 10 && mostly(s, byID, !byID) {
			asked = kmsg.MetadataRequestTopic{TopicID: t.id, Topic: mostly(s, nil, &t.name)}
		}
		req.Topics = append(req.Topics, asked)
	}
	return req
}

func (s *sequence) describeTopicPartitions() kmsg.Request {
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 2000}
	topics := some(s, 4, append(s.topics[:4:4], s.badTopic())...)
	if len(topics) == 0 || s.oneIn(8) {
		return req // pages of the whole cluster would depend on other sequences
	}
	for _, t := range topics {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: t.name})
	}
	req.ResponsePartitionLimit = mostly(s, pick[int32](s, 1, 2, 3, 5, 2000), 0, -1, 1<<30)
	if s.oneIn(2) {
		req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{
			Topic: mostly(s, pick(s, topics...), s.badTopic()).name, Partition: mostly(s, s.Int32N(3), -1, 99),
		}
	}
	return req
}

func (s *sequence) createTopics() kmsg.Request {
	req := &kmsg.CreateTopicsRequest{Version: s.version(kmsg.CreateTopics), TimeoutMillis: patienceMs, ValidateOnly: s.oneIn(6)}
	topics := some(s, 3, s.topics...)
	if s.slips() {
		topics = append(topics, pick(s, s.badTopic(), &topic{name: pick(s, offsetsTopic, "__cluster_metadata")}))
	}
	for _, t := range topics {
		asked := kmsg.CreateTopicsRequestTopic{
			Topic:             t.name,
			NumPartitions:     mostly(s, pick[int32](s, -1, 1, 2, 3), 0, -2, 10_001),
			ReplicationFactor: mostly(s, pick[int16](s, -1, 1), 0, -2, 3),
		}
		if s.oneIn(6) {
			asked.NumPartitions, asked.ReplicationFactor = mostly[int32](s, -1, 2), mostly[int16](s, -1, 1)
			for _, index := range s.Perm(1 + s.IntN(3)) {
				asked.ReplicaAssignment = append(asked.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{
					Partition: mostly(s, int32(index), -1, 0, 7), Replicas: s.replicas(),
				})
			}
		}
		if s.oneIn(2) {
			for _, chosen := range s.someSettings() {
				asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: chosen.name, Value: s.valueFor(chosen)})
			}
		}
		req.Topics = append(req.Topics, asked)
	}
	return req
}

func (s *sequence) replicas() []int32 {
	return mostly(s, []int32{nodeID}, nil, []int32{7}, []int32{nodeID, nodeID}, []int32{nodeID, 7})
}

func (s *sequence) createPartitions() kmsg.Request {
	req := &kmsg.CreatePartitionsRequest{Version: s.version(kmsg.CreatePartitions), TimeoutMillis: patienceMs, ValidateOnly: s.oneIn(4)}
	for _, t := range s.someTopics(2) {
		have := int32(len(t.ends))
		asked := kmsg.CreatePartitionsRequestTopic{
			Topic: t.name, Count: mostly(s, min(have+1+s.Int32N(2), maxPartitions), have, have-1, 0, -1, 20_000),
		}
		if s.oneIn(3) {
			asked.Assignment = []kmsg.CreatePartitionsRequestTopicAssignment{}
			for range mostly(s, min(asked.Count-have, 3), 0, 3) {
				asked.Assignment = append(asked.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: s.replicas()})
			}
		}
		req.Topics = append(req.Topics, asked)
	}
	return req
}

func (s *sequence) deleteTopics() kmsg.Request {
	req := &kmsg.DeleteTopicsRequest{Version: s.version(kmsg.DeleteTopics), TimeoutMillis: patienceMs}
	for _, t := range s.someTopics(pick(s, 1, 1, 2)) {
		req.TopicNames = append(req.TopicNames, t.name)
		byName, byID := kmsg.DeleteTopicsRequestTopic{Topic: &t.name}, kmsg.DeleteTopicsRequestTopic{TopicID: t.id}
		req.Topics = append(req.Topics, mostly(s, pick(s, byName, byID),
			kmsg.DeleteTopicsRequestTopic{}, kmsg.DeleteTopicsRequestTopic{Topic: &t.name, TopicID: t.id}))
	}
	return req
}
