package parquet

import (
	"bytes"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-io/penstock/core/batch"
)

// TestMain fixes the property tests' seed. -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

var (
	anyField = rapid.OneOf(
		rapid.SampledFrom([][]byte{nil, {}, []byte("a"), []byte("größe"), {0xff}, []byte("\uFFFD")}),
		rapid.SliceOfN(rapid.Byte(), 0, 20),
	)
	anyTime = rapid.OneOf(
		rapid.Int64Range(ingestedMs-1000, ingestedMs+1000),
		rapid.SampledFrom([]int64{-2, -1, 0, maxColumnMs, maxColumnMs + 1, -maxColumnMs, -maxColumnMs - 1, math.MinInt64, math.MaxInt64}),
		rapid.Int64(),
	)
	anyHeader = rapid.Custom(func(t *rapid.T) batch.Header {
		return batch.Header{Key: anyField.Draw(t, "key"), Value: anyField.Draw(t, "value")}
	})
	anyRecord = rapid.Custom(func(t *rapid.T) batch.Record {
		return batch.Record{
			TimestampMs: anyTime.Draw(t, "time"),
			Key:         anyField.Draw(t, "key"),
			Value:       bytes.Repeat(anyField.Draw(t, "value"), rapid.SampledFrom([]int{1, 1, 1, 2000}).Draw(t, "repeats")),
			Headers:     rapid.SliceOfN(anyHeader, 0, 4).Draw(t, "headers"),
		}
	})
	anyGap = rapid.SampledFrom([]int64{0, 0, 0, 1, 1000, math.MaxInt32, 1 << 40})
)

func drawBatch(t *rapid.T, offset int64) batch.Batch {
	records := rapid.SliceOfN(anyRecord, 1, 12).Draw(t, "records")
	for i := range records {
		if rapid.IntRange(0, 4).Draw(t, "tombstone") == 0 {
			records[i].Value = nil
		}
	}
	records = slices.Repeat(records, rapid.SampledFrom([]int{1, 1, 1, 30}).Draw(t, "copies"))
	b := batchAt(offset, rapid.SampledFrom([]batch.Codec{batch.None, batch.Snappy, batch.LZ4}).Draw(t, "codec"), records...)
	if rapid.Bool().Draw(t, "logAppendTime") {
		b.SetLogAppendTime(anyTime.Draw(t, "appended"))
	}
	dropped := rapid.SampledFrom([]uint64{0, 0, 1, 0x5a5a5a5a, math.MaxUint64}).Draw(t, "compacted")
	b, _, err := new(batch.Filter).Apply(b, 0, func(r *batch.Record) batch.Verdict {
		if dropped>>((r.Offset-offset)%64)&1 != 0 {
			return batch.Drop
		}
		return batch.Keep
	})
	check(t, err)
	return b
}

func TestConsumersSeeTheSameRecords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := Options{Partition: rapid.Int32Min(0).Draw(t, "partition"), BaseOffset: anyGap.Draw(t, "base")}
		var originals []batch.Batch
		next := o.BaseOffset
		for range rapid.IntRange(0, 8).Draw(t, "batches") {
			b := drawBatch(t, next+anyGap.Draw(t, "gap"))
			originals, next = append(originals, b), b.NextOffset()
		}
		o.EndOffset = max(next+anyGap.Draw(t, "trailing gap"), o.BaseOffset+1)

		rebuilt := readBack(t, write(t, o, originals...))
		sameRecords(t, rebuilt, originals)
		for i, b := range rebuilt {
			within := func(o batch.Batch) bool { return o.BaseOffset() <= b.BaseOffset() && b.NextOffset() <= o.NextOffset() }
			if b.Count() > 0 && !slices.ContainsFunc(originals, within) || b.Count() == 0 && i < len(rebuilt)-1 {
				t.Fatalf("batch %d has %d records from %d to %d", i, b.Count(), b.BaseOffset(), b.LastOffset())
			}
		}
	})
}

func TestAPlainBatchComesBackByteForByte(t *testing.T) {
	original := batch.Batch(batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{
		{TimestampMs: 5, Key: []byte{}, Headers: []batch.Header{{Key: []byte("a")}, {Key: []byte("a"), Value: []byte{}}}},
		{TimestampMs: 3, Value: []byte("v")},
	}))
	original.SetBaseOffset(10)
	got := readBack(t, write(t, Options{BaseOffset: 10, EndOffset: 12}, original))
	if len(got) != 1 || !bytes.Equal(got[0], original) {
		t.Fatalf("got %x, want %x", got, original)
	}
}

func TestBlocksEndBetweenBatchesUnlessOneFillsABlock(t *testing.T) {
	record := batch.Record{
		TimestampMs: math.MaxInt64, Value: make([]byte, 256<<10), Headers: []batch.Header{{Key: []byte{0xfe}}},
	}
	var originals []batch.Batch
	next := int64(0)
	for _, count := range []int{20, 20, 4, 76, 4} { // 5, 5, 1, 19 and 1 MiB
		b := batchAt(next, batch.Snappy, slices.Repeat([]batch.Record{record}, count)...)
		b.SetLogAppendTime(ingestedMs)
		originals, next = append(originals, b), b.NextOffset()
	}
	file := write(t, Options{EndOffset: next + 1}, originals...)

	_, f := open(t, file)
	var ends []int64
	for _, block := range f.Blocks() {
		ends = append(ends, block.EndOffset)
	}
	if want := []int64{40, 44 + 32, 44 + 64, 125}; !slices.Equal(ends, want) {
		t.Errorf("blocks end at %v, want %v", ends, want)
	}
	rebuilt := readBack(t, file)
	sameRecords(t, rebuilt, originals)
	for _, b := range rebuilt[:len(rebuilt)-1] {
		if b.Count() != 4 {
			t.Fatalf("the batch at %d has %d records, want the 4 that reach 1 MiB", b.BaseOffset(), b.Count())
		}
	}
}

func TestManySmallRecordsSpanPages(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	maybe := func(size int) []byte {
		if random.IntN(4) == 0 {
			return nil
		}
		return append([]byte{}, randomBytes(random, random.IntN(size))...)
	}
	var originals []batch.Batch
	for i := range int64(60) {
		records := make([]batch.Record, 1000)
		for j := range records {
			records[j] = batch.Record{TimestampMs: random.Int64()>>random.IntN(64) - 1, Key: maybe(4), Value: maybe(9)}
			for range random.IntN(3) {
				records[j].Headers = append(records[j].Headers, batch.Header{Key: maybe(3), Value: maybe(3)})
			}
		}
		originals = append(originals, batchAt(i*1001, batch.None, records...))
	}
	sameRecords(t, readBack(t, write(t, Options{EndOffset: 60 * 1001}, originals...)), originals)
}
