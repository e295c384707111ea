package txn

import (
	"cmp"
	"container/list"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/timers"
)

const (
	empty          = kmsg.TransactionStateEmpty
	ongoing        = kmsg.TransactionStateOngoing
	prepareCommit  = kmsg.TransactionStatePrepareCommit
	prepareAbort   = kmsg.TransactionStatePrepareAbort
	completeCommit = kmsg.TransactionStateCompleteCommit
	completeAbort  = kmsg.TransactionStateCompleteAbort
)

const (
	noProducerID = -1
	noEpoch      = -1
	noStartMs    = -1

	// lastClientEpoch leaves one epoch above it, for the markers that end a producer id's last transaction.
	lastClientEpoch = math.MaxInt16 - 1
)

// producer is what a client shows to prove that it is the current holder of a transactional id.
type producer struct {
	id    int64
	epoch int16
}

var noProducer = producer{id: noProducerID, epoch: noEpoch}

func (p producer) exhausted() bool { return p.epoch >= lastClientEpoch }

// status is the durable state of a transactional id: the content of its newest record.
type status struct {
	producer producer
	// lastEpoch is the epoch that the holder had before it was raised, by which a repeated
	// InitProducerId is known. It is noEpoch when a new holder has taken over.
	lastEpoch int16
	// When the epochs run out, the producer gets a new id: nextID while the markers are written,
	// after which the old one is previousID until the producer has moved on. Else both are noProducerID.
	nextID, previousID int64

	state      kmsg.TransactionState
	v2         bool
	partitions []Partition // sorted, and never changed in place
	timeoutMs  int32
	startMs    int64
	updatedMs  int64
}

func (s *status) prepared() bool { return s.state == prepareCommit || s.state == prepareAbort }

func (s *status) includes(p Partition) bool {
	_, found := slices.BinarySearchFunc(s.partitions, p, comparePartitions)
	return found
}

// outcome is s as it will be once its markers are written, or s itself if none are owed. That is
// what the producer has been told, and so what its requests are held against.
func (s *status) outcome() status {
	done := *s
	if !s.prepared() {
		return done
	}
	done.state, done.partitions = completeAbort, nil
	if s.state == prepareCommit {
		done.state = completeCommit
	}
	if s.nextID != noProducerID {
		done.producer, done.previousID, done.nextID = producer{id: s.nextID}, s.producer.id, noProducerID
	}
	return done
}

func comparePartitions(a, b Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
}

// transaction is one transactional id, and the transaction that it is in or was in last.
type transaction struct {
	id string
	status
	lastWrite uint64 // the number of the append that holds status; 0 if it was replayed

	enrolling []pendingEnrolment // to be written together at the next Tick

	// While the transaction is prepared:
	unmarked    []Partition      // where the marker is not known to be durable
	marking     bool             // an attempt is under way
	backoffMs   int64            // the wait if it fails
	decider     func(lost error) // answers the EndTxn, after the first attempt
	held        []request        // later requests, which wait for that too
	holdUntilMs int64            // 0 once requests no longer wait

	notBeforeMs int64 // holds back the next attempt at markers, completion or a timeout's abort

	timer     timers.Timer  // in Coordinator.active, unless only its markers can move it on
	idlePlace *list.Element // in Coordinator.idle, or nil
}

// marked reports whether all that is left of a decided transaction is to record its completion.
func (t *transaction) marked() bool { return t.prepared() && !t.marking && len(t.unmarked) == 0 }
