package batch_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/fuzz/fuzztest"
)

// FuzzBatch checks that a consumer reads from any accepted batch the records that the broker does. The records are
// compressed in a shape first, which for plain leaves the fuzzer to write the codec's bytes itself.
func FuzzBatch(f *testing.F) {
	records := recordsAt(nowMs, nowMs-7, nowMs+3)
	records[1].Value, records[2].Headers = nil, []batch.Header{{Key: []byte("a"), Value: bytes.Repeat([]byte("ab"), 40)}, {Key: []byte{}}}
	for i, s := range shapes {
		f.Add(uint8(0), uint8(i), newDraft(s, records).encode())
		f.Add(uint8(i), uint8(0), newDraft(plain, records).encode())
	}
	f.Add(uint8(0), uint8(0), batch.AppendMarker(nil, batch.Marker{ProducerID: 4, Commit: true}, nowMs))

	var checker batch.Checker // one takes it all, as a shard's does
	f.Fuzz(func(t *testing.T, shape, options uint8, input []byte) {
		rules := defaultRules()
		rules.RequireKeys, rules.LogAppendTime = options&1 != 0, options&2 != 0
		sent := compressed(shapes[int(shape)%len(shapes)], input)
		payload := slices.Clone(sent)
		var b batch.Batch
		var err error
		const decodersBytes = 256 << 20 // the largest buffer, those before it, and a zstd window
		fuzztest.Within(t, decodersBytes, func() { b, err = checker.Check(payload, rules) })
		if _, isMarker := batch.Batch(sent).Marker(); isMarker && err == nil {
			t.Fatal("a client may write a marker")
		}
		if err != nil {
			if _, coded := errors.AsType[*kerr.Error](err); !coded || !bytes.Equal(payload, sent) {
				t.Fatalf("the refusal has no Kafka code, or changed the payload: %v", err)
			}
			return
		}
		if batch.Batch(sent).IsLogAppendTime() {
			return // as in Kafka, the header's time was then checked in place of the records'
		}
		if !rules.LogAppendTime && !bytes.Equal(accept(t, slices.Clone(b), rules), b) {
			t.Fatalf("a second check changes %x", b)
		}
		if want, ok := consume(t, b); ok {
			checkReaders(t, b, want)
		}
	})
}

// compressed returns a copy of a batch with its records in a shape, and its length and checksum made right.
func compressed(s shape, input []byte) []byte {
	const lengthAt, codecAt = 8, 22
	b := slices.Clone(input)
	if s.codec != batch.None && len(b) > batch.HeaderSize {
		b = append(b[:batch.HeaderSize], s.compress(input[batch.HeaderSize:])...)
		b[codecAt] = b[codecAt]&^7 | byte(s.codec)
	}
	if len(b) >= batch.HeaderSize && b[lengthAt] == 0 { // else the length is the fuzzer's
		binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-lengthAt-4))
	}
	fuzztest.SealBatches(b)
	return b
}

var consumersDecompressor = kgo.DefaultDecompressor()

// consume decodes a batch with franz-go. That has no verdict on what Kafka lets pass and it does not: an LZ4 frame's
// content checksum and what follows it, and varints that overflow.
func consume(t *testing.T, b batch.Batch) (records []batch.Record, ok bool) {
	data, err := consumersDecompressor.Decompress(b[batch.HeaderSize:], kgo.CompressionCodecType(b.Codec()))
	if err != nil && b.Codec() != batch.LZ4 {
		t.Fatalf("a consumer cannot decompress the batch (%v): %v", b.Codec(), err)
	}
	for range b.Count() {
		var k kmsg.Record
		length, lengthBytes := binary.Varint(data)
		if lengthBytes <= 0 || uint64(length) > uint64(len(data)-lengthBytes) || k.ReadFrom(data[:lengthBytes+int(length)]) != nil {
			return nil, false
		}
		r := batch.Record{Offset: int64(k.OffsetDelta), TimestampMs: b.FirstTimestamp() + k.TimestampDelta64, Key: k.Key, Value: k.Value}
		if b.IsLogAppendTime() {
			r.TimestampMs = b.MaxTimestamp()
		}
		for _, h := range k.Headers {
			r.Headers = append(r.Headers, batch.Header{Key: []byte(h.Key), Value: h.Value})
		}
		records, data = append(records, r), data[lengthBytes+int(length):]
	}
	return records, true
}

// checkReaders holds all that reads or rewrites a stored batch to its records.
func checkReaders(t *testing.T, b batch.Batch, want []batch.Record) {
	maxMs := int64(-1)
	for i, r := range want {
		if maxMs = max(maxMs, r.TimestampMs); r.Offset != int64(i) {
			t.Fatalf("record %d has the offset %d", i, r.Offset)
		}
	}
	if maxMs != b.MaxTimestamp() || b.NextOffset() != int64(len(want)) {
		t.Fatalf("the header %x is not that of %d records up to the time %d", b[:batch.HeaderSize], len(want), maxMs)
	}
	wantRecords(t, b, want)

	half := int64(len(want) / 2)
	clipped, clipErr := new(batch.Reader).Clip(b, half, b.NextOffset())
	filtered, _, filterErr := new(batch.Filter).Apply(b, nowMs, func(r *batch.Record) batch.Verdict {
		if r.Offset < half {
			return batch.Drop
		}
		return batch.KeepUntilHorizon
	})
	if err := errors.Join(clipErr, filterErr); err != nil || !clipped.ChecksumOK() || !filtered.ChecksumOK() {
		t.Fatalf("clipping gives %x and filtering %x: %v", clipped, filtered, err)
	}
	wantRecords(t, clipped, want[half:])
	wantRecords(t, filtered, want[half:])
}
