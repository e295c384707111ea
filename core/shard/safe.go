package shard

// safeWaiter waits for a partition's safe offset to reach until. Waiters queue
// in log order, and the first of them holds the high watermark at hideFrom.
type safeWaiter struct {
	hideFrom int64
	until    int64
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
	if end := p.log.EndOffset(); p.firstWaiter < len(p.waiters) || p.log.SafeOffset() < end {
		p.awaitSafe(safeWaiter{hideFrom: end, then: then})
		return
	}
	then(nil)
}

func (p *Partition) awaitSafe(w safeWaiter) {
	w.until = p.log.EndOffset()
	p.waiters = append(p.waiters, w)
	if w.until > p.log.SafeOffset() {
		p.log.RequestCommit()
	}
}

// releaseWaiters answers those whose records are safe, or all of them if the
// partition has stopped serving. An answer may queue further waiters.
func (p *Partition) releaseWaiters() {
	for p.firstWaiter < len(p.waiters) {
		w := p.waiters[p.firstWaiter]
		if p.refusal == nil && w.until > p.log.SafeOffset() {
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
		return p.waiters[p.firstWaiter].hideFrom
	}
	return p.log.EndOffset()
}
