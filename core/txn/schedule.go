package txn

import (
	"container/heap"
	"math"
)

const (
	atOnceMs = 0
	neverMs  = math.MaxInt64
)

// reschedule follows every change to t. Tick does what it found to be due.
func (c *Coordinator) reschedule(t *transaction) {
	switch {
	case len(t.enrolling) > 0:
		c.active.set(t, atOnceMs)
	case t.holdUntilMs != 0:
		c.active.set(t, t.holdUntilMs)
	case t.marking:
		c.active.set(t, neverMs)
	case t.prepared():
		c.active.set(t, t.notBeforeMs)
	case t.state == ongoing:
		c.active.set(t, max(t.timeoutAtMs(), t.notBeforeMs))
	default:
		c.idle.set(t, t.updatedMs+c.config.IDExpiry.Milliseconds())
	}
}

// schedule is a heap of transactions, the one that is due soonest first. Times are Unix
// milliseconds, as in the records, since timeouts go on across a restart.
type schedule []*transaction

// slot is a transaction's place in the one schedule that holds it.
type slot struct {
	schedule *schedule
	index    int
	dueMs    int64
}

func (s *slot) leave() {
	if s.schedule != nil {
		heap.Remove(s.schedule, s.index)
	}
}

func (s *schedule) set(t *transaction, dueMs int64) {
	t.slot.dueMs = dueMs
	if t.slot.schedule == s {
		heap.Fix(s, t.slot.index)
		return
	}
	t.slot.leave()
	heap.Push(s, t)
}

func (s *schedule) first() *transaction { return (*s)[0] }

func (s *schedule) nextMs() int64 {
	if len(*s) == 0 {
		return neverMs
	}
	return s.first().slot.dueMs
}

// The remaining methods are for container/heap.

func (s *schedule) Len() int { return len(*s) }

func (s *schedule) Less(i, j int) bool { return (*s)[i].slot.dueMs < (*s)[j].slot.dueMs }

func (s *schedule) Swap(i, j int) {
	all := *s
	all[i], all[j] = all[j], all[i]
	all[i].slot.index, all[j].slot.index = i, j
}

func (s *schedule) Push(x any) {
	t := x.(*transaction)
	t.slot.schedule, t.slot.index = s, len(*s)
	*s = append(*s, t)
}

func (s *schedule) Pop() any {
	last := len(*s) - 1
	t := (*s)[last]
	(*s)[last], t.slot.schedule = nil, nil
	*s = (*s)[:last]
	return t
}
