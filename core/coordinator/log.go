package coordinator

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/shard"
)

// maxKeptScratchBytes lets one huge batch's buffer go.
const maxKeptScratchBytes = 64 << 10

// Log is a machine's partition, as the machine sees it during its tenure.
type Log struct {
	partition *shard.Partition
	epoch     int32
	tenure    lifetime
	scratch   []byte
}

// lifetime is a tenure, whatever its kind of machine.
type lifetime interface {
	// resume runs a step of the machine's that no request waits for, unless the tenure is over.
	resume(step func(now time.Time))
	// settle follows anything that may have moved the machine's deadline.
	settle()
	// over returns the refusal that the tenure has ended with, or nil.
	over() error
	end(refusal error)
}

// Append writes records as one batch. After an error nothing was written.
func (l *Log) Append(records []batch.Record) error { return l.append(batch.NoProducer, records) }

// AppendInTransaction is Append as part of a producer's open transaction.
func (l *Log) AppendInTransaction(producerID int64, epoch int16, records []batch.Record) error {
	return l.append(batch.Producer{ID: producerID, Epoch: epoch, BaseSequence: -1, Transactional: true}, records)
}

func (l *Log) append(producer batch.Producer, records []batch.Record) error {
	if refusal := l.tenure.over(); refusal != nil {
		return refusal
	}
	encoded := batch.Append(slices.Grow(l.scratch[:0], roomFor(records)), producer, batch.None, records)
	if cap(encoded) <= maxKeptScratchBytes {
		l.scratch = encoded
	}
	if err := l.partition.AppendOwn(encoded); err != nil {
		// Clients of a coordinator retry this one.
		return errcode.New(kerr.CoordinatorNotAvailable, err.Error())
	}
	return nil
}

// roomFor is about the size of the records' batch, so that a large one is not copied many times as it grows.
func roomFor(records []batch.Record) int {
	const framingBytes = 16
	bytes := batch.HeaderSize
	for i := range records {
		bytes += framingBytes + len(records[i].Key) + len(records[i].Value)
	}
	return bytes
}

// AfterSafe calls done, maybe at once, when everything appended is safe, or the tenure is over.
func (l *Log) AfterSafe(done func(error)) {
	if refusal := l.tenure.over(); refusal != nil {
		done(refusal)
		return
	}
	l.partition.AfterSafe(func(err error) {
		if err != nil {
			l.tenure.end(absence(l.partition))
		}
		done(l.tenure.over())
		l.tenure.settle()
	})
}
