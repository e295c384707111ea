package embedded

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"go.etcd.io/bbolt"

	"github.com/penstock-io/penstock/core/meta"
)

// The file holds three buckets:
//
//	store    format, node_id, next_producer_id -> a decimal number; cluster_id -> text;
//	         defaults -> JSON, node id or -1 -> topic setting -> value
//	topics   16-byte topic id -> a topicRecord in JSON
//	deleted  16-byte topic id -> its last topicRecord, or nothing in a file from before archives
//
// bbolt does not checksum its data pages, so every value ends with the CRC-32C of its key and itself, big-endian.
// The format key keeps this encoding in all versions, so that any release can tell a newer file from a damaged one.
const formatVersion = 1

var (
	storeBucket   = []byte("store")
	topicsBucket  = []byte("topics")
	deletedBucket = []byte("deleted")

	formatKey         = []byte("format")
	clusterIDKey      = []byte("cluster_id")
	defaultsKey       = []byte("defaults")
	nodeIDKey         = []byte("node_id")
	nextProducerIDKey = []byte("next_producer_id")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// topicRecord is apart from meta.Topic so that renaming a field there cannot change the format.
type topicRecord struct {
	Name     string            `json:"name"`
	Epochs   []int32           `json:"epochs"` // one per partition
	Settings map[string]string `json:"settings,omitempty"`
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func put(bucket *bbolt.Bucket, key, value []byte) error {
	return bucket.Put(key, binary.BigEndian.AppendUint32(slices.Clip(value), checksum(key, value)))
}

// unseal checks what put stored and returns the value.
func unseal(key, stored []byte) ([]byte, error) {
	end := len(stored) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(stored[end:]) != checksum(key, stored[:end]) {
		return nil, fmt.Errorf("%w: the entry %q is missing or fails its checksum", ErrCorrupt, key)
	}
	return stored[:end], nil
}

func writeNumber(tx *bbolt.Tx, key []byte, number int64) error {
	return put(tx.Bucket(storeBucket), key, strconv.AppendInt(nil, number, 10))
}

func readNumber(tx *bbolt.Tx, key []byte) (int64, error) {
	text, err := unseal(key, tx.Bucket(storeBucket).Get(key))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(string(text), 10, 64)
}

// stamp lays out a new file.
func stamp(tx *bbolt.Tx, clusterID string, nodeID int32) error {
	for _, name := range [][]byte{storeBucket, topicsBucket, deletedBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return errors.Join(
		writeNumber(tx, formatKey, formatVersion),
		writeNumber(tx, nodeIDKey, int64(nodeID)),
		writeNumber(tx, nextProducerIDKey, 0),
		put(tx.Bucket(storeBucket), clusterIDKey, []byte(clusterID)),
		put(tx.Bucket(storeBucket), defaultsKey, []byte("{}")),
	)
}

// checkStamp makes sure that this build can read the file, and that this node may.
func checkStamp(tx *bbolt.Tx, nodeID int32) error {
	if tx.Bucket(storeBucket) == nil {
		return fmt.Errorf("%w: it holds no Penstock metadata", ErrCorrupt)
	}
	format, err := readNumber(tx, formatKey)
	if err != nil {
		return err
	}
	if format > formatVersion {
		return fmt.Errorf("%w: its format is %d and this build reads up to %d", ErrNewerFormat, format, formatVersion)
	}
	owner, err := readNumber(tx, nodeIDKey)
	if err != nil {
		return err
	}
	if owner != int64(nodeID) {
		return fmt.Errorf("%w: it was created with node_id %d, but node_id is now %d", ErrWrongNode, owner, nodeID)
	}
	return nil
}

func readSnapshot(tx *bbolt.Tx) (*meta.Snapshot, error) {
	clusterID, err := unseal(clusterIDKey, tx.Bucket(storeBucket).Get(clusterIDKey))
	if err != nil {
		return nil, err
	}
	snapshot := &meta.Snapshot{ClusterID: string(clusterID), Topics: map[string]*meta.Topic{}, Deleted: map[meta.TopicID]*meta.Topic{}}
	defaults, err := unseal(defaultsKey, tx.Bucket(storeBucket).Get(defaultsKey))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(defaults, &snapshot.Defaults); err != nil {
		return nil, fmt.Errorf("%w: topic defaults: %w", ErrCorrupt, err)
	}
	return snapshot, errors.Join(
		eachTopic(tx.Bucket(topicsBucket), func(topic *meta.Topic) { snapshot.Topics[topic.Name] = topic }),
		eachTopic(tx.Bucket(deletedBucket), func(topic *meta.Topic) { snapshot.Deleted[topic.ID] = topic }),
	)
}

// eachTopic reads an entry that has no record as a topic with only an id.
func eachTopic(bucket *bbolt.Bucket, visit func(*meta.Topic)) error {
	if bucket == nil {
		return fmt.Errorf("%w: a bucket is missing", ErrCorrupt)
	}
	return bucket.ForEach(func(key, stored []byte) error {
		value, err := unseal(key, stored)
		if err != nil {
			return err
		}
		var record topicRecord
		if err := json.Unmarshal(value, &record); err != nil && len(value) > 0 {
			return fmt.Errorf("%w: topic %s: %w", ErrCorrupt, meta.TopicID(key), err)
		}
		topic := &meta.Topic{ID: meta.TopicID(key), Name: record.Name, Settings: record.Settings}
		topic.Partitions = make([]meta.Partition, len(record.Epochs))
		for i, epoch := range record.Epochs {
			topic.Partitions[i].Epoch = epoch
		}
		visit(topic)
		return nil
	})
}

// writeChange follows the order that meta.Change documents. Snapshot.With has made next of the change.
func writeChange(tx *bbolt.Tx, change meta.Change, next *meta.Snapshot) error {
	if len(change.Defaults) > 0 {
		value, err := json.Marshal(next.Defaults)
		if err := errors.Join(err, put(tx.Bucket(storeBucket), defaultsKey, value)); err != nil {
			return err
		}
	}
	topics, deleted := tx.Bucket(topicsBucket), tx.Bucket(deletedBucket)
	for _, id := range change.Delete {
		// The checksum covers only the key and the value, so it holds in either bucket.
		if err := errors.Join(deleted.Put(id[:], slices.Clone(topics.Get(id[:]))), topics.Delete(id[:])); err != nil {
			return err
		}
	}
	for _, id := range change.Forget {
		if err := deleted.Delete(id[:]); err != nil {
			return err
		}
	}
	for _, topic := range change.Put {
		record := topicRecord{Name: topic.Name, Epochs: make([]int32, len(topic.Partitions)), Settings: topic.Settings}
		for i, partition := range topic.Partitions {
			record.Epochs[i] = partition.Epoch
		}
		value, err := json.Marshal(record)
		if err != nil {
			return err
		}
		if err := put(topics, topic.ID[:], value); err != nil {
			return err
		}
	}
	return nil
}
