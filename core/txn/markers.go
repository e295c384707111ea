package txn

import (
	"slices"
	"time"

	"github.com/penstock-io/penstock/core/batch"
)

const (
	// Markers that fail are tried again after a wait that doubles from the first to the longest.
	// That is short, since a producer waits meanwhile for a partition that is about to be taken over.
	firstBackoffMs   = 10
	longestBackoffMs = 160

	// retryWriteMs is the wait after the log has refused a record that no client would ask for again.
	retryWriteMs = 1000

	// completionDelayMs lets the completion share a commit with the producer's next enrolment, which
	// would otherwise wait behind it. Any request for the id writes it at once.
	completionDelayMs = 10
)

// startMarkers writes a prepared transaction's markers as soon as its decision is durable.
func (c *Coordinator) startMarkers(now time.Time, t *transaction) {
	t.unmarked, t.marking, t.backoffMs = t.partitions, true, firstBackoffMs
	t.holdUntilMs = now.UnixMilli() + maxHoldMs
	c.reschedule(t)
	c.afterSafe(t.lastWrite, func(error) {
		if c.stopped == nil {
			c.writeMarkers(t)
		}
	})
}

func (c *Coordinator) writeMarkers(t *transaction) {
	t.marking = true
	c.reschedule(t)
	marker := batch.Marker{
		ProducerID:       t.producer.id,
		ProducerEpoch:    t.producer.epoch,
		Commit:           t.state == prepareCommit,
		CoordinatorEpoch: c.epoch,
	}
	c.env.WriteMarkers(marker, t.v2, t.unmarked, func(now time.Time, failed []Partition) {
		t.unmarked, t.marking = sortedSet(slices.Clone(failed)), false
		t.notBeforeMs = now.UnixMilli() + completionDelayMs
		if len(failed) > 0 {
			c.config.Counts.FailedMarkers.Add(uint64(len(failed)))
			t.notBeforeMs = now.UnixMilli() + t.backoffMs
			t.backoffMs = min(2*t.backoffMs, longestBackoffMs)
		}
		c.release(now, t)
	})
}

// release serves the requests that have waited for t's markers, whether or not those are written.
func (c *Coordinator) release(now time.Time, t *transaction) {
	decider, held := t.decider, t.held
	t.decider, t.held, t.holdUntilMs = nil, nil, 0
	c.reschedule(t)
	if decider != nil {
		decider(nil)
	}
	for _, r := range held {
		c.dispatch(now, r)
	}
}

// complete records that a transaction's markers are all durable.
func (c *Coordinator) complete(now time.Time, t *transaction) {
	commit := t.state == prepareCommit
	if err := c.write(now, t.id, t.outcome()); err != nil {
		t.notBeforeMs = now.UnixMilli() + retryWriteMs
		c.reschedule(t)
		return
	}
	c.config.Counts.completed(commit)
}
