package shard

// safeWaiter waits for a partition's safe offset to reach until. Waiters queue
// in log order, and the first of them holds the high watermark at hideFrom.
type safeWaiter struct {
	hideFrom int64
	until    int64
	cached   bool // it waits for the buffer, but not for the disk
	produced *Append
	then     func(error)
}

// AfterSafe runs then, maybe at once, when all appended so far is safe or the
// partition has stopped serving. Calls run in order.
func (p *Partition) AfterSafe(then func(error)) {
	if p.refusal != nil {
		then(p.refusal)
		return
	}
	if end := p.log.EndOffset(); p.firstWaiter < len(p.waiters) || p.safeOffset(false) < end {
		p.awaitSafe(safeWaiter{hideFrom: end, then: then})
		return
	}
	then(nil)
}

// safeOffset is the offset below which the buffer has everything, and unless cached will do, the disk too.
func (p *Partition) safeOffset(cached bool) int64 {
	if cached {
		return p.confirmedOffset()
	}
	return min(p.log.SafeOffset(), p.confirmedOffset())
}

func (p *Partition) awaitSafe(w safeWaiter) {
	w.until = p.log.EndOffset()
	p.waiters = append(p.waiters, w)
	if !w.cached && w.until > p.log.SafeOffset() {
		p.log.RequestCommit()
	}
}

// releaseWaiters answers those whose records are safe, or all of them if the
// partition has stopped serving. An answer may queue further waiters.
func (p *Partition) releaseWaiters() {
	for p.firstWaiter < len(p.waiters) {
		w := p.waiters[p.firstWaiter]
		if p.refusal == nil && w.until > p.safeOffset(w.cached) {
			break
		}
		p.firstWaiter++
		switch {
		case w.produced != nil:
			w.produced.finish(p.refusal)
		case w.then != nil:
			w.then(p.refusal)
		}
	}
	left := copy(p.waiters, p.waiters[p.firstWaiter:])
	clear(p.waiters[left:])
	p.waiters, p.firstWaiter = p.waiters[:left], 0
	p.wakeWatchers()
}

// highWatermark is the offset below which consumers may read.
func (p *Partition) highWatermark() int64 {
	if p.firstWaiter < len(p.waiters) {
		return min(p.waiters[p.firstWaiter].hideFrom, p.confirmedOffset())
	}
	return p.confirmedOffset()
}
