package shard

import (
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal"
)

var (
	errOffline      = errcode.New(kerr.KafkaStorageError, "the partition's storage has failed")
	errDeleted      = errcode.New(kerr.UnknownTopicOrPartition, "the topic was deleted")
	errShuttingDown = errcode.New(kerr.NotLeaderForPartition, "the broker is shutting down")
)

// NoEpoch in a request skips the leader epoch check.
const NoEpoch = -1

// Partition joins a log to its producer state, and to the requests that wait on it. It lasts as long as its topic,
// whichever broker serves it.
type Partition struct {
	id      wal.ID
	topic   string
	owner   *Shard
	epoch   atomic.Int32
	offline atomic.Bool

	refusal  error // why it does not serve, or nil
	log      *wal.Log
	writer   *wal.Writer
	state    *partition.State
	settings *config.Topic
	diskFull bool

	waiters     []safeWaiter
	firstWaiter int
	watchers    []*Read
	enrolling   map[int64]*enrolment // by producer id

	partitionTenure
	partitionBuffer
	partitionCompaction
	partitionArchive
}

// NewPartition returns a partition that this broker does not serve yet. Any goroutine may call it.
func NewPartition(owner *Shard, id wal.ID, topic string, settings *config.Topic) *Partition {
	p := &Partition{id: id, topic: topic, owner: owner, settings: settings, refusal: errNotLeader}
	p.history = unknownHistory
	return p
}

// Owner is the shard that the partition belongs to. Any goroutine may ask.
func (p *Partition) Owner() *Shard { return p.owner }

// Name is the topic's name and the partition's number. Any goroutine may ask.
func (p *Partition) Name() string { return fmt.Sprintf("%s-%d", p.topic, p.Index()) }

// Topic is the topic's name. Any goroutine may ask.
func (p *Partition) Topic() string { return p.topic }

// Index is the partition's number. Any goroutine may ask.
func (p *Partition) Index() int32 { return p.id.Partition }

// Epoch is the leader epoch of this broker's latest tenure. Any goroutine may ask.
func (p *Partition) Epoch() int32 { return p.epoch.Load() }

// Offline reports whether the partition's storage is missing or has failed. Any
// goroutine may ask.
func (p *Partition) Offline() bool { return p.offline.Load() }

// Configure applies the topic's settings.
func (p *Partition) Configure(settings *config.Topic) {
	if p.settings = settings; p.hasLog() {
		p.applySettings()
	}
}

func (p *Partition) applySettings() {
	settings := p.settings
	limits := wal.Limits{SegmentBytes: min(settings.SegmentBytes, p.owner.rotationBytes), SegmentMs: settings.SegmentMs}
	if archive.Enabled(settings) {
		limits.SegmentBytes = min(limits.SegmentBytes, settings.Archive.MaxBytes)
	}
	p.log.SetLimits(limits)
	p.hold()
	p.wakeArchiver()
}

// checkEpoch returns why a request that believes in epoch cannot be served.
func (p *Partition) checkEpoch(epoch int32) error {
	switch {
	case p.refusal != nil:
		return p.refusal
	case epoch == NoEpoch || epoch == p.Epoch():
		return nil
	case epoch < p.Epoch():
		return kerr.FencedLeaderEpoch
	default:
		return kerr.UnknownLeaderEpoch
	}
}

// logObserver is a Partition as its log sees it.
type logObserver Partition

func (o *logObserver) Committed() { (*Partition)(o).releaseWaiters() }

func (o *logObserver) Settled() {
	p := (*Partition)(o)
	p.securedMore()
	p.wakeArchiver()
}

func (o *logObserver) Failed(cause error) { (*Partition)(o).fail(cause) }

func (p *Partition) fail(cause error) {
	if !p.hasLog() {
		return
	}
	p.owner.logger.Error("partition is offline", "partition", p.Name(), "cause", cause)
	p.offline.Store(true)
	p.stopServing(errOffline)
	p.keeper.Interrupted(cause)
}
