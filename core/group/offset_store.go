package group

import "strings"

// committedOffset is a group's position in one partition.
type committedOffset struct {
	offset      int64
	leaderEpoch int32
	metadata    string
	topicID     [16]byte // zero in a record from before version 4
	commitMs    int64
	expireMs    int64 // noExpiry unless the commit asked for its own retention
}

// belongsTo tells an offset in topic from one in an earlier topic of the same name.
func (o *committedOffset) belongsTo(topic Topic) bool {
	return topicRef{topic.Name, o.topicID}.is(topic)
}

// topicRef names the topic that an offset was committed for.
type topicRef struct {
	name string
	id   [16]byte
}

func (r topicRef) is(topic Topic) bool {
	return r.id == topic.ID || r.id == [16]byte{}
}

type (
	partitionOffsets map[int32]committedOffset
	groupOffsets     map[string]partitionOffsets // by topic name
)

// offsetStore holds the committed offsets of all groups. It stands apart from the groups because
// offsets have records of their own, and mean the same whatever protocol a group speaks.
type offsetStore struct {
	byGroup map[string]groupOffsets // no inner map is empty
	// perTopic counts offsets, so that a change of topics is checked without visiting every group.
	perTopic map[topicRef]*int
}

func newOffsetStore() offsetStore {
	return offsetStore{byGroup: make(map[string]groupOffsets), perTopic: make(map[topicRef]*int)}
}

// put stores an offset. It copies the strings that it keeps, and allocates nothing when only the
// position has changed.
func (s *offsetStore) put(group, topic string, partition int32, offset committedOffset) {
	topics := s.byGroup[group]
	if topics == nil {
		topics = make(groupOffsets)
		s.byGroup[strings.Clone(group)] = topics
	}
	partitions := topics[topic]
	if partitions == nil {
		partitions = make(partitionOffsets)
		topics[strings.Clone(topic)] = partitions
	}

	old, existed := partitions[partition]
	if offset.metadata == old.metadata {
		offset.metadata = old.metadata
	} else {
		offset.metadata = strings.Clone(offset.metadata)
	}
	partitions[partition] = offset

	if !existed || old.topicID != offset.topicID {
		s.count(topic, offset.topicID, +1)
		if existed {
			s.count(topic, old.topicID, -1)
		}
	}
}

func (s *offsetStore) remove(group, topic string, partition int32) {
	topics := s.byGroup[group]
	partitions := topics[topic]
	old, existed := partitions[partition]
	if !existed {
		return
	}
	s.count(topic, old.topicID, -1)
	delete(partitions, partition)
	if len(partitions) == 0 {
		delete(topics, topic)
	}
	if len(topics) == 0 {
		delete(s.byGroup, group)
	}
}

func (s *offsetStore) count(topic string, id [16]byte, change int) {
	count := s.perTopic[topicRef{topic, id}]
	if count == nil {
		count = new(int)
		s.perTopic[topicRef{strings.Clone(topic), id}] = count
	}
	if *count += change; *count == 0 {
		delete(s.perTopic, topicRef{topic, id})
	}
}
