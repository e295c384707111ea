package load

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// A Fetch answer up to its list of topics:
//
//	0  size   4  correlation id   8  throttle time   12  error code   14  session id
const (
	fetchErrorAt   = 12
	fetchHeadBytes = 18
)

// One partition in a Fetch answer, with no aborted transactions, up to its batches:
//
//	0  index   4  error code   6  high watermark   14  last stable offset
//	22  log start   30  aborted transactions   34  preferred replica   38  size
const (
	fetchedErrorAt = 4
	fetchedSizeAt  = 38
	fetchedBytes   = 42
)

// A Fetch request ends with its partitions, an empty list of forgotten topics
// and an empty rack. One partition is:
//
//	0  index   4  leader epoch   8  offset   16  log start   24  maximum bytes
const (
	wantedOffsetAt = 8
	wantedBytes    = 28
	fetchTailBytes = 6
)

// The limits that the Java consumer defaults to.
const (
	fetchWaitMs         = 500
	fetchMaxBytes       = 50 << 20
	fetchPartitionBytes = 1 << 20
)

// The sizes of a consumer's buffer. A small one leaves the payload in the
// socket, where it is dropped without a copy: sixteen consumers that each
// copied it would need more CPU than the broker does to serve them.
const (
	countingBufferBytes = 512
	timingBufferBytes   = 64 << 10
)

// consumer follows the tails of one leader's partitions with one Fetch in
// flight. It parses answers as a stream. All batches of a run have the same
// size and count, so the size of a partition's data gives the next offset.
type consumer struct {
	link
	run        *run
	partitions []int32
	offsets    []int64 // the next to read, by partition
	request    []byte
	answered   int64
	waiting    bool // for the answer to request

	batchBytes int
	dueAt      int // in a batch: its first record's due time

	// What remains of the current answer.
	begun          bool
	partitionsLeft int
	partition      int32
	bytesLeft      int // of the partition's batches, after skip
	skip           int
}

func newConsumer(r *run, partitions []int32, layout *template) *consumer {
	c := &consumer{
		run:        r,
		partitions: partitions,
		offsets:    slices.Clone(r.topic.endOffsets),
		batchBytes: layout.batchBytes,
		dueAt:      layout.valueAt[0] + stampDueAt,
	}
	c.request = formatter.AppendRequest(nil, newFetch(r.topic.Name, partitions, c.offsets, fetchPartitionBytes), 0)
	bufferBytes := countingBufferBytes
	if r.shape.EndToEnd {
		bufferBytes = timingBufferBytes
	}
	c.buffer = make([]byte, bufferBytes+r.shape.KeyBytes)
	return c
}

// newFetch asks, outside any session, for the partitions from their offsets.
func newFetch(topic string, partitions []int32, offsets []int64, partitionBytes int32) *kmsg.FetchRequest {
	wanted := kmsg.FetchRequestTopic{Topic: topic}
	for _, index := range partitions {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = index, offsets[index], partitionBytes
		wanted.Partitions = append(wanted.Partitions, partition)
	}
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MaxWaitMillis, req.MinBytes, req.MaxBytes = FetchVersion, fetchWaitMs, 1, fetchMaxBytes
	req.Topics = []kmsg.FetchRequestTopic{wanted}
	return req
}

func (c *consumer) send() error {
	if !c.waiting {
		binary.BigEndian.PutUint32(c.request[frameCorrelationAt:], uint32(c.answered))
		wanted := c.request[len(c.request)-fetchTailBytes-len(c.partitions)*wantedBytes:]
		for i, partition := range c.partitions {
			binary.BigEndian.PutUint64(wanted[i*wantedBytes+wantedOffsetAt:], uint64(c.offsets[partition]))
		}
		c.unsent, c.waiting = c.request, true
	}
	return c.flush()
}

func (c *consumer) receive() error {
	if c.skip == 0 {
		if err := c.fill(); err != nil {
			return fmt.Errorf("read a Fetch answer: %w", err)
		}
		c.run.tick()
	}
	for c.waiting {
		if progressed, err := c.step(); err != nil || !progressed {
			return err
		}
	}
	return nil
}

// step consumes the next piece of the answer, if it has arrived.
func (c *consumer) step() (progressed bool, err error) {
	switch {
	case !c.begun:
		return c.readHead()
	case c.skip > 0:
		return c.drop()
	case c.bytesLeft >= c.batchBytes:
		return c.readBatches()
	case c.bytesLeft > 0: // a batch cut short by the size limit
		c.skip, c.bytesLeft = c.bytesLeft, 0
	case c.partitionsLeft > 0:
		return c.readPartition()
	default:
		c.begun, c.waiting = false, false
		c.answered++
	}
	return true, nil
}

func (c *consumer) readHead() (bool, error) {
	if len(c.input) < fetchHeadBytes {
		return false, nil
	}
	if err := errorAt(c.input, fetchErrorAt); err != nil {
		return false, fmt.Errorf("fetch: %w", err)
	}
	head := c.take(fetchHeadBytes + sizeOfTopicList(c.run.topic.Name))
	if head == nil {
		return false, nil
	}
	c.begun, c.partitionsLeft = true, int(binary.BigEndian.Uint32(head[len(head)-4:]))
	return true, checkCorrelation(head, c.answered)
}

func (c *consumer) readPartition() (bool, error) {
	head := c.take(fetchedBytes)
	if head == nil {
		return false, nil
	}
	c.partitionsLeft--
	c.partition = int32(binary.BigEndian.Uint32(head))
	if !slices.Contains(c.partitions, c.partition) {
		return false, fmt.Errorf("a Fetch answer names partition %d, which was not asked for", c.partition)
	}
	if err := errorAt(head, fetchedErrorAt); err != nil {
		return false, fmt.Errorf("fetch partition %d: %w", c.partition, err)
	}
	c.bytesLeft = max(0, int(int32(binary.BigEndian.Uint32(head[fetchedSizeAt:]))))
	return true, nil
}

// readBatches checks the next batch's header and counts it. Unless each batch
// must be timed, that also counts the whole batches behind it.
func (c *consumer) readBatches() (bool, error) {
	head := batch.Batch(c.take(c.dueAt + 8))
	if head == nil {
		return false, nil
	}
	if want := c.offsets[c.partition]; head.BaseOffset() != want || head.Size() != c.batchBytes {
		return false, fmt.Errorf("partition %d: fetched %d bytes at offset %d, not %d bytes at offset %d",
			c.partition, head.Size(), head.BaseOffset(), c.batchBytes, want)
	}
	batches := c.bytesLeft / c.batchBytes
	if c.run.shape.EndToEnd {
		batches = 1
		c.run.recordLatency(time.Duration(binary.BigEndian.Uint64(head[c.dueAt:])))
	}
	records := int64(batches * c.run.shape.RecordsPerBatch)
	c.offsets[c.partition] += records
	c.run.delivered += records
	c.bytesLeft -= batches * c.batchBytes
	c.skip = batches*c.batchBytes - len(head)
	return true, nil
}

// drop skips bytes that are in the buffer, or else in the socket.
func (c *consumer) drop() (bool, error) {
	if len(c.input) > 0 {
		c.skip -= len(c.take(min(c.skip, len(c.input))))
		return true, nil
	}
	n, err := c.discard(c.skip)
	if err != nil {
		return false, fmt.Errorf("read a Fetch answer: %w", err)
	}
	c.skip -= n
	return c.skip == 0, nil
}
