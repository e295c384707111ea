package group

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

const (
	// offsetValueVersion is the first version with the topic id.
	offsetValueVersion = 4

	// expiryTag is a tagged field of our own: a big-endian int64 of Unix milliseconds. Kafka stores
	// a commit that names its own retention in version 1, which has no room for the topic id.
	// Kafka's readers skip tags that they do not know.
	expiryTag = 10_000

	noExpiry = -1
)

// addOffset stages a commit, or a tombstone if offset is nil.
func (b *recordBuffer) addOffset(now time.Time, group, topic string, partition int32, offset *committedOffset) {
	key := kmsg.OffsetCommitKey{Version: offsetKeyType, Group: group, Topic: topic, Partition: partition}
	keyBytes := b.keep(key.AppendTo(b.bytes))
	if offset == nil {
		b.add(now, keyBytes, nil)
		return
	}
	value := kmsg.OffsetCommitValue{
		Version:         offsetValueVersion,
		Offset:          offset.offset,
		LeaderEpoch:     offset.leaderEpoch,
		Metadata:        offset.metadata,
		CommitTimestamp: offset.commitMs,
		TopicID:         offset.topicID,
	}
	if offset.expireMs != noExpiry {
		value.UnknownTags.Set(expiryTag, binary.BigEndian.AppendUint64(nil, uint64(offset.expireMs)))
	}
	b.add(now, keyBytes, b.keep(value.AppendTo(b.bytes)))
}

func (c *Coordinator) applyOffset(record *batch.Record) error {
	var key kmsg.OffsetCommitKey
	if err := key.UnsafeReadFrom(record.Key); err != nil {
		return fmt.Errorf("offset key: %w", err)
	}
	if record.Value == nil {
		c.offsets.remove(key.Group, key.Topic, key.Partition)
		return nil
	}
	offset, err := decodeOffset(record.Value)
	if err != nil {
		return fmt.Errorf("offset of group %q in %s-%d: %w", key.Group, key.Topic, key.Partition, err)
	}
	c.ensureClassicGroup(key.Group) // a group that only commits has no record of its own
	c.offsets.put(key.Group, key.Topic, key.Partition, offset)
	return nil
}

// decodeOffset returns an offset whose metadata points into src.
func decodeOffset(src []byte) (committedOffset, error) {
	var value kmsg.OffsetCommitValue
	if err := value.UnsafeReadFrom(src); err != nil {
		return committedOffset{}, err
	}
	offset := committedOffset{
		offset:      value.Offset,
		leaderEpoch: value.LeaderEpoch,
		metadata:    value.Metadata,
		topicID:     value.TopicID,
		commitMs:    value.CommitTimestamp,
		expireMs:    noExpiry,
	}
	if value.Version < 3 {
		offset.leaderEpoch = -1
	}
	if value.Version == 1 {
		offset.expireMs = value.ExpireTimestamp
	}
	value.UnknownTags.Each(func(tag uint32, field []byte) {
		if tag == expiryTag && len(field) == 8 {
			offset.expireMs = int64(binary.BigEndian.Uint64(field))
		}
	})
	return offset, nil
}
