package txn

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A request that finds markers being written waits for them. Told CONCURRENT_TRANSACTIONS, its
// client would back off for far longer than they take. These bound the wait.
const (
	maxHoldMs = 5000
	maxHeld   = 1024 // for one transactional id
)

// What a request's serve function can return besides an answer.
var (
	// errReplyLater means that the request has been put where it will get its reply.
	errReplyLater = errors.New("the reply comes later")
	// errNoSpareID means that nothing has changed, and that it must be served again with a spare producer id.
	errNoSpareID = errors.New("a new producer id is needed")
)

// replyFunc takes the producer as it is after the request, or noProducer and the reason for a refusal.
type replyFunc func(producer, error)

// request is a request about one transactional id.
type request struct {
	id string
	// serve gets nil if the id is unknown. Its answer is sent once the id's status is durable.
	serve func(now time.Time, t *transaction) (producer, error)
	reply replyFunc
	// enrols is set if the request only adds to the records that are put off, and so need not wait for them.
	enrols bool
}

func (c *Coordinator) dispatch(now time.Time, r request) {
	t := c.transactions[r.id]
	if t != nil && c.stopped == nil {
		if t.holdUntilMs != 0 && len(t.held) < maxHeld {
			t.held = append(t.held, r)
			return
		}
		if !r.enrols {
			c.catchUp(now, t)
		}
	}
	switch {
	case c.stopped != nil:
		r.reply(noProducer, c.stopped)
		return
	case r.id == "" || len(r.id) > maxIDBytes:
		r.reply(noProducer, kerr.InvalidRequest)
		return
	}
	writes := c.writes
	switch p, err := r.serve(now, t); {
	case errors.Is(err, errReplyLater):
	case errors.Is(err, errNoSpareID):
		c.fetchSpareID(func(now time.Time, err error) {
			if err != nil {
				r.reply(noProducer, err)
				return
			}
			c.dispatch(now, r)
		})
	case c.config.Replaceable && c.writes == writes:
		c.answerIfInCharge(now, r.reply, p, err)
	default:
		c.answer(r.id, r.reply, p, err)
	}
}

// catchUp writes the records that t has put off, so that a request sees their effect.
func (c *Coordinator) catchUp(now time.Time, t *transaction) {
	if t.marked() {
		c.complete(now, t)
	}
	if len(t.enrolling) > 0 {
		c.writeEnrolments(now, t)
	}
}

// answer replies once the status of id, or its absence, is durable.
func (c *Coordinator) answer(id string, reply replyFunc, p producer, refusal error) {
	write := c.writes
	if t := c.transactions[id]; t != nil {
		write = t.lastWrite
	}
	c.answerAfter(write, reply, p, refusal)
}

// answerIfInCharge replies once a record that changes nothing is durable. A Coordinator that has
// been replaced could otherwise let a late write into a transaction that its successor has ended,
// fence a producer that has moved on, or take a new EndTxn for a repeat.
func (c *Coordinator) answerIfInCharge(now time.Time, reply replyFunc, p producer, refusal error) {
	const noID = ""
	if err := c.forget(now, noID); err != nil {
		reply(noProducer, err)
		return
	}
	c.answerAfter(c.writes, reply, p, refusal)
}

func (c *Coordinator) answerAfter(write uint64, reply replyFunc, p producer, refusal error) {
	c.afterSafe(write, func(lost error) {
		switch {
		case lost != nil:
			reply(noProducer, lost)
		case refusal != nil:
			reply(noProducer, refusal)
		default:
			reply(p, nil)
		}
	})
}

// takeSpareID returns a producer id that has never been used, or errNoSpareID. Fetching ids ahead
// of the change that needs one means that no transaction is ever half-way through a change.
func (c *Coordinator) takeSpareID() (int64, error) {
	id := c.spareProducerID
	if id == noProducerID {
		return noProducerID, errNoSpareID
	}
	c.spareProducerID = noProducerID
	return id, nil
}

func (c *Coordinator) fetchSpareID(done func(now time.Time, err error)) {
	c.env.NewProducerID(func(now time.Time, id int64, err error) {
		if err == nil {
			c.spareProducerID = id
		}
		done(now, err)
	})
}

// checkHolder refuses any producer but the current one.
func checkHolder(current, claimed producer) error {
	switch {
	case claimed.id != current.id:
		return kerr.InvalidProducerIDMapping
	case claimed.epoch != current.epoch:
		return kerr.ProducerFenced
	}
	return nil
}
