package txn

import "time"

// Times are Unix milliseconds, as in the records, since timeouts go on across a restart.
const atOnceMs = 0

// reschedule follows every change to t. attend does what it found to be due.
func (c *Coordinator) reschedule(t *transaction) {
	var due time.Time
	switch {
	case len(t.enrolling) > 0:
		due = time.UnixMilli(atOnceMs)
	case t.holdUntilMs != 0:
		due = time.UnixMilli(t.holdUntilMs)
	case t.marking:
	case t.prepared():
		due = time.UnixMilli(t.notBeforeMs)
	case t.state == ongoing:
		due = time.UnixMilli(max(t.timeoutAtMs(), t.notBeforeMs))
	default:
		if c.active.Stop(&t.timer); t.idlePlace == nil {
			t.idlePlace = c.idle.PushBack(t)
		}
		return
	}
	c.unschedule(t)
	c.active.Set(&t.timer, due)
}

func (c *Coordinator) unschedule(t *transaction) {
	c.active.Stop(&t.timer)
	if t.idlePlace != nil {
		c.idle.Remove(t.idlePlace)
		t.idlePlace = nil
	}
}

func (c *Coordinator) attend(now time.Time, t *transaction) {
	switch {
	case len(t.enrolling) > 0 || t.marked():
		c.catchUp(now, t)
	case t.holdUntilMs != 0:
		c.release(now, t)
	case t.prepared():
		c.writeMarkers(t)
	default:
		c.timeOut(now, t)
	}
}
