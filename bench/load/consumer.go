package load

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// A Fetch answer up to its topics. The oldest version has no error code and no session id.
//
//	0  size   4  correlation id   8  throttle time   12  error code   14  session id   18  count of topics
const (
	fetchErrorAt   = 12
	fetchSessionAt = 14
)

// One partition in a Fetch answer, with no aborted transactions, up to its batches. The oldest version has no log start
// and no preferred replica.
//
//	0  index   4  error code   6  high watermark   14  last stable offset
//	22  log start   30  aborted transactions   34  preferred replica   38  size
const fetchedErrorAt = 4

// slowPause is how long a slow consumer takes over each answer.
const slowPause = 100 * time.Millisecond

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
	partitions []int32 // in order
	offsets    []int64 // the next to read, by partition
	dialect    dialect
	request    *kmsg.FetchRequest
	frame      []byte
	answered   int64
	waiting    bool    // for the answer to request
	moved      []int32 // in a session, the partitions that the last answer had batches of

	slow     bool
	resumeAt time.Duration

	batchBytes int
	headBytes  int // of a batch, which are read: its header, and to time it all up to its first record's due time

	// What remains of the current answer.
	begun          bool
	topicsLeft     int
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
		dialect:    r.shape.dialect(),
		batchBytes: layout.batchBytes,
		headBytes:  batch.HeaderSize,
	}
	c.request = newFetch(r.topic.Name, partitions, c.offsets, fetchPartitionBytes)
	c.request.Version = c.dialect.fetchVersion
	if r.shape.Sessions {
		c.request.SessionEpoch = 0
	}
	bufferBytes := countingBufferBytes
	if r.shape.EndToEnd {
		bufferBytes, c.headBytes = timingBufferBytes, layout.valueAt[0]+r.shape.stampBytes()
	}
	c.buffer = make([]byte, bufferBytes+r.shape.KeyBytes)
	return c
}

// newFetch asks, outside any session, for the partitions from their offsets.
func newFetch(topic string, partitions []int32, offsets []int64, partitionBytes int32) *kmsg.FetchRequest {
	wanted := kmsg.FetchRequestTopic{Topic: topic}
	for _, index := range partitions {
		wanted.Partitions = append(wanted.Partitions, wantedFrom(index, offsets[index], partitionBytes))
	}
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MaxWaitMillis, req.MinBytes, req.MaxBytes = FetchVersion, fetchWaitMs, 1, fetchMaxBytes
	req.Topics = []kmsg.FetchRequestTopic{wanted}
	return req
}

func wantedFrom(index int32, offset int64, maxBytes int32) kmsg.FetchRequestTopicPartition {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = index, offset, maxBytes
	return partition
}

func (c *consumer) send() error {
	if !c.waiting && c.run.now >= c.resumeAt {
		named, topic := c.partitions, &c.request.Topics[0]
		if c.request.SessionID != 0 {
			named = c.moved
			c.request.SessionEpoch++
		}
		topic.Partitions = topic.Partitions[:0]
		for _, partition := range named {
			topic.Partitions = append(topic.Partitions, wantedFrom(partition, c.offsets[partition], fetchPartitionBytes))
		}
		c.frame = formatter.AppendRequest(c.frame[:0], c.request, int32(c.answered))
		c.unsent, c.moved, c.waiting = c.frame, c.moved[:0], true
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
	case c.topicsLeft > 0:
		return c.readTopic(), nil
	default:
		if c.slow {
			c.resumeAt = c.run.now + slowPause
		}
		c.begun, c.waiting = false, false
		c.answered++
	}
	return true, nil
}

func (c *consumer) readHead() (bool, error) {
	head := c.take(c.dialect.fetchHeadBytes)
	if head == nil {
		return false, nil
	}
	if !c.run.shape.OldestVersions {
		if err := errorAt(head, fetchErrorAt); err != nil {
			return false, fmt.Errorf("fetch: %w", err)
		}
		c.request.SessionID = int32(binary.BigEndian.Uint32(head[fetchSessionAt:]))
	}
	c.begun, c.topicsLeft = true, lastInt32(head)
	return true, checkCorrelation(head, c.answered)
}

func (c *consumer) readTopic() bool {
	head := c.take(2 + len(c.run.topic.Name) + 4)
	if head != nil {
		c.topicsLeft, c.partitionsLeft = c.topicsLeft-1, lastInt32(head)
	}
	return head != nil
}

// lastInt32 reads the count or the size with which each piece of an answer ends.
func lastInt32(piece []byte) int { return int(int32(binary.BigEndian.Uint32(piece[len(piece)-4:]))) }

func (c *consumer) readPartition() (bool, error) {
	head := c.take(c.dialect.fetchedBytes)
	if head == nil {
		return false, nil
	}
	c.partitionsLeft--
	c.partition = int32(binary.BigEndian.Uint32(head))
	if _, asked := slices.BinarySearch(c.partitions, c.partition); !asked {
		return false, fmt.Errorf("a Fetch answer names partition %d, which was not asked for", c.partition)
	}
	if err := errorAt(head, fetchedErrorAt); err != nil {
		return false, fmt.Errorf("fetch partition %d: %w", c.partition, err)
	}
	if c.bytesLeft = max(0, lastInt32(head)); c.bytesLeft > 0 {
		c.moved = append(c.moved, c.partition)
	}
	return true, nil
}

// readBatches checks the next batch's header and counts it. Unless each batch
// must be timed, that also counts the whole batches behind it.
func (c *consumer) readBatches() (bool, error) {
	head := batch.Batch(c.take(c.headBytes))
	if head == nil {
		return false, nil
	}
	if want := c.offsets[c.partition]; head.BaseOffset() != want || head.Size() != c.batchBytes {
		return false, fmt.Errorf("partition %d: fetched %d bytes at offset %d, not %d bytes at offset %d",
			c.partition, head.Size(), head.BaseOffset(), c.batchBytes, want)
	}
	batches := c.bytesLeft / c.batchBytes
	if c.run.shape.EndToEnd && !c.slow {
		batches = 1
		c.run.recordLatency(time.Duration(binary.BigEndian.Uint64(head[len(head)-8:])))
	}
	records := int64(batches * c.run.shape.RecordsPerBatch)
	c.offsets[c.partition] += records
	if !c.slow {
		c.run.delivered += records
	}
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
