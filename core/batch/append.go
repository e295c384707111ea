package batch

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Producer identifies the writer of a batch.
type Producer struct {
	ID            int64
	Epoch         int16
	BaseSequence  int32
	Transactional bool
}

// NoProducer marks a batch as neither idempotent nor transactional.
var NoProducer = Producer{ID: -1, Epoch: -1, BaseSequence: -1}

// Append encodes records as one batch at the end of dst. They get the offsets 0 to len(records)-1, whatever
// their Offset fields say, and the leader epoch is -1. Without compression it allocates only to grow dst.
// It panics if there are no records or the codec is unknown.
func Append(dst []byte, producer Producer, codec Codec, records []Record) []byte {
	if len(records) == 0 {
		panic("batch: Append needs at least one record")
	}
	start := len(dst)
	dst = appendHeader(dst, producer, codec, records)
	if codec == None {
		dst = appendRecords(dst, records)
	} else {
		dst = appendCompressed(dst, codec, appendRecords(nil, records))
	}
	finish(dst[start:])
	return dst
}

// renumber returns a copy of b in which each record's offset delta is its position. b is uncompressed, and its
// framing has been checked.
func renumber(b Batch) Batch {
	var (
		raw    rawRecord
		record Record
		at     int
	)
	data, out := b.payload(), slices.Clone(b[:HeaderSize])
	for i := range int64(b.Count()) {
		at, _ = raw.parse(data, at)
		record.setFields(data, raw.keyAt)
		out = appendRecord(out, &record, raw.timestampDelta, i)
	}
	finish(out)
	return out
}

// finish sets the length and the checksum.
func finish(b Batch) {
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-lengthEnd))
	b.seal()
}

// appendHeader leaves the length and the checksum zero.
func appendHeader(dst []byte, producer Producer, codec Codec, records []Record) []byte {
	attributes := uint16(codec)
	if producer.Transactional {
		attributes |= transactionalBit
	}
	maxMs := int64(noTimestamp)
	for i := range records {
		maxMs = max(maxMs, records[i].TimestampMs)
	}

	var header [HeaderSize]byte
	Batch(header[:]).SetLeaderEpoch(-1)
	header[magicAt] = currentMagic
	binary.BigEndian.PutUint16(header[attributesAt:], attributes)
	binary.BigEndian.PutUint32(header[lastOffsetDeltaAt:], uint32(len(records)-1))
	binary.BigEndian.PutUint64(header[firstTimestampAt:], uint64(records[0].TimestampMs))
	binary.BigEndian.PutUint64(header[maxTimestampAt:], uint64(maxMs))
	binary.BigEndian.PutUint64(header[producerIDAt:], uint64(producer.ID))
	binary.BigEndian.PutUint16(header[producerEpochAt:], uint16(producer.Epoch))
	binary.BigEndian.PutUint32(header[baseSequenceAt:], uint32(producer.BaseSequence))
	binary.BigEndian.PutUint32(header[countAt:], uint32(len(records)))
	return append(dst, header[:]...)
}

func appendRecords(dst []byte, records []Record) []byte {
	for i := range records {
		dst = appendRecord(dst, &records[i], records[i].TimestampMs-records[0].TimestampMs, int64(i))
	}
	return dst
}

func appendRecord(dst []byte, r *Record, timestampDelta, offsetDelta int64) []byte {
	size := 1 + varintSize(timestampDelta) + varintSize(offsetDelta) +
		fieldSize(r.Key) + fieldSize(r.Value) + varintSize(int64(len(r.Headers)))
	for _, h := range r.Headers {
		size += fieldSize(h.Key) + fieldSize(h.Value)
	}

	dst = binary.AppendVarint(dst, int64(size))
	dst = append(dst, 0) // attributes
	dst = binary.AppendVarint(dst, timestampDelta)
	dst = binary.AppendVarint(dst, offsetDelta)
	dst = appendNullable(dst, r.Key)
	dst = appendNullable(dst, r.Value)
	dst = binary.AppendVarint(dst, int64(len(r.Headers)))
	for _, h := range r.Headers {
		dst = appendField(dst, h.Key)
		dst = appendNullable(dst, h.Value)
	}
	return dst
}

func appendNullable(dst, field []byte) []byte {
	if field == nil {
		return binary.AppendVarint(dst, -1)
	}
	return appendField(dst, field)
}

func appendField(dst, field []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// fieldSize holds for null too: the lengths -1 and 0 both take one byte.
func fieldSize(field []byte) int { return varintSize(int64(len(field))) + len(field) }

func varintSize(v int64) int {
	zigzag := uint64(v<<1) ^ uint64(v>>63)
	return (bits.Len64(zigzag|1) + 6) / 7
}
