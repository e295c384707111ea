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

// Partition joins a log to its producer state, and to the requests that wait on it.
type Partition struct {
	id      wal.ID
	topic   string
	owner   *Shard
	epoch   int32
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

	partitionCompaction
	partitionArchive
}

// Storage is a recovered log, and the owning shard's writer on its drive.
type Storage struct {
	Log    *wal.Log
	State  *partition.State
	Writer *wal.Writer
	// Archiver keeps the history.
	Archiver *archive.Archiver
}

// NewPartition returns a partition that is offline until Open. Any goroutine may call it.
func NewPartition(owner *Shard, id wal.ID, topic string, epoch int32) *Partition {
	p := &Partition{id: id, topic: topic, owner: owner, epoch: epoch, refusal: errOffline}
	p.history = unknownHistory
	p.offline.Store(true)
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

// Epoch is the leader epoch. Any goroutine may ask.
func (p *Partition) Epoch() int32 { return p.epoch }

// Offline reports whether the partition's storage is missing or has failed. Any
// goroutine may ask.
func (p *Partition) Offline() bool { return p.offline.Load() }

// Open starts serving from storage.
func (p *Partition) Open(storage Storage, settings *config.Topic) {
	p.log, p.state, p.writer = storage.Log, storage.State, storage.Writer
	p.refusal = nil
	p.offline.Store(false)
	p.owner.partitions[p.id] = p
	p.state.BeginEpoch(p.epoch, p.log.EndOffset())
	p.forgetCleanedAborts()
	p.tier = storage.Archiver.Attach(p.id, p.epoch, (*archivedLog)(p))
	p.Configure(settings)
	p.writer.Attach(p.log, (*logObserver)(p))
}

// Configure applies the topic's settings.
func (p *Partition) Configure(settings *config.Topic) {
	p.settings = settings
	if p.refusal != nil {
		return
	}
	limits := wal.Limits{SegmentBytes: min(settings.SegmentBytes, p.owner.rotationBytes), SegmentMs: settings.SegmentMs}
	if archive.Enabled(settings) {
		limits.SegmentBytes = min(limits.SegmentBytes, settings.Archive.MaxBytes)
	}
	p.log.SetLimits(limits)
	p.holdForTable()
	p.tier.Wake()
}

// Delete stops serving, and calls done once the log's files may be removed.
func (p *Partition) Delete(done func()) {
	p.stopServing(errDeleted)
	delete(p.owner.partitions, p.id)
	if p.log == nil {
		done()
		return
	}
	p.log.Detach(done)
}

func (p *Partition) stopServing(refusal error) {
	p.refusal = refusal
	p.releaseWaiters()
}

// checkEpoch returns why a request that believes in epoch cannot be served.
func (p *Partition) checkEpoch(epoch int32) error {
	switch {
	case p.refusal != nil:
		return p.refusal
	case epoch == NoEpoch || epoch == p.epoch:
		return nil
	case epoch < p.epoch:
		return kerr.FencedLeaderEpoch
	default:
		return kerr.UnknownLeaderEpoch
	}
}

// logObserver is a Partition as its log sees it.
type logObserver Partition

func (o *logObserver) Committed() { (*Partition)(o).releaseWaiters() }

func (o *logObserver) Settled() { o.tier.Wake() }

func (o *logObserver) Failed(cause error) { (*Partition)(o).fail(cause) }

func (p *Partition) fail(cause error) {
	if p.refusal != nil {
		return
	}
	p.owner.logger.Error("partition is offline", "partition", p.Name(), "cause", cause)
	p.offline.Store(true)
	p.stopServing(errOffline)
}
