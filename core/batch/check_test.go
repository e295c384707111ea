package batch_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
)

func twoRecords(s shape) *draft { return newDraft(s, recordsAt(nowMs, nowMs+1)) }

func TestPayloadMustHoldOneWholeBatch(t *testing.T) {
	good := twoRecords(plain).encode()
	with := func(at int, patch ...byte) []byte {
		return slices.Concat(good[:at], patch, good[at+len(patch):])
	}
	tests := []struct {
		name    string
		payload []byte
		want    *kerr.Error
	}{
		{"empty", nil, kerr.InvalidRecord},
		{"cut before the length", good[:10], kerr.InvalidRecord},
		{"cut before the magic", good[:14], kerr.InvalidRecord},
		{"cut by one byte", good[:len(good)-1], kerr.InvalidRecord},
		{"two batches", slices.Concat(good, good), kerr.InvalidRecord},
		{"zeros after the batch", slices.Concat(good, make([]byte, 12)), kerr.CorruptMessage},
		{"negative length", with(8, 0xff), kerr.CorruptMessage},
		{"length below any format's", with(11, 5), kerr.CorruptMessage},
		{"length below a header's", with(11, 48)[:60], kerr.CorruptMessage},
		{"magic 0", with(16, 0), kerr.InvalidRecord},
		{"magic 1", with(16, 1), kerr.InvalidRecord},
		{"magic 3", with(16, 3), kerr.CorruptMessage},
		{"magic -1", with(16, 0xff), kerr.CorruptMessage},
		{"wrong checksum", with(len(good)-2, '!'), kerr.CorruptMessage},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { wantRefusal(t, test.payload, defaultRules(), test.want) })
	}
	for _, tail := range [][]byte{{1, 2, 3}, good[:len(good)-1]} {
		if b := accept(t, slices.Concat(good, tail), defaultRules()); !bytes.Equal(b, good) {
			t.Errorf("a tail of %d bytes was not dropped", len(tail))
		}
	}
}

func TestHeaderMustAgreeWithRecords(t *testing.T) {
	tests := map[string]func(*draft){
		"base offset":             func(d *draft) { d.FirstOffset = 5 },
		"count above delta":       func(d *draft) { d.NumRecords = 3 },
		"delta above count":       func(d *draft) { d.LastOffsetDelta = 2 },
		"no records":              func(d *draft) { d.NumRecords, d.LastOffsetDelta, d.Records = 0, -1, nil },
		"negative count":          func(d *draft) { d.NumRecords, d.LastOffsetDelta = math.MinInt32, math.MaxInt32 },
		"fewer than claimed":      func(d *draft) { d.NumRecords, d.LastOffsetDelta = 3, 2 },
		"far fewer than claimed":  func(d *draft) { d.NumRecords, d.LastOffsetDelta = math.MaxInt32, math.MaxInt32-1 },
		"more than claimed":       func(d *draft) { d.NumRecords, d.LastOffsetDelta = 1, 0 },
		"a byte after the last":   func(d *draft) { d.Records = append(d.Records, 0) },
		"control":                 func(d *draft) { d.Attributes |= 0x20 },
		"producer of no sequence": func(d *draft) { d.ProducerID, d.ProducerEpoch = 7, 0 },
	}
	for name, damage := range tests {
		for _, s := range shapes {
			t.Run(name+"/"+s.name, func(t *testing.T) {
				d := twoRecords(s)
				damage(d)
				wantRefusal(t, d.encode(), defaultRules(), kerr.InvalidRecord)
			})
		}
	}
}

func varints(numbers ...int64) (out []byte) {
	for _, n := range numbers {
		out = binary.AppendVarint(out, n)
	}
	return out
}

func withLength(body []byte) []byte { return append(varints(int64(len(body))), body...) }

