package shard

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/wal"
)

var errDiskFull = errcode.New(kerr.KafkaStorageError, "the broker is out of disk space, or of file descriptors")

// Append is one checked batch on its way into a partition.
type Append struct {
	Link

	Partition *Partition
	// Batch is changed in place, and must stay valid until Done if it is
	// transactional, or the partition is another shard's.
	Batch batch.Batch
	// AcksAll holds the answer, and the batch from consumers, until it is safe.
	AcksAll bool
	// Enroller is needed for a transactional batch.
	Enroller Enroller
	// Done runs on the submitting shard, once the results are set.
	Done func()

	Err         error
	BaseOffset  int64
	TimestampMs int64 // the log append time, or -1
	StartOffset int64

	origin   *Shard
	finished bool
}

// Submit starts an append. Those of one shard to one partition keep their order.
func (s *Shard) Submit(a *Append) {
	a.origin, a.finished = s, false
	if owner := a.Partition.owner; owner != s {
		s.Send(owner, a)
		return
	}
	a.Run(s)
}

// Run appends on the owner, and later reports back on the origin.
func (a *Append) Run(*Shard) {
	if a.finished {
		a.Done()
		return
	}
	p := a.Partition
	if p.refusal != nil {
		a.StartOffset = -1
		a.finish(p.refusal)
		return
	}
	a.StartOffset = p.log.StartOffset()
	if b := a.Batch; b.IsTransactional() {
		if w := (Writer{b.ProducerID(), b.ProducerEpoch(), b.BaseSequence()}); !p.inTransaction(w) {
			p.Enrol(w, a.Enroller, a.enrolled)
			return
		}
	}
	a.store()
}

func (a *Append) enrolled(err error) {
	if err != nil {
		a.StartOffset = -1
		a.finish(err)
		return
	}
	a.store()
}

func (a *Append) store() {
	p := a.Partition
	from := p.log.EndOffset()
	// A transaction's records must be durable before its commit can be.
	durable := (a.AcksAll && !p.settings.WriteCaching) || a.Batch.IsTransactional()
	wait := durable || a.AcksAll && p.stream != nil

	if err := p.writeRefusal(false); err != nil {
		a.finish(err)
		return
	}
	original, duplicate, err := p.state.Check(a.Batch)
	switch {
	case err != nil:
		a.finish(err)
		return
	case duplicate:
		a.BaseOffset, a.TimestampMs = original.BaseOffset, original.TimestampMs
		wait = wait && original.NextOffset > p.safeOffset(!durable)
	default:
		if err := p.append(a.Batch); err != nil {
			a.finish(err)
			return
		}
		a.BaseOffset, a.TimestampMs = from, -1
		if p.settings.LogAppendTime {
			a.TimestampMs = p.owner.nowMs
		}
	}
	if wait {
		p.awaitSafe(safeWaiter{hideFrom: from, produced: a, cached: !durable})
		return
	}
	p.wakeWatchers()
	if p.behind() {
		p.owner.throttled = append(p.owner.throttled, a)
		return
	}
	a.finish(nil)
}

// releaseThrottled sends the answers that were held back to slow producers down
// to the pace of the disk and the buffer.
func (s *Shard) releaseThrottled() {
	s.throttled = slices.DeleteFunc(s.throttled, func(a *Append) bool {
		if a.Partition.refusal == nil && a.Partition.behind() {
			return false
		}
		a.finish(a.Partition.refusal)
		return true
	})
}

func (a *Append) finish(err error) {
	a.Err, a.finished = err, true
	if owner := a.Partition.owner; owner != a.origin {
		owner.Send(a.origin, a)
		return
	}
	a.Done()
}

// AppendOwn appends a batch that the broker made itself. Consumers see it once
// it is safe; AfterSafe tells the caller when that is.
func (p *Partition) AppendOwn(b batch.Batch) error {
	if err := cmp.Or(p.refusal, p.writeRefusal(true)); err != nil {
		return err
	}
	from := p.log.EndOffset()
	if err := p.append(b); err != nil {
		return err
	}
	p.awaitSafe(safeWaiter{hideFrom: from})
	return nil
}

// append is the only way into a log.
func (p *Partition) append(b batch.Batch) error {
	s := p.owner
	b.SetBaseOffset(p.log.EndOffset())
	b.SetLeaderEpoch(p.Epoch())
	if p.settings.LogAppendTime {
		b.SetLogAppendTime(s.nowMs)
	}
	if err := p.log.Append(b, s.nowMs); err != nil {
		return p.appendFailed(err)
	}
	p.diskFull = false
	p.apply(b, s.nowMs)
	if p.stream != nil {
		p.stream.Append(b, s.nowMs)
	}
	s.Metrics.RecordsAppended.Add(uint64(b.Count()))
	s.Metrics.BytesAppended.Add(uint64(len(b)))
	return nil
}

func (p *Partition) appendFailed(cause error) error {
	p.owner.Metrics.AppendFailures.Add(1)
	if !errors.Is(cause, wal.ErrNoSpace) {
		p.fail(cause)
		return errOffline
	}
	if !p.diskFull {
		p.diskFull = true
		p.owner.logger.Warn("refusing writes while a shortage lasts", "partition", p.Name(), "cause", cause)
	}
	return errDiskFull
}
