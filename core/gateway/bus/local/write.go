package local

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/meta"
)

const (
	firstRetryPause = 2 * time.Millisecond
	maxRetryPause   = 200 * time.Millisecond
)

var errNoOwner = fmt.Errorf("no broker serves the partition: %w", kerr.LeaderNotAvailable)

// write settles entries, in order. Those that the topic refuses are left out, and the others go without them.
func (l *lane) write(entries []entry) {
	for {
		if entries = slices.DeleteFunc(entries, failIfObstructed); len(entries) == 0 {
			return
		}
		err := l.writeBatch(entries)
		refusal, refused := errors.AsType[*refusedError](err)
		switch {
		case err == nil:
			return
		case refused && len(refusal.records) > 0:
			entries = failNamed(entries, refusal.records)
		case refused && len(entries) > 1:
			half := len(entries) / 2
			l.write(entries[:half])
			entries = entries[half:]
		default:
			for _, e := range entries {
				e.fail(err)
			}
			return
		}
	}
}

func failIfObstructed(e entry) bool {
	err := e.obstacle()
	if err != nil {
		e.fail(err)
	}
	return err != nil
}

func failNamed(entries []entry, named []batch.RecordError) []entry {
	for _, record := range named {
		if e := &entries[record.Index]; e.call != nil {
			e.fail(fmt.Errorf("%w: %s", bus.ErrRefused, record.Reason))
			e.call = nil
		}
	}
	return slices.DeleteFunc(entries, func(e entry) bool { return e.call == nil })
}

// writeBatch writes entries as one batch, for as long as the youngest allows. It settles them only if it succeeds.
func (l *lane) writeBatch(entries []entry) error {
	ctx, f := entries[len(entries)-1].call.ctx, newFlight(entries)
	defer f.release()
	if err := l.retry(ctx, func() error { return l.prepare(f) }); err != nil {
		return asRefusal(err)
	}
	var offset int64
	err := l.retry(ctx, func() (err error) {
		offset, err = l.send(ctx, f)
		return err
	})
	if err != nil {
		l.fence()
		l.bus.logger.Debug("gave up on a batch of publishes", "topic", l.topic, "partition", l.partition, "cause", err)
		return fmt.Errorf("the record may or may not have been written: %w", err)
	}
	l.producer.BaseSequence = (l.producer.BaseSequence + int32(len(entries))) & math.MaxInt32
	for i, e := range entries {
		receipt := bus.Receipt{Partition: l.partition, Offset: offset + int64(i)}
		if l.acks == 0 {
			receipt.Offset = -1
		}
		e.succeed(receipt)
	}
	return nil
}

// retry repeats step for as long as a Kafka producer would.
func (l *lane) retry(ctx context.Context, step func() error) error {
	for pause := firstRetryPause; ; pause = min(2*pause, maxRetryPause) {
		err := step()
		if err == nil || !kerr.IsRetriable(err) {
			return err
		}
		select {
		case <-l.after(pause):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-l.bus.ctx.Done():
			return errClosed
		}
	}
}

// prepare encodes the batch and has it admitted, so that a bad record is found before anything is sent.
func (l *lane) prepare(f *flight) error {
	if l.bus.ctx.Err() != nil {
		return errClosed
	}
	if l.producer.ID < 0 {
		id, err := l.bus.controller.NewProducerID()
		if err != nil {
			return err
		}
		l.producer = batch.Producer{ID: id}
	}
	topic := l.bus.controller.Directory().ByID[l.topic]
	if topic == nil {
		return errDeleted
	}
	f.encode(l.producer, l.codec)
	admitted, err := l.bus.admit(&f.checker, topic, f.Batch, f.nowMs)
	f.Batch, f.stamped = admitted, topic.Settings.LogAppendTime
	return err
}

// send makes one attempt at whichever broker owns the partition now, and returns the batch's first offset.
func (l *lane) send(ctx context.Context, f *flight) (offset int64, err error) {
	directory := l.bus.controller.Directory()
	topic := directory.ByID[l.topic]
	if topic == nil {
		return 0, errDeleted
	}
	if f.stamped {
		f.encode(l.producer, l.codec)
	}
	f.stamped = true
	switch node, _ := directory.Leader(topic, l.partition); node {
	case meta.NoNode:
		return 0, errNoOwner
	case l.bus.controller.NodeID():
		offset, err = l.bus.appendHere(ctx, f, topic.Partition(l.partition), l.acks < 0)
	default:
		offset, err = l.bus.forward(ctx, directory.Members[node].PeerAddr, forwarded{l.topic, l.partition, f.Batch, l.acks < 0})
	}
	if errors.Is(err, kerr.OutOfOrderSequenceNumber) && l.producer.Epoch < math.MaxInt16 {
		// The log has lost earlier batches, as it may without acks=all, so it cannot hold this one.
		l.fence()
		return l.send(ctx, f)
	}
	return offset, err
}

// fence begins a new epoch, so that a batch that is still on its way is refused once a later one has been written.
func (l *lane) fence() {
	if l.producer.Epoch == math.MaxInt16 {
		l.producer = batch.NoProducer
		return
	}
	l.producer.Epoch, l.producer.BaseSequence = l.producer.Epoch+1, 0
}

// refusedError is a topic's judgement of a batch, none of which was written.
type refusedError struct {
	kind    error // bus.ErrTooLarge or bus.ErrRefused
	reason  string
	records []batch.RecordError // the records at fault, if they are known
}

func (e *refusedError) Error() string { return e.kind.Error() + ": " + e.reason }
func (e *refusedError) Unwrap() error { return e.kind }

// asRefusal returns err itself unless the records are to blame.
func asRefusal(err error) error {
	refusal := &refusedError{reason: err.Error()}
	switch {
	case errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge):
		refusal.kind = bus.ErrTooLarge
	case errors.Is(err, kerr.InvalidRecord):
		refusal.kind = bus.ErrRefused
	default:
		return err
	}
	if named, ok := errors.AsType[*batch.Error](err); ok {
		refusal.records = named.Records
	}
	return refusal
}
