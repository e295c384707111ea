package shard

import "slices"

const (
	maxWarmingPerLeg = 32
	// After this many trips to the disk a leg returns with what it has.
	maxWarmRounds = 8
)

type legStep uint8

const (
	stepRead legStep = iota
	stepPark
	stepReturn
)

// leg is the part of a Fetch that one shard serves. While it is away, only that
// shard touches it and its reads.
type leg struct {
	Link
	fetch  *Fetch
	owner  *Shard
	reads  []*Read
	step   legStep
	recall recall

	away bool // the origin's

	parked       bool // the owner's
	readAtChange uint64
	warming      int
	warmRounds   int
	patience     patience
}

func newLeg(f *Fetch, owner *Shard) *leg {
	l := &leg{fetch: f, owner: owner}
	l.recall.leg = l
	return l
}

func (l *leg) depart(parking bool) {
	l.away, l.step, l.warmRounds = true, stepRead, 0
	if parking {
		l.step = stepPark
	}
	l.fetch.origin.Send(l.owner, l)
}

func (l *leg) Run(*Shard) {
	switch {
	case l.step == stepReturn:
		l.away = false
		l.fetch.arrived()
	case l.step == stepPark && !l.stale():
		l.park()
	default:
		l.read()
	}
}

// stale reports whether reading again could give something new. It asks the partitions only if some have changed.
func (l *leg) stale() bool {
	if l.readAtChange == l.owner.changes {
		return slices.ContainsFunc(l.reads, func(r *Read) bool { return r.loading })
	}
	return slices.ContainsFunc(l.reads, (*Read).stale)
}

func (l *leg) park() {
	l.parked = true
	for _, r := range l.reads {
		r.Release()
		r.watch()
	}
}

func (l *leg) wake() {
	if l.parked {
		l.parked, l.step = false, stepRead
		l.owner.Defer(l)
	}
}

// read attempts every partition. If some are cold it has them read ahead off the
// shard and tries again, so only this fetch waits for the disk.
func (l *leg) read() {
	room, first := l.fetch.MaxBytes, true
	for _, r := range l.reads {
		// One that found nothing, and still watches its partition, would find nothing again.
		unchanged := r.watchAt != 0 && r.Offset >= r.Bounds.Limit(l.fetch.CommittedOnly)
		if r.unwatch(); unchanged {
			continue
		}
		cold := r.attempt(l.fetch.CommittedOnly, first || room > 0)
		size := len(r.Range.Bytes)
		if cold && l.canWarm() {
			l.warm(r)
			size = max(r.MaxBytes, 1)
		}
		// A batch that the limits will drop takes no room.
		if size > 0 && (first || r.Range.FirstBatchSize <= min(room, r.MaxBytes)) {
			room, first = room-size, false
		}
	}
	if first { // only a leg that has nothing else waits for the store
		for _, r := range l.reads {
			if r.loading && l.canWarm() {
				l.warm(r)
			}
		}
	}
	if l.warming > 0 {
		return
	}
	for _, r := range l.reads {
		r.warmed = false
		r.setStored(storedRun{})
	}
	l.step, l.readAtChange = stepReturn, l.owner.changes
	l.owner.Send(l.fetch.origin, l)
}

func (l *leg) canWarm() bool { return l.warming < maxWarmingPerLeg && l.warmRounds < maxWarmRounds }

func (l *leg) warm(r *Read) {
	l.warming++
	l.owner.Metrics.ColdReads.Add(1)
	if r.loading {
		r.loadStored(r.Bounds.Limit(l.fetch.CommittedOnly), l.warmed)
		return
	}
	r.warmed = true
	// The next attempt reports a failure, since that takes the log offline.
	r.Partition.log.Warm(r.Offset, r.MaxBytes, func(error) { l.owner.Defer(Func(func(*Shard) { l.warmed() })) })
}

func (l *leg) warmed() {
	if l.warming--; l.warming == 0 {
		if l.warmRounds++; slices.ContainsFunc(l.reads, (*Read).outwaitedStore) {
			l.warmRounds = maxWarmRounds
		}
		l.read()
	}
}

// recall fetches a parked leg home. It comes back itself too, so that a round
// never ends with one still on its way.
type recall struct {
	Link
	leg       *leg
	delivered bool
}

func (r *recall) depart() {
	r.delivered = false
	r.leg.fetch.origin.Send(r.leg.owner, r)
}

func (r *recall) Run(s *Shard) {
	if r.delivered {
		r.leg.fetch.arrived()
		return
	}
	r.delivered = true
	r.leg.wake()
	s.Send(r.leg.fetch.origin, r)
}
