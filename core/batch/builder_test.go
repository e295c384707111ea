package batch

import (
	"bytes"
	"slices"
	"testing"
)

func TestBuilderAgreesWithAppend(t *testing.T) {
	records := []Record{
		{Offset: 40, TimestampMs: 9, Key: []byte{}, Headers: []Header{{Key: []byte("h")}}},
		{Offset: 41, TimestampMs: 4, Value: []byte("v")},
	}
	want := Batch(Append(nil, NoProducer, None, records))
	want.SetBaseOffset(40)

	b := Builder{Bytes: []byte("before")}
	b.Begin(40, false)
	b.Add(&records[0])
	b.Add(&records[1])
	b.End(42)
	if !bytes.Equal(b.Bytes, append([]byte("before"), want...)) {
		t.Fatalf("got %x, want %x after the prefix", b.Bytes, want)
	}
}

func TestBuilderKeepsGapsAndLogAppendTime(t *testing.T) {
	var b Builder
	b.Begin(10, true)
	b.Add(&Record{Offset: 12, TimestampMs: 77})
	b.Add(&Record{Offset: 15, TimestampMs: 77})
	b.End(18)
	b.Begin(18, false)
	b.End(30)

	first := Batch(b.Bytes)
	var seen []int64
	err := new(Reader).Each(first, func(r *Record) bool {
		seen = append(seen, r.Offset, r.TimestampMs)
		return true
	})
	if err != nil || !first.ChecksumOK() || !first.IsLogAppendTime() || first.NextOffset() != 18 ||
		!slices.Equal(seen, []int64{12, 77, 15, 77}) {
		t.Errorf("the first batch ends at %d with %v: %v", first.NextOffset(), seen, err)
	}
	empty := first[first.Size():]
	if !empty.ChecksumOK() || empty.Count() != 0 || empty.BaseOffset() != 18 || empty.NextOffset() != 30 || empty.MaxTimestamp() != -1 {
		t.Errorf("the empty batch is %x", empty)
	}
}
