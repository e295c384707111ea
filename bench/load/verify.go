package load

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

const readBackBytes = 4 << 20

// Verify reads the whole topic back. It fails unless the topic holds exactly
// the records that were written: each once, and intact.
func (c *Cluster) Verify(ctx context.Context, topic *Topic) error {
	ends, err := c.endOffsets(ctx, topic)
	if err != nil {
		return fmt.Errorf("read back: %w", err)
	}
	seen := newLedger(topic)
	for _, leader := range topic.Leaders {
		if err := readBack(ctx, topic.Name, leader, ends, seen); err != nil {
			return fmt.Errorf("read back: %w", err)
		}
	}
	return seen.complete()
}

func readBack(ctx context.Context, topic string, leader Leader, ends []int64, seen *ledger) (err error) {
	conn, err := net.Dial("tcp", leader.Addr)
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
	if err := f.conn.SetDeadline(time.Now().Add(stallLimit)); err != nil {
		return nil, err
	}
	if _, err := f.conn.Write(formatter.AppendRequest(nil, req, 0)); err != nil {
		return nil, err
	}
	var head [answerBytesBeforeBody]byte
	if _, err := io.ReadFull(f.conn, head[:]); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(head[:])) - 4
	if size < 0 || size > fetchMaxBytes {
		return nil, fmt.Errorf("a Fetch answer claims %d bytes", size)
	}
	f.buffer = slices.Grow(f.buffer[:0], size)[:size]
	if _, err := io.ReadFull(f.conn, f.buffer); err != nil {
		return nil, err
	}
	resp := &kmsg.FetchResponse{Version: req.Version}
	return resp, resp.ReadFrom(f.buffer)
}

func (f *fetcher) readOnce(topic string, partition int32, seen *ledger) error {
	resp, err := f.fetch(newFetch(topic, []int32{partition}, seen.offsets, readBackBytes))
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return errors.New("a Fetch answer does not hold the one partition asked for")
	}
	fetched := &resp.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(fetched.ErrorCode); err != nil {
		return err
	}
	before := seen.offsets[partition]
	if err := seen.addBatches(partition, fetched.RecordBatches); err != nil {
		return err
	}
	if seen.offsets[partition] == before {
		return fmt.Errorf("nothing to read at offset %d, which is below the end", before)
	}
	return nil
}

// ledger ticks off the ids of a topic's records.
type ledger struct {
	seen    []bool  // by id
	offsets []int64 // the next to read, by partition
	reader  batch.Reader
}

func newLedger(topic *Topic) *ledger {
	return &ledger{seen: make([]bool, topic.written), offsets: make([]int64, topic.shape.Partitions)}
}

// addBatches takes one partition's fetched bytes, which may end inside a batch.
func (l *ledger) addBatches(partition int32, fetched []byte) error {
	for len(fetched) >= batch.HeaderSize && batch.Batch(fetched).Size() <= len(fetched) {
		b := batch.Batch(fetched[:max(batch.HeaderSize, batch.Batch(fetched).Size())])
		if !b.ChecksumOK() {
			return fmt.Errorf("the batch at offset %d has a wrong checksum", b.BaseOffset())
		}
		if b.BaseOffset() != l.offsets[partition] {
			return fmt.Errorf("a batch starts at offset %d, not %d", b.BaseOffset(), l.offsets[partition])
		}
		var recordErr error
		err := l.reader.Each(b, func(record *batch.Record) bool {
			recordErr = l.add(record)
			return recordErr == nil
		})
		if err := errors.Join(err, recordErr); err != nil {
			return err
		}
		l.offsets[partition], fetched = b.NextOffset(), fetched[len(b):]
	}
	return nil
}

func (l *ledger) add(record *batch.Record) error {
	if len(record.Value) < stampBytes || binary.BigEndian.Uint64(record.Value) >= uint64(len(l.seen)) {
		return fmt.Errorf("the record at offset %d was never written", record.Offset)
	}
	id := binary.BigEndian.Uint64(record.Value)
	if l.seen[id] {
		return fmt.Errorf("record %d is repeated at offset %d", id, record.Offset)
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
