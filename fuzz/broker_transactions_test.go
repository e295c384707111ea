package fuzz

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

const (
	ledgerTopic      = "ledger"
	ledgerPartitions = 3
	// transactionTimeout outlasts the test, so only a new producer ends what a crash left open.
	transactionTimeout = 10 * time.Minute
	readCommitted      = 1
)

// A generation is the request versions that select one transaction protocol.
type generation struct {
	// implicit is set where writing enrols a partition, and each transaction has its own epoch.
	implicit                   bool
	produce, offsetCommit, end int16
}

var generations = []generation{
	{produce: 11, offsetCommit: 4, end: 4},
	{implicit: true, produce: 12, offsetCommit: 5, end: 5},
}

// ledgerValues are records' values, by partition.
type ledgerValues [ledgerPartitions][][]byte

// A transaction also commits its number, from one, as the offset of each partition that it writes to.
type transaction struct {
	values ledgerValues
	commit bool
}

// An effect is what a read_committed consumer sees of one producer's work.
type effect struct {
	values  ledgerValues
	offsets [ledgerPartitions]int64 // 0 if there is none
}

func (e effect) String() string {
	var counts []int
	for _, values := range e.values {
		counts = append(counts, len(values))
	}
	return fmt.Sprintf("%v records and offsets %v", counts, e.offsets)
}

// A transactor is one transactional producer. Its counters may be read at any time.
type transactor struct {
	generation
	id           string // its group's too
	transactions []transaction

	producerID int64
	epoch      int16
	sequences  [ledgerPartitions]int32

	ending, ended atomic.Int64 // transactions whose EndTxn was sent, and acknowledged
}

func newTransactor(random *rand.Rand, number, transactions int) *transactor {
	w := &transactor{generation: generations[number%len(generations)], id: fmt.Sprintf("transactor-%d", number)}
	position := uint64(0)
	for i := range transactions {
		txn := transaction{commit: (i+number)%3 != 1}
		for _, partition := range random.Perm(ledgerPartitions)[random.IntN(2):] {
			for range 1 + random.IntN(2) {
				maxBytes := 600
				if random.IntN(10) == 0 {
					maxBytes = 200 << 10
				}
				txn.values[partition] = append(txn.values[partition], payload(uint64(number), position, 16+random.IntN(maxBytes)))
				position++
			}
		}
		w.transactions = append(w.transactions, txn)
	}
	return w
}

// effectOf returns what the first count transactions leave.
func (w *transactor) effectOf(count int64) (e effect) {
	for i, txn := range w.transactions[:count] {
		for partition, values := range txn.values {
			if txn.commit && len(values) > 0 {
				e.values[partition], e.offsets[partition] = append(e.values[partition], values...), int64(i+1)
			}
		}
	}
	return e
}

// claim takes a transactional id over, which aborts any transaction that is open under it.
func (c client) claim(id string) (producerID int64, epoch int16, err error) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.Version, request.TransactionalID, request.TransactionTimeoutMillis = 4, &id, int32(transactionTimeout.Milliseconds())
	err = eventually(func() error {
		response, err := call[*kmsg.InitProducerIDResponse](c, request)
		if err != nil {
			return err
		}
		producerID, epoch = response.ProducerID, response.ProducerEpoch
		return kerr.ErrorForCode(response.ErrorCode)
	})
	return producerID, epoch, err
}

func (w *transactor) start(c client) error {
	found, err := call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: w.id, CoordinatorType: 1})
	if err != nil {
		return err
	}
	if err := errors.Join(kerr.ErrorForCode(found.ErrorCode), c.findCoordinator(w.id)); err != nil {
		return err
	}
	w.producerID, w.epoch, err = c.claim(w.id)
	return err
}

func (w *transactor) run(c client) error {
	for i, txn := range w.transactions {
		if err := w.transact(c, txn, int64(i+1)); err != nil {
			return fmt.Errorf("%s, transaction %d: %w", w.id, i+1, err)
		}
	}
	return nil
}

func (w *transactor) transact(c client, txn transaction, number int64) error {
	var partitions []int32
	for partition, values := range txn.values {
		if len(values) > 0 {
			partitions = append(partitions, int32(partition))
		}
	}
	if !w.implicit {
		if err := w.enrol(c, partitions); err != nil {
			return err
		}
	}
	if err := w.write(c, txn, partitions); err != nil {
		return err
	}
	if err := w.commitOffsets(c, partitions, number); err != nil {
		return err
	}
	return w.finish(c, txn.commit)
}

