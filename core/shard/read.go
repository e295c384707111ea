package shard

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/archive/cold"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal"
)

// Read is one partition's part of a Fetch.
type Read struct {
	Partition *Partition
	Offset    int64
	MaxBytes  int
	Epoch     int32
	// LastEpoch, unless it is NoEpoch, is that of the record before Offset as the
	// consumer has it.
	LastEpoch int32

	Err error
	// Diverged is where the log parts from the consumer's, or Nowhere.
	Diverged Position
	Bounds   Bounds
	// Range is pinned, by StoredPin if it came from the store: whoever gets it must HandOver or Release it.
	Range     wal.Range
	StoredPin *cold.Pin
	// Aborted lists the aborted transactions in Range, for a consumer of committed records.
	Aborted []partition.Aborted

	leg     *leg
	warmed  bool // since its leg set out
	stored  storedRun
	loading bool // the last attempt found its records still on their way from the store
	watchAt int  // its place among the partition's watchers, from one; zero if none
}

// Bounds are the offsets between which a partition may be read.
type Bounds struct {
	Start         int64
	Stable        int64
	HighWatermark int64
}

// Limit is the offset below which a consumer reads at its isolation level.
func (b Bounds) Limit(committedOnly bool) int64 {
	if committedOnly {
		return b.Stable
	}
	return b.HighWatermark
}

func (p *Partition) bounds() Bounds {
	start, highWatermark := p.log.StartOffset(), p.highWatermark()
	return Bounds{Start: start, Stable: max(start, p.state.StableOffset(highWatermark)), HighWatermark: highWatermark}
}

// Release drops the range, if there is one.
func (r *Read) Release() {
	if r.Range.Pin != nil {
		r.Range.Pin.Release()
	}
	r.StoredPin.Release()
	r.HandOver()
}

// HandOver forgets the range, whose pin the caller has given to someone else.
func (r *Read) HandOver() { r.Range, r.StoredPin, r.Aborted = wal.Range{}, nil, r.Aborted[:0] }

// attempt fills in the results, with no records unless wanted. It reports
// whether there are records that could not be had without waiting for the disk.
func (r *Read) attempt(committedOnly, wanted bool) (isCold bool) {
	r.Release()
	p := r.Partition
	r.loading = false
	if r.Err = p.checkEpoch(r.Epoch); r.Err != nil {
		return false
	}
	r.Bounds, r.Diverged = p.bounds(), Nowhere
	if r.LastEpoch >= 0 && r.Offset >= r.Bounds.Start {
		switch epoch, end := p.state.EpochEnd(r.LastEpoch, p.log.EndOffset()); {
		case end < 0:
			r.Err = kerr.OffsetOutOfRange
			return false
		case epoch < r.LastEpoch || end < r.Offset:
			r.Diverged.LeaderEpoch, r.Diverged.Offset = epoch, end
			return false
		}
	}
	if r.Offset < r.Bounds.Start || r.Offset > p.log.EndOffset() {
		r.Err = kerr.OffsetOutOfRange
		return false
	}
	limit := r.Bounds.Limit(committedOnly)
	if r.Offset >= limit || !wanted {
		return false
	}
	if r.Offset < p.log.LocalStart() {
		isCold = r.takeStored(limit)
	} else {
		isCold = r.readLocal(limit)
	}
	if committedOnly && len(r.Range.Bytes) > 0 {
		r.Aborted = p.state.AppendAborted(r.Aborted, r.Offset, r.Range.NextOffset)
	}
	return isCold
}

func (r *Read) readLocal(limit int64) (isCold bool) {
	p, read := r.Partition, (*wal.Log).Read
	if r.warmed {
		read = (*wal.Log).ReadWarmed
	}
	found, err := read(p.log, r.Offset, limit, r.MaxBytes)
	switch {
	case err == nil:
		r.Range = found
	case errors.Is(err, wal.ErrCold):
		return true
	default:
		p.fail(err)
		r.Err = errOffline
	}
	return false
}

// stale reports whether another attempt could give something new.
func (r *Read) stale() bool {
	return r.Partition.refusal != nil || r.Partition.bounds() != r.Bounds || r.loading
}

func (r *Read) watch() {
	p := r.Partition
	p.watchers = append(p.watchers, r)
	r.watchAt = len(p.watchers)
}

func (r *Read) unwatch() {
	if r.watchAt == 0 {
		return
	}
	p := r.Partition
	last := len(p.watchers) - 1
	moved := p.watchers[last]
	p.watchers[r.watchAt-1], moved.watchAt = moved, r.watchAt
	p.watchers[last], r.watchAt = nil, 0
	p.watchers = p.watchers[:last]
}

// wakeWatchers has the fetches parked on p look again later in this turn, so
// that one answer carries all of the turn's appends.
func (p *Partition) wakeWatchers() {
	p.owner.changes++
	for i := len(p.watchers) - 1; i >= 0; i-- {
		if r := p.watchers[i]; r.stale() {
			r.unwatch()
			r.leg.wake()
		}
	}
}
