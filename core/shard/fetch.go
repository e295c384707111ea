package shard

import (
	"slices"
	"time"

	"github.com/penstock-io/penstock/core/timers"
)

// Each round costs time for every partition, however few have records. So a wide fetch that has
// caught up rests before it starts again, which holds it to a small share of its shards.
const (
	wideFetchReads = 1000
	restPerRead    = time.Microsecond
)

// Fetch reads from many partitions, and waits until there is enough to answer.
//
// It is split into one leg for each shard that owns some of its partitions. A
// round sends every leg out and ends when all are back. If a round brings too
// little, the legs of the next one park on their shards until a partition
// changes; the first one back recalls the others. A Fetch can be reused.
type Fetch struct {
	// Reads are served in order: earlier ones get the bytes first.
	Reads         []*Read
	MinBytes      int
	MaxBytes      int
	MaxWait       time.Duration
	CommittedOnly bool
	// Done runs on the submitting shard, once every Read has its results.
	Done func()

	origin   *Shard
	legs     []*leg // by shard index, made on first use
	active   []*leg
	away     int // legs and recalls that are not back yet
	parking  bool
	hurried  bool
	waited   bool // it has parked, in this round or an earlier one
	deadline time.Time
	timer    timers.Timer

	restUntil time.Time
	rest      timers.Timer
}

// Fetch starts f.
func (s *Shard) Fetch(f *Fetch) {
	if f.legs == nil {
		f.legs = make([]*leg, len(s.outboxes))
		f.timer.Fire = func(time.Time) { f.Hurry() }
		f.rest.Fire = func(time.Time) { f.startRound(false) }
	}
	f.origin, f.hurried, f.deadline = s, f.MaxWait <= 0, s.now.Add(f.MaxWait)
	for _, l := range f.active {
		l.reads = l.reads[:0]
	}
	f.active = f.active[:0]
	for _, r := range f.Reads {
		r.leg = f.legOn(r.Partition.owner)
		if len(r.leg.reads) == 0 {
			f.active = append(f.active, r.leg)
		}
		r.leg.reads = append(r.leg.reads, r)
	}
	switch {
	case len(f.active) == 0:
		f.Done()
	case s.now.Before(f.restUntil) && f.restUntil.Before(f.deadline) && f.MinBytes > 0:
		s.Arm(&f.rest, f.restUntil)
	default:
		f.startRound(false)
	}
}

func (f *Fetch) legOn(owner *Shard) *leg {
	if f.legs[owner.index] == nil {
		f.legs[owner.index] = newLeg(f, owner)
	}
	return f.legs[owner.index]
}

// Hurry ends the wait: the fetch finishes with whatever there is.
func (f *Fetch) Hurry() {
	f.hurried = true
	f.recallLegs()
}

func (f *Fetch) startRound(parking bool) {
	f.parking, f.away = parking, len(f.active)
	for _, l := range f.active {
		l.depart(parking)
	}
}

func (f *Fetch) recallLegs() {
	if !f.parking {
		return
	}
	f.parking = false
	for _, l := range f.active {
		if l.away {
			f.away++
			l.recall.depart()
		}
	}
}

// arrived counts a leg or a recall that is back.
func (f *Fetch) arrived() {
	f.recallLegs()
	if f.away--; f.away > 0 {
		return
	}
	if !f.hurried && !f.enough() {
		if !f.waited {
			f.waited = true
			f.origin.Metrics.WaitingFetches.Add(1)
		}
		f.origin.Arm(&f.timer, f.deadline)
		f.startRound(true)
		return
	}
	if f.waited {
		f.waited = false
		f.origin.Metrics.WaitingFetches.Add(-1)
	}
	f.origin.Disarm(&f.timer)
	if f.trim(); len(f.Reads) >= wideFetchReads && !slices.ContainsFunc(f.Reads, f.leavesRecords) {
		f.restUntil = f.origin.now.Add(time.Duration(len(f.Reads)) * restPerRead)
	}
	f.Done()
}

// leavesRecords reports whether the consumer will still be behind once it has r.
func (f *Fetch) leavesRecords(r *Read) bool {
	return r.Err == nil && max(r.Offset, r.Range.NextOffset) < r.Bounds.Limit(f.CommittedOnly)
}

func (f *Fetch) enough() bool {
	total, loading := 0, false
	for _, r := range f.Reads {
		total, loading = total+len(r.Range.Bytes), loading || r.loading
		// Waiting cannot add to a read that stopped short of what is there.
		cutShort := len(r.Range.Bytes) > 0 && r.Range.NextOffset < r.Bounds.Limit(f.CommittedOnly)
		if r.Err != nil || r.Diverged != Nowhere || cutShort {
			return true
		}
	}
	// A leg that has records does not wait for the store, so another round would only spin.
	return total >= f.MinBytes || total > 0 && loading
}

// trim applies the limits, which the legs knew only in part. The first batch of
// the answer is whole whatever its size, so that a consumer always moves on. As
// in Kafka, a range may end in a piece of a batch, which clients discard.
func (f *Fetch) trim() {
	room, first := f.MaxBytes, true
	for _, r := range f.Reads {
		size := len(r.Range.Bytes)
		if size == 0 {
			continue
		}
		limit := min(room, r.MaxBytes)
		if first {
			limit, first = max(limit, r.Range.FirstBatchSize), false
		}
		if limit < r.Range.FirstBatchSize {
			r.Release()
			continue
		}
		r.Range.Bytes = r.Range.Bytes[:min(size, limit)]
		room -= len(r.Range.Bytes)
	}
}
