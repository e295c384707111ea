package etcd

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/record"
)

// formatVersion is in the cluster key, which keeps its encoding in all versions.
const formatVersion = 1

// Every key is the prefix, two slashes and one of these. Those that end in a slash are followed by an id.
const (
	clusterKey     = "cluster"      // a clusterRecord; the cluster exists once this does
	foundingKey    = "founding"     // a foundingRecord, while a first image is written in several transactions
	headKey        = "head"         // empty; every commit writes it, so its revision stands for all the metadata
	defaultsKey    = "defaults"     // JSON: node id or -1 -> topic setting -> value
	producerIDsKey = "producer_ids" // the next free one, in decimal
	topicKeys      = "topics/"      // by id in hex: "live " or "deleted ", then the topic as package record encodes it
	entryKeys      = "entries/"     // by name: the value
	memberKeys     = "members/"     // by node id, under the broker's lease: a memberRecord
	instanceKeys   = "instances/"   // by node id: the process that joined last
	receiptKeys    = "receipts/"    // by node id: the name of the node's last commit
	queueKeys      = "queue/"       // by node id, empty: the node keeps losing races to commit
)

const (
	liveTag    = "live "
	deletedTag = "deleted "
)

type clusterRecord struct {
	Format    int    `json:"format"`
	ClusterID string `json:"cluster_id"`
	PeerToken string `json:"peer_token"`
}

type foundingRecord struct {
	ClusterID string `json:"cluster_id"`
	NodeID    int32  `json:"node_id"`
}

// memberRecord is apart from meta.Member so that renaming a field there cannot change the format.
type memberRecord struct {
	KafkaAddr  string `json:"kafka_addr"`
	PeerAddr   string `json:"peer_addr"`
	AdminAddr  string `json:"admin_addr"`
	Draining   bool   `json:"draining,omitempty"`
	BufferDown bool   `json:"buffer_down,omitempty"`

	Listeners map[string]string `json:"listeners,omitempty"`
}

// keys names one cluster's keys. No prefix has two slashes in a row, so no root begins with another.
type keys struct{ root string }

func newKeys(prefix string) (keys, error) {
	if prefix == "" || strings.Contains(prefix+"/", "//") {
		return keys{}, errors.New("the prefix must not be empty, end in a slash, or have two slashes in a row")
	}
	return keys{prefix + "//"}, nil
}

func (k keys) of(name string) string { return k.root + name }

func (k keys) ofNode(kind string, nodeID int32) string {
	return k.of(kind) + strconv.Itoa(int(nodeID))
}

func (k keys) ofTopic(id meta.TopicID) string { return k.of(topicKeys) + hex.EncodeToString(id[:]) }

// split is the reverse of the above. kind is one of the constants.
func (k keys) split(key []byte) (kind, id string) {
	name := string(key[len(k.root):])
	if slash := strings.IndexByte(name, '/'); slash >= 0 {
		return name[:slash+1], name[slash+1:]
	}
	return name, ""
}

func parseNodeID(text string) (int32, error) {
	id, err := strconv.ParseInt(text, 10, 32)
	return int32(id), err
}

func parseTopicID(text string) (meta.TopicID, error) {
	id, err := hex.DecodeString(text)
	if err != nil || len(id) != len(meta.TopicID{}) {
		return meta.TopicID{}, errors.New("it has no topic id")
	}
	return meta.TopicID(id), nil
}

func decodeCluster(value []byte) (cluster clusterRecord, err error) {
	err = json.Unmarshal(value, &cluster)
	switch {
	case cluster.Format > formatVersion:
		return cluster, fmt.Errorf("%w: its format is %d and this build reads up to %d", ErrNewerFormat, cluster.Format, formatVersion)
	case err != nil || cluster.ClusterID == "": // err could quote the token
		return cluster, fmt.Errorf("%w: the key %q does not describe a cluster", ErrCorrupt, clusterKey)
	}
	return cluster, nil
}

// storedTopic is the content of a topic's key.
type storedTopic struct {
	*meta.Topic
	deleted bool
	value   []byte
}

func decodeTopic(id meta.TopicID, value []byte) (storedTopic, error) {
	encoded, deleted := bytes.CutPrefix(value, []byte(deletedTag))
	topic, err := record.DecodeTopic(id, bytes.TrimPrefix(encoded, []byte(liveTag)))
	return storedTopic{topic, deleted, value}, err
}

func (k keys) putTopic(tag string, topic *meta.Topic) clientv3.Op {
	return clientv3.OpPut(k.ofTopic(topic.ID), tag+string(record.EncodeTopic(topic)))
}

func (k keys) putDefaults(defaults map[meta.Scope]map[string]string) clientv3.Op {
	return clientv3.OpPut(k.of(defaultsKey), string(record.JSON(defaults)))
}

func (k keys) setEntry(name, value string) clientv3.Op {
	if value == "" {
		return clientv3.OpDelete(k.of(entryKeys) + name)
	}
	return clientv3.OpPut(k.of(entryKeys)+name, value)
}

// changeOps returns the writes that make a change to v. Names are freed before they are taken, so the metadata is
// valid after any first part of them.
func (k keys) changeOps(v *view, change meta.Change) ([]clientv3.Op, error) {
	next, err := v.snapshot.With(change)
	if err != nil {
		return nil, err
	}
	var ops []clientv3.Op
	if len(change.Defaults) > 0 {
		ops = append(ops, k.putDefaults(next.Defaults))
	}
	for _, name := range slices.Sorted(maps.Keys(change.Entries)) {
		ops = append(ops, k.setEntry(name, change.Entries[name]))
	}
	// etcd refuses a transaction that writes a key twice.
	done := map[meta.TopicID]bool{}
	var puts []clientv3.Op
	for _, topic := range change.Put {
		if !done[topic.ID] {
			done[topic.ID] = true
			if op := k.putTopic(liveTag, next.Topics[topic.Name]); !bytes.Equal(op.ValueBytes(), v.topics[topic.ID].value) {
				puts = append(puts, op)
			}
		}
	}
	for _, id := range slices.Concat(change.Delete, change.Forget) {
		switch {
		case done[id] || v.topics[id].Topic == nil:
		case next.Deleted[id] != nil:
			ops = append(ops, k.putTopic(deletedTag, next.Deleted[id]))
		default:
			ops = append(ops, clientv3.OpDelete(k.ofTopic(id)))
		}
		done[id] = true
	}
	return append(ops, puts...), nil
}

// imageOps returns the writes that store an image's content where there are no topics or entries.
func (k keys) imageOps(image meta.Image) []clientv3.Op {
	ops := []clientv3.Op{
		k.putDefaults(image.Defaults),
		clientv3.OpPut(k.of(producerIDsKey), strconv.FormatInt(image.NextProducerID, 10)),
	}
	for name, value := range image.Entries.Under("") {
		ops = append(ops, k.setEntry(name, value))
	}
	for _, topic := range image.Topics {
		ops = append(ops, k.putTopic(liveTag, topic))
	}
	for _, topic := range image.Deleted {
		ops = append(ops, k.putTopic(deletedTag, topic))
	}
	return ops
}
