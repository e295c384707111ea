// Package txn is the transaction coordinator, for both generations of Kafka's protocol. Requests and
// the time go in; records in Kafka's __transaction_state format, markers, replies and a deadline
// come out. A transaction is a two-phase commit, and each step is durable before the next starts:
//
//	enrolment -> the producer's data -> the decision ("prepare") -> markers -> completion
//
// Under version 2 (KIP-890) Produce and TxnOffsetCommit enrol their own partitions, and every
// transaction ends with a new epoch, so that no late request can reach into the next one.
//
// The runtime that owns a __transaction_state partition calls its Coordinator, always from one
// thread. The package never does I/O, starts a goroutine or reads a clock.
package txn

import (
	"cmp"
	"container/list"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/limit"
	"github.com/penstock-io/penstock/core/timers"
)

// Log is the partition that holds a Coordinator's records.
type Log interface {
	// Append writes the records as one atomic batch and keeps no reference to them. After an error
	// nothing was written. The error wraps the *kerr.Error that the client should see.
	Append(records []batch.Record) error
	// AfterSafe calls done, perhaps at once, when everything appended so far is durable. Calls
	// complete in order. An error means that the log is lost, and the Coordinator with it.
	AfterSafe(done func(error))
}

// Partition names a partition that a transaction writes to.
type Partition struct {
	Topic string
	Index int32
}

// Env is the rest of the broker. Each done function runs exactly once, on the Coordinator's thread
// and never inside the call, and may change the Coordinator's Deadline.
type Env interface {
	// NewProducerID finds an id that has never been used.
	NewProducerID(done func(now time.Time, id int64, err error))
	// WriteMarkers appends m to each partition, and calls done when each is durable or has failed.
	// It must not change to. A partition that no longer exists, or that refuses m for a stale
	// epoch, is not among the failed, which are tried again later.
	WriteMarkers(m batch.Marker, v2 bool, to []Partition, done func(now time.Time, failed []Partition))
	// Exists reports whether there is such a partition now.
	Exists(Partition) bool
}

// Config holds the limits of all transactions.
type Config struct {
	// MaxTimeout bounds the transaction timeout that a producer may ask for.
	MaxTimeout time.Duration
	// IDExpiry is how long a transactional id is remembered after its last transaction.
	IDExpiry time.Duration
	// IDs and Memory bound the transactional ids of all the broker's Coordinators, and their bytes. Nil is no bound.
	IDs, Memory *limit.Pool
	// Counts is nil if nobody reads them.
	Counts *Counts
	// Replaceable says that another Coordinator may have taken the log over, which this one learns
	// only when a write fails. It then writes before every answer, since its memory may be stale.
	Replaceable bool
}

// DefaultConfig returns the settings that Kafka ships with.
func DefaultConfig() Config {
	return Config{MaxTimeout: 15 * time.Minute, IDExpiry: 7 * 24 * time.Hour}
}

// Coordinator serves the transactional ids of one __transaction_state partition.
//
// Each request method calls reply exactly once, before it returns or later, with a response of the
// request's version, and never shows state that is not durable. The response belongs to the
// receiver. A reply function must not call the Coordinator. A request must not change until its
// reply, and its strings may be kept.
type Coordinator struct {
	config Config
	log    Log
	env    Env
	epoch  int32

	transactions map[string]*transaction
	active       timers.Queue // those in a transaction, by when they next need attention
	idle         list.List    // the others, the longest idle first
	expiryHeldMs int64        // nothing expires before then, after tombstones could not be written

	idCount, memory limit.Account

	// The appends are numbered from 1, to tell which are known to be durable.
	writes, safeWrites uint64
	scratch            []byte

	spareProducerID int64 // or noProducerID
	stopped         error
}

// New returns a Coordinator with no transactions. Replay the log into it, then Start it. The
// coordinatorEpoch goes into markers, and must not be below any earlier owner's of the same log.
func New(config Config, log Log, env Env, coordinatorEpoch int32) *Coordinator {
	config.Counts = cmp.Or(config.Counts, new(Counts))
	return &Coordinator{
		config:          config,
		log:             log,
		env:             env,
		epoch:           coordinatorEpoch,
		transactions:    make(map[string]*transaction),
		spareProducerID: noProducerID,
	}
}

// Start ends loading, and finishes the transactions that were decided but not completed.
func (c *Coordinator) Start(now time.Time) {
	c.idCount.Open(c.config.IDs)
	c.memory.Open(c.config.Memory)
	for _, t := range c.transactions {
		if t.prepared() {
			c.startMarkers(now, t)
		}
	}
}

// Deadline returns when Tick must next be called, or the zero time if nothing is due. Any other
// method may change it, also to a time that has already come. Enrolments wait for that Tick, so
// that those which arrive together are written together.
func (c *Coordinator) Deadline() time.Time {
	if c.stopped != nil {
		return time.Time{}
	}
	return timers.Earlier(c.active.Next(), c.nextExpiry())
}

// Tick does some of the work that is due. Deadline shows whether more is.
func (c *Coordinator) Tick(now time.Time) {
	for range maxAttendedPerTick {
		if c.stopped != nil || !c.active.FireNext(now) {
			break
		}
	}
	if c.stopped == nil {
		c.expireIDs(now)
	}
}

// TopicsChanged has nothing to do: a deleted partition needs no marker, which Env sees to.
func (c *Coordinator) TopicsChanged(time.Time) {}

// Abandon answers with err's code every request that waits in the Coordinator, and all later ones.
// Those that wait for the Log or the Env are theirs to finish.
func (c *Coordinator) Abandon(err error) {
	for _, t := range c.transactions {
		// This only spares the next owner from writing the markers again.
		if c.stopped == nil && t.marked() {
			c.complete(time.UnixMilli(t.updatedMs), t)
		}
	}
	c.stop(err)
}

func (c *Coordinator) stop(cause error) {
	if c.stopped != nil {
		return
	}
	c.stopped = cause
	c.idCount.Close()
	c.memory.Close()
	for _, t := range c.transactions {
		for _, e := range t.enrolling {
			e.reply(noProducer, cause)
		}
		if t.decider != nil {
			t.decider(cause)
		}
		for _, r := range t.held {
			r.reply(noProducer, cause)
		}
		t.enrolling, t.decider, t.held = nil, nil, nil
	}
}
