package embedded

import (
	"crypto/rand"
	"encoding/json"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/penstock-io/penstock/core/meta"
)

// upgrade brings a file of an older format up to date. Before format 3 there were no entries.
func upgrade(tx *bbolt.Tx, format int64, nodeID int32) error {
	if format == 1 {
		if err := upgradeFormat1(tx, nodeID); err != nil {
			return err
		}
	}
	if _, err := tx.CreateBucket(entriesBucket); err != nil {
		return err
	}
	return writeNumber(tx, formatKey, formatVersion)
}

// upgradeFormat1 rewrites a file that had no versions and no owners: its node had served every partition.
func upgradeFormat1(tx *bbolt.Tx, nodeID int32) error {
	for _, name := range [][]byte{topicsBucket, deletedBucket} {
		topics, err := readTopics(tx.Bucket(name), func(id meta.TopicID, data []byte) (*meta.Topic, error) {
			return decodeFormat1(id, data, nodeID)
		})
		if err != nil {
			return err
		}
		if err := writeTopics(tx.Bucket(name), topics); err != nil {
			return err
		}
	}
	if _, err := tx.CreateBucket(runsBucket); err != nil {
		return err
	}
	return writeVersion(tx, meta.Version{Run: rand.Text()})
}

// decodeFormat1 reads an empty value, which a deleted topic could have, as a topic with only an id.
func decodeFormat1(id meta.TopicID, data []byte, nodeID int32) (*meta.Topic, error) {
	var stored struct {
		Name     string            `json:"name"`
		Epochs   []int32           `json:"epochs"` // one per partition
		Settings map[string]string `json:"settings"`
	}
	if err := json.Unmarshal(data, &stored); err != nil && len(data) > 0 {
		return nil, fmt.Errorf("topic %s: %w", id, err)
	}
	topic := &meta.Topic{ID: id, Name: stored.Name, Settings: stored.Settings}
	for _, epoch := range stored.Epochs {
		partition := meta.Partition{Epoch: epoch, Owner: nodeID, Holder: nodeID, ServedEpoch: epoch, Target: meta.NoNode}
		topic.Partitions = append(topic.Partitions, partition)
	}
	return topic, nil
}
