package wal

import (
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// prunedLog returns fourSegments without those below offset, and the spans of all four.
func prunedLog(t *testing.T, offset int64) (s *shard, p *partition, spans []Span) {
	s, p, _ = fourSegments(t)
	for _, segment := range p.segments {
		spans = append(spans, segment.span())
	}
	p.Seal()
	p.Prune(offset)
	s.pass(checkpointPause)
	return s, p, spans
}

func TestPruneMovesOnlyTheLocalStart(t *testing.T) {
	for _, offset := range []int64{1, 3, 4} {
		s, p, spans := prunedLog(t, offset)
		for _, p := range []*partition{p, s.afterPowerLoss(crashfs.LoseAll).reopen(p)} {
			equal(t, "start", p.StartOffset(), 0)
			equal(t, "local start", p.LocalStart(), offset)
			equal(t, "data files", len(p.shard.files(dataSuffix)), int(4-offset))
			equal(t, "bytes from the start", p.BytesFrom(0), (4-offset)*spans[0].Bytes)
			equal(t, "bytes from the last", p.BytesFrom(3), min(4-offset, 1)*spans[0].Bytes)
			equal(t, "bytes from the end", p.BytesFrom(4), 0)
			_, err := p.Read(offset-1, noLimit, 1)
			wantErr(t, err, ErrPruned)
			equal(t, "out of range", errors.Is(err, kerr.OffsetOutOfRange), false)
			wantErr(t, p.warm(0, 1), ErrPruned)
			must(t, p.failure)
		}
	}
}

func TestPruneSparesWhatIsNotSealedYet(t *testing.T) {
	s, p, _ := fourSegments(t)
	p.Prune(noLimit)
	p.add(3, 100)
	s.pass(checkpointPause)
	equal(t, "local start", p.LocalStart(), 3)
}

func TestPruneWaitsForASnapshot(t *testing.T) {
	s, p, _ := fourSegments(t)
	s.pass(checkpointPause)
	fs := s.fs.(*crashfs.FS)
	fs.SetCapacity(0)
	p.Seal()
	p.Prune(4)
	s.pass(checkpointPause)
	equal(t, "local start on a full disk", p.LocalStart(), 3)
	s.afterPowerLoss(crashfs.LoseAll).reopen(p)

	fs.SetCapacity(crashfs.Unlimited)
	s.pass(checkpointPause)
	equal(t, "local start", p.LocalStart(), 4)
	s.afterPowerLoss(crashfs.LoseAll).reopen(p)
}

func TestPrunedLogWithoutASnapshotIsDamaged(t *testing.T) {
	s, p, _ := prunedLog(t, 2)
	must(t, s.close())
	removeAll(t, s.files(indexSuffix)...)
	_, err := start(t, s.fs, s.root).drive.OpenLog(p.id, new(digest))
	wantErr(t, err, ErrCorrupt)
}

func TestHoldKeepsSegmentsBelowTheStart(t *testing.T) {
	s, p, spans := prunedLog(t, 0)
	p.Hold(1)
	p.Prune(2)
	p.Retain(Retention{Ms: -1, Bytes: 0}, 0, 3, spans)
	s.pass(checkpointPause)

	s = s.restart()
	log, err := s.drive.OpenLog(p.id, new(digest))
	must(t, err)
	log.Hold(1)
	s.writer.Attach(log, p)
	s.pass(checkpointPause)
	equal(t, "start", log.StartOffset(), 3)
	equal(t, "local start", log.LocalStart(), 3)
	shelf := log.Shelf()
	equal(t, "first held batch", scannedOffsets(t, shelf.Segments[0], 0)[0], 1)
	shelf.Close()

	for _, c := range []struct {
		hold  int64
		files int
	}{{1, 3}, {2, 2}, {NoHold, 1}} {
		log.Hold(c.hold)
		s.settle()
		equal(t, "data files", len(s.files(dataSuffix)), c.files)
	}
}

func TestCompactionStopsAtTheHold(t *testing.T) {
	_, p, odd := everyOther(t)
	p.Hold(0)
	equal(t, "due", p.CompactionDue(eager, noLimit, 0), false)
	first := p.segments[0].EndOffset
	p.Hold(first + 1)
	must(t, p.compact())
	equal(t, "cleaned offset", p.CleanedOffset(), first)

	p.Hold(NoHold)
	wait := p.startCompaction(NewCompactor(1, 1<<20))
	p.shard.until(func() bool { return p.compaction.holding })
	p.Hold(0)
	must(t, wait())
	equal(t, "cleaned offset after a hold came down", p.CleanedOffset(), first)

	p.Hold(NoHold)
	must(t, p.compact())
	p.wantOffsets(odd, p.batches)
}

func TestPruningEndsCompaction(t *testing.T) {
	s, p, _ := everyOther(t)
	first := p.segments[0].EndOffset
	wait := p.startCompaction(NewCompactor(1, 1<<20))
	s.until(func() bool { return p.compaction.holding })
	p.Prune(first)
	must(t, wait())
	equal(t, "local start", p.LocalStart(), first)
	equal(t, "due", p.CompactionDue(eager, noLimit, 0), false)
	must(t, p.compact())
	equal(t, "cleaned offset", p.CleanedOffset(), 0)
	p.verify()
}

func TestSegmentThatCompactionReplacedIsNotPruned(t *testing.T) {
	s, p, odd := everyOther(t)
	stall := s.fs.(*crashfs.FS).Stall(crashfs.Writes, filepath.Join(walPath(s.root), segmentDirName))
	wait := p.startCompaction(NewCompactor(1, 1<<20))
	s.until(func() bool { return p.compaction.holding && len(p.compaction.pending) == 2 })
	p.Prune(200)
	stall.Release()
	must(t, wait())
	p.wantOffsets(odd, p.batches)
}

func TestRetentionReachesOtherTiers(t *testing.T) {
	_, _, all := prunedLog(t, 0)
	size := all[0].Bytes
	merged := []Span{{0, 3, 3 * size, 9000}}
	byAge, everything := Retention{Ms: 500, Bytes: -1}, Retention{Ms: -1, Bytes: 0}
	for name, c := range map[string]struct {
		retention                      Retention
		older                          []Span
		from, nowMs, start, localStart int64
	}{
		"only a remote span":           {byAge, all[:2], 0, 2500, 1, 2},
		"remote and local":             {byAge, all[:2], 0, 9501, 4, 4},
		"remote bytes count":           {Retention{Ms: -1, Bytes: 3 * size}, all[:2], 0, 0, 1, 2},
		"copies count once":            {Retention{Ms: -1, Bytes: 3*size + 1}, all, 0, 0, 0, 2},
		"nothing below the start":      {Retention{Ms: -1, Bytes: 2*size + 1}, all, 1, 0, 1, 2},
		"a straddling span is young":   {byAge, merged, 0, 9000, 0, 2},
		"a straddling span goes whole": {Retention{Ms: -1, Bytes: size}, merged, 0, 0, 3, 3},
		"and counts once":              {Retention{Ms: -1, Bytes: size + 1}, merged, 0, 0, 0, 2},
		"the store is not known":       {everything, nil, 0, 0, 0, 2},
		"a hole at the start":          {everything, all[1:], 0, 0, 0, 2},
		"a hole at the end":            {everything, all[:1], 0, 0, 0, 2},
		"nothing is pruned":            {Retention{Ms: -1, Bytes: size}, merged, 2, 0, 3, 3},
	} {
		t.Run(name, func(t *testing.T) {
			s, p, _ := prunedLog(t, 2)
			p.advanceStart(c.from)
			p.Retain(c.retention, c.nowMs, noLimit, c.older)
			s.pass(checkpointPause)
			for _, p := range []*partition{p, s.afterPowerLoss(crashfs.LoseAll).reopen(p)} {
				equal(t, "start", p.StartOffset(), c.start)
				equal(t, "local start", p.LocalStart(), c.localStart)
			}
		})
	}
}

func TestRetentionLeavesWhatIsNotSafe(t *testing.T) {
	s, p, _ := fourSegments(t)
	p.Retain(Retention{Ms: -1, Bytes: 0}, 0, noLimit, nil)
	s.pass(checkpointPause)
	equal(t, "start", p.StartOffset(), 0)
}

// adoptedHistory returns a log whose count batches are all remote, and their spans.
func adoptedHistory(tb testing.TB, count int64) (*partition, []Span) {
	s := startOn(tb, newCrashFS(tb))
	must(tb, s.drive.AdoptLogs(map[ID]Origin{testID(0): {EndOffset: count}}))
	spans := make([]Span, count)
	for i := range count {
		spans[i] = Span{BaseOffset: i, EndOffset: i + 1, Bytes: 1000, NewestMs: i}
	}
	return s.open(testID(0), Limits{}), spans
}

func TestIdleRetentionDoesNotAllocate(t *testing.T) {
	p, spans := adoptedHistory(t, 20_000)
	equal(t, "allocations", testing.AllocsPerRun(10, func() { p.Retain(Retention{Ms: 1000, Bytes: 1 << 40}, 0, noLimit, spans) }), 0)
}

func BenchmarkIdleRetention(b *testing.B) {
	p, spans := adoptedHistory(b, 20_000)
	for name, bytes := range map[string]int64{"by age": -1, "by size": 1 << 40} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				p.Retain(Retention{Ms: 1000, Bytes: bytes}, 0, noLimit, spans)
			}
		})
	}
}

// Version 1 has the same layout, but there retention moved only the first segment.
func TestManifestOfVersion1StartsAtItsFirstSegment(t *testing.T) {
	for floor, want := range []int64{2, 2, 2, 3} {
		s, p, _ := prunedLog(t, 2)
		must(t, s.close())
		s.drive.manifest.catalog.logs[p.id].Floor = int64(floor)
		old := s.drive.manifest.catalog.encode()
		le.PutUint32(old[8:], 1)
		le.PutUint32(old, crc32.Checksum(old[4:], castagnoli))
		for _, name := range []string{"manifest-0", "manifest-1"} {
			must(t, os.WriteFile(filepath.Join(walPath(s.root), name), old, 0o600))
		}
		s = start(t, s.fs, s.root)
		equal(t, "start", s.open(p.id, p.limits).StartOffset(), want)
		equal(t, "start after a restart", s.restart().open(p.id, p.limits).StartOffset(), want)
	}
}
