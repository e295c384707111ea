package load

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// These versions choose the second transaction protocol: Produce adds its
// partitions to the transaction, and EndTxn gives the producer its next epoch.
const (
	transactionalProduceVersion = 12
	endTxnVersion               = 5

	transactionTimeoutMs = 60_000
)

// transactor commits one transaction after another, each a Produce and an
// EndTxn. A broker may refuse a request while it completes the last
// transaction; what it refused is sent again at once.
type transactor struct {
	run      *run
	identity *identity
	picker   picker
	records  []batch.Record
	batches  []byte

	open     bool
	ending   bool // the request in flight is the EndTxn
	due      time.Duration
	produce  kmsg.ProduceRequest // holds the batches not yet accepted
	produced kmsg.ProduceResponse
	end      kmsg.EndTxnRequest
	ended    kmsg.EndTxnResponse
}

func newTransactor(r *run, index int, partitions []int32) *transactor {
	name := r.topic.clientName(index)
	t := &transactor{
		run:      r,
		identity: &r.topic.identities[index],
		picker:   newPicker(index, partitions, r.shape.BatchesPerRequest),
		produce: kmsg.ProduceRequest{
			Version: transactionalProduceVersion, TransactionID: &name, Acks: AcksAll, TimeoutMillis: produceTimeoutMs,
			Topics: []kmsg.ProduceRequestTopic{{Topic: r.topic.Name}},
		},
		produced: kmsg.ProduceResponse{Version: transactionalProduceVersion},
		end:      kmsg.EndTxnRequest{Version: endTxnVersion, TransactionalID: name, Commit: true},
		ended:    kmsg.EndTxnResponse{Version: endTxnVersion},
	}
	t.records = randomRecords(t.picker.random, r.shape)
	return t
}

func (t *transactor) next() (kmsg.Request, kmsg.UnsafeReadFrom) {
	if !t.open {
		if t.open = t.run.begin(&t.due); !t.open {
			return nil, nil
		}
		t.encodeBatches()
	}
	if t.ending = len(t.produce.Topics[0].Partitions) == 0; !t.ending {
		return &t.produce, &t.produced
	}
	t.end.ProducerID, t.end.ProducerEpoch = t.identity.id, t.identity.epoch
	return &t.end, &t.ended
}

// encodeBatches starts every sequence at zero, since the epoch is new.
func (t *transactor) encodeBatches() {
	topic, wanted := t.run.topic, &t.produce.Topics[0]
	producer := batch.Producer{ID: t.identity.id, Epoch: t.identity.epoch, Transactional: true}
	t.batches = t.batches[:0]
	for _, partition := range t.picker.pick() {
		for i := range t.records {
			binary.BigEndian.PutUint64(t.records[i].Value, uint64(topic.written)+uint64(i))
			t.records[i].TimestampMs = t.run.wallMs()
		}
		topic.AddWritten(int64(len(t.records)), int64(len(t.records))*t.run.shape.payloadBytes())
		start := len(t.batches)
		t.batches = batch.Append(t.batches, producer, batch.None, t.records)
		wanted.Partitions = append(wanted.Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: t.batches[start:]})
	}
}

func (t *transactor) answered() error {
	if !t.ending {
		return t.dropAccepted()
	}
	if t.ended.ErrorCode == kerr.ConcurrentTransactions.Code {
		return nil
	}
	if err := kerr.ErrorForCode(t.ended.ErrorCode); err != nil {
		return fmt.Errorf("commit transaction %s: %w", t.end.TransactionalID, err)
	}
	t.identity.id, t.identity.epoch, t.open = t.ended.ProducerID, t.ended.ProducerEpoch, false
	t.run.acknowledge(t.due)
	return nil
}

func (t *transactor) dropAccepted() error {
	wanted := &t.produce.Topics[0]
	if len(t.produced.Topics) != 1 || len(t.produced.Topics[0].Partitions) != len(wanted.Partitions) {
		return errors.New("a Produce answer does not hold the partitions written")
	}
	var refused []int32
	for _, ack := range t.produced.Topics[0].Partitions {
		if ack.ErrorCode == kerr.ConcurrentTransactions.Code {
			refused = append(refused, ack.Partition)
		} else if err := kerr.ErrorForCode(ack.ErrorCode); err != nil {
			return fmt.Errorf("produce to partition %d in transaction %s: %w", ack.Partition, t.end.TransactionalID, err)
		}
	}
	wanted.Partitions = slices.DeleteFunc(wanted.Partitions, func(p kmsg.ProduceRequestTopicPartition) bool {
		return !slices.Contains(refused, p.Partition)
	})
	return nil
}
