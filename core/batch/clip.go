package batch

import (
	"encoding/binary"
	"math"
	"slices"
)

// Gap returns a batch without records, which moves a consumer from the offset from on to the offset to, or as far
// as one batch can reach.
func Gap(from, to int64) Batch {
	b := Batch(appendHeader(nil, NoProducer, None, []Record{{TimestampMs: noTimestamp}}))
	b.setExtent(from, min(to, from+math.MaxInt32), 0)
	return b
}

// Clip returns the part of b that covers the offsets [from, to), with which b must overlap. That is b itself, or
// else an uncompressed copy whose records keep their offsets, times and sequence numbers.
func (r *Reader) Clip(b Batch, from, to int64) (Batch, error) {
	from, to = max(from, b.BaseOffset()), min(to, b.NextOffset())
	if from == b.BaseOffset() && to == b.NextOffset() {
		return b, nil
	}
	out, count, maxMs := slices.Clone(b[:HeaderSize]), int32(0), int64(noTimestamp)
	err := r.Each(b, func(record *Record) bool {
		if from <= record.Offset && record.Offset < to {
			out = appendRecord(out, record, record.TimestampMs-b.FirstTimestamp(), record.Offset-from)
			count, maxMs = count+1, max(maxMs, record.TimestampMs)
		}
		return record.Offset < to
	})
	if err != nil {
		return nil, err
	}
	if b.BaseSequence() >= 0 {
		binary.BigEndian.PutUint32(out[baseSequenceAt:], uint32((int64(b.BaseSequence())+from-b.BaseOffset())&math.MaxInt32))
	}
	binary.BigEndian.PutUint16(out[attributesAt:], b.attributes()&^codecMask)
	binary.BigEndian.PutUint64(out[maxTimestampAt:], uint64(maxMs))
	out.setExtent(from, to, count)
	return out, nil
}

// setExtent finishes a batch that has count records among the offsets [from, to).
func (b Batch) setExtent(from, to int64, count int32) {
	b.SetBaseOffset(from)
	binary.BigEndian.PutUint32(b[lastOffsetDeltaAt:], uint32(to-from-1))
	binary.BigEndian.PutUint32(b[countAt:], uint32(count))
	finish(b)
}
