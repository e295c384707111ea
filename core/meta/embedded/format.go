package embedded

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"maps"
	"slices"
	"strconv"

	"go.etcd.io/bbolt"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/record"
)

// The file holds five buckets:
//
//	store    format, node_id, next_producer_id, sequence -> a decimal number; cluster_id -> text;
//	         defaults -> JSON, node id or -1 -> topic setting -> value
//	topics   16-byte topic id -> the topic, as package record encodes it
//	deleted  16-byte topic id -> the topic as it last was
//	entries  an entry's name -> its value
//	runs     the sequence number of a run's first write, 8 bytes big-endian -> the run's name
//
// bbolt does not checksum its data pages, so every value ends with the CRC-32C of its key and itself, big-endian.
// The format key keeps this encoding in all versions, so that any release can tell a newer file from a damaged one.
const formatVersion = 3

var (
	storeBucket   = []byte("store")
	topicsBucket  = []byte("topics")
	deletedBucket = []byte("deleted")
	entriesBucket = []byte("entries")
	runsBucket    = []byte("runs")

	formatKey         = []byte("format")
	clusterIDKey      = []byte("cluster_id")
	defaultsKey       = []byte("defaults")
	nodeIDKey         = []byte("node_id")
	nextProducerIDKey = []byte("next_producer_id")
	sequenceKey       = []byte("sequence")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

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

// layOut fills a new file.
func layOut(tx *bbolt.Tx, nodeID int32, image meta.Image) error {
	for _, name := range [][]byte{storeBucket, topicsBucket, deletedBucket, entriesBucket, runsBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return errors.Join(
		writeNumber(tx, formatKey, formatVersion),
		writeNumber(tx, nodeIDKey, int64(nodeID)),
		writeNumber(tx, nextProducerIDKey, image.NextProducerID),
		put(tx.Bucket(storeBucket), clusterIDKey, []byte(image.ClusterID)),
		writeVersion(tx, image.Version),
		writeDefaults(tx, image.Defaults),
		writeTopics(tx.Bucket(topicsBucket), image.Topics),
		writeTopics(tx.Bucket(deletedBucket), image.Deleted),
		writeEntries(tx, image.Entries.Under("")),
	)
}

// checkStamp makes sure that this build can read the file, and that this node may.
func checkStamp(tx *bbolt.Tx, nodeID int32) (format int64, err error) {
	for _, name := range [][]byte{storeBucket, topicsBucket, deletedBucket} {
		if tx.Bucket(name) == nil {
			return 0, fmt.Errorf("%w: it lacks the bucket %q", ErrCorrupt, name)
		}
	}
	if format, err = readNumber(tx, formatKey); err != nil {
		return 0, err
	}
	if format > formatVersion {
		return 0, fmt.Errorf("%w: its format is %d and this build reads up to %d", ErrNewerFormat, format, formatVersion)
	}
	owner, err := readNumber(tx, nodeIDKey)
	if err == nil && owner != int64(nodeID) {
		err = fmt.Errorf("%w: it was created with node_id %d, but node_id is now %d", ErrWrongNode, owner, nodeID)
	}
	return format, err
}

func readImage(tx *bbolt.Tx) (image meta.Image, err error) {
	clusterID, idErr := unseal(clusterIDKey, tx.Bucket(storeBucket).Get(clusterIDKey))
	defaults, defaultsErr := unseal(defaultsKey, tx.Bucket(storeBucket).Get(defaultsKey))
	if err := errors.Join(idErr, defaultsErr); err != nil {
		return image, err
	}
	image.ClusterID = string(clusterID)
	if err := json.Unmarshal(defaults, &image.Defaults); err != nil {
		return image, fmt.Errorf("%w: topic defaults: %w", ErrCorrupt, err)
	}
	if image.NextProducerID, err = readNumber(tx, nextProducerIDKey); err != nil {
		return image, err
	}
	if image.Version, err = readVersion(tx); err != nil {
		return image, err
	}
	if image.Entries, err = readEntries(tx); err != nil {
		return image, err
	}
	if image.Topics, err = readTopics(tx.Bucket(topicsBucket), record.DecodeTopic); err != nil {
		return image, err
	}
	image.Deleted, err = readTopics(tx.Bucket(deletedBucket), record.DecodeTopic)
	return image, err
}

func readTopics(bucket *bbolt.Bucket, decode func(meta.TopicID, []byte) (*meta.Topic, error)) ([]*meta.Topic, error) {
	var topics []*meta.Topic
	err := bucket.ForEach(func(key, stored []byte) error {
		value, err := unseal(key, stored)
		if err != nil {
			return err
		}
		topic, err := decode(meta.TopicID(key), value)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrCorrupt, err)
		}
		topics = append(topics, topic)
		return nil
	})
	return topics, err
}

func writeTopics(bucket *bbolt.Bucket, topics []*meta.Topic) error {
	for _, topic := range topics {
		if err := put(bucket, topic.ID[:], record.EncodeTopic(topic)); err != nil {
			return err
		}
	}
	return nil
}

func readEntries(tx *bbolt.Tx) (entries meta.Entries, err error) {
	bucket := tx.Bucket(entriesBucket)
	if bucket == nil {
		return entries, fmt.Errorf("%w: it lacks the bucket %q", ErrCorrupt, entriesBucket)
	}
	err = bucket.ForEach(func(name, stored []byte) error {
		value, err := unseal(name, stored)
		entries = entries.With(string(name), string(value))
		return err
	})
	return entries, err
}

func writeEntries(tx *bbolt.Tx, entries iter.Seq2[string, string]) (err error) {
	bucket := tx.Bucket(entriesBucket)
	for name, value := range entries {
		if value == "" {
			err = bucket.Delete([]byte(name))
		} else {
			err = put(bucket, []byte(name), []byte(value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeDefaults(tx *bbolt.Tx, defaults map[meta.Scope]map[string]string) error {
	return put(tx.Bucket(storeBucket), defaultsKey, record.JSON(defaults))
}

// writeChange follows the order that meta.Change documents. Snapshot.With has made next of the change.
func writeChange(tx *bbolt.Tx, change meta.Change, next *meta.Snapshot) error {
	if len(change.Defaults) > 0 {
		if err := writeDefaults(tx, next.Defaults); err != nil {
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
	return errors.Join(writeTopics(topics, change.Put), writeEntries(tx, maps.All(change.Entries)))
}
