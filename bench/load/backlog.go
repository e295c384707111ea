package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/bench/events"
	"github.com/penstock-io/penstock/core/batch"
)

const (
	backlogBatchRecords = 128
	// consumeBytes is what Kafka's clients fetch of one partition by default.
	consumeBytes = 1 << 20
)

// Backlog is a topic on one broker that is filled before a run, with uncompressed JSON events. A record's value follows
// from its partition and offset, so any copy of it can be checked.
type Backlog struct {
	*Topic
	cluster   *Cluster
	endOffset int64 // of every partition
}

// CreateBacklog creates an empty backlog.
func (c *Cluster) CreateBacklog(ctx context.Context, name string, partitions int, settings map[string]string) (*Backlog, error) {
	topic, err := c.CreateTopic(ctx, name, Shape{Activity: External, Partitions: partitions}, settings)
	if err != nil {
		return nil, err
	}
	return &Backlog{Topic: topic, cluster: c}, nil
}

func backlogValue(partition int32, offset int64) []byte {
	const stride = 1009 // so that partitions differ
	return events.All()[(int64(partition)*stride+offset)%events.Count]
}

// Extend writes about this many more bytes of values, and returns how many records that is.
func (b *Backlog) Extend(ctx context.Context, payloadBytes int64) (added int64, err error) {
	before, goal := b.written, b.writtenBytes+payloadBytes
	req := kmsg.NewPtrProduceRequest()
	req.TimeoutMillis = int32(retryLimit.Milliseconds())
	parts := make([]kmsg.ProduceRequestTopicPartition, b.shape.Partitions)
	req.Topics = []kmsg.ProduceRequestTopic{{Topic: b.Name, TopicID: b.ID, Partitions: parts}}
	records := make([]batch.Record, backlogBatchRecords)
	for ; b.writtenBytes < goal; b.endOffset += backlogBatchRecords {
		for partition := range int32(len(parts)) {
			nowMs := time.Now().UnixMilli()
			for i := range records {
				records[i] = batch.Record{TimestampMs: nowMs, Value: backlogValue(partition, b.endOffset+int64(i))}
				b.AddWritten(1, int64(len(records[i].Value)))
			}
			parts[partition].Partition = partition
			parts[partition].Records = batch.Append(parts[partition].Records[:0], batch.NoProducer, batch.None, records)
		}
		if err := b.produce(ctx, req); err != nil {
			return 0, fmt.Errorf("fill %s: %w", b.Name, err)
		}
	}
	return b.written - before, nil
}

func (b *Backlog) produce(ctx context.Context, req *kmsg.ProduceRequest) error {
	resp, err := req.RequestWith(ctx, b.cluster.client)
	if err != nil {
		return err
	}
	for _, topic := range resp.Topics {
		for _, partition := range topic.Partitions {
			err = errors.Join(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}

// Consume reads the whole backlog as one consumer with default settings does. It checks the offsets and each batch's
// checksum, and adds the records to copied, if that is not nil.
func (b *Backlog) Consume(ctx context.Context, copied *Copy) error {
	return b.consume(ctx, slices.Repeat([]int64{b.endOffset}, b.shape.Partitions), copied)
}

// ReadAll reads what Run has written to a topic on one broker, as Backlog.Consume does.
func (t *Topic) ReadAll(ctx context.Context) error { return t.consume(ctx, t.endOffsets, nil) }

func (t *Topic) consume(ctx context.Context, ends []int64, copied *Copy) (err error) {
	conn, err := t.dialer.dial(ctx, t.Leaders[0].Addr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	f, offsets := &fetcher{conn: conn}, make([]int64, len(ends))
	finished := func(partition int32) bool { return offsets[partition] >= ends[partition] }
	unfinished := slices.DeleteFunc(slices.Clone(t.Leaders[0].Partitions), finished)
	for progressed := time.Now(); len(unfinished) > 0; {
		resp, err := f.fetch(newFetch(t.Name, unfinished, offsets, consumeBytes))
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if len(resp.Topics) != 1 || time.Since(progressed) > stallLimit {
			return fmt.Errorf("nothing more to read at the offsets %v of %v", offsets, ends)
		}
		for _, fetched := range resp.Topics[0].Partitions {
			if len(fetched.RecordBatches) > 0 { // as in Kafka's clients, a partition that was served goes last
				at := slices.Index(unfinished, fetched.Partition)
				unfinished, progressed = append(slices.Delete(unfinished, at, at+1), fetched.Partition), time.Now()
			}
			if err := consumed(&fetched, &offsets[fetched.Partition], copied); err != nil {
				return fmt.Errorf("partition %d: %w", fetched.Partition, err)
			}
		}
		unfinished = slices.DeleteFunc(unfinished, finished)
	}
	return nil
}

func consumed(fetched *kmsg.FetchResponseTopicPartition, offset *int64, copied *Copy) error {
	if err := kerr.ErrorForCode(fetched.ErrorCode); err != nil {
		return err
	}
	return eachBatch(fetched.RecordBatches, offset, func(b batch.Batch) (err error) {
		if b.Count() != b.LastOffsetDelta()+1 {
			return fmt.Errorf("the batch at offset %d lacks records", b.BaseOffset())
		}
		if copied == nil {
			return nil
		}
		readErr := new(batch.Reader).Each(b, func(record *batch.Record) bool {
			err = copied.Add(fetched.Partition, record.Offset, record.Value)
			return err == nil
		})
		return errors.Join(readErr, err)
	})
}

// Copy checks the records of a backlog that are found elsewhere, in any order.
type Copy struct {
	ledger    ledger
	endOffset int64
}

// NewCopy expects the records that the backlog has now.
func (b *Backlog) NewCopy() *Copy { return &Copy{ledger: *newLedger(b.Topic), endOffset: b.endOffset} }

// Add fails unless the record is one of the backlog's, intact, and new.
func (c *Copy) Add(partition int32, offset int64, value []byte) error {
	if partition < 0 || offset < 0 || offset >= c.endOffset || !bytes.Equal(value, backlogValue(partition, offset)) {
		return fmt.Errorf("the record at offset %d of partition %d was never written", offset, partition)
	}
	return c.ledger.add(uint64(int64(partition)*c.endOffset+offset), offset)
}

// Complete fails unless every record has been added.
func (c *Copy) Complete() error { return c.ledger.complete() }