func TestRecordFraming(t *testing.T) {
	// Zero is one byte as a varint too, so the attributes and any field's contents can be written as numbers.
	record := func(numbers ...int64) []byte { return withLength(varints(numbers...)) }
	padded := func(size int) []byte { return append(bytes.Repeat([]byte{0x80}, size-1), 0) }
	tests := []struct {
		name   string
		record []byte
		valid  bool
	}{
		{"null key and value", record(0, 0, 0, -1, -1, 0), true},
		{"any negative size is null", record(0, 0, 0, -7, -7, 1, 0, -7), true},
		{"longest varints", withLength(slices.Concat(varints(0), padded(10), padded(5), varints(-1, -1, 0))), true},
		{"timestamp of 11 bytes", withLength(slices.Concat(varints(0), padded(11), varints(0, -1, -1, 0))), false},
		{"offset of 6 bytes", withLength(slices.Concat(varints(0, 0), padded(6), varints(-1, -1, 0))), false},
		{"zero length", varints(0), false},
		{"negative length", varints(-6, 0, 0, 0, -1, -1, 0), false},
		{"length past the batch", varints(7, 0, 0, 0, -1, -1, 0), false},
		{"length short of the fields", varints(5, 0, 0, 0, -1, -1, 0), false},
		{"slack after the headers", record(0, 0, 0, -1, -1, 0, 0), false},
		{"key past the record", record(0, 0, 0, math.MaxInt32, -1, 0), false},
		{"value past the record", record(0, 0, 0, -1, 2, 0), false},
		{"no header count", record(0, 0, 0, -1, -1), false},
		{"negative header count", record(0, 0, 0, -1, -1, -1), false},
		{"missing headers", record(0, 0, 0, -1, -1, math.MaxInt32, 0, 0), false},
		{"null header key", record(0, 0, 0, -1, -1, 1, -1, -1), false},
		{"header key past the record", record(0, 0, 0, -1, -1, 1, 5, 0), false},
		{"header value past the record", record(0, 0, 0, -1, -1, 1, 0, 2, 0), false},
	}
	for _, test := range tests {
		for _, s := range shapes {
			t.Run(test.name+"/"+s.name, func(t *testing.T) {
				d := newDraft(s, recordsAt(nowMs))
				d.Records = test.record
				if test.valid {
					accept(t, d.encode(), defaultRules())
				} else if refusal := wantRefusal(t, d.encode(), defaultRules(), kerr.InvalidRecord); refusal.Records != nil {
					t.Errorf("broken framing blamed records %v", refusal.Records)
				}
			})
		}
	}
}

// The batch starts with every fault, and each step repairs the one that must have been reported.
func TestFaultsAreReportedInKafkasOrder(t *testing.T) {
	records := recordsAt(nowMs, 2*nowMs)
	records[0].Key = nil
	d := newDraft(zstdSized, records)
	d.FirstOffset, d.Attributes, d.Records = 1, d.Attributes|0x20, append(d.Records, 0)
	d.compress = plain.compress
	rules, checksumDamage := defaultRules(), byte(1)
	rules.AllowZstd, rules.MaxBytes, rules.RequireKeys = false, 10, true

	for _, step := range []struct {
		want   *kerr.Error
		reason string
		repair func()
	}{
		{kerr.UnsupportedCompressionType, "version 7", func() { rules.AllowZstd = true }},
		{kerr.InvalidRecord, "base offset is 1", func() { d.FirstOffset = 0 }},
		{kerr.MessageTooLarge, "max.message.bytes is 10", func() { rules.MaxBytes = 1000 }},
		{kerr.CorruptMessage, "checksum", func() { checksumDamage = 0 }},
		{kerr.InvalidRecord, "control", func() { d.Attributes &^= 0x20 }},
		{kerr.UnknownServerError, "cannot decompress", func() { d.compress = zstdSized.compress }},
		{kerr.InvalidRecord, "follow the batch's 2 records", func() { d.Records = d.Records[:len(d.Records)-1] }},
		{kerr.InvalidTimestamp, "record 0", func() { rules.AfterMaxMs = math.MaxInt64 }},
		{kerr.InvalidRecord, "needs a key", func() { rules.RequireKeys = false }},
	} {
		payload := d.encode()
		payload[17] ^= checksumDamage
		if refusal := wantRefusal(t, payload, rules, step.want); !strings.Contains(refusal.Error(), step.reason) {
			t.Fatalf("refused with %q, want a mention of %q", refusal, step.reason)
		}
		step.repair()
	}
	accept(t, d.encode(), rules)
}

func TestSizeIsMeasuredCompressed(t *testing.T) {
	payload, rules := newDraft(gzipped, jsonRecords(100, 100)).encode(), defaultRules()
	rules.MaxBytes = len(payload)
	accept(t, payload, rules)
	rules.MaxBytes--
	wantRefusal(t, payload, rules, kerr.MessageTooLarge)
}

