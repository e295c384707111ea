package group

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

type (
	fetchedTopic     = kmsg.OffsetFetchResponseGroupTopic
	fetchedPartition = kmsg.OffsetFetchResponseGroupTopicPartition
)

var noOffset = committedOffset{offset: -1, leaderEpoch: -1}

// OffsetFetch serves one group of a request of version 1 to 10. Nil req.Topics asks for all of the
// group's offsets. The reply waits until the offsets that it shows are durable.
//
// With requireStable, a partition that has an offset in an open transaction is answered
// UNSTABLE_OFFSET_COMMIT: its new owner must not start before that is decided.
func (c *Coordinator) OffsetFetch(now time.Time, version int16, requireStable bool, req *kmsg.OffsetFetchRequestGroup, reply func(kmsg.OffsetFetchResponseGroup)) {
	resp := kmsg.OffsetFetchResponseGroup{Group: req.Group, ErrorCode: c.admitFetch(version, req)}
	if resp.ErrorCode == 0 && requireStable && c.config.Replaceable {
		resp.ErrorCode = errcode.Of(c.probeLog(now))
	}
	if resp.ErrorCode != 0 {
		reply(resp)
		return
	}
	if offsets := c.offsets.byGroup[req.Group]; req.Topics == nil {
		resp.Topics = c.fetchAll(offsets)
	} else {
		resp.Topics = c.fetchRequested(offsets, version, req.Topics)
	}
	if requireStable && c.pending.byGroup[req.Group] != nil {
		c.hideUnstable(version, &resp)
	}
	c.log.AfterSafe(func(err error) {
		if err != nil {
			resp.Topics, resp.ErrorCode = nil, errcode.Of(err)
		}
		reply(resp)
	})
}

// probeLog writes a record that changes nothing: no topic has an empty name.
func (c *Coordinator) probeLog(now time.Time) error {
	if err := c.stageOffsetTombstone(now, offsetKey{}); err != nil {
		return err
	}
	return c.writeStaged()
}

// fetchRequested answers -1 where there is no offset. An unknown topic name is no error, but an
// unknown id is, and as in Kafka those topics come last.
func (c *Coordinator) fetchRequested(offsets groupOffsets, version int16, requested []kmsg.OffsetFetchRequestGroupTopic) []fetchedTopic {
	answered := make([]fetchedTopic, 0, len(requested))
	var unknown []fetchedTopic
	for _, r := range requested {
		topic, found := c.lookUpTopic(version, r.Topic, r.TopicID)
		var code int16
		if !found && version >= firstTopicIDVersion {
			code = kerr.UnknownTopicID.Code
		}
		section := fetchedTopic{Topic: r.Topic, TopicID: r.TopicID, Partitions: make([]fetchedPartition, len(r.Partitions))}
		for i, partition := range r.Partitions {
			offset, committed := offsets[topic.Name][partition]
			if !found || !committed || !offset.belongsTo(topic) {
				offset = noOffset
			}
			section.Partitions[i] = offset.fetched(partition, code)
		}
		if code == 0 {
			answered = append(answered, section)
		} else {
			unknown = append(unknown, section)
		}
	}
	return append(answered, unknown...)
}

func (c *Coordinator) fetchAll(offsets groupOffsets) []fetchedTopic {
	var answered []fetchedTopic
	for _, name := range slices.Sorted(maps.Keys(offsets)) {
		topic, found := c.topics.ByName(name)
		section := fetchedTopic{Topic: name, TopicID: topic.ID}
		for _, partition := range slices.Sorted(maps.Keys(offsets[name])) {
			if offset := offsets[name][partition]; found && offset.belongsTo(topic) {
				section.Partitions = append(section.Partitions, offset.fetched(partition, 0))
			}
		}
		if len(section.Partitions) > 0 {
			answered = append(answered, section)
		}
	}
	return answered
}

func (c *Coordinator) hideUnstable(version int16, resp *kmsg.OffsetFetchResponseGroup) {
	for _, section := range resp.Topics {
		topic, found := c.lookUpTopic(version, section.Topic, section.TopicID)
		inThisTopic := func(o pendingOffset) bool { return o.belongsTo(topic) } // and not in a deleted one of its name
		for i, p := range section.Partitions {
			if found && slices.ContainsFunc(c.pending.at(offsetKey{resp.Group, topic.Name, p.Partition}), inThisTopic) {
				section.Partitions[i] = noOffset.fetched(p.Partition, kerr.UnstableOffsetCommit.Code)
			}
		}
	}
}

func (o *committedOffset) fetched(partition int32, code int16) fetchedPartition {
	return fetchedPartition{Partition: partition, Offset: o.offset, LeaderEpoch: o.leaderEpoch, Metadata: new(o.metadata), ErrorCode: code}
}
