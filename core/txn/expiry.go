package txn

import (
	"errors"
	"time"

	"github.com/penstock-io/penstock/core/batch"
)

// These keep a Tick short when many ids expire or many transactions time out together, as after a long stop.
const maxExpiredPerTick, maxAttendedPerTick = 256, 256

func (s *status) timeoutAtMs() int64 { return s.startMs + int64(s.timeoutMs) }

// timeOut aborts an open transaction that has run out of time.
func (c *Coordinator) timeOut(now time.Time, t *transaction) {
	_, err := c.decide(now, t, false, true)
	if err == nil {
		c.config.Counts.TimedOut.Add(1)
		return
	}
	t.notBeforeMs = now.UnixMilli() + retryWriteMs
	c.reschedule(t)
	if errors.Is(err, errNoSpareID) {
		c.fetchSpareID(func(_ time.Time, err error) {
			if err == nil && t.state == ongoing {
				t.notBeforeMs = atOnceMs
				c.reschedule(t)
			}
		})
	}
}

func (c *Coordinator) idlest() *transaction { return c.idle.Front().Value.(*transaction) }

// nextExpiry is the zero time if no id is idle.
func (c *Coordinator) nextExpiry() time.Time {
	if c.idle.Len() == 0 {
		return time.Time{}
	}
	return time.UnixMilli(max(c.idlest().updatedMs+c.config.IDExpiry.Milliseconds(), c.expiryHeldMs))
}

// expireIDs forgets the transactional ids that have been idle too long.
func (c *Coordinator) expireIDs(now time.Time) {
	for range maxExpiredPerTick {
		if due := c.nextExpiry(); due.IsZero() || due.After(now) {
			return
		}
		if err := c.forget(now, c.idlest().id); err != nil {
			c.expiryHeldMs = now.UnixMilli() + retryWriteMs
		}
	}
}

func (c *Coordinator) forget(now time.Time, id string) error {
	c.scratch = appendKey(c.scratch[:0], id)
	return c.append([]batch.Record{{TimestampMs: now.UnixMilli(), Key: c.scratch}})
}