func wantBlamed(t *testing.T, refusal *batch.Error, want map[int32]string) {
	t.Helper()
	if len(refusal.Records) != len(want) {
		t.Fatalf("blamed %v, want %v", refusal.Records, want)
	}
	for _, r := range refusal.Records {
		if reason, ok := want[r.Index]; !ok || !strings.Contains(r.Reason, reason) {
			t.Errorf("blamed %v, want %v", r, want)
		}
	}
}

func TestCompactedTopicNamesKeylessRecords(t *testing.T) {
	rules := defaultRules()
	rules.RequireKeys = true
	records := recordsAt(nowMs, nowMs, nowMs, 2*nowMs)
	records[0].Key, records[1].Key, records[3].Key = []byte{}, nil, nil
	for _, s := range shapes {
		refusal := wantRefusal(t, newDraft(s, records).encode(), rules, kerr.InvalidRecord)
		wantBlamed(t, &refusal, map[int32]string{1: "key", 3: "key"})
	}
	if refusal := wantRefusal(t, newDraft(plain, jsonRecords(5000, 1)).encode(), rules, kerr.InvalidRecord); len(refusal.Records) != 1000 {
		t.Errorf("named %d of 5000 keyless records, want 1000", len(refusal.Records))
	}
}

func TestTimestampBounds(t *testing.T) {
	rules := defaultRules()
	rules.BeforeMaxMs, rules.AfterMaxMs = 100, 10
	for _, s := range shapes {
		accept(t, newDraft(s, recordsAt(nowMs-100, nowMs+10, -1)).encode(), rules)
		refusal := wantRefusal(t, newDraft(s, recordsAt(nowMs-101, nowMs, nowMs+11)).encode(), rules, kerr.InvalidTimestamp)
		wantBlamed(t, &refusal, map[int32]string{0: "before.max.ms", 2: "after.max.ms"})
	}
	accept(t, newDraft(plain, recordsAt(-5)).encode(), defaultRules())
}

func TestMaxTimestampIsCorrected(t *testing.T) {
	for _, s := range shapes {
		d := newDraft(s, recordsAt(nowMs, nowMs+9, nowMs-3))
		want := d.encode()
		for _, d.MaxTimestamp = range []int64{-1, nowMs, 2 * nowMs} {
			payload := d.encode()
			accept(t, payload, defaultRules())
			if !bytes.Equal(payload, want) {
				t.Errorf("%s: max timestamp %d became %d", s.name, d.MaxTimestamp, batch.Batch(payload).MaxTimestamp())
			}
		}
	}
}

func TestLogAppendTime(t *testing.T) {
	rules := defaultRules()
	rules.LogAppendTime = true
	d := newDraft(lz4Java, recordsAt(5, 2*nowMs))
	b := accept(t, d.encode(), rules)
	wantRecords(t, b, recordsAt(nowMs, nowMs))

	d.Attributes, d.MaxTimestamp = d.Attributes|0x08, nowMs
	wantRefusal(t, d.encode(), rules, kerr.InvalidTimestamp)
	if accept(t, d.encode(), defaultRules()).IsLogAppendTime() {
		t.Error("a client's LogAppendTime mark was kept on a CreateTime topic")
	}
}

func TestWrongOffsetDeltasAreNeverStored(t *testing.T) {
	want := jsonRecords(200, 10)
	want[1].Headers = []batch.Header{{Key: []byte("h")}}
	sent := slices.Clone(want)
	for i := range sent {
		sent[i].Offset = 0
	}
	d := newDraft(plain, sent)
	d.ProducerID, d.ProducerEpoch, d.FirstSequence = 7, 1, 40
	b := accept(t, d.encode(), defaultRules())
	wantRecords(t, b, want)
	if b.ProducerID() != 7 || b.LastSequence() != 239 {
		t.Errorf("the header changed: %x", b[:batch.HeaderSize])
	}
	for _, s := range shapes[1:] {
		wantRefusal(t, newDraft(s, sent).encode(), defaultRules(), kerr.UnknownServerError)
	}

	payload, rules := newDraft(plain, sent).encode(), defaultRules()
	rules.MaxBytes = len(payload) // deltas from 64 on take a second byte
	wantRefusal(t, payload, rules, kerr.MessageTooLarge)
}
