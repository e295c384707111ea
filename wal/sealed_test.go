package wal

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

func scannedOffsets(t *testing.T, s Sealed, from int64) (offsets []int64) {
	t.Helper()
	must(t, s.Scan(vfs.OS, from, func(b batch.Batch, _ int64) error {
		offsets = append(offsets, b.BaseOffset())
		return nil
	}))
	return offsets
}

func TestSealPutsTheActiveSegmentOnTheShelf(t *testing.T) {
	s := startOn(t, newCrashFS(t))
	p := s.create(0, Limits{})
	p.Seal()
	firstMs := s.now.UnixMilli()
	for _, wait := range []time.Duration{0, 0, 1500 * time.Millisecond} {
		s.now = s.now.Add(wait)
		p.put(0)
	}
	p.Seal()
	p.Seal()
	equal(t, "active base", p.ActiveBase(), 3)
	equal(t, "segments before the checkpoint", len(p.Shelf().Segments), 0)
	s.pass(checkpointPause)
	equal(t, "safe offset", p.SafeOffset(), 3)
	equal(t, "settlements", p.settlements, 1)

	shelf := p.Shelf()
	defer shelf.Close()
	var wire bytes.Buffer
	var sealed []Sealed
	must(t, gob.NewEncoder(&wire).Encode(shelf.Segments))
	must(t, gob.NewDecoder(&wire).Decode(&sealed))
	equal(t, "segments", len(sealed), 1)
	equal(t, "span", sealed[0].Span, Span{EndOffset: 3, Bytes: p.Size(), NewestMs: firstMs + 1500})
	for from, want := range []string{"[0 1 2]", "[1 2]", "[2]", "[]"} {
		equal(t, "offsets", fmt.Sprint(scannedOffsets(t, sealed[0], int64(from))), want)
	}
	marks, err := sealed[0].Marks(vfs.OS)
	must(t, err)
	equal(t, "marks", fmt.Sprint(marks), fmt.Sprint([]Mark{{0, firstMs}, {2, firstMs + 1000}}))
	snapshot, ok, err := sealed[0].State(vfs.OS)
	must(t, err)
	equal(t, "state", ok && bytes.Equal(snapshot, p.state.Snapshot(nil)), true)
}

func TestShelfOutlivesCompactionAndPruning(t *testing.T) {
	s, p, odd := everyOther(t)
	plain, settlements := p.Shelf(), p.settlements
	must(t, p.compact())
	equal(t, "settlements", p.settlements, settlements+3)
	compacted := p.Shelf()
	p.Prune(200)
	s.settle()
	equal(t, "local start", p.LocalStart(), 200)

	var all, kept []int64
	for i, segment := range compacted.Segments {
		equal(t, "generation", segment.Generation, plain.Segments[i].Generation+1)
		all, kept = append(all, scannedOffsets(t, plain.Segments[i], 0)...), append(kept, scannedOffsets(t, segment, 0)...)
	}
	equal(t, "plain batches", len(all), 200)
	equal(t, "compacted batches", slices.Equal(kept, odd), true)
	plain.Close()
	compacted.Close()
	compacted.Close()
	s.until(func() bool { return len(s.files("")) == 1 })
}

func TestDamageToASealedSegment(t *testing.T) {
	s, p, _ := everyOther(t)
	shelf := p.Shelf()
	defer shelf.Close()
	sealed := shelf.Segments[0]

	must(t, os.Remove(sealed.Stem+indexSuffix))
	flipByte(t, sealed.Stem+marksSuffix, 9)
	equal(t, "first offset without an index", scannedOffsets(t, sealed, 70)[0], 70)
	_, ok, err := sealed.State(vfs.OS)
	must(t, err)
	equal(t, "it has a state", ok, false)
	marks, err := sealed.Marks(vfs.OS)
	must(t, err)
	equal(t, "marks", fmt.Sprint(marks), fmt.Sprint([]Mark{{0, sealed.NewestMs}}))

	ignore := func(batch.Batch, int64) error { return nil }
	flipByte(t, sealed.Stem+dataSuffix, 5000)
	wantErr(t, sealed.Scan(vfs.OS, 0, ignore), ErrCorrupt)
	must(t, os.Remove(sealed.Stem+dataSuffix))
	wantErr(t, sealed.Scan(vfs.OS, 0, ignore), ErrCorrupt)
	must(t, s.drive.Err())
}

func TestMarksOfALongSegmentAgreeWithScan(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{})
	const count = 9000 // two chunks of marks, and a bit
	for range count {
		p.put(0)
		s.now = s.now.Add(time.Second)
	}
	p.Seal()
	s.pass(checkpointPause)
	shelf, times := p.Shelf(), p.ingestionTimes()
	defer shelf.Close()
	marks, err := shelf.Segments[0].Marks(vfs.OS)
	must(t, err)
	equal(t, "marks", len(marks), count)
	for i, b := range p.batches {
		equal(t, "mark", marks[i], Mark{b.BaseOffset(), b.MaxTimestamp()})
		equal(t, "scanned time", times[b.BaseOffset()], b.MaxTimestamp())
	}
}
