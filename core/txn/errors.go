package txn

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
)

// The first versions of each API whose clients know an error.
const (
	initKnowsFenced         = 4
	knowsFenced             = 2 // AddPartitionsToTxn, AddOffsetsToTxn and EndTxn
	produceKnowsAbortable   = 11
	produceKnowsConcurrent  = 12
	offsetsKnowAbortable    = 4
	offsetsKnowLoadProgress = 2
)

var errNotEnrolled = errcode.New(kerr.InvalidTxnState, "the partition was not added to the transaction")

// code is err as a coordinator's response states it.
func code(err error, clientKnowsFenced bool) int16 {
	if !clientKnowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return errcode.Of(err)
}

// ProduceError turns Enrol's error, or the reason why no coordinator could be asked, into the
// error of a Produce response of that version.
func ProduceError(err error, version int16) error {
	switch {
	case errors.Is(err, kerr.NotCoordinator), errors.Is(err, kerr.CoordinatorNotAvailable),
		errors.Is(err, kerr.CoordinatorLoadInProgress),
		errors.Is(err, kerr.ConcurrentTransactions) && version < produceKnowsConcurrent:
		// Every producer retries this one, and without asking for metadata first.
		return errcode.Newf(kerr.NotEnoughReplicas, "the transaction coordinator cannot vouch for the partition now: %v", err)
	default:
		return writerError(err, version >= produceKnowsAbortable)
	}
}

// OffsetCommitError is ProduceError for TxnOffsetCommit.
func OffsetCommitError(err error, version int16) error {
	if errors.Is(err, kerr.CoordinatorLoadInProgress) && version < offsetsKnowLoadProgress {
		return kerr.CoordinatorNotAvailable
	}
	return writerError(err, version >= offsetsKnowAbortable)
}

func writerError(err error, clientKnowsAbortable bool) error {
	switch {
	case errors.Is(err, kerr.ProducerFenced):
		// Only the coordinator's own answer is final: the epoch may be stale merely through a timeout.
		return kerr.InvalidProducerEpoch
	case errors.Is(err, kerr.TransactionAbortable) && !clientKnowsAbortable:
		return errNotEnrolled
	default:
		return err
	}
}
