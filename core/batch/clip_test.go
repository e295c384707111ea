package batch_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-io/penstock/core/batch"
)

type timedOffset struct{ offset, ms int64 }

// drawRange returns a batch at offset 100, a range that overlaps it, and its records in that range.
func drawRange(t *rapid.T) (b batch.Batch, from, to int64, inside []timedOffset) {
	times := rapid.SliceOfN(rapid.Int64Range(0, 20), 1, 12).Draw(t, "times")
	from = rapid.Int64Range(98, 99+int64(len(times))).Draw(t, "from")
	to = rapid.Int64Range(max(from, 100)+1, 115).Draw(t, "to")
	records := make([]batch.Record, len(times))
	for i, ms := range times {
		records[i] = batch.Record{TimestampMs: ms, Value: []byte{byte(i)}}
		if offset := int64(100 + i); from <= offset && offset < to {
			inside = append(inside, timedOffset{offset, ms})
		}
	}
	codec := rapid.SampledFrom([]batch.Codec{batch.None, batch.LZ4}).Draw(t, "codec")
	b = batch.Append(nil, batch.Producer{ID: 7, BaseSequence: math.MaxInt32 - 3}, codec, records)
	b.SetBaseOffset(100)
	return b, from, to, inside
}

func TestClipKeepsTheRecordsInItsRange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, from, to, want := drawRange(t)
		var reader batch.Reader
		clipped, err := reader.Clip(b, from, to)
		if err != nil {
			t.Fatal(err)
		}
		var got []timedOffset
		err = reader.Each(clipped, func(r *batch.Record) bool {
			if r.Value[0] == byte(r.Offset-100) {
				got = append(got, timedOffset{r.Offset, r.TimestampMs})
			}
			return true
		})
		if err != nil || !slices.Equal(got, want) || !clipped.ChecksumOK() {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
		if clipped.BaseOffset() != max(from, 100) || clipped.NextOffset() != min(to, b.NextOffset()) {
			t.Fatalf("the batch covers %d to %d", clipped.BaseOffset(), clipped.NextOffset())
		}
		if want := int32((math.MaxInt32 - 3 + clipped.BaseOffset() - 100) % (1 << 31)); clipped.BaseSequence() != want {
			t.Fatalf("the base sequence is %d, want %d", clipped.BaseSequence(), want)
		}
	})
}

func TestSearchesByTimeStayInTheirRange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b, from, to, inside := drawRange(t)
		wantedMs := rapid.Int64Range(0, 21).Draw(t, "ms")
		var reader batch.Reader
		offset, ms, ok, err := reader.FindTime(b, from, to, wantedMs)
		i := slices.IndexFunc(inside, func(r timedOffset) bool { return r.ms >= wantedMs })
		if err != nil || ok != (i >= 0) || ok && inside[i] != (timedOffset{offset, ms}) {
			t.Fatalf("found offset %d at %d ms (%t, %v) in %v", offset, ms, ok, err, inside)
		}
		want := slices.MaxFunc(inside, func(x, y timedOffset) int { return int(x.ms - y.ms) }).ms
		if ms, err := reader.MaxTime(b, from, to); ms != want || err != nil {
			t.Fatalf("the greatest time is %d (%v), want %d", ms, err, want)
		}
	})
}

func TestGapReachesAsFarAsABatchCan(t *testing.T) {
	for to, want := range map[int64]int64{6: 6, 900: 900, 1 << 40: 5 + math.MaxInt32} {
		gap := batch.Gap(5, to)
		if !gap.ChecksumOK() || gap.Count() != 0 || gap.ProducerID() != -1 || gap.BaseOffset() != 5 || gap.NextOffset() != want {
			t.Errorf("the gap up to %d is %x", to, []byte(gap))
		}
	}
}
