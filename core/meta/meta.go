// Package meta defines the cluster's metadata and the contract of the stores that keep it.
//
// Anyone may read a Snapshot, on any goroutine and without a lock, because nothing in it ever changes. A Store's other
// methods wait for a disk or a network, so a shard must never call them. The package itself does no I/O.
package meta

import (
	"context"
	"errors"
	"maps"
)

// Errors that every Store reports alike.
var (
	// ErrConflict means that a Change does not fit the current Snapshot. Nothing was stored.
	ErrConflict = errors.New("conflicting metadata change")
	// ErrClosed means that the Store was used after Close.
	ErrClosed = errors.New("the metadata store is closed")
	// ErrNodeLive means that another running broker has this one's node id.
	ErrNodeLive = errors.New("a live broker has the same node_id")
)

// NoNode stands where a node id is wanted and there is none.
const NoNode int32 = -1

// Partition is what the cluster remembers about one partition.
type Partition struct {
	Epoch int32 // the leader epoch; it never falls, and a change of Owner raises it
	Owner int32 // the broker that may serve under Epoch

	Holder      int32 // the broker that served last, whose local log is the authority; NoNode if none has
	ServedEpoch int32 // the epoch under which Holder served; -1 if none has

	Target int32 // the broker to which Owner is to hand the partition, or NoNode
	Pinned bool  // an operator chose the place

	// Stranded says that Owner found the tail of the log neither in the durable store nor in the write buffer.
	Stranded bool
	// Vouched lets Owner serve with whatever it finds, if that reaches VouchedOffset. That is the end of the log after
	// a hand-over, and zero after an operator has accepted a loss.
	Vouched       bool
	VouchedOffset int64
}

// NewPartition returns a partition that nobody has served, and that is not being moved.
func NewPartition(owner int32) Partition {
	return Partition{Owner: owner, Holder: NoNode, ServedEpoch: -1, Target: NoNode}
}

// Member is what a live broker tells the others about itself.
type Member struct {
	KafkaAddr  string // host:port for clients
	PeerAddr   string // host:port for other brokers
	AdminAddr  string // host:port of the admin listener
	Draining   bool   // it is starting or shutting down, and wants no partitions
	BufferDown bool   // it cannot reach the write buffer

	// Listeners has host:port for clients of the further Kafka listeners, by name. It is immutable once announced.
	Listeners map[string]string
}

// Equal reports whether m and other say the same.
func (m Member) Equal(other Member) bool {
	return m.KafkaAddr == other.KafkaAddr && m.PeerAddr == other.PeerAddr && m.AdminAddr == other.AdminAddr &&
		m.Draining == other.Draining && m.BufferDown == other.BufferDown && maps.Equal(m.Listeners, other.Listeners)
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
	// Entries sets those that it names, and removes those whose value is empty.
	Entries map[string]string
}

// Empty reports whether the change names nothing.
func (c Change) Empty() bool {
	return len(c.Put)+len(c.Delete)+len(c.Forget)+len(c.Defaults)+len(c.Entries) == 0
}

// Store keeps the metadata durably. Its methods are safe for concurrent use.
type Store interface {
	// Snapshot returns the newest metadata. It never blocks. Topics that did not change keep their pointers.
	Snapshot() *Snapshot
	// Changed gets a token, unless it holds one, after each new Snapshot. It is for one consumer.
	Changed() <-chan struct{}
	// Update runs decide on current metadata and stores its Change if nothing changed meanwhile; else it runs decide
	// again. An empty Change only confirms. It returns metadata that includes the change, as Snapshot then does, or
	// decide's error as it is. Of its own Store, decide may call only Snapshot and Connected.
	//
	// While the storage cannot be reached Update waits, and if ctx ends first the change may or may not be stored. A
	// Change too large for one transaction is stored in several, each of whole topics or entries and each conditional;
	// if another writer comes between them, decide runs again and sees the part that was stored.
	Update(ctx context.Context, decide func(*Snapshot) (Change, error)) (*Snapshot, error)
	// Announce joins the cluster, or changes this broker's entry in Members. The entry is kept alive until Close, and
	// made again if it lapses. The first call waits out a dead predecessor, and fails with ErrNodeLive for a live one.
	Announce(ctx context.Context, m Member) error
	// Connected is false while Snapshot may be falling behind, or this broker's entry is not being kept alive.
	Connected() bool
	// ReserveProducerIDs hands out count consecutive producer ids that are never handed out again, even after a crash.
	ReserveProducerIDs(ctx context.Context, count int64) (first int64, err error)
	// Close leaves the cluster at once and releases the store. Snapshots stay valid.
	Close() error
}
