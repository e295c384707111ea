package differential

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// timestampMs picks a record's time. It is never near the present, so it cannot be
// taken for the broker's, and no limit on timestamps is met by a close call.
func (s *sequence) timestampMs() int64 {
	const noTimestamp = -1
	at := func(from time.Duration) int64 { return s.startMs + from.Milliseconds() + s.Int64N(20) }
	return mostly(s, at(-10*time.Minute), at(-2*time.Hour), at(30*time.Minute), at(2*time.Hour), noTimestamp)
}

func (s *sequence) someRecords() []batch.Record {
	records := make([]batch.Record, 1+s.IntN(4))
	for i := range records {
		r := &records[i]
		r.TimestampMs = s.timestampMs()
		r.Key = mostly(s, fmt.Append(nil, "key ", s.IntN(5)), nil, []byte{})
		r.Value = mostly(s, bytes.Repeat([]byte{byte('a' + s.IntN(26))}, s.IntN(60)), nil, make([]byte, 600), make([]byte, 40<<10))
		if s.oneIn(5) {
			r.Headers = []batch.Header{{Key: []byte("h"), Value: pick(s, []byte("v"), nil)}, {Key: []byte{}, Value: []byte{}}}
		}
	}
	return records
}

// someBatch returns what a Produce request has for one partition.
func (s *sequence) someBatch(from batch.Producer) []byte {
	codec := pick(s, batch.None, batch.None, batch.None, batch.Gzip, batch.Snappy, batch.LZ4, batch.Zstd)
	b := batch.Append(nil, from, codec, s.someRecords())
	switch {
	case !s.slips():
		return b
	case s.oneIn(3):
		return s.damageFraming(b)
	default:
		return s.damageFields(b)
	}
}

func (s *sequence) damageFraming(b []byte) []byte {
	switch s.IntN(7) {
	case 0:
		return b[:pick(s, 0, 10, 30, len(b)-1)]
	case 1:
		return slices.Concat(b, b)
	case 2:
		return slices.Concat(b, b[:pick(s, 3, 20, len(b)-1)])
	case 3:
		b[magicAt] = pick[byte](s, 0, 1, 3)
	case 4:
		binary.BigEndian.PutUint32(b[lengthAt:], uint32(pick(s, -1, 5, 20, len(b))))
	case 5:
		b[checksumAt] ^= 1
	case 6:
		b[len(b)-1] ^= 1
	}
	return b
}

// damageFields leaves the length and the checksum right.
func (s *sequence) damageFields(valid []byte) []byte {
	const codecBits, logAppendTime, transactional, control, deleteHorizon = 0x07, 0x08, 0x10, 0x20, 0x40

	var b kmsg.RecordBatch
	if err := b.ReadFrom(valid); err != nil {
		panic("differential: a valid batch does not decode: " + err.Error())
	}
	switch s.IntN(12) {
	case 0:
		b.FirstOffset = pick[int64](s, 5, -1)
	case 1:
		b.PartitionLeaderEpoch = 3
	case 2:
		b.NumRecords = pick(s, 0, -1, b.NumRecords+1)
	case 3:
		b.LastOffsetDelta += pick[int32](s, -1, 1)
	case 4:
		more := pick[int32](s, -1, 1)
		b.NumRecords, b.LastOffsetDelta = b.NumRecords+more, b.LastOffsetDelta+more
	case 5:
		b.MaxTimestamp = s.timestampMs()
	case 6:
		b.Attributes ^= pick[int16](s, logAppendTime, transactional, control, deleteHorizon)
	case 7:
		b.Attributes = b.Attributes&^codecBits | int16(s.IntN(6))
	case 8:
		b.Records = append(b.Records, 0, 0, 0)
	case 9:
		b.Records = b.Records[:len(b.Records)-1]
	case 10:
		b.FirstSequence = -1
	case 11:
		b.ProducerEpoch = -1
	}
	return seal(b.AppendTo(nil))
}
