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

	// tombstoneBatchBytes is the size at which tombstones are written, well below any batch size limit.
	tombstoneBatchBytes = 128 << 10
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

// stageOffsetTombstone first writes what is staged if that has grown large.
func (c *Coordinator) stageOffsetTombstone(now time.Time, key offsetKey) error {
	if len(c.staged.bytes) >= tombstoneBatchBytes {
		if err := c.writeStaged(); err != nil {
			return err
		}
	}
	c.staged.addOffset(now, key.group, key.topic, key.partition, nil)
	return nil
}

func (c *Coordinator) applyOffset(producer batch.Producer, record *batch.Record) error {
	var decoded kmsg.OffsetCommitKey
	if err := decoded.UnsafeReadFrom(record.Key); err != nil {
		return fmt.Errorf("offset key: %w", err)
	}
	key := offsetKey{decoded.Group, decoded.Topic, decoded.Partition}
	if record.Value == nil {
		c.offsets.remove(key.group, key.topic, key.partition)
		c.pending.remove(key)
		return nil
	}
	offset, err := decodeOffset(record.Value)
	if err != nil {
		return fmt.Errorf("offset of group %q in %s-%d: %w", key.group, key.topic, key.partition, err)
	}
	c.ensureGroup(key.group)
	if producer.Transactional {
		c.pending.put(producer.ID, key, offset)
	} else {
		c.offsets.put(key.group, key.topic, key.partition, offset)
		overtake(c.pending.at(key))
	}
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
