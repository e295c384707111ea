package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/fuzz/cluster/history"
)

// valueOf is a record's id, and padding that follows from it.
func valueOf(id history.RecordID) []byte {
	value := fmt.Appendf(nil, "%d %d ", id.Writer, id.Sequence)
	return append(value, bytes.Repeat([]byte{'a' + byte(id.Sequence%26)}, int(id.Sequence*37%200))...)
}

func idOf(value []byte) (id history.RecordID, err error) {
	if _, err := fmt.Sscan(string(value), &id.Writer, &id.Sequence); err != nil || !bytes.Equal(value, valueOf(id)) {
		return id, fmt.Errorf("nobody wrote the value %q", value)
	}
	return id, nil
}

// writer numbers records. One goroutine uses it.
type writer struct {
	*load
	id     int32
	next   int64
	random *rand.Rand
}

func (w *writer) newRecord(partition int32) (history.Write, *kgo.Record) {
	id := history.RecordID{Writer: w.id, Sequence: w.next}
	w.next++
	return history.Write{ID: id, Partition: partition, Offset: history.NoOffset}, &kgo.Record{Topic: loadTopic, Partition: partition, Value: valueOf(id)}
}

// recordLone records a write outside any transaction, with its answer.
func (l *load) recordLone(write history.Write, offset int64, err error) {
	fate := history.Unknown
	if err == nil {
		fate, write.Offset = history.Committed, offset
	}
	l.record(history.Operation{Writes: []history.Write{write}, Fate: fate})
}

// produce is an idempotent producer that never gives up, so no fault may fail one of its records.
func (w *writer) produce() {
	client, release := w.connect()
	defer release()
	for w.pause(40 * time.Millisecond) {
		for range 3 {
			write, record := w.newRecord(w.random.Int32N(loadPartitions))
			sent := time.Now()
			client.Produce(w.ctx, record, func(record *kgo.Record, err error) { w.answered(write, sent, record.Offset, err) })
		}
	}
	if err := client.Flush(w.ctx); err != nil {
		w.surprise(err)
	}
}

func (l *load) answered(write history.Write, sent time.Time, offset int64, err error) {
	l.recordLone(write, offset, err)
	if err != nil {
		l.surprise(fmt.Errorf("%v failed in partition %d: %w", write.ID, write.Partition, err))
		return
	}
	l.advance(writesTo(write.Partition, write.ID.Writer), sent)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.longestWait = max(l.longestWait, time.Since(sent))
}

// writeAt sends one record to the broker at addr, as a client with old metadata would.
// The history shows whether an acknowledgment was true.
func (l *load) writeAt(addr string, partition int32) error {
	write, record := l.newWriter().newRecord(partition)
	offset, err := produceAt(addr, loadTopic, partition, encodeBatch(noProducerID, 0, record.Value))
	l.recordLone(write, offset, err)
	return err
}

// intrude is writeAt for all partitions at once. wait returns when each has an answer.
func (l *load) intrude(addr string) (wait func()) {
	var intruders sync.WaitGroup
	for partition := range int32(loadPartitions) {
		intruders.Go(func() { _ = l.writeAt(addr, partition) })
	}
	return intruders.Wait
}

// transact runs transactions that also commit their own number, for a group of the same name as
// their producer. After any error it starts a new client, as an application would.
func (w *writer) transact(name string) {
	number := history.NoOffset
	for w.pause(100 * time.Millisecond) {
		client, release := w.connect(kgo.TransactionalID(name), kgo.TransactionTimeout(10*time.Second))
		for w.pause(200 * time.Millisecond) {
			number++
			begun := time.Now()
			fate, err := w.transaction(client, history.Commit{Group: name, Offset: number})
			if err != nil {
				w.t.Logf("%s starts over: %v", name, err)
				break
			}
			if w.fetchOffset(w.ctx, client, name, number) == nil && fate == history.Committed {
				w.advance(name, begun)
			}
		}
		release()
	}
	w.fetchLastOffset(name, number)
}

