package txn

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// initNamesProducer is the first version in which a producer can say who it was (KIP-360).
const initNamesProducer = 3

// InitProducerID gives a transactional id to the caller, and fences whoever held it. If that one has
// a transaction open, it is aborted and the caller is told to try again. req.TransactionalID is not nil.
func (c *Coordinator) InitProducerID(now time.Time, req *kmsg.InitProducerIDRequest, reply func(*kmsg.InitProducerIDResponse)) {
	id, claimed := *req.TransactionalID, noProducer
	if req.Version >= initNamesProducer {
		claimed = producer{id: req.ProducerID, epoch: req.ProducerEpoch}
	}
	respond := func(p producer, err error) {
		reply(&kmsg.InitProducerIDResponse{
			Version:       req.Version,
			ErrorCode:     code(err, req.Version >= initKnowsFenced),
			ProducerID:    p.id,
			ProducerEpoch: p.epoch,
		})
	}
	switch timeoutMs := req.TransactionTimeoutMillis; {
	case id == "" || (claimed.id == noProducerID) != (claimed.epoch == noEpoch):
		respond(noProducer, kerr.InvalidRequest)
	case timeoutMs <= 0 || int64(timeoutMs) > c.config.MaxTimeout.Milliseconds():
		respond(noProducer, kerr.InvalidTransactionTimeout)
	default:
		c.dispatch(now, request{id: id, reply: respond, serve: func(now time.Time, t *transaction) (producer, error) {
			if t == nil {
				if err := c.makeRoom(now, id, 1, weigh(id, nil)); err != nil {
					return noProducer, err
				}
			}
			next, err := c.initialStatus(now, t, claimed)
			if err != nil {
				return noProducer, err
			}
			next.timeoutMs = timeoutMs
			return next.producer, c.write(now, id, next)
		}})
	}
}

// initialStatus clears the way for a producer, and returns the status in which it starts. claimed is
// who it was so far, or noProducer if it is new.
func (c *Coordinator) initialStatus(now time.Time, t *transaction, claimed producer) (next status, err error) {
	next = status{lastEpoch: noEpoch, nextID: noProducerID, previousID: noProducerID, state: empty, startMs: noStartMs}
	if t == nil {
		// Whatever the producer claims, its id may just have expired.
		next.producer.id, err = c.takeSpareID()
		return next, err
	}

	current := t.outcome()
	missedNewID := claimed.id == current.previousID && claimed.exhausted()
	switch {
	case claimed != noProducer && claimed.id != current.producer.id && !missedNewID:
		return next, kerr.ProducerFenced
	case t.prepared():
		return next, kerr.ConcurrentTransactions
	case t.state == ongoing:
		if _, err := c.decide(now, t, false, true); err != nil {
			return next, err
		}
		return next, kerr.ConcurrentTransactions
	case claimed == noProducer || claimed == t.producer:
		next.lastEpoch = claimed.epoch
		if t.producer.exhausted() {
			next.previousID = t.producer.id
			next.producer.id, err = c.takeSpareID()
		} else {
			next.producer = producer{id: t.producer.id, epoch: t.producer.epoch + 1}
		}
		return next, err
	case claimed.epoch == t.lastEpoch:
		// The holder has missed its new epoch: an answer was lost, or its transaction timed out.
		next.producer, next.lastEpoch, next.previousID = t.producer, t.lastEpoch, t.previousID
		return next, nil
	default:
		return next, kerr.ProducerFenced
	}
}
