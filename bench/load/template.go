package load

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// Each value starts with a stamp:
//
//	0  the record's id, unique in its topic (8 bytes)
//	8  when the record was due to be sent, in ns since the run began (8 bytes, only under Shape.EndToEnd)
const stampDueAt = 8

const (
	headerKeyBytes   = 8
	headerValueBytes = 16
)

// Where the patched fields are in a request frame and in a batch.
const (
	frameCorrelationAt = 8

	batchPartitionBefore = 8  // the partition's index and the batch's size precede it
	batchNameEndBefore   = 12 // and before those, for a request's first batch, the count of partitions
	batchChecksumAt      = 17
	batchChecksummedAt   = 21
	batchFirstTimeAt     = 27
	batchMaxTimeAt       = 35
	batchSequenceAt      = 53
)

const (
	answerBytesBeforeBody = 8 // the frame's size and the correlation id
	produceTimeoutMs      = 30_000
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	formatter  = kmsg.NewRequestFormatter(kmsg.FormatterClientID("penstock-bench"))
)

// template is an encoded Produce request and the places to patch in it. Its
// layout depends only on the shape and the topic's name.
type template struct {
	frame        []byte
	batchAt      []int // in the frame
	batchBytes   int
	valueAt      []int // in a batch; empty if that is compressed
	payloadBytes int64 // of a batch
	timed        bool  // whether a stamp has the due time
}

// newTemplate encodes a request of uncompressed batches.
func newTemplate(topic string, shape Shape, producer batch.Producer, random *rand.Rand) *template {
	t := &template{payloadBytes: int64(shape.RecordsPerBatch) * shape.payloadBytes(), timed: shape.EndToEnd}
	var batches [][]byte
	for range shape.BatchesPerRequest {
		records := randomRecords(random, shape)
		values := make([][]byte, len(records))
		for i := range records {
			values[i] = records[i].Value
		}
		encoded := batch.Append(nil, producer, batch.None, records)
		t.valueAt, batches = positions(encoded, values), append(batches, encoded)
	}
	t.encode(topic, shape, batches)
	return t
}

// encode makes the frame for batches of equal size.
func (t *template) encode(topic string, shape Shape, batches [][]byte) {
	var partitions []kmsg.ProduceRequestTopicPartition
	for _, b := range batches {
		partitions = append(partitions, kmsg.ProduceRequestTopicPartition{Records: b})
	}
	t.frame = formatter.AppendRequest(nil, &kmsg.ProduceRequest{
		Version:       shape.dialect().produceVersion,
		Acks:          shape.Acks,
		TimeoutMillis: produceTimeoutMs,
		Topics:        []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: partitions}},
	}, 0)
	t.batchAt, t.batchBytes = positions(t.frame, batches), len(batches[0])
}

// batch returns the i-th batch of a copy of the frame, addressed to a partition.
func (t *template) batch(frame []byte, i int, partition int32) []byte {
	at := t.batchAt[i]
	binary.BigEndian.PutUint32(frame[at-batchPartitionBefore:], uint32(partition))
	return frame[at : at+t.batchBytes]
}

// rename addresses a copy of the frame to another topic, whose name is as long.
func (t *template) rename(frame []byte, topic string) {
	copy(frame[t.batchAt[0]-batchNameEndBefore-len(topic):], topic)
}

// stamp gives a batch's records consecutive ids and their times, and seals it.
// The processor computes CRC32C several times faster than the kernel copies
// the same bytes, so it is simply computed anew.
func (t *template) stamp(b []byte, firstID int64, due time.Duration, nowMs int64) {
	for i, at := range t.valueAt {
		binary.BigEndian.PutUint64(b[at:], uint64(firstID)+uint64(i))
		if t.timed {
			binary.BigEndian.PutUint64(b[at+stampDueAt:], uint64(due))
		}
	}
	binary.BigEndian.PutUint64(b[batchFirstTimeAt:], uint64(nowMs))
	binary.BigEndian.PutUint64(b[batchMaxTimeAt:], uint64(nowMs))
	binary.BigEndian.PutUint32(b[batchChecksumAt:], crc32.Checksum(b[batchChecksummedAt:], castagnoli))
}

// positions finds parts, which whole holds in that order.
func positions(whole []byte, parts [][]byte) []int {
	found := make([]int, len(parts))
	from := 0
	for i, part := range parts {
		at := bytes.Index(whole[from:], part)
		if at < 0 {
			panic("load: an encoding does not hold its input")
		}
		found[i] = from + at
		from = found[i] + len(part)
	}
	return found
}

// randomRecords returns a batch's records, which nothing below the broker can compress.
func randomRecords(random *rand.Rand, shape Shape) []batch.Record {
	records := make([]batch.Record, shape.RecordsPerBatch)
	for i := range records {
		records[i] = batch.Record{Key: randomBytes(random, shape.KeyBytes), Value: randomBytes(random, shape.ValueBytes)}
		for n := range shape.Headers {
			key := fmt.Appendf(nil, "h-%0*d", headerKeyBytes-2, n)
			records[i].Headers = append(records[i].Headers, batch.Header{Key: key, Value: randomBytes(random, headerValueBytes)})
		}
	}
	return records
}

// randomBytes returns nil for a size of zero.
func randomBytes(random *rand.Rand, size int) []byte {
	var b []byte
	for len(b) < size {
		b = binary.BigEndian.AppendUint64(b, random.Uint64())
	}
	return b[:size]
}

// sizeOfTopicList is the size of an answer's fields up to the first partition:
// the count of topics, the one topic's name, and the count of its partitions.
func sizeOfTopicList(topic string) int { return 4 + 2 + len(topic) + 4 }
