// Package batch reads, writes and validates Kafka record batches (magic 2) in all five codecs.
//
// Any package may call it. A Checker or Reader belongs to one goroutine at a time. The package does no I/O,
// reads no clock, starts no goroutine and imports nothing else of Penstock.
package batch

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// HeaderSize is the number of bytes before a batch's first record.
const HeaderSize = 61

// Positions of the header's big-endian fields. The checksum covers everything from the attributes on, so the
// broker can assign an offset and an epoch without recomputing it.
const (
	baseOffsetAt      = 0  // int64
	lengthAt          = 8  // int32, the number of bytes after this field
	leaderEpochAt     = 12 // int32
	magicAt           = 16 // int8
	checksumAt        = 17 // uint32, CRC-32C
	attributesAt      = 21 // uint16
	lastOffsetDeltaAt = 23 // int32
	firstTimestampAt  = 27 // int64
	maxTimestampAt    = 35 // int64
	producerIDAt      = 43 // int64
	producerEpochAt   = 51 // int16
	baseSequenceAt    = 53 // int32
	countAt           = 57 // int32
)

// Bits of the attributes field.
const (
	codecMask        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

const (
	lengthEnd    = lengthAt + 4
	currentMagic = 2
	noTimestamp  = -1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Batch is one encoded record batch. Its accessors read only the header, so they also work on a slice that
// merely starts with a batch. They panic on fewer than HeaderSize bytes.
type Batch []byte

// BaseOffset is the offset of the first record.
func (b Batch) BaseOffset() int64 { return b.int64At(baseOffsetAt) }

// LastOffsetDelta is the distance from the base offset to the last offset.
func (b Batch) LastOffsetDelta() int32 { return b.int32At(lastOffsetDeltaAt) }

// LastOffset is the last offset that the batch covers.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.LastOffsetDelta()) }

// NextOffset is the first offset after the batch.
func (b Batch) NextOffset() int64 { return b.LastOffset() + 1 }

// Size is the length in bytes, header included, that the header claims. No checksum covers it.
func (b Batch) Size() int { return lengthEnd + int(b.int32At(lengthAt)) }

// LeaderEpoch is the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32At(leaderEpochAt) }

// Magic is the format version.
func (b Batch) Magic() int8 { return int8(b[magicAt]) }

// Codec is the compression of the records.
func (b Batch) Codec() Codec { return Codec(b.attributes() & codecMask) }

// Count is the number of records.
func (b Batch) Count() int32 { return b.int32At(countAt) }

// FirstTimestamp is the time, in Unix milliseconds, from which the records' timestamps are counted.
func (b Batch) FirstTimestamp() int64 { return b.int64At(firstTimestampAt) }

// MaxTimestamp is the latest record's time in Unix milliseconds, or -1 if no record has one.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// ProducerID is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64At(producerIDAt) }

// ProducerEpoch is the generation of the producer id.
func (b Batch) ProducerEpoch() int16 { return int16(binary.BigEndian.Uint16(b[producerEpochAt:])) }

// BaseSequence is the first record's sequence number, or -1.
func (b Batch) BaseSequence() int32 { return b.int32At(baseSequenceAt) }

// LastSequence is the last record's sequence number, or -1. Sequences wrap to 0 after MaxInt32.
func (b Batch) LastSequence() int32 {
	base := b.BaseSequence()
	if base < 0 {
		return -1
	}
	return (base + b.LastOffsetDelta()) & math.MaxInt32
}

// IsControl reports whether the batch holds a transaction marker instead of a producer's records.
func (b Batch) IsControl() bool { return b.attributes()&controlBit != 0 }

// IsTransactional reports whether the batch is part of a transaction.
func (b Batch) IsTransactional() bool { return b.attributes()&transactionalBit != 0 }

// IsLogAppendTime reports whether MaxTimestamp is the broker's time, which then stands for every record's.
func (b Batch) IsLogAppendTime() bool { return b.attributes()&logAppendTimeBit != 0 }

// ChecksumOK reports whether b starts with a whole batch whose checksum matches. It accepts any bytes.
func (b Batch) ChecksumOK() bool {
	return b.isWhole() && binary.BigEndian.Uint32(b[checksumAt:]) == b.checksum()
}

func (b Batch) isWhole() bool {
	return len(b) >= HeaderSize && HeaderSize <= b.Size() && b.Size() <= len(b)
}

// SetBaseOffset moves the batch's records to start at offset.
func (b Batch) SetBaseOffset(offset int64) {
	binary.BigEndian.PutUint64(b[baseOffsetAt:], uint64(offset))
}

// SetLeaderEpoch records the epoch under which the batch is appended.
func (b Batch) SetLeaderEpoch(epoch int32) {
	binary.BigEndian.PutUint32(b[leaderEpochAt:], uint32(epoch))
}

// SetLogAppendTime gives every record the broker's time and updates the checksum. It needs the whole batch.
func (b Batch) SetLogAppendTime(ms int64) { b.setTime(b.attributes()|logAppendTimeBit, ms) }

func (b Batch) setCreateTime(maxMs int64) { b.setTime(b.attributes()&^logAppendTimeBit, maxMs) }

func (b Batch) setTime(attributes uint16, maxMs int64) {
	if attributes == b.attributes() && maxMs == b.MaxTimestamp() {
		return
	}
	binary.BigEndian.PutUint16(b[attributesAt:], attributes)
	binary.BigEndian.PutUint64(b[maxTimestampAt:], uint64(maxMs))
	b.seal()
}

func (b Batch) seal()                { binary.BigEndian.PutUint32(b[checksumAt:], b.checksum()) }
func (b Batch) checksum() uint32     { return crc32.Checksum(b[attributesAt:b.Size()], castagnoli) }
func (b Batch) payload() []byte      { return b[HeaderSize:b.Size()] }
func (b Batch) attributes() uint16   { return binary.BigEndian.Uint16(b[attributesAt:]) }
func (b Batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
