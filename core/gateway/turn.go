package gateway

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/schema"
)

// signal is what a waiting turn is told.
type signal bool

const (
	leads     signal = true
	isSettled signal = false
)

var turns = sync.Pool{New: func() any { return &turn{wake: make(chan signal, 1)} }}

// turn is the records of one request that must go in order: those with one key, or all of them without ordering.
type turn struct {
	ctx     context.Context
	route   *route
	records []*record

	queueLinks
	wake  chan signal
	alone bool // it was in a group that the bus refused, perhaps for another's fault

	background func() // runInBackground, bound once
	finished   *sync.WaitGroup

	// What it delivers when it leads. The last four run in parallel.
	group    []*turn
	sources  []*record
	messages []bus.Message
	receipts []bus.Receipt
	errs     []error
}

func newTurn(ctx context.Context, to *route, records []*record) *turn {
	t := turns.Get().(*turn)
	t.ctx, t.route, t.records = ctx, to, records
	return t
}

func (t *turn) release() {
	t.ctx, t.route, t.records, t.finished, t.queueLinks, t.alone = nil, nil, nil, nil, queueLinks{}, false
	turns.Put(t)
}

func (t *turn) key() []byte { return t.records[0].Key }

func (t *turn) fail(err error) {
	for _, rec := range t.records {
		rec.err = err
	}
}

// start is run on a goroutine that finished counts.
func (t *turn) start(finished *sync.WaitGroup) {
	if t.background == nil {
		t.background = t.runInBackground
	}
	t.finished = finished
	finished.Add(1)
	go t.background()
}

func (t *turn) runInBackground() {
	t.run()
	t.finished.Done()
}

// run returns when the records of a queued turn have their outcomes. The turns before it end by their own deadlines.
func (t *turn) run() {
	for <-t.wake == leads {
		t.group = t.bucket.company(t, t.group)
		settled := len(t.group)
		if refused := t.deliver(); refused && settled > 1 {
			settled = t.separate()
		}
		t.group = emptied(t.group)
		t.bucket.leave(t, settled)
	}
}

// separate lets the turns at the group's end that had nothing written try again, one by one, so that a request does not
// fail for another's record. It returns how many are settled.
func (t *turn) separate() int {
	settled := len(t.group)
	for settled > 0 && !slices.ContainsFunc(t.group[settled-1].records, (*record).mayBeWritten) {
		settled--
		t.group[settled].alone = true
	}
	return settled
}

// deliverAlone is for a turn that needs no place in a queue.
func (t *turn) deliverAlone() {
	t.group = append(t.group, t)
	t.deliver()
	t.group = emptied(t.group)
}

// deliver validates the group's records and publishes those that pass, for as long as the youngest turn allows. It
// reports whether the bus refused one for what it is. Validation is part of the turn because it may wait for a schema.
func (t *turn) deliver() (refused bool) {
	ctx := t.group[len(t.group)-1].ctx
	contract, err := t.route.contract(ctx)
	for _, member := range t.group {
		obstacle := err
		for _, rec := range member.records {
			if rec.err = obstacle; obstacle == nil && contract != nil {
				rec.err = validate(contract, rec.Value)
				if rec.err != nil && rec.Key != nil && verdictOf(rec.err) == noSchema {
					obstacle = bus.ErrSkipped // the client will send it again, and it must not come after the key's next
				}
			}
			if rec.err == nil {
				t.sources, t.messages = append(t.sources, rec), append(t.messages, rec.Message)
				t.receipts, t.errs = append(t.receipts, bus.Receipt{}), append(t.errs, nil)
			}
		}
	}
	if len(t.messages) > 0 {
		t.route.publisher.Publish(ctx, t.messages, t.receipts, t.errs)
	}
	for i, rec := range t.sources {
		rec.receipt, rec.err = t.receipts[i], t.errs[i]
		refused = refused || errors.Is(rec.err, bus.ErrRefused) || errors.Is(rec.err, bus.ErrTooLarge)
	}
	t.sources, t.messages, t.receipts, t.errs = emptied(t.sources), emptied(t.messages), emptied(t.receipts), emptied(t.errs)
	return refused
}

// contract is nil without validation. With an error, nothing may be published.
func (to *route) contract(ctx context.Context) (*schema.Contract, error) {
	if ctx.Err() != nil || to.schema == nil {
		return nil, context.Cause(ctx)
	}
	contract, err := to.schema.Contract(ctx)
	if err != nil {
		return nil, noSchema.because("cannot validate: %v", err)
	}
	return contract, nil
}

func validate(contract *schema.Contract, value []byte) error {
	switch err := contract.Validate(value); {
	case err == nil:
		return nil
	case errors.Is(err, schema.ErrUnavailable):
		return noSchema.because("cannot validate: %v", err)
	default:
		return invalidPayload.because("%v", err)
	}
}