func (w *writer) transaction(client *kgo.Client, commit history.Commit) (history.Fate, error) {
	op := history.Operation{Commit: commit, Transactional: true, Fate: history.Aborted}
	defer func() { w.record(op) }()
	if err := w.begin(client, &op); err != nil {
		return op.Fate, err
	}
	if err := w.commitInTransaction(client, commit); err != nil {
		return op.Fate, fmt.Errorf("committing an offset: %w", err)
	}
	if w.random.IntN(4) == 0 {
		return op.Fate, client.EndTransaction(w.ctx, kgo.TryAbort)
	}
	op.Fate = history.Unknown
	err := client.EndTransaction(w.ctx, kgo.TryCommit)
	if err == nil {
		op.Fate = history.Committed
	}
	return op.Fate, err
}

// begin opens a transaction, and writes to several partitions.
func (w *writer) begin(client *kgo.Client, op *history.Operation) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	var records []*kgo.Record
	for range 2 + w.random.IntN(5) {
		write, record := w.newRecord(w.random.Int32N(loadPartitions))
		op.Writes, records = append(op.Writes, write), append(records, record)
	}
	if err := client.ProduceSync(w.ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("producing: %w", err)
	}
	for i, record := range records {
		op.Writes[i].Offset = record.Offset
	}
	return nil
}

func (l *load) commitInTransaction(client *kgo.Client, commit history.Commit) (err error) {
	partition := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	partition.Offset = commit.Offset
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.Group = commit.Group, commit.Group
	request.Topics = []kmsg.TxnOffsetCommitRequestTopic{{
		Topic: loadTopic, TopicID: l.topicID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{partition},
	}}
	if request.ProducerID, request.ProducerEpoch, err = client.ProducerID(l.ctx); err != nil {
		return err
	}
	response, err := request.RequestWith(l.ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// desert leaves transactions open. Only their coordinator can end them, even if it has moved since.
func (l *load) desert() {
	for l.pause(4 * time.Second) {
		w := l.newWriter()
		client, release := l.connect(kgo.TransactionalID(fmt.Sprintf("deserter-%d", w.id)), kgo.TransactionTimeout(2*time.Second))
		op := history.Operation{Transactional: true, Fate: history.Aborted}
		_ = w.begin(client, &op) // it is abandoned either way
		l.record(op)
		release()
	}
}

// commitPlainly commits rising offsets for a group that has no members.
func (l *load) commitPlainly(group string) {
	client, release := l.connect()
	defer release()
	number := history.NoOffset
	for l.pause(200 * time.Millisecond) {
		number++
		begun, op := time.Now(), history.Operation{Commit: history.Commit{Group: group, Offset: number}}
		if commitOffset(l.ctx, client, group, loadTopic, number) == nil {
			op.Fate = history.Committed
		}
		l.record(op)
		// Fetching just before the next commit gives a fault the longest time to lose this one.
		l.pause(200 * time.Millisecond)
		if l.fetchOffset(l.ctx, client, group, number) == nil && op.Fate == history.Committed {
			l.advance(group, begun)
		}
	}
	l.fetchLastOffset(group, number)
}

func commitOffset(ctx context.Context, client *kgo.Client, group, topic string, offset int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	return kadm.NewClient(client).CommitAllOffsets(ctx, group, offsets)
}

// committedOffset fails while a transaction has an offset pending.
func committedOffset(ctx context.Context, client *kgo.Client, group, topic string) (int64, error) {
	offsets, err := kadm.NewClient(client).FetchOffsetsForTopics(kadm.RequireStable(ctx), group, topic)
	if err := errors.Join(err, offsets.Error()); err != nil {
		return 0, err
	}
	offset, ok := offsets.Lookup(topic, 0)
	if !ok {
		return 0, fmt.Errorf("the answer leaves out %s", topic)
	}
	return offset.At, nil
}

func (l *load) fetchOffset(ctx context.Context, client *kgo.Client, group string, after int64) error {
	offset, err := committedOffset(ctx, client, group, loadTopic)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history.OffsetFetches = append(l.history.OffsetFetches, history.OffsetFetch{Group: group, Offset: offset, After: after})
	return nil
}

// fetchLastOffset outlasts a transaction that is still pending.
func (l *load) fetchLastOffset(group string, after int64) {
	client, release := l.connect()
	defer release()
	ctx, cancel := context.WithTimeout(l.ctx, patience/2)
	defer cancel()
	for err := l.fetchOffset(ctx, client, group, after); err != nil; err = l.fetchOffset(ctx, client, group, after) {
		select {
		case <-ctx.Done():
			l.surprise(fmt.Errorf("the offset of %s never became stable: %w", group, err))
			return
		case <-time.After(pollInterval):
		}
	}
}
