package txn

import "sync/atomic"

// Counts say what Coordinators have done. Those of a broker share them, and anyone may read.
type Counts struct {
	Committed, Aborted atomic.Uint64 // with all markers written
	TimedOut           atomic.Uint64
	FailedMarkers      atomic.Uint64
}

func (c *Counts) completed(commit bool) {
	if commit {
		c.Committed.Add(1)
	} else {
		c.Aborted.Add(1)
	}
}

// OpenSince returns, in no order, when each transaction began that is open or still owes markers.
func (c *Coordinator) OpenSince() (startsMs []int64) {
	for _, t := range c.transactions {
		if t.state == ongoing || t.prepared() {
			startsMs = append(startsMs, t.startMs)
		}
	}
	return startsMs
}
