package cluster

import (
	"iter"
	"maps"
	"slices"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/limit"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/schema/source"
	"github.com/penstock-io/penstock/core/shard"
)

// The topics that hold the coordinators' state. Clients may read them but not write.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
)

// IsInternal reports whether name is that of a coordinator's topic.
func IsInternal(name string) bool { return name == OffsetsTopic || name == TransactionsTopic }

// Topic is a topic as requests see it. It never changes; a new one replaces it.
type Topic struct {
	ID        meta.TopicID
	Name      string
	Internal  bool
	Overrides map[string]string
	Settings  *config.Topic
	// Partitions has them all, for life. One that this broker does not serve refuses requests.
	Partitions  []*shard.Partition
	Assignments []meta.Partition

	replicas []*replica
	values   *source.Watch // nil until the topic first asks for validation

	maxDecompressedBytes int
	decompressionAlarm   *limit.Alarm
}

// Partition returns nil if there is no such partition, or t is nil.
func (t *Topic) Partition(index int32) *shard.Partition {
	if t == nil || index < 0 || int(index) >= len(t.Partitions) {
		return nil
	}
	return t.Partitions[index]
}

// Directory is every topic and broker at one moment. It never changes, so shards read it
// without a lock.
type Directory struct {
	ByName map[string]*Topic
	ByID   map[meta.TopicID]*Topic

	// Members are the live brokers, and always this one.
	Members map[int32]meta.Member
	// ControllerID is where clients send administration. Any broker would do.
	ControllerID int32
	PeerToken    string
}

// Names returns the topics' names in order.
func (d *Directory) Names() []string { return slices.Sorted(maps.Keys(d.ByName)) }

// Leader returns the broker to which clients should go for a partition, or meta.NoNode, and its leader epoch.
func (d *Directory) Leader(t *Topic, index int32) (node, epoch int32) {
	a := &t.Assignments[index]
	if _, live := d.Members[a.Owner]; !live || a.Stranded || t.replicas[index].offline(a) {
		return meta.NoNode, a.Epoch
	}
	return a.Owner, a.Epoch
}

func (d *Directory) replicas() iter.Seq[*replica] {
	return func(yield func(*replica) bool) {
		for _, t := range d.ByID {
			for _, r := range t.replicas {
				if !yield(r) {
					return
				}
			}
		}
	}
}
