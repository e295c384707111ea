package batch

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/klauspost/compress/gzip"
)

// deleteHorizonBit says that the first timestamp is the batch's delete horizon. The records' times still count
// from it, so a consumer need not know.
const deleteHorizonBit = 0x40

// DeleteHorizon is the time, in Unix milliseconds, from which compaction may remove the batch's tombstones or
// its marker, if it has been given one.
func (b Batch) DeleteHorizon() (ms int64, ok bool) {
	return b.FirstTimestamp(), b.attributes()&deleteHorizonBit != 0
}

// Verdict is what becomes of one record in a Filter.
type Verdict uint8

// The verdicts.
const (
	Drop Verdict = iota
	Keep
	// KeepUntilHorizon keeps the record, and gives its batch a delete horizon.
	KeepUntilHorizon
)

// Filter removes records from stored batches. The zero value is ready. It belongs to one goroutine at a time,
// and keeps buffers as large as the largest batch that it has seen.
type Filter struct {
	decompressor decompressor
	gzip         *gzip.Writer
	record       Record

	kept, rebased []byte // uncompressed records
	out           Batch
}

// selection sums up the records that a Filter keeps.
type selection struct {
	count        int32
	maxMs        int64
	needsHorizon bool
}

// Apply returns b without the records that judge drops, and whether that changed anything. The result is valid
// until the next call. It has b's offset range, producer, sequences and codec, and its records keep their offsets
// and times. If none is left it is a bare header, which is not compressed.
func (f *Filter) Apply(b Batch, horizonMs int64, judge func(*Record) Verdict) (out Batch, changed bool, err error) {
	chosen, err := f.choose(b, judge)
	if err != nil {
		return nil, false, err
	}
	if chosen.count == b.Count() && !chosen.needsHorizon {
		return b, false, nil
	}
	attributes, firstMs, maxMs, records := b.attributes(), b.FirstTimestamp(), chosen.maxMs, f.kept
	switch {
	case chosen.count == 0:
		attributes, firstMs, maxMs = attributes&^(codecMask|deleteHorizonBit), noTimestamp, b.MaxTimestamp()
	case chosen.needsHorizon:
		f.rebased = appendRebased(f.rebased[:0], records, firstMs-horizonMs)
		attributes, firstMs, records = attributes|deleteHorizonBit, horizonMs, f.rebased
	}
	f.out = f.appendPayload(append(f.out[:0], b[:HeaderSize]...), Codec(attributes&codecMask), records)
	binary.BigEndian.PutUint16(f.out[attributesAt:], attributes)
	binary.BigEndian.PutUint64(f.out[firstTimestampAt:], uint64(firstMs))
	binary.BigEndian.PutUint64(f.out[maxTimestampAt:], uint64(maxMs))
	binary.BigEndian.PutUint32(f.out[countAt:], uint32(chosen.count))
	finish(f.out)
	return f.out, true, nil
}

// choose copies to f.kept the records that stay.
func (f *Filter) choose(b Batch, judge func(*Record) Verdict) (selection, error) {
	data, err := f.decompressor.records(b, 0)
	if err != nil {
		return selection{}, err
	}
	var raw rawRecord
	chosen, at := selection{maxMs: noTimestamp}, 0
	f.kept = f.kept[:0]
	for i := range b.Count() {
		start := at
		if at, err = raw.parse(data, at); err != nil {
			return selection{}, invalidRecord(i, err)
		}
		f.record.Offset, f.record.TimestampMs = b.BaseOffset()+int64(raw.offsetDelta), raw.timestampMs(b)
		f.record.setFields(data, raw.keyAt)
		if verdict := judge(&f.record); verdict != Drop {
			f.kept = append(f.kept, data[start:at]...)
			chosen.count++
			chosen.maxMs = max(chosen.maxMs, f.record.TimestampMs)
			chosen.needsHorizon = chosen.needsHorizon || verdict == KeepUntilHorizon
		}
	}
	return chosen, checkNoneLeft(b, len(data)-at)
}

// appendRebased copies well-framed records, with shiftMs added to each timestamp delta.
func appendRebased(dst, records []byte, shiftMs int64) []byte {
	for len(records) > 0 {
		length, attributesAt := varint32(records, 0)
		end := attributesAt + int(length)
		delta, restAt := varint64(records, attributesAt+1)
		delta += shiftMs
		dst = binary.AppendVarint(dst, int64(1+varintSize(delta)+end-restAt))
		dst = binary.AppendVarint(append(dst, records[attributesAt]), delta)
		dst, records = append(dst, records[restAt:end]...), records[end:]
	}
	return dst
}

// appendPayload reuses its gzip writer, since a new one costs more than compressing a small batch.
func (f *Filter) appendPayload(dst []byte, codec Codec, records []byte) []byte {
	if codec == None {
		return append(dst, records...)
	}
	if codec != Gzip {
		return appendCompressed(dst, codec, records)
	}
	if f.gzip == nil {
		f.gzip = gzip.NewWriter(nil)
	}
	out := bytes.NewBuffer(dst)
	f.gzip.Reset(out)
	if err := writeAndClose(f.gzip, records); err != nil {
		panic(fmt.Sprintf("batch: compressing with gzip in memory: %v", err))
	}
	return out.Bytes()
}