func (w *transactor) enrol(c client, partitions []int32) error {
	added, err := call[*kmsg.AddPartitionsToTxnResponse](c, &kmsg.AddPartitionsToTxnRequest{
		Version: 3, TransactionalID: w.id, ProducerID: w.producerID, ProducerEpoch: w.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: ledgerTopic, Partitions: partitions}},
	})
	if err != nil {
		return err
	}
	offsets, err := call[*kmsg.AddOffsetsToTxnResponse](c, &kmsg.AddOffsetsToTxnRequest{
		Version: 3, TransactionalID: w.id, ProducerID: w.producerID, ProducerEpoch: w.epoch, Group: w.id,
	})
	if err != nil {
		return err
	}
	return errors.Join(kerr.ErrorForCode(added.Topics[0].Partitions[0].ErrorCode), kerr.ErrorForCode(offsets.ErrorCode))
}

// write asks for acks=1, which must not weaken a transaction.
func (w *transactor) write(c client, txn transaction, partitions []int32) error {
	topic := kmsg.ProduceRequestTopic{Topic: ledgerTopic}
	for _, p := range partitions {
		producer := batch.Producer{ID: w.producerID, Epoch: w.epoch, BaseSequence: w.sequences[p], Transactional: true}
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: p, Records: encode(producer, txn.values[p]...)})
		w.sequences[p] += int32(len(txn.values[p]))
	}
	response, err := call[*kmsg.ProduceResponse](c, &kmsg.ProduceRequest{
		Version: w.produce, TransactionID: &w.id, Acks: acksOne, Topics: []kmsg.ProduceRequestTopic{topic},
	})
	if err != nil {
		return err
	}
	for _, answer := range response.Topics[0].Partitions {
		err = errors.Join(err, kerr.ErrorForCode(answer.ErrorCode))
	}
	return err
}

func (w *transactor) commitOffsets(c client, partitions []int32, offset int64) error {
	topic := kmsg.TxnOffsetCommitRequestTopic{Topic: ledgerTopic}
	for _, p := range partitions {
		topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{Partition: p, Offset: offset, LeaderEpoch: -1})
	}
	response, err := call[*kmsg.TxnOffsetCommitResponse](c, &kmsg.TxnOffsetCommitRequest{
		Version: w.offsetCommit, TransactionalID: w.id, ProducerID: w.producerID, ProducerEpoch: w.epoch,
		Group: w.id, Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{topic},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func (w *transactor) finish(c client, commit bool) error {
	w.ending.Add(1)
	response, err := call[*kmsg.EndTxnResponse](c, &kmsg.EndTxnRequest{
		Version: w.end, TransactionalID: w.id, ProducerID: w.producerID, ProducerEpoch: w.epoch, Commit: commit,
	})
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return err
	}
	w.ended.Add(1)
	if w.implicit {
		w.epoch, w.sequences = response.ProducerEpoch, [ledgerPartitions]int32{}
	}
	return nil
}

// A transactionMoment is the disk at a sync point, and what the producers knew by then.
type transactionMoment struct {
	point       crashfs.SyncPoint
	image       brokerImage
	transactors []*transactor
	ended       []int64 // by transactor; read before the image was taken, so it must hold at least these
	ending      []int64 // read after it, so it can hold at most these
}

// recordTransactions returns every sync point from the first transaction to the shutdown.
func recordTransactions(t *testing.T, disk *crashfs.FS, transactionsEach int) (moments []transactionMoment) {
	b, random := mustStartBroker(t, disk, brokerConfig(disk.Root(), 2)), newRandom(0)
	b.mustCreate(ledgerTopic, ledgerPartitions)
	transactors := make([]*transactor, len(generations))
	for number := range transactors {
		transactors[number] = newTransactor(random, number, transactionsEach)
		must(t, transactors[number].start(b.client))
	}
	record := func(point crashfs.SyncPoint) {
		m := transactionMoment{point: point, transactors: transactors}
		for _, w := range transactors {
			m.ended = append(m.ended, w.ended.Load())
		}
		var err error
		if m.image, err = takeImage(disk); err != nil {
			t.Errorf("at %v: %v", point, err)
		}
		for _, w := range transactors {
			m.ending = append(m.ending, w.ending.Load())
		}
		moments = append(moments, m)
	}
	disk.OnSync(record)
	var clients errgroup.Group
	for _, w := range transactors {
		c := b.connect()
		clients.Go(func() error { return w.run(c) })
	}
	must(t, clients.Wait())
	must(t, b.stop())
	record(crashfs.SyncPoint{Kind: theEnd, Path: disk.Root()})
	return moments
}

// check restarts the producers. From then on nothing may be left undecided.
func (m transactionMoment) check(c client) error {
	for _, w := range m.transactors {
		if _, _, err := c.claim(w.id); err != nil {
			return fmt.Errorf("restarting %s: %w", w.id, err)
		}
	}
	seen := make([]effect, len(m.transactors))
	for partition := range int32(ledgerPartitions) {
		p := topicPartition{ledgerTopic, partition}
		values, err := c.readCommitted(p)
		if err != nil {
			return fmt.Errorf("%v: %w", p, err)
		}
		for i, w := range m.transactors {
			seen[i].values[partition] = values[w.producerID]
			if seen[i].offsets[partition], err = c.stableOffset(w.id, p); err != nil {
				return fmt.Errorf("the offset of %s in %v: %w", w.id, p, err)
			}
		}
	}
	for i, w := range m.transactors {
		if err := w.judge(seen[i], m.ended[i], m.ending[i]); err != nil {
			return fmt.Errorf("%s: %w", w.id, err)
		}
	}
	return nil
}

// judge accepts only the effect of the first transactions, from least to most of them.
func (w *transactor) judge(seen effect, least, most int64) error {
	for count := most; count >= 0; count-- {
		switch {
		case !reflect.DeepEqual(seen, w.effectOf(count)):
		case count < least:
			return fmt.Errorf("%w: %d transactions are left of %d", errLost, count, least)
		default:
			return nil
		}
	}
	return fmt.Errorf("a transaction is torn, or an aborted one shows: there are %v, where %v or %v are due", seen, w.effectOf(least), w.effectOf(most))
}

// stableOffset returns a group's offset, or 0 if it has none. It fails if a transaction holds it.
func (c client) stableOffset(group string, p topicPartition) (int64, error) {
	response, err := call[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{
		Version: 7, Group: group, RequireStable: true,
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: p.topic, Partitions: []int32{p.partition}}},
	})
	if err != nil {
		return 0, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	return max(answer.Offset, 0), kerr.ErrorForCode(answer.ErrorCode)
}

