package batch

import "errors"

// Header is one of a record's headers. A nil Value is null; a Key cannot be null, so nil is written as empty.
type Header struct {
	Key, Value []byte
}

// Record is one decoded record. A nil Key or Value is null, which is not the same as empty.
type Record struct {
	Offset, TimestampMs int64
	Key, Value          []byte
	Headers             []Header
}

var (
	errRecordLength  = errors.New("its length does not fit in the batch")
	errRecordFields  = errors.New("its fields do not fit in its length")
	errRecordSlack   = errors.New("its fields do not fill its length")
	errHeaderCount   = errors.New("its header count is negative")
	errNullHeaderKey = errors.New("a header's key is null")
)

// rawRecord is a record as it lies in a batch. All numbers but the attributes are zigzag varints, and a field
// is a length, negative for null, followed by that many bytes:
//
//	length | attributes (1 byte) | timestamp delta | offset delta | key | value | header count | (key | value)...
//
// It holds positions instead of slices, so that filling it needs no write barriers.
type rawRecord struct {
	timestampDelta int64
	offsetDelta    int32
	hasKey         bool
	keyAt          int
}

// parse checks the framing of the record at data[at:] and returns the position after it. It spells out
// varint32 and varint64, whose halves the compiler inlines, though not the whole.
func (r *rawRecord) parse(data []byte, at int) (int, error) {
	length, at := signed32(uvarint(data, at, bits32))
	if length < 0 || at+int(length) > len(data) {
		return 0, errRecordLength
	}
	data = data[:at+int(length)]

	r.timestampDelta, at = signed64(uvarint(data, at+1, bits64))
	r.offsetDelta, at = signed32(uvarint(data, at, bits32))
	r.keyAt = at
	keySize, at := signed32(uvarint(data, at, bits32))
	r.hasKey = keySize >= 0
	valueSize, at := signed32(uvarint(data, at+int(max(keySize, 0)), bits32))
	headers, at := signed32(uvarint(data, at+int(max(valueSize, 0)), bits32))
	if headers < 0 {
		return 0, errHeaderCount
	}
	for ; headers > 0 && at <= len(data); headers-- {
		if keySize, at = signed32(uvarint(data, at, bits32)); keySize < 0 {
			return 0, errNullHeaderKey
		}
		valueSize, at = signed32(uvarint(data, at+int(keySize), bits32))
		at += int(max(valueSize, 0))
	}
	switch {
	case at > len(data):
		return 0, errRecordFields
	case at < len(data):
		return 0, errRecordSlack
	}
	return at, nil
}

// timestampMs is the record's time as a consumer of b sees it.
func (r *rawRecord) timestampMs(b Batch) int64 {
	if b.IsLogAppendTime() {
		return b.MaxTimestamp()
	}
	return b.FirstTimestamp() + r.timestampDelta
}

// The varint readers return the value at data[at:] and the position after it. If there is none, they return 0
// and a position beyond len(data). Every later read then fails too, so a caller checks once, at the end.

// The most bits that a varint's bytes may carry.
const bits32, bits64 = 35, 70

func varint32(data []byte, at int) (int32, int) { return signed32(uvarint(data, at, bits32)) }
func varint64(data []byte, at int) (int64, int) { return signed64(uvarint(data, at, bits64)) }

func signed32(zigzag uint64, at int) (int32, int) {
	return int32(uint32(zigzag)>>1) ^ -int32(zigzag&1), at
}

func signed64(zigzag uint64, at int) (int64, int) { return int64(zigzag>>1) ^ -int64(zigzag&1), at }

// uvarint drops the bits of the last byte that overflow, as Kafka does.
func uvarint(data []byte, at int, maxBits uint) (uint64, int) {
	if uint(at) < uint(len(data)) && data[at] < 0x80 {
		return uint64(data[at]), at + 1
	}
	var v uint64
	for shift := uint(0); shift < maxBits && uint(at) < uint(len(data)); shift += 7 {
		c := data[at]
		at++
		v |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return v, at
		}
	}
	return 0, len(data) + 1
}
