package load

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

const (
	readBackBytes = 4 << 20
	// answerLimitBytes has room for a full Fetch and its own fields.
	answerLimitBytes = fetchMaxBytes + 1<<20
	// readBackWaitMs is for the markers of the last transactions, which a broker
	// may write after it has answered.
	readBackWaitMs = 10_000
	readCommitted  = 1
)

// Verify reads the whole topic back, as a read_committed consumer. It fails
// unless the topic holds exactly the records that were written, each once and
// intact, and each group has the offsets that it committed last.
func (c *Cluster) Verify(ctx context.Context, topic *Topic) error {
	ends, err := c.settledEnds(ctx, topic)
	if err != nil {
		return fmt.Errorf("read back: %w", err)
	}
	if topic.shape.Activity == External {
		return checkCount(ends, topic.written)
	}
	seen := newLedger(topic)
	for _, leader := range topic.Leaders {
		if err := readBack(ctx, topic, leader, ends, seen); err != nil {
			return fmt.Errorf("read back: %w", err)
		}
	}
	return errors.Join(seen.complete(), c.verifyCommits(ctx, topic))
}

// settledEnds gives followers a while to copy what only their leader has acknowledged. Until then it lies beyond the
// end offset, and would count as lost.
func (c *Cluster) settledEnds(ctx context.Context, topic *Topic) ([]int64, error) {
	for began := time.Now(); ; time.Sleep(retryInterval) {
		ends, err := c.endOffsets(ctx, topic)
		if err != nil || sum(ends) >= topic.written || time.Since(began) > readBackWaitMs*time.Millisecond {
			return ends, err
		}
	}
}

func sum(counts []int64) (total int64) {
	for _, count := range counts {
		total += count
	}
	return total
}

func checkCount(ends []int64, written int64) error {
	if stored := sum(ends); stored != written {
		return fmt.Errorf("the topic holds %d records, but %d were written", stored, written)
	}
	return nil
}

func readBack(ctx context.Context, topic *Topic, leader Leader, ends []int64, seen *ledger) (err error) {
	conn, err := topic.dialer.dial(ctx, leader.Addr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	f := &fetcher{conn: conn}
	for _, partition := range leader.Partitions {
		for seen.offsets[partition] < ends[partition] {
			if err := errors.Join(ctx.Err(), f.readOnce(topic, partition, seen)); err != nil {
				return fmt.Errorf("partition %d: %w", partition, err)
			}
		}
	}
	return nil
}

// fetcher reads every answer into one buffer. A client that allocated each
// would take longer to read a run back than the run took.
type fetcher struct {
	conn   net.Conn
	buffer []byte
}

func (f *fetcher) fetch(req *kmsg.FetchRequest) (*kmsg.FetchResponse, error) {
	resp := &kmsg.FetchResponse{Version: req.Version}
	return resp, f.call(req, resp)
}

// call takes a request in a version that is not flexible. The response is valid until the next call.
func (f *fetcher) call(req kmsg.Request, resp kmsg.Response) error {
	if err := f.conn.SetDeadline(time.Now().Add(stallLimit)); err != nil {
		return err
	}
	if _, err := f.conn.Write(formatter.AppendRequest(nil, req, 0)); err != nil {
		return err
	}
	var head [answerBytesBeforeBody]byte
	if _, err := io.ReadFull(f.conn, head[:]); err != nil {
		return err
	}
	size := int(binary.BigEndian.Uint32(head[:])) - 4
	if size < 0 || size > answerLimitBytes {
		return fmt.Errorf("a %s answer claims %d bytes", kmsg.NameForKey(req.Key()), size)
	}
	f.buffer = slices.Grow(f.buffer[:0], size)[:size]
	if _, err := io.ReadFull(f.conn, f.buffer); err != nil {
		return err
	}
	return resp.ReadFrom(f.buffer)
}

func (f *fetcher) readOnce(topic *Topic, partition int32, seen *ledger) error {
	name, index := topic.locate(partition)
	req := newFetch(name, nil, nil, 0)
	req.Topics[0].Partitions = append(req.Topics[0].Partitions, wantedFrom(index, seen.offsets[partition], readBackBytes))
	req.IsolationLevel, req.MaxWaitMillis = readCommitted, readBackWaitMs
	resp, err := f.fetch(req)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return errors.New("a Fetch answer does not hold the one partition asked for")
	}
	return seen.addFetched(partition, &resp.Topics[0].Partitions[0])
}

