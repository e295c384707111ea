package txn

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// endTxnV2 is the first version of EndTxn that raises the epoch.
const endTxnV2 = 5

// EndTxn commits or aborts. It answers once the markers are durable, so consumers can already read
// what was committed; or, as the decision is durable by then, when writing them fails or drags on.
func (c *Coordinator) EndTxn(now time.Time, req *kmsg.EndTxnRequest, reply func(*kmsg.EndTxnResponse)) {
	respond := func(p producer, err error) {
		reply(&kmsg.EndTxnResponse{
			Version:       req.Version,
			ErrorCode:     code(err, req.Version >= knowsFenced),
			ProducerID:    p.id,
			ProducerEpoch: p.epoch,
		})
	}
	claimed, v2 := producer{id: req.ProducerID, epoch: req.ProducerEpoch}, req.Version >= endTxnV2
	c.dispatch(now, request{id: req.TransactionalID, reply: respond, serve: func(now time.Time, t *transaction) (producer, error) {
		if t == nil {
			return noProducer, kerr.InvalidProducerIDMapping
		}
		current := t.outcome()
		repeat, err := judgeEnd(&current, claimed, req.Commit, v2)
		switch {
		case err != nil:
			return noProducer, err
		case t.prepared():
			return noProducer, kerr.ConcurrentTransactions
		case repeat:
			return t.producer, nil
		}
		next, err := c.decide(now, t, req.Commit, v2)
		if err != nil || !t.prepared() || c.stopped != nil {
			return next, err
		}
		t.decider = func(lost error) { c.answer(t.id, respond, next, lost) }
		return noProducer, errReplyLater
	}})
}

// judgeEnd tells an EndTxn that ends a transaction from one that repeats the last, and refuses the rest.
func judgeEnd(s *status, claimed producer, commit, v2 bool) (repeat bool, err error) {
	complete := s.state == completeCommit || s.state == completeAbort
	if !v2 || !complete || !s.follows(claimed) {
		if err := checkHolder(s.producer, claimed); err != nil {
			return false, err
		}
		switch {
		case s.state == ongoing:
			return false, nil
		case v2 && !commit:
			// The producer cannot know whether a Produce that failed has enrolled its partition.
			return false, nil
		case v2 || !complete:
			return false, kerr.InvalidTxnState
		}
	}
	if commit != (s.state == completeCommit) {
		return false, kerr.InvalidTxnState
	}
	return true, nil
}

// follows reports whether s's producer is what p becomes when a transaction of version 2 ends.
func (s *status) follows(p producer) bool {
	if p.id == s.producer.id {
		return int(p.epoch)+1 == int(s.producer.epoch)
	}
	return p.id != noProducerID && p == producer{id: s.previousID, epoch: lastClientEpoch} && s.producer.epoch == 0
}

// decide records how t's transaction ends, starts on its markers, and returns the producer as it will be
// afterwards. The coordinator's own aborts are of version 2, since the new epoch is what fences the producer.
func (c *Coordinator) decide(now time.Time, t *transaction, commit, v2 bool) (_ producer, err error) {
	next := t.status
	next.state, next.v2, next.previousID = prepareAbort, v2, noProducerID
	if commit {
		next.state = prepareCommit
	}
	if t.state != ongoing {
		next.startMs = now.UnixMilli()
	}
	if v2 {
		if t.producer.exhausted() {
			if next.nextID, err = c.takeSpareID(); err != nil {
				return noProducer, err
			}
		}
		next.lastEpoch = t.producer.epoch
		next.producer.epoch++
	}
	outcome := next.outcome()
	if len(next.partitions) == 0 {
		next = outcome
	}
	if err := c.write(now, t.id, next); err != nil {
		return noProducer, err
	}
	if t.prepared() {
		c.startMarkers(now, t)
	}
	return outcome.producer, nil
}