// readCommitted returns a partition's committed values, by producer id. No transaction may be open.
func (c client) readCommitted(p topicPartition) (map[int64][][]byte, error) {
	values := map[int64][][]byte{}
	for offset, wait := int64(0), time.Duration(0); ; wait = patience / 2 {
		response, err := call[*kmsg.FetchResponse](c, &kmsg.FetchRequest{
			Version: 6, ReplicaID: -1, IsolationLevel: readCommitted, MinBytes: 1, MaxBytes: 1 << 20, MaxWaitMillis: int32(wait.Milliseconds()),
			Topics: []kmsg.FetchRequestTopic{{
				Topic:      p.topic,
				Partitions: []kmsg.FetchRequestTopicPartition{{Partition: p.partition, FetchOffset: offset, PartitionMaxBytes: 1 << 20}},
			}},
		})
		if err != nil {
			return nil, err
		}
		answer := response.Topics[0].Partitions[0]
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return nil, err
		}
		if answer.LastStableOffset != answer.HighWatermark {
			return nil, fmt.Errorf("the last stable offset is stuck at %d, below %d", answer.LastStableOffset, answer.HighWatermark)
		}
		next, err := keepCommitted(values, answer, offset)
		if err != nil || next >= answer.HighWatermark {
			return values, err
		}
		if wait > 0 && next == offset {
			return nil, fmt.Errorf("nothing is served at offset %d, below the high watermark %d", offset, answer.HighWatermark)
		}
		offset = next
	}
}

// keepCommitted adds an answer's records to values as a consumer would: it skips a
// producer's batches from the start of each listed transaction to its abort marker.
func keepCommitted(values map[int64][][]byte, answer kmsg.FetchResponseTopicPartition, offset int64) (next int64, err error) {
	var reader batch.Reader
	listed, aborting := answer.AbortedTransactions, map[int64]bool{}
	for data := batch.Batch(answer.RecordBatches); err == nil && len(data) >= batch.HeaderSize && len(data) >= data.Size(); data = data[data.Size():] {
		b := data[:data.Size()]
		for ; len(listed) > 0 && listed[0].FirstOffset <= b.LastOffset(); listed = listed[1:] {
			aborting[listed[0].ProducerID] = true
		}
		switch marker, isMarker := b.Marker(); {
		case isMarker && !marker.Commit:
			delete(aborting, b.ProducerID())
		case !isMarker && !aborting[b.ProducerID()]:
			err = reader.Each(b, func(record *batch.Record) bool {
				values[b.ProducerID()] = append(values[b.ProducerID()], bytes.Clone(record.Value))
				return true
			})
		}
		offset = b.NextOffset()
	}
	return offset, err
}

func TestTransactionsAreAllOrNothingThroughPowerLossAtEverySyncPoint(t *testing.T) {
	moments := recordTransactions(t, newDisk(t), 6)
	t.Logf("%d sync points", len(moments))
	// One at a time: a broker sizes the Go scheduler for its own shards alone.
	for i := range len(moments) * *losses {
		m, random := moments[i%len(moments)], newRandom(uint64(1+i))
		if err := m.image.restart(t, randomPowerLoss(random), 1+random.IntN(3), m.check); err != nil {
			t.Fatalf("seed %d: at %v: %v", *seed, m.point, err)
		}
	}
}
