// Package meta defines the cluster's metadata and the contract of the stores that keep it.
//
// Anyone may read a Snapshot, on any goroutine and without a lock, because nothing in it ever changes. A Store's other
// methods wait for a disk or a network, so a shard must never call them. The package itself does no I/O.
package meta

import "errors"

// Errors that every Store reports alike.
var (
	// ErrConflict means that a Change does not fit the current Snapshot. Nothing was stored.
	ErrConflict = errors.New("conflicting metadata change")
	// ErrClosed means that the Store was used after Close.
	ErrClosed = errors.New("the metadata store is closed")
)

// Partition is what the cluster remembers about one partition.
type Partition struct {
	Epoch int32 // the leader epoch; it never falls
}

// Topic describes one topic. It is immutable once it has been given to a Store: to change a topic, put a copy.
type Topic struct {
	ID         TopicID
	Name       string
	Partitions []Partition
	Settings   map[string]string // the topic's own overrides, without defaults
}

// Scope is where defaults for topic settings apply: on the broker with this node id, or on AllBrokers.
type Scope int32

// AllBrokers is the scope of the cluster's own defaults.
const AllBrokers Scope = -1

// Change is one atomic edit. Its parts take effect in the order Delete, Forget, Put, so a single Change can delete a
// topic and give its name to a new one.
type Change struct {
	Put    []*Topic  // new topics, or new versions of topics with the same id and name
	Delete []TopicID // live topics, which move to Snapshot.Deleted
	Forget []TopicID // deleted topics whose files are gone; an id that is already forgotten is ignored
	// Defaults replaces, in each scope that it names, all the defaults for topic settings.
	Defaults map[Scope]map[string]string
}

// Store keeps the metadata durably. Its methods are safe for concurrent use.
type Store interface {
	// Snapshot returns the newest metadata. It never blocks.
	Snapshot() *Snapshot
	// Apply stores all of the change or none of it, and returns the resulting metadata once it is durable.
	Apply(Change) (*Snapshot, error)
	// ReserveProducerIDs hands out count consecutive producer ids that are never handed out again, even after a crash.
	ReserveProducerIDs(count int64) (first int64, err error)
	// Close releases the store. Snapshots stay valid.
	Close() error
}
