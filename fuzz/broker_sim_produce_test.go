package fuzz

import (
	"errors"
	"fmt"
	"slices"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

const (
	maxBurst        = 4
	smallBatchBytes = 512
)

// newBatch is small enough for the journal, or else is written with a system call, and perhaps synced in place.
func (l *life) newBatch(log *plainLog, producer batch.Producer, acks int16) *sentBatch {
	valueBytes := smallBatchBytes - 2*batch.HeaderSize - l.random.IntN(smallBatchBytes/2)
	if l.random.IntN(100) < l.largeShare && log.retainedBytes == unlimited {
		valueBytes = []int{5 << 10, 40 << 10, 70 << 10, 130 << 10}[l.random.IntN(4)]
	}
	values := make([][]byte, 1+l.random.IntN(3))
	for i := range values {
		l.values++
		values[i] = payload(l.seed, l.values, valueBytes/len(values))
	}
	return &sentBatch{data: encode(producer, values...), acks: acks, offset: unplaced}
}

// An attempt is one Produce request.
type attempt struct {
	log   *plainLog
	batch *sentBatch
	acks  int16
}

// retryBy returns the first batch of an idempotent producer's that it does not know to be
// stored. Failing that it picks a recent one to repeat, if asked to.
func (l *life) retryBy(log *plainLog, producer int, repeat bool) *sentBatch {
	sent := log.idempotent[producer]
	if i := slices.IndexFunc(sent, func(b *sentBatch) bool { return b.offset == unplaced }); i >= 0 {
		return sent[i]
	}
	if repeat && len(sent) > 0 {
		// A broker may forget a producer with its records.
		if b := sent[len(sent)-1-l.random.IntN(min(len(sent), retriable))]; b.offset >= log.maxStart && log.retainedBytes == unlimited {
			return b
		}
	}
	return nil
}

// nextAttempt takes any producer from simProducers up for one that is not idempotent.
func (l *life) nextAttempt(log *plainLog, producer int) attempt {
	acks := []int16{acksOne, acksAll, acksAll}[l.random.IntN(3)]
	if producer >= simProducers {
		return attempt{log, l.newBatch(log, batch.NoProducer, acks), acks}
	}
	if b := l.retryBy(log, producer, l.random.IntN(4) == 0); b != nil {
		return attempt{log, b, acksAll}
	}
	identity := batch.Producer{ID: l.producerIDs[producer]}
	for _, earlier := range log.idempotent[producer] {
		identity.BaseSequence += earlier.data.Count()
	}
	b := l.newBatch(log, identity, acks)
	log.idempotent[producer] = append(log.idempotent[producer], b)
	return attempt{log, b, acks}
}

func (l *life) send(a attempt) error {
	kind, data := "produce", a.batch.data
	if a.batch.offset != unplaced {
		kind = "repeat"
	}
	l.note(kind, fmt.Sprintf("%v acks=%d records=%d bytes=%d producer=%d sequence=%d",
		a.log, a.acks, data.Count(), len(data), data.ProducerID(), data.BaseSequence()))
	a.log.send(a.batch)
	return l.writer.sendProduce(a.log.topicPartition, a.acks, data)
}

func (l *life) receive(a attempt) error {
	offset, err := l.writer.receiveProduce()
	if err = l.afterWrite(err); err != nil {
		return err
	}
	l.note("acknowledged", a.log, "at", offset)
	return a.log.acknowledge(a.batch, a.acks, offset)
}

// produce has all the attempts in flight at once.
func (l *life) produce(attempts ...attempt) error {
	driveWasOut := l.driveIsOut
	for _, a := range attempts {
		if err := l.send(a); err != nil {
			return err
		}
	}
	for _, a := range attempts {
		isNew := a.batch.offset == unplaced
		switch err := l.receive(a); {
		case errors.Is(err, errExcused):
			l.driveIsOut = l.glitchIsFatal
		case err != nil:
			return fmt.Errorf("producing to %v: %w", a.log, err)
		case driveWasOut && isNew:
			return fmt.Errorf("%v acknowledged a batch after a failed sync", a.log)
		}
	}
	return nil
}

func (l *life) produceBurst() error {
	var attempts []attempt
	for _, producer := range l.random.Perm(maxBurst)[:1+l.random.IntN(maxBurst)] {
		log, err := l.someLog()
		if err != nil {
			return err
		}
		attempts = append(attempts, l.nextAttempt(log, producer))
	}
	return l.produce(attempts...)
}

// retryEverywhere has each idempotent producer do what it would on reconnecting.
func (l *life) retryEverywhere() error {
	var attempts []attempt
	for _, log := range l.writable() {
		for producer := range simProducers {
			if b := l.retryBy(log, producer, true); b != nil {
				attempts = append(attempts, attempt{log, b, acksAll})
			}
		}
	}
	return l.produce(attempts...)
}

// peek lets a consumer look while an acks=all batch waits for the disk, and may crash right then.
func (l *life) peek() error {
	log, err := l.someLog()
	if err != nil || !l.faultless() {
		return err
	}
	l.note("stall the syncs")
	stall := l.disk.Stall(crashfs.Syncs, l.disk.Root())
	defer stall.Release()
	a := attempt{log, l.newBatch(log, batch.NoProducer, acksAll), acksAll}
	if err := l.send(a); err != nil {
		return err
	}
	select {
	case <-stall.Reached():
	case <-l.ended:
	}
	if err := l.read(log, log.end()); err != nil {
		return err
	}
	if l.random.IntN(4) == 0 {
		l.crash()
	}
	stall.Release()
	return l.receive(a)
}
