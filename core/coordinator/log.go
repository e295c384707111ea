package coordinator

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/shard"
)

// maxKeptScratchBytes lets one huge batch's buffer go.
const maxKeptScratchBytes = 64 << 10

// Log is a machine's partition, as the machine sees it.
type Log struct {
	partition *shard.Partition
	settled   func()
	// resume runs a continuation of the machine's, and reports false if it has been abandoned.
	resume  func(func(now time.Time)) bool
	scratch []byte
}

// Append writes records as one batch. After an error nothing was written.
func (l *Log) Append(records []batch.Record) error { return l.append(batch.NoProducer, records) }

// AppendInTransaction is Append as part of a producer's open transaction.
func (l *Log) AppendInTransaction(producerID int64, epoch int16, records []batch.Record) error {
	return l.append(batch.Producer{ID: producerID, Epoch: epoch, BaseSequence: -1, Transactional: true}, records)
}

func (l *Log) append(producer batch.Producer, records []batch.Record) error {
	encoded := batch.Append(l.scratch[:0], producer, batch.None, records)
	if cap(encoded) <= maxKeptScratchBytes {
		l.scratch = encoded
	}
	return unavailable(l.partition.AppendOwn(encoded))
}

// AfterSafe calls done, maybe at once, when everything appended is durable.
func (l *Log) AfterSafe(done func(error)) {
	l.partition.AfterSafe(func(err error) {
		done(unavailable(err))
		l.settled()
	})
}

// unavailable recasts a partition's error as one that clients of a coordinator retry.
func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return errcode.New(kerr.CoordinatorNotAvailable, err.Error())
}
