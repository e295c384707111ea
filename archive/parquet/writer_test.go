package parquet

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	library "github.com/parquet-go/parquet-go"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
)

func TestDescribe(t *testing.T) {
	file := write(t, oddOptions, oddBatches()...)
	got, _ := open(t, file)
	for i := range got.Columns {
		if got.Columns[i].Bytes <= 0 {
			t.Errorf("%s has no size", got.Columns[i].Path)
		}
		got.Columns[i].Bytes = 0
	}
	const micros = ingestedMs * 1000
	want := Description{
		File: layout.File{
			Format: layout.Parquet, BaseOffset: 5, EndOffset: 20, MaxTimestampMs: maxColumnMs + 1,
			Size: int64(len(file)), FooterSize: got.File.FooterSize, FooterChecksum: got.File.FooterChecksum,
		},
		Rows: 4,
		Columns: []ColumnStats{
			{"key.__raw__", 5, Binary, 0, 4, 2, false, 0, 0, false},
			{"val.__raw__", 6, Binary, 0, 4, 2, false, 0, 0, false},
			{"headers.element.key", 8, String, 0, 6, 2, false, 0, 0, true},
			{"headers.element.value", 9, Binary, 0, 6, 4, false, 0, 0, true},
			{"kafka.partition", 10, Int, 0, 4, 0, true, 3, 3, false},
			{"kafka.offset", 11, Long, 0, 4, 0, true, 7, 12, false},
			{"kafka.event_timestamp", 12, Timestamptz, 0, 4, 2, true, 4_000_000, 9_000_000, false},
			{"kafka.ingest_timestamp", 13, Timestamptz, 0, 4, 0, true, micros, micros + 1000, false},
			{"kafka.batch_start", 14, Long, 0, 4, 0, true, 7, 12, false},
		},
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func TestBoundsSpanPagesAndBlocks(t *testing.T) {
	var batches []batch.Batch
	for i, ms := range []int64{noTimestamp, 50, 70, 20, noTimestamp, 30} {
		batches = append(batches, batchAt(int64(i), batch.None, batch.Record{TimestampMs: ms, Value: make([]byte, blockBytes/4)}))
	}
	d, f := open(t, write(t, Options{EndOffset: 6}, batches...))
	times := d.Columns[eventTimeLeaf]
	if len(f.Blocks()) != 2 || times.Min != 20_000 || times.Max != 70_000 || times.Nulls != 2 || d.File.MaxTimestampMs != 70 {
		t.Fatalf("%d blocks with %+v in %+v", len(f.Blocks()), times, d.File)
	}
}

func TestAFooterLongerThanTheFirstRead(t *testing.T) {
	want := frameFooter(make([]byte, 2*firstReadBytes), formatVersion, make([]byte, 2*firstReadBytes))
	file := slices.Concat([]byte(magic), want)
	got, err := readFooter(bytes.NewReader(file), int64(len(file)))
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes of %d: %v", len(got), len(want), err)
	}
}

func TestFieldIDsComeFromTheTable(t *testing.T) {
	o := oddOptions
	o.FieldIDs = FieldIDs{}
	for i, n := range rootOf(Typed{}).descendants() {
		o.FieldIDs[n.path] = 100 - i
	}
	d, _ := open(t, write(t, o, oddBatches()...))
	for _, c := range d.Columns {
		if c.FieldID != o.FieldIDs[c.Path] {
			t.Errorf("%s has the id %d, want %d", c.Path, c.FieldID, o.FieldIDs[c.Path])
		}
	}
	delete(o.FieldIDs, "headers.element")
	if err := NewWriter(io.Discard, o).Close(); err == nil || !strings.Contains(err.Error(), "headers.element has no field id") {
		t.Errorf("got %v", err)
	}
}

func TestAnotherReaderSeesTheDocumentedColumns(t *testing.T) {
	type header struct {
		Key   string  `parquet:"key"`
		Value *string `parquet:"value"`
	}
	type row struct {
		Headers []header `parquet:"headers,list"`
		Kafka   struct {
			Offset     int64 `parquet:"offset"`
			BatchStart int64 `parquet:"batch_start"`
		} `parquet:"kafka"`
	}
	file := write(t, oddOptions, oddBatches()...)
	rows, err := library.Read[row](bytes.NewReader(file), int64(len(file)))
	check(t, err)
	if len(rows) != 4 || len(rows[0].Headers) != 0 || rows[2].Kafka.Offset != 9 || rows[2].Kafka.BatchStart != 7 ||
		!reflect.DeepEqual(rows[1].Headers, []header{{"a", new("1")}, {"b", nil}, {"a", new("")}}) ||
		!reflect.DeepEqual(rows[2].Headers, []header{{"x\uFFFD", nil}}) {
		t.Fatalf("got %+v", rows)
	}
}

// Archives outlive releases, so this file is never rewritten.
func TestAFileOfVersion1StaysReadable(t *testing.T) {
	file, err := os.ReadFile("testdata/version1.parquet")
	check(t, err)
	sameRecords(t, readBack(t, file), oddBatches())
}

func TestBatchesThatDoNotBelongAreRefused(t *testing.T) {
	at := func(offset int64) batch.Batch { return batchAt(offset, batch.None, batch.Record{}, batch.Record{}) }
	marker := batch.Batch(batch.AppendMarker(nil, batch.Marker{}, 0))
	marker.SetBaseOffset(12)
	var backwards batch.Builder
	backwards.Begin(12, false)
	backwards.Add(&batch.Record{Offset: 13})
	backwards.Add(&batch.Record{Offset: 12})
	backwards.End(14)
	for _, c := range []struct {
		batch batch.Batch
		want  string
	}{
		{at(11), "11 to 12 does not lie from 12 up to 20"},
		{at(19), "19 to 20 does not lie from 12 up to 20"},
		{marker, "control batch"},
		{backwards.Bytes, "out of place at 12"},
		{at(12)[:10], "too few"},
		{at(12)[:batch.HeaderSize+1], "do not hold a whole batch"},
	} {
		w := NewWriter(io.Discard, oddOptions)
		check(t, w.Add(at(10), ingestedMs))
		if err := w.Add(c.batch, ingestedMs); err == nil || !strings.Contains(err.Error(), c.want) || !errors.Is(w.Close(), err) {
			t.Errorf("got %v, want %q from Add and Close", err, c.want)
		}
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	if err := NewWriter(brokenStore{}, oddOptions).Close(); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("got %v", err)
	}
}

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	records := make([]batch.Record, 4096)
	for i := range records {
		records[i].Value = randomBytes(random, 256)
	}
	b, w := batchAt(0, batch.None, records...), NewWriter(io.Discard, Options{EndOffset: 1 << 40})
	addMiB := func(count int) {
		for range count {
			check(t, w.Add(b, ingestedMs))
			b.SetBaseOffset(b.NextOffset())
		}
	}
	var before, after runtime.MemStats
	addMiB(20)
	runtime.GC()
	runtime.ReadMemStats(&before)
	addMiB(128)
	runtime.GC()
	runtime.ReadMemStats(&after)
	if after.HeapAlloc > before.HeapAlloc+1<<20 || after.Mallocs-before.Mallocs > 50_000 {
		t.Errorf("half a million more records took the heap from %d to %d bytes, in %d allocations",
			before.HeapAlloc, after.HeapAlloc, after.Mallocs-before.Mallocs)
	}
	check(t, w.Close())
}
