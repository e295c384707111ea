package wal

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/compact"
	"github.com/penstock-io/penstock/wal/vfs"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

const keyedValueBytes = 1000

var eager = compact.Policy{MaxLagMs: math.MaxInt64}

func (p *partition) put(key int) {
	p.shard.tb.Helper()
	record := batch.Record{TimestampMs: p.shard.now.UnixMilli(), Key: fmt.Append(nil, key), Value: make([]byte, keyedValueBytes)}
	b := batch.Batch(batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{record}))
	b.SetBaseOffset(p.EndOffset())
	must(p.shard.tb, p.tryAppend(b))
}

// everyOther returns a log of 200 offsets in three sealed segments, of which
// compaction keeps the odd ones.
func everyOther(t *testing.T) (s *shard, p *partition, odd []int64) {
	s = startOn(t, newCrashFS(t))
	p = s.create(0, Limits{SegmentBytes: 80 * (keyedValueBytes + 80)})
	for offset := range 200 {
		if p.put(offset / 2); offset%2 == 1 {
			odd = append(odd, int64(offset))
		}
	}
	p.roll()
	s.pass(time.Second)
	return s, p, odd
}

// startCompaction returns a function that waits for the result.
func (p *partition) startCompaction(compactor *Compactor) (wait func() error) {
	var err error
	done := false
	p.Compact(compactor, func() (compact.Facts, bool) {
		return compact.Facts{Policy: eager, NowMs: p.shard.now.UnixMilli(), StableOffset: p.EndOffset()}, true
	}, func(compactErr error) { err, done = compactErr, true })
	return func() error {
		p.shard.until(func() bool { return done })
		return err
	}
}

func (p *partition) compact() error { return p.startCompaction(NewCompactor(1, 1<<20))() }

// wantOffsets fetches the log a batch at a time, and compares each with the model.
func (p *partition) wantOffsets(want []int64, model []batch.Batch) {
	p.shard.tb.Helper()
	var got []int64
	for offset := p.StartOffset(); offset < p.EndOffset(); {
		var data []byte
		data, offset = p.fetch(offset, noLimit, 1)
		if b := batch.Batch(data); b.Count() > 0 {
			equal(p.shard.tb, "the batch is as it was", bytes.Equal(b, model[b.BaseOffset()]), true)
			got = append(got, b.BaseOffset())
		}
	}
	equal(p.shard.tb, "offsets", fmt.Sprint(got), fmt.Sprint(want))
}

func TestCompactionShrinksThenMergesAndSurvivesARestart(t *testing.T) {
	s, p, odd := everyOther(t)
	equal(t, "due", p.CompactionDue(eager, noLimit, 0), true)
	before := p.Size()
	must(t, p.compact())
	p.wantOffsets(odd, p.batches)
	equal(t, "size", p.Size(), before/2)
	equal(t, "due again", p.CompactionDue(eager, noLimit, 0), false)
	equal(t, "data files", len(s.files(dataSuffix)), 3)
	must(t, p.compact())
	equal(t, "data files after merging", len(s.files(dataSuffix)), 2)

	files := s.files("")
	must(t, p.compact())
	equal(t, "a pass with nothing to do keeps the files", slices.Equal(s.files(""), files), true)

	again := s.restart().open(p.id, p.limits)
	equal(t, "cleaned offset", again.CleanedOffset(), 200)
	equal(t, "state", again.state, digest{sum: p.state.sum})
	again.put(0)
	again.wantOffsets(append(odd, 200), append(p.batches, again.batches...))
}

func TestCompactedLogRecoversWithoutItsLaterFiles(t *testing.T) {
	for name, lost := range map[string]func([]string) []string{
		"the active segment's index": func(indexes []string) []string { return indexes[3:] },
		"the compacted indexes":      func(indexes []string) []string { return indexes[:3] },
	} {
		t.Run(name, func(t *testing.T) {
			s, p, odd := everyOther(t)
			must(t, errors.Join(p.compact(), s.close()))
			for _, path := range lost(s.files(indexSuffix)) {
				must(t, os.Remove(path))
			}
			s = start(t, s.fs, s.root)
			again := s.open(p.id, p.limits)
			equal(t, "state", again.state.sum, p.state.sum)
			again.put(0)
			s.restart().open(p.id, p.limits).wantOffsets(append(odd, 200), append(p.batches, again.batches...))
		})
	}
}

func TestMissingCompactedSegmentIsDamage(t *testing.T) {
	for i := range 3 {
		s, p, _ := everyOther(t)
		must(t, errors.Join(p.compact(), s.close()))
		must(t, os.Remove(s.files(dataSuffix)[i]))
		_, err := start(t, s.fs, s.root).drive.OpenLog(p.id, new(digest))
		wantErr(t, err, ErrCorrupt)
	}
}

func TestOffsetThatSlipsIntoAGapIsDamage(t *testing.T) {
	s, p, _ := everyOther(t)
	must(t, p.compact())
	path := s.files(dataSuffix)[0]
	intact, err := os.ReadFile(path)
	must(t, err)
	for position := 0; position < len(intact); position += batch.Batch(intact[position:]).Size() {
		damaged := slices.Clone(intact)
		damaged[position+7] ^= 1
		must(t, os.WriteFile(path, damaged, 0o600))
		v := p.View(noLimit)
		wantErr(t, v.Scan(0, func(b batch.Batch) error {
			equal(t, "a visited offset is odd", b.BaseOffset()%2, 1)
			return nil
		}), ErrCorrupt)
		v.Close()
	}
}

