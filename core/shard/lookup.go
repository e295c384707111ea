package shard

import (
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

// The lookups here wait for the owner and may read the disk, so they are for
// goroutines that are not shards.

// Position is a place in a partition. A field that does not apply is -1.
type Position = wal.Found

// Nowhere is the answer to a search that found no record.
var Nowhere = Position{Offset: -1, TimestampMs: -1, LeaderEpoch: -1}

// inspect runs f on the owner if the partition serves requests made in epoch.
func (p *Partition) inspect(epoch int32, f func()) (err error) {
	p.owner.Call(func() {
		if err = p.checkEpoch(epoch); err == nil {
			f()
		}
	})
	return err
}

// Earliest returns the start of the log.
func (p *Partition) Earliest(epoch int32) (found Position, err error) {
	err = p.inspect(epoch, func() {
		start := p.log.StartOffset()
		found = Position{Offset: start, TimestampMs: -1, LeaderEpoch: p.state.EpochAt(start)}
	})
	return found, err
}

// Latest returns the offset after the last record that a consumer may read.
func (p *Partition) Latest(epoch int32, committedOnly bool) (found Position, err error) {
	err = p.inspect(epoch, func() {
		found = Position{Offset: p.bounds().Limit(committedOnly), TimestampMs: -1, LeaderEpoch: p.epoch}
	})
	return found, err
}

// Search runs find, such as (*wal.View).MaxTime, up to the high watermark. As in
// Kafka, a record that the consumer may not read yet is then not found.
func (p *Partition) Search(epoch int32, committedOnly bool, find func(*wal.View) (Position, bool, error)) (Position, error) {
	var (
		view   *wal.View
		bounds Bounds
	)
	err := p.inspect(epoch, func() {
		bounds = p.bounds()
		view = p.log.View(bounds.HighWatermark)
	})
	if err != nil {
		return Nowhere, err
	}
	defer view.Close()
	found, ok, err := find(view)
	if err != nil {
		p.owner.logger.Error("cannot search the log", "partition", p.Name(), "cause", err)
		return Nowhere, errOffline
	}
	if !ok || found.Offset >= bounds.Limit(committedOnly) {
		return Nowhere, nil
	}
	return found, nil
}

// EpochEnd returns the newest epoch up to wanted, and the offset where it ended.
func (p *Partition) EpochEnd(epoch, wanted int32) (found int32, end int64, err error) {
	found, end = -1, -1
	err = p.inspect(epoch, func() {
		// The history is trimmed to the start of the log only now and then.
		if found, end = p.state.EpochEnd(wanted, p.log.EndOffset()); end >= 0 {
			end = max(end, p.log.StartOffset())
		}
	})
	return found, end, err
}

// Size returns the bytes that the log holds.
func (p *Partition) Size() (size int64, err error) {
	err = p.inspect(NoEpoch, func() { size = p.log.Size() })
	return size, err
}

// Scan visits every batch in the log, safe or not, in order.
func (p *Partition) Scan(visit func(batch.Batch) error) error {
	var (
		view  *wal.View
		start int64
	)
	if err := p.inspect(NoEpoch, func() { view, start = p.log.View(p.log.EndOffset()), p.log.StartOffset() }); err != nil {
		return err
	}
	defer view.Close()
	return view.Scan(start, visit)
}
