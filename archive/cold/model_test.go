package cold

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

var formats = []layout.Format{layout.Flat, layout.Parquet}

func TestManySmallFilesAgreeWithTheModel(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, h := newFixture(t, 64<<20), newHistory(seed, false)
			for range 12 {
				h.grow(f, formats[h.random.IntN(2)], max(h.random.IntN(100)-15, 0))
			}
			h.check(f, 300)
		})
	}
}

func TestFilesOfManyBlocksAgreeWithTheModel(t *testing.T) {
	f, h := newFixture(t, 256<<20), newHistory(1, true)
	h.grow(f, layout.Parquet, 600)
	h.grow(f, layout.Flat, 200)
	for _, file := range h.files {
		o, err := Open(t.Context(), f.store, file)
		if must(t, err); len(o.Blocks()) < 3 {
			t.Fatalf("%s has only %d blocks", file.Key, len(o.Blocks()))
		}
	}
	h.check(f, 40)
}

func (h *history) check(f *fixture, rounds int) {
	for offset := h.base; offset < h.end; {
		offset = h.checkRead(f, offset, h.end, 1<<20)
	}
	for round := range rounds {
		from, to := h.drawRange(h.base, h.end)
		h.checkRead(f, from, to, []int{0, 100, 5000, 1 << 20, math.MaxInt}[h.random.IntN(5)])
		h.checkTimes(f, from, to)
		if file := h.files[h.random.IntN(len(h.files))]; round < len(h.files) {
			h.checkScan(f, h.files[round], h.files[round].BaseOffset, h.files[round].EndOffset)
		} else if round%8 == 0 {
			from, to := h.drawRange(file.BaseOffset, file.EndOffset)
			h.checkScan(f, file, from, to)
		}
	}
}

func (h *history) checkRead(f *fixture, offset, limitOffset int64, maxBytes int) int64 {
	run, err := f.Read(f.t.Context(), h.files, offset, limitOffset, maxBytes)
	must(f.t, err)
	defer run.Pin.Release()
	batches, next := split(f.t, run.Bytes), offset
	for _, b := range batches {
		next = h.expectRecords(f.t, b, next)
	}
	if next == offset || next > limitOffset || run.NextOffset != next || run.FirstBatchSize != len(batches[0]) || len(batches) > 1 && len(run.Bytes) > maxBytes {
		f.t.Fatalf("reading %d bytes of offsets %d to %d gives %d bytes in %d batches, up to %d",
			maxBytes, offset, limitOffset, len(run.Bytes), len(batches), run.NextOffset)
	}
	return next
}

func (h *history) checkTimes(f *fixture, from, to int64) {
	records := h.between(from, to)
	expect := func(what string, ms int64, found wal.Found, ok bool, err error) {
		must(f.t, err)
		i := slices.IndexFunc(records, func(r record) bool { return r.ms >= ms })
		if ok != (i >= 0) || ok && (found.Offset != records[i].offset || found.TimestampMs != records[i].ms) {
			f.t.Fatalf("%s in offsets %d to %d is %+v, %t; want record %d there", what, from, to, found, ok, i)
		}
	}
	ms := from + h.random.Int64N(to-from+250)
	found, ok, err := f.FindTime(f.t.Context(), h.files, from, to, ms)
	expect(fmt.Sprint("time ", ms), ms, found, ok, err)
	ms = 0
	for _, r := range records {
		ms = max(ms, r.ms)
	}
	found, ok, err = f.MaxTime(f.t.Context(), h.files, from, to)
	expect("the greatest time", ms, found, ok, err)
}

func (h *history) checkScan(f *fixture, file layout.File, from, to int64) {
	o, err := Open(f.t.Context(), f.store, file)
	must(f.t, err)
	next := from
	must(f.t, o.Scan(f.t.Context(), from, to, func(b batch.Batch, ingestedMs int64) error {
		_, isOriginal := slices.BinarySearch(h.boundaries, b.BaseOffset())
		if b.BaseOffset() < next || !b.ChecksumOK() || isOriginal && file.Format == layout.Flat && ingestedMs != ingestionTimeOf(b.BaseOffset()) {
			f.t.Fatalf("after offset %d comes a batch at %d, ingested at %d", next, b.BaseOffset(), ingestedMs)
		}
		next = h.expectRecords(f.t, b, next)
		return nil
	}))
	if next != to {
		f.t.Fatalf("a scan of offsets %d to %d ends at %d", from, to, next)
	}
}

func TestAReadIsAsLongAsItsLimitsAllow(t *testing.T) {
	f := newFixture(t, 1<<20)
	files := []layout.File{f.putEven(layout.Flat, 0, 2000, 30)}
	const batchBytes = 98
	for _, c := range []struct{ offset, limitOffset, maxBytes, want int64 }{
		{0, 2000, 1 << 20, 2000}, {700, 1500, 1 << 20, 1500}, {700, 1500, 100 * batchBytes, 800}, {700, 1500, 100*batchBytes - 1, 799}, {700, 1500, 1, 701},
	} {
		run, err := f.Read(t.Context(), files, c.offset, c.limitOffset, int(c.maxBytes))
		if err != nil || run.NextOffset != c.want || int64(len(run.Bytes)) != (c.want-c.offset)*batchBytes {
			t.Errorf("%+v gives %d bytes up to %d, %v", c, len(run.Bytes), run.NextOffset, err)
		}
	}
	if run, err := f.Read(t.Context(), files, 900, 900, 1000); run.Bytes != nil || err != nil {
		t.Errorf("a read at its limit gives %d bytes, %v", len(run.Bytes), err)
	}
}

func TestAHoleIsAnError(t *testing.T) {
	f := newFixture(t, 1<<20)
	files := []layout.File{f.putEven(layout.Flat, 10, 10, 1), f.putEven(layout.Parquet, 30, 10, 1)}
	for _, offset := range []int64{9, 20, 29, 40} {
		if _, err := f.Read(t.Context(), files, offset, 100, 1000); !errors.Is(err, ErrHole) {
			t.Errorf("offset %d gives %v", offset, err)
		}
	}
	if found, ok, err := f.FindTime(t.Context(), files, 10, 40, 15); found.Offset != 15 || !ok || err != nil {
		t.Errorf("a time before the hole gives %+v, %t, %v", found, ok, err)
	}
	if _, _, err := f.FindTime(t.Context(), files, 10, 40, 35); !errors.Is(err, ErrHole) {
		t.Errorf("a time after the hole gives %v", err)
	}
	if _, _, err := f.MaxTime(t.Context(), files, 10, 40); !errors.Is(err, ErrHole) {
		t.Errorf("the greatest time gives %v", err)
	}
}

func TestOfOverlappingFilesTheEarlierServes(t *testing.T) {
	f := newFixture(t, 1<<20)
	timed := func(offset, ms int64) batch.Batch {
		b := batch.Batch(batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{{TimestampMs: ms}}))
		b.SetBaseOffset(offset)
		return b
	}
	committed, aborted, later := timed(0, 10), timed(1, 99), timed(2, 20)
	files := []layout.File{f.put(layout.Parquet, 0, 2, committed), f.put(layout.Flat, 0, 3, committed, aborted, later)}
	if run, err := f.Read(t.Context(), files, 1, 3, 1000); err != nil || run.NextOffset != 2 || batch.Batch(run.Bytes).Count() != 0 {
		t.Errorf("the aborted offset gives %x, %v", run.Bytes, err)
	}
	if found, ok, err := f.MaxTime(t.Context(), files, 0, 3); found.Offset != 2 || !ok || err != nil {
		t.Errorf("the greatest time is %+v, %t, %v", found, ok, err)
	}
}
