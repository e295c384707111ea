package txn

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// internalTopics are those that Kafka lets no client add to a transaction by name.
var internalTopics = []string{"__consumer_offsets", "__transaction_state", "__share_group_state"}

// Enrolment is a producer's wish to write to a partition in its transaction.
type Enrolment struct {
	TransactionalID string
	ProducerID      int64
	Epoch           int16
	Partition       Partition
	V2              bool // add the partition; else only verify that the producer has added it
}

// pendingEnrolment has been accepted, but not written. A record lists all of a transaction's
// partitions, so one record for each would cost the square of their number.
type pendingEnrolment struct {
	partitions []Partition
	v2         bool
	reply      replyFunc
}

// Enrol comes before the first Produce or TxnOffsetCommit of a transaction in a partition. It replies
// nil only when the partition is durably part of the open transaction, and so is sure to get its
// marker. Errors are the coordinator's own: see ProduceError and OffsetCommitError.
func (c *Coordinator) Enrol(now time.Time, e Enrolment, reply func(error)) {
	claimed := producer{id: e.ProducerID, epoch: e.Epoch}
	respond := func(_ producer, err error) { reply(err) }
	if e.V2 {
		c.enrol(now, e.TransactionalID, claimed, pendingEnrolment{partitions: []Partition{e.Partition}, v2: true, reply: respond})
		return
	}
	c.dispatch(now, request{id: e.TransactionalID, reply: respond, serve: func(_ time.Time, t *transaction) (producer, error) {
		err := checkWriter(t, claimed)
		if err == nil && (t.state != ongoing || !t.includes(e.Partition)) {
			err = kerr.TransactionAbortable
		}
		return claimed, err
	}})
}

// AddOffsetsToTxn enrols offsets, which is the group's partition of __consumer_offsets.
func (c *Coordinator) AddOffsetsToTxn(now time.Time, req *kmsg.AddOffsetsToTxnRequest, offsets Partition, reply func(*kmsg.AddOffsetsToTxnResponse)) {
	c.enrol(now, req.TransactionalID, producer{id: req.ProducerID, epoch: req.ProducerEpoch}, pendingEnrolment{
		partitions: []Partition{offsets},
		reply: func(_ producer, err error) {
			reply(&kmsg.AddOffsetsToTxnResponse{Version: req.Version, ErrorCode: code(err, req.Version >= knowsFenced)})
		},
	})
}

// AddPartitionsToTxn enrols all the partitions or none. It serves versions 0 to 3; the later ones
// are between Kafka's brokers.
func (c *Coordinator) AddPartitionsToTxn(now time.Time, req *kmsg.AddPartitionsToTxnRequest, reply func(*kmsg.AddPartitionsToTxnResponse)) {
	var partitions []Partition
	for _, topic := range req.Topics {
		for _, index := range topic.Partitions {
			partitions = append(partitions, Partition{Topic: topic.Topic, Index: index})
		}
	}
	partitions = sortedSet(partitions)

	if slices.ContainsFunc(partitions, func(p Partition) bool { return c.checkPartition(p) != nil }) {
		reply(addPartitionsResponse(req.Version, asTopics(partitions), func(p Partition) error {
			if err := c.checkPartition(p); err != nil {
				return err
			}
			return kerr.OperationNotAttempted
		}))
		return
	}
	c.enrol(now, req.TransactionalID, producer{id: req.ProducerID, epoch: req.ProducerEpoch}, pendingEnrolment{
		partitions: partitions,
		reply: func(_ producer, err error) {
			reply(addPartitionsResponse(req.Version, req.Topics, func(Partition) error { return err }))
		},
	})
}

func (c *Coordinator) checkPartition(p Partition) error {
	switch {
	case slices.Contains(internalTopics, p.Topic):
		return kerr.TopicAuthorizationFailed
	case !c.env.Exists(p):
		return kerr.UnknownTopicOrPartition
	default:
		return nil
	}
}

func asTopics(partitions []Partition) (topics []kmsg.AddPartitionsToTxnRequestTopic) {
	for _, topic := range groupByTopic(partitions) {
		topics = append(topics, kmsg.AddPartitionsToTxnRequestTopic(topic))
	}
	return topics
}

func addPartitionsResponse(version int16, topics []kmsg.AddPartitionsToTxnRequestTopic, result func(Partition) error) *kmsg.AddPartitionsToTxnResponse {
	resp := &kmsg.AddPartitionsToTxnResponse{Version: version}
	for _, topic := range topics {
		answers := make([]kmsg.AddPartitionsToTxnResponseTopicPartition, len(topic.Partitions))
		for i, index := range topic.Partitions {
			answers[i].Partition = index
			answers[i].ErrorCode = code(result(Partition{Topic: topic.Topic, Index: index}), version >= knowsFenced)
		}
		resp.Topics = append(resp.Topics, kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic, Partitions: answers})
	}
	return resp
}

func (c *Coordinator) enrol(now time.Time, id string, claimed producer, e pendingEnrolment) {
	c.dispatch(now, request{id: id, reply: e.reply, enrols: true, serve: func(_ time.Time, t *transaction) (producer, error) {
		if err := checkWriter(t, claimed); err != nil {
			return noProducer, err
		}
		if t.state == ongoing && !slices.ContainsFunc(e.partitions, func(p Partition) bool { return !t.includes(p) }) {
			return claimed, nil
		}
		t.enrolling = append(t.enrolling, e)
		c.reschedule(t)
		return noProducer, errReplyLater
	}})
}

// checkWriter decides whether the producer may be in a transaction, or start one.
func checkWriter(t *transaction, claimed producer) error {
	if t == nil {
		return kerr.InvalidProducerIDMapping
	}
	if err := checkHolder(t.outcome().producer, claimed); err != nil {
		return err
	}
	if t.prepared() && !t.marked() {
		return kerr.ConcurrentTransactions
	}
	return nil
}

// writeEnrolments answers all the pending enrolments with one record.
func (c *Coordinator) writeEnrolments(now time.Time, t *transaction) {
	pending := t.enrolling
	t.enrolling = nil
	c.reschedule(t)

	var err error = kerr.ConcurrentTransactions // the last transaction's completion could not be written
	if !t.prepared() {
		next := t.withEnrolments(now, pending)
		c.unschedule(t) // so that it is not forgotten for its own sake
		if err = c.makeRoom(now, t.id, 0, weigh(t.id, next.partitions)-weigh(t.id, t.partitions)); err == nil {
			err = c.write(now, t.id, next)
		}
		c.reschedule(t)
	}
	c.answer(t.id, func(p producer, err error) {
		for _, e := range pending {
			e.reply(p, err)
		}
	}, t.producer, err)
}

// withEnrolments also opens a transaction if none is open.
func (s *status) withEnrolments(now time.Time, enrolments []pendingEnrolment) status {
	next := *s
	if next.state != ongoing {
		next.state, next.startMs, next.previousID = ongoing, now.UnixMilli(), noProducerID
	}
	next.partitions = slices.Clone(next.partitions)
	for _, e := range enrolments {
		next.partitions, next.v2 = append(next.partitions, e.partitions...), e.v2
	}
	next.partitions = sortedSet(next.partitions)
	return next
}

func sortedSet(partitions []Partition) []Partition {
	slices.SortFunc(partitions, comparePartitions)
	return slices.Compact(partitions)
}
