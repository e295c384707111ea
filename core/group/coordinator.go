// Package group is the state machine behind consumer groups and committed offsets. Requests and
// the time go in; records in Kafka's __consumer_offsets formats, replies and a deadline come out.
//
// The runtime that owns a __consumer_offsets partition calls its Coordinator, always from one
// thread. The package never does I/O, starts a goroutine or reads a clock.
package group

import (
	"iter"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/limit"
	"github.com/penstock-io/penstock/core/timers"
)

// Log is the partition that holds a Coordinator's records.
type Log interface {
	// Append writes the records as one atomic batch and keeps no reference to them. After an error
	// nothing was written. The error wraps the *kerr.Error that the client should see.
	Append(records []batch.Record) error
	// AppendInTransaction is Append as part of a producer's open transaction.
	AppendInTransaction(producerID int64, epoch int16, records []batch.Record) error
	// AfterSafe calls done, perhaps at once, when everything appended so far is durable. Calls
	// complete in order. An error means that the log is lost, and the Coordinator with it.
	AfterSafe(done func(error))
}

// Topics looks up the topics that exist now.
type Topics interface {
	ByName(name string) (Topic, bool)
	ByID(id [16]byte) (Topic, bool)
	All() iter.Seq[Topic]
}

// Topic is what a Coordinator needs to know of a topic.
type Topic struct {
	ID         [16]byte
	Name       string
	Partitions int32
}

// Client is the sender of a request.
type Client struct {
	ID     string
	Host   string
	Rights Rights // nil if the broker checks none
}

// Config holds the limits and delays of all groups.
type Config struct {
	// InitialRebalanceDelay is how long an empty group waits for more members after one joins.
	InitialRebalanceDelay time.Duration
	// MinSessionTimeout and MaxSessionTimeout bound what a classic member may ask for.
	MinSessionTimeout time.Duration
	MaxSessionTimeout time.Duration
	// MaxGroupSize is the most members that a group may have.
	MaxGroupSize int
	// Groups and Memory bound the groups of all the broker's Coordinators, and their bytes. Nil is no bound.
	Groups, Memory *limit.Pool
	// MaxOffsetMetadataLength bounds the text stored with an offset, in UTF-16 units as in Kafka.
	MaxOffsetMetadataLength int
	// OffsetRetention is how long offsets are kept once no member consumes their topic.
	OffsetRetention time.Duration
	// OffsetCheckInterval is the pause between searches for expired offsets and unused groups. It
	// must be positive.
	OffsetCheckInterval time.Duration
	// ConsumerSessionTimeout and ConsumerHeartbeatInterval apply to members on the consumer
	// protocol, who do not choose their own.
	ConsumerSessionTimeout    time.Duration
	ConsumerHeartbeatInterval time.Duration
	// Replaceable says that another Coordinator may have taken the log over, which this one learns
	// only when a write fails. It then writes before it shows stable offsets, which may be stale.
	Replaceable bool
}

// DefaultConfig returns the settings that Kafka ships with, except that the group size has a bound.
func DefaultConfig() Config {
	return Config{
		MinSessionTimeout:         6 * time.Second,
		MaxSessionTimeout:         30 * time.Minute,
		MaxGroupSize:              1 << 16,
		MaxOffsetMetadataLength:   4096,
		OffsetRetention:           7 * 24 * time.Hour,
		OffsetCheckInterval:       10 * time.Minute,
		ConsumerSessionTimeout:    45 * time.Second,
		ConsumerHeartbeatInterval: 5 * time.Second,
	}
}

// Coordinator serves the groups of one __consumer_offsets partition.
//
// Each request method calls reply exactly once, before it returns or later, with a response of the
// request's version. The response belongs to the receiver, who may encode it on any thread but
// must not write through its pointers and slices. A reply function must not call the
// Coordinator. A request's byte slices are copied; its strings may be kept.
type Coordinator struct {
	config Config
	log    Log
	topics Topics

	classicGroups  map[string]*classicGroup
	consumerGroups map[string]*consumerGroup
	offsets        offsetStore
	pending        pendingOffsets
	topicsVersion  uint64 // counts changes of topics; never zero once started

	claims             map[string]*claim // one for each group, once started
	groupCount, memory limit.Account

	timers   timers.Queue
	sweep    topicSweep
	expiry   expiryPass
	staged   recordBuffer
	resolved []Topic // scratch space of OffsetCommit
}

// New returns a Coordinator with no groups. Replay the log into it, then Start it.
func New(config Config, log Log, topics Topics) *Coordinator {
	c := &Coordinator{
		config:         config,
		log:            log,
		topics:         topics,
		classicGroups:  make(map[string]*classicGroup),
		consumerGroups: make(map[string]*consumerGroup),
		offsets:        newOffsetStore(),
		pending:        newPendingOffsets(),
		claims:         make(map[string]*claim),
	}
	c.sweep.timer.Fire = c.continueSweep
	c.expiry.timer.Fire = c.continueExpiry
	return c
}

// Start ends loading. Every member gets a full session in which to show that it is alive, so a
// restart of the broker causes no rebalance. Offsets of topics deleted meanwhile are dropped.
// Every group gets its claim, whatever the limits are now.
func (c *Coordinator) Start(now time.Time) {
	c.groupCount.Open(c.config.Groups)
	c.memory.Open(c.config.Memory)
	for id, g := range c.allGroups() {
		c.stakeClaim(id, c.weigh(id))
		g.resume(now)
	}
	c.timers.Set(&c.expiry.timer, now.Add(c.config.OffsetCheckInterval))
	c.TopicsChanged(now)
}

// Deadline returns when Tick must next be called, or the zero time if nothing is due. Any other
// method may change it, also to a time that has already come.
func (c *Coordinator) Deadline() time.Time {
	return c.timers.Next()
}

// timeoutsPerTick keeps a Tick short when a whole application falls silent at once.
const timeoutsPerTick = 16

// Tick runs some of the timeouts that are due. Deadline shows whether more are.
func (c *Coordinator) Tick(now time.Time) { c.timers.FireDue(now, timeoutsPerTick) }

// Abandon answers with err's code every request that waits for a rebalance; those that wait in
// Log.AfterSafe are the Log's to finish. The Coordinator must not be used afterwards.
func (c *Coordinator) Abandon(err error) {
	code := errcode.Of(err)
	for _, g := range c.classicGroups {
		for _, m := range g.members {
			g.refuseParked(m, m.id, code)
		}
	}
	c.timers.StopAll()
	c.groupCount.Close()
	c.memory.Close()
}

// replyWhenSafe calls reply at once with a refusal, and otherwise when the log is durable.
func (c *Coordinator) replyWhenSafe(refusal error, reply func(error)) {
	if refusal != nil {
		reply(refusal)
		return
	}
	c.log.AfterSafe(reply)
}

func milliseconds(ms int32) time.Duration {
	return time.Duration(ms) * time.Millisecond
}