func TestRangesAndViewsOutliveCompaction(t *testing.T) {
	s, p, _ := everyOther(t)
	r, err := p.Read(0, noLimit, 1)
	must(t, err)
	defer r.Pin.Release()
	v := p.View(noLimit)
	must(t, p.compact())
	equal(t, "the range is intact", bytes.Equal(r.Bytes, p.batches[0]), true)
	scanned := 0
	must(t, v.Scan(0, func(batch.Batch) error {
		scanned++
		return nil
	}))
	equal(t, "batches in the view", scanned, 200)
	v.Close()
	s.until(func() bool { return len(s.files(dataSuffix)) == 3 })
}

func TestCompactionGivesUpCleanlyWhereverTheDiskFills(t *testing.T) {
	s, p, odd := everyOther(t)
	fs := s.fs.(*crashfs.FS)
	files, room := s.files(""), int64(0)
	for ; ; room += 2 << 10 {
		fs.SetCapacity(fs.UsedBytes() + room)
		err := p.compact()
		if p.CleanedOffset() > 0 {
			break
		}
		wantErr(t, err, ErrNoSpace)
		equal(t, "the files are as they were", slices.Equal(s.files(""), files), true)
	}
	equal(t, "it needed room", room > 0, true)
	fs.SetCapacity(crashfs.Unlimited)
	must(t, errors.Join(p.compact(), p.failure))
	p.wantOffsets(odd, p.batches)
}

func TestCompactionLeavesRetentionTimesAlone(t *testing.T) {
	s, p, _ := everyOther(t)
	written := p.batches[0].MaxTimestamp()
	s.pass(time.Hour)
	must(t, p.compact())
	p = s.restart().open(p.id, p.limits)
	for _, c := range []struct{ nowMs, start int64 }{{written + 500, 0}, {written + 501, 200}} {
		p.Retain(Retention{Ms: 500, Bytes: -1}, c.nowMs, noLimit, nil)
		p.shard.pass(time.Second)
		equal(t, "start", p.StartOffset(), c.start)
	}
}

func TestMaxLagRollsAnIdleLog(t *testing.T) {
	s := startOn(t, newCrashFS(t))
	p := s.create(0, Limits{})
	p.put(0)
	p.put(0)
	policy, written := compact.Policy{MaxLagMs: 1000, MinDirtyRatio: 1}, s.now.UnixMilli()
	for _, lagMs := range []int64{1000, 1001} {
		equal(t, "due before a checkpoint", p.CompactionDue(policy, noLimit, written+lagMs), false)
		s.pass(time.Second)
		equal(t, "due", p.CompactionDue(policy, noLimit, written+lagMs), lagMs > 1000)
	}
	must(t, p.compact())
	p.wantOffsets([]int64{1}, p.batches)
}

func TestDetachAndCloseCutACompactionShort(t *testing.T) {
	for name, stop := range map[string]func(*partition){
		"detach": func(p *partition) { p.Detach(func() {}) },
		"close":  func(p *partition) { p.writer.Close(func(error) {}) },
	} {
		t.Run(name, func(t *testing.T) {
			s, p, _ := everyOther(t)
			files, compactor := s.files(dataSuffix), NewCompactor(1, 1<<20)
			stall := s.fs.(*crashfs.FS).Stall(crashfs.Reads, s.root)
			wait := p.startCompaction(compactor)
			s.until(func() bool { return p.compaction.holding })
			<-stall.Reached()

			waiting := s.create(1, Limits{})
			waitForTurn := waiting.startCompaction(compactor)
			stop(waiting)
			must(t, waitForTurn())
			stop(p)
			stall.Release()
			s.writer.Close(func(error) { s.closed = true })
			must(t, wait())
			s.until(func() bool { return s.closed && s.running == 0 })
			must(t, s.drive.Close())
			equal(t, "the files are as they were", slices.Equal(s.files(dataSuffix), files), true)
			equal(t, "running compactions", len(compactor.running), 0)
		})
	}
}

func TestLargeSegmentThatChangesLate(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{})
	const distinct = 2 * syncPieceBytes / keyedValueBytes
	var want []int64
	for key := range distinct {
		if p.put(key); key != distinct*2/3 {
			want = append(want, int64(key))
		}
		s.now = s.now.Add(time.Second)
	}
	p.put(distinct * 2 / 3)
	p.roll()
	s.pass(time.Second)
	must(t, p.compact())

	again := s.restart().open(p.id, p.limits)
	again.wantOffsets(append(want, distinct), p.batches)
	v := again.View(noLimit)
	defer v.Close()
	times := again.ingestionTimes()
	for _, offset := range []int64{0, distinct / 2, distinct - 1} {
		ms := times[offset]
		equal(t, "ingestion time", ms, p.batches[offset].MaxTimestamp())
		found, _, err := v.FindTime(ms)
		must(t, err)
		equal(t, "offset by time", found.Offset, offset)
	}
}
