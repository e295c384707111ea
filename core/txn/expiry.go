package txn

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
)

// maxExpiredPerTick keeps a Tick short when many ids expire together, as after a long stop.
const maxExpiredPerTick = 256

var errTooManyIDs = errcode.New(kerr.CoordinatorNotAvailable, "too many transactions are open")

func (s *status) timeoutAtMs() int64 { return s.startMs + int64(s.timeoutMs) }

// timeOut aborts an open transaction that has run out of time.
func (c *Coordinator) timeOut(now time.Time, t *transaction) {
	_, err := c.decide(now, t, false, true)
	if err == nil {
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

// expireIDs forgets the transactional ids that have been idle too long.
func (c *Coordinator) expireIDs(now time.Time) {
	for range maxExpiredPerTick {
		if max(c.idle.nextMs(), c.expiryHeldMs) > now.UnixMilli() {
			return
		}
		if err := c.forgetIdlest(now); err != nil {
			c.expiryHeldMs = now.UnixMilli() + retryWriteMs
		}
	}
}

// makeRoom comes before a new transactional id.
func (c *Coordinator) makeRoom(now time.Time) error {
	switch {
	case len(c.transactions) < c.config.MaxIDs:
		return nil
	case len(c.idle) == 0:
		return errTooManyIDs
	default:
		return c.forgetIdlest(now)
	}
}

func (c *Coordinator) forgetIdlest(now time.Time) error {
	c.scratch = appendKey(c.scratch[:0], c.idle.first().id)
	return c.append([]batch.Record{{TimestampMs: now.UnixMilli(), Key: c.scratch}})
}