// ledger ticks off the ids of a topic's records.
type ledger struct {
	seen    []bool  // by id
	offsets []int64 // the next to read, by partition
	pool    pool
	bodies  bodies
	headers int          // of each record
	sent    batch.Record // room to make a publish again
	reader  batch.Reader
}

func newLedger(topic *Topic) *ledger {
	l := &ledger{
		seen: make([]bool, topic.written), offsets: make([]int64, topic.shape.Partitions), pool: topic.pool, bodies: topic.bodies,
		headers: topic.shape.Headers, sent: batch.Record{Key: make([]byte, topic.shape.KeyBytes), Value: make([]byte, topic.shape.ValueBytes)},
	}
	copy(l.offsets, topic.startOffsets)
	for id := range topic.forgotten {
		l.seen[id] = true
	}
	return l
}

// addFetched takes the answer for a partition that has more to read.
func (l *ledger) addFetched(partition int32, fetched *kmsg.FetchResponseTopicPartition) error {
	if err := kerr.ErrorForCode(fetched.ErrorCode); err != nil {
		return err
	}
	if aborted := fetched.AbortedTransactions; len(aborted) > 0 {
		return fmt.Errorf("the transaction at offset %d was committed but is listed as aborted", aborted[0].FirstOffset)
	}
	before := l.offsets[partition]
	if err := l.addBatches(partition, fetched.RecordBatches); err != nil {
		return err
	}
	if l.offsets[partition] == before {
		return fmt.Errorf("nothing to read at offset %d, which is below the end", before)
	}
	return nil
}

func (l *ledger) addBatches(partition int32, fetched []byte) error {
	return eachBatch(fetched, &l.offsets[partition], l.addBatch)
}

// eachBatch visits one partition's fetched bytes, which may end inside a batch. They must start at offset, which it advances.
func eachBatch(fetched []byte, offset *int64, visit func(batch.Batch) error) error {
	for len(fetched) >= batch.HeaderSize && batch.Batch(fetched).Size() <= len(fetched) {
		b := batch.Batch(fetched[:max(batch.HeaderSize, batch.Batch(fetched).Size())])
		if !b.ChecksumOK() {
			return fmt.Errorf("the batch at offset %d has a wrong checksum", b.BaseOffset())
		}
		if b.BaseOffset() != *offset {
			return fmt.Errorf("a batch starts at offset %d, not %d", b.BaseOffset(), *offset)
		}
		if err := visit(b); err != nil {
			return err
		}
		*offset, fetched = b.NextOffset(), fetched[len(b):]
	}
	return nil
}

func (l *ledger) addBatch(b batch.Batch) (err error) {
	switch {
	case b.IsControl():
		return nil
	case l.pool != nil:
		number, count := int64(uint32(b.BaseSequence())), int64(b.Count())
		if !l.pool.holds(number, b) {
			return fmt.Errorf("the batch at offset %d was never written", b.BaseOffset())
		}
		for i := int64(0); i < count && err == nil; i++ {
			err = l.add(uint64(number*count+i), b.BaseOffset()+i)
		}
		return err
	default:
		readErr := l.reader.Each(b, func(record *batch.Record) bool {
			err = l.addRecord(record)
			return err == nil
		})
		return errors.Join(readErr, err)
	}
}

func (l *ledger) addRecord(record *batch.Record) error {
	if l.bodies != nil {
		return l.addPublished(record)
	}
	if len(record.Headers) < l.headers {
		return fmt.Errorf("the record at offset %d has %d of its %d headers", record.Offset, len(record.Headers), l.headers)
	}
	id := uint64(math.MaxUint64)
	if len(record.Value) >= stampDueAt {
		id = binary.BigEndian.Uint64(record.Value)
	}
	return l.add(id, record.Offset)
}

func (l *ledger) add(id uint64, offset int64) error {
	if id >= uint64(len(l.seen)) {
		return fmt.Errorf("the record at offset %d was never written", offset)
	}
	if l.seen[id] {
		return fmt.Errorf("record %d is repeated at offset %d", id, offset)
	}
	l.seen[id] = true
	return nil
}

func (l *ledger) complete() error {
	if id := slices.Index(l.seen, false); id >= 0 {
		return fmt.Errorf("record %d of %d was acknowledged but is lost", id, len(l.seen))
	}
	return nil
}
