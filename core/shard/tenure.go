package shard

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/valkey"
)

// A partition comes to this broker, and leaves it, in steps that one goroutine off the shard takes:
//
//	Load → Replay… → Keep → Serve → Quiesce → Resign → Release
//
// Resign may follow any step. After it the log stays loaded, so a new tenure may start at Replay.

// safePoll paces a wait for the disk that is too rare to deserve a waiter.
const safePoll = time.Millisecond

var errNotLeader = errcode.New(kerr.NotLeaderForPartition, "this broker does not serve the partition")

type partitionTenure struct {
	began, ended func()
	keeper       Keeper
	quiescing    bool
}

// Keeper decides which broker serves a partition.
type Keeper interface {
	// Interrupted runs on the shard when a tenure has ended by itself: the log has failed, or the stream is lost.
	Interrupted(cause error)
	// ConfirmOwner is valkey.Sink.Attach's, for the tenure in epoch.
	ConfirmOwner(ctx context.Context, epoch int32) error
}

// Storage is a recovered log, and the owning shard's writer on its drive.
type Storage struct {
	Log    *wal.Log
	State  *partition.State
	Writer *wal.Writer
}

// OnTenure has began run on the shard whenever p starts to serve, and ended when it stops.
func (p *Partition) OnTenure(began, ended func()) {
	if p.began, p.ended = began, ended; p.refusal == nil {
		began()
	}
}

// Load gives the partition a log, which it does not serve yet.
func (p *Partition) Load(storage Storage, keeper Keeper) {
	p.owner.Call(func() {
		p.log, p.state, p.writer, p.keeper = storage.Log, storage.State, storage.Writer, keeper
		p.refusal = errNotLeader
		p.offline.Store(false)
		p.owner.partitions[p.id] = p
		p.countProducers(p.state.Remembered())
		p.forgetCleanedAborts()
		p.applySettings()
		p.writer.Attach(p.log, (*logObserver)(p))
	})
}

// hasLog reports whether the partition has a working log, whether or not it serves.
func (p *Partition) hasLog() bool {
	return p.log != nil && (p.refusal == nil || errors.Is(p.refusal, errNotLeader))
}

// withLog runs f on the shard if the partition has a working log.
func (p *Partition) withLog(f func() error) (err error) {
	p.owner.Call(func() {
		if err = p.refusal; p.hasLog() {
			err = f()
		}
	})
	return err
}

// Replay appends batches as an earlier owner did at ingestedMs. They lie back to back, and start at the log's end.
func (p *Partition) Replay(batches []byte, ingestedMs int64) error {
	return p.withLog(func() error {
		for len(batches) > 0 {
			b := batch.Batch(batches[:batch.Batch(batches).Size()])
			if err := p.log.Append(b, ingestedMs); err != nil {
				return err
			}
			p.apply(b, ingestedMs)
			batches = batches[len(b):]
		}
		return nil
	})
}

// Sync returns once the whole log is on this broker's disk.
func (p *Partition) Sync(ctx context.Context) error {
	for {
		safe := false
		err := p.withLog(func() error {
			if safe = p.log.SafeOffset() == p.log.EndOffset(); !safe {
				p.log.RequestCommit()
			}
			return ctx.Err()
		})
		if safe || err != nil {
			return err
		}
		time.Sleep(safePoll)
	}
}

// Keep starts a tenure: from now on the archiver takes the log for the partition's, under epoch.
func (p *Partition) Keep(archiver *archive.Archiver, epoch int32) (*archive.Partition, error) {
	log := &archivedLog{p}
	tier, err := archiver.Attach(p.id, epoch, log)
	if err != nil {
		return nil, err
	}
	err = p.withLog(func() error {
		p.epoch.Store(epoch)
		p.partitionArchive = partitionArchive{tier: tier, tierLog: log, history: unknownHistory}
		p.applySettings()
		return nil
	})
	return tier, err
}

// Serve opens the partition to clients. The stream, unless it is nil, has confirmed the whole log, and is the
// partition's from now on unless there is an error.
func (p *Partition) Serve(stream *valkey.Stream) error {
	return p.withLog(func() error {
		p.refusal, p.quiescing = nil, false
		p.state.BeginEpoch(p.Epoch(), p.log.EndOffset())
		p.attachStream(stream)
		if p.began != nil {
			p.began()
		}
		return nil
	})
}

// Quiesce refuses further writes, and returns the log's end once all earlier ones are answered.
func (p *Partition) Quiesce(ctx context.Context) (endOffset int64, err error) {
	safe := make(chan error, 1)
	p.owner.Call(func() {
		if p.quiescing = true; p.refusal == nil {
			endOffset = p.log.EndOffset()
		}
		p.AfterSafe(func(err error) { safe <- err })
	})
	select {
	case err = <-safe:
		return endOffset, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// Resign ends the tenure, if there is one.
func (p *Partition) Resign() {
	p.owner.Call(func() {
		if p.refusal == nil {
			p.stopServing(errNotLeader)
		}
		p.partitionArchive = partitionArchive{history: unknownHistory}
	})
}

// Release ends the tenure and lets go of the log. On return its files may be removed.
func (p *Partition) Release() { p.release(errNotLeader) }

// Delete is Release for good.
func (p *Partition) Delete() { p.release(errDeleted) }

func (p *Partition) release(refusal error) {
	p.owner.Await(func(done func()) {
		p.stopServing(refusal)
		p.offline.Store(false)
		p.partitionArchive = partitionArchive{history: unknownHistory}
		delete(p.owner.partitions, p.id)
		if p.log == nil {
			done()
			return
		}
		log := p.log
		p.log = nil
		log.Detach(done)
	})
}

// TakeOffline says that the partition is this broker's, but has no log to serve.
func (p *Partition) TakeOffline() {
	p.owner.Call(func() {
		p.offline.Store(true)
		p.stopServing(errOffline)
	})
}

func (p *Partition) stopServing(refusal error) {
	served := p.refusal == nil
	p.refusal = refusal
	p.releaseWaiters()
	p.detachStream()
	for _, pending := range p.enrolling {
		pending.overtaken = true // another owner may take a marker before the answer comes
	}
	if served && p.ended != nil {
		p.ended()
	}
}
