package shard

import (
	"cmp"
	"context"

	"github.com/penstock-io/penstock/archive"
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

// locate returns the position of an offset that the owner picks, or Nowhere for a negative one.
func (p *Partition) locate(epoch int32, pick func() int64) (found Position, err error) {
	found = Nowhere
	err = p.inspect(epoch, func() {
		if offset := pick(); offset >= 0 {
			found.Offset, found.LeaderEpoch = offset, p.state.EpochAt(offset)
		}
	})
	return found, err
}

// Earliest returns the start of the partition, in whichever tier.
func (p *Partition) Earliest(epoch int32) (Position, error) {
	return p.locate(epoch, func() int64 { return p.log.StartOffset() })
}

// EarliestLocal returns the start of what this broker's disk has.
func (p *Partition) EarliestLocal(epoch int32) (Position, error) {
	return p.locate(epoch, func() int64 { return p.log.LocalStart() })
}

// LatestStored returns the last offset that the store has, or Nowhere.
func (p *Partition) LatestStored(epoch int32) (Position, error) {
	return p.locateStored(epoch, func(storedEnd int64) int64 { return storedEnd - 1 })
}

// EarliestUnstored returns the first offset that the store lacks, or Nowhere if it has none.
func (p *Partition) EarliestUnstored(epoch int32) (Position, error) {
	return p.locateStored(epoch, func(storedEnd int64) int64 { return max(storedEnd, p.log.StartOffset()) })
}

func (p *Partition) locateStored(epoch int32, pick func(storedEnd int64) int64) (Position, error) {
	var unknown error
	found, err := p.locate(epoch, func() int64 {
		if p.history == unknownHistory && p.tier.Exports() {
			unknown = errStore
		}
		if p.history.EndOffset == 0 {
			return -1
		}
		return pick(p.history.EndOffset)
	})
	return found, cmp.Or(err, unknown)
}

// Latest returns the offset after the last record that a consumer may read.
func (p *Partition) Latest(epoch int32, committedOnly bool) (found Position, err error) {
	err = p.inspect(epoch, func() {
		found = Position{Offset: p.bounds().Limit(committedOnly), TimestampMs: -1, LeaderEpoch: p.Epoch()}
	})
	return found, err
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

// Scan visits every batch in every tier, safe or not, in order.
func (p *Partition) Scan(ctx context.Context, epoch int32, visit func(batch.Batch) error) error {
	var (
		view              *wal.View
		tier              *archive.Partition
		start, localStart int64
	)
	err := p.inspect(epoch, func() {
		view, tier, start, localStart = p.log.View(p.log.EndOffset()), p.tier, p.log.StartOffset(), p.log.LocalStart()
	})
	if err != nil {
		return err
	}
	defer view.Close()
	if err := tier.Scan(ctx, start, localStart, visit); err != nil {
		return err
	}
	return view.Scan(localStart, func(b batch.Batch) error { return cmp.Or(ctx.Err(), visit(b)) })
}
