package cluster

import (
	"maps"
	"slices"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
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
	ID         meta.TopicID
	Name       string
	Internal   bool
	Overrides  map[string]string
	Settings   *config.Topic
	Partitions []*shard.Partition
}

// Partition returns nil if there is no such partition, or t is nil.
func (t *Topic) Partition(index int32) *shard.Partition {
	if t == nil || index < 0 || int(index) >= len(t.Partitions) {
		return nil
	}
	return t.Partitions[index]
}

// Directory is every topic at one moment. It never changes, so shards read it
// without a lock.
type Directory struct {
	ByName map[string]*Topic
	ByID   map[meta.TopicID]*Topic
}

// Names returns the topics' names in order.
func (d *Directory) Names() []string { return slices.Sorted(maps.Keys(d.ByName)) }

func (d *Directory) with(put, drop []*Topic) *Directory {
	next := &Directory{ByName: maps.Clone(d.ByName), ByID: maps.Clone(d.ByID)}
	for _, t := range drop {
		delete(next.ByName, t.Name)
		delete(next.ByID, t.ID)
	}
	for _, t := range put {
		next.ByName[t.Name], next.ByID[t.ID] = t, t
	}
	return next
}
