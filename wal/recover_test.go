package wal

import (
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

func TestRepeatedPowerLossKeepsWhatWasSafe(t *testing.T) {
	s := startOn(t, newCrashFS(t))
	partitions := []*partition{s.create(0, Limits{SegmentBytes: 64 << 10}), s.create(1, Limits{}), s.create(2, Limits{SegmentBytes: 500})}
	for seed := range uint64(12) {
		s.random = rand.New(rand.NewPCG(seed, 0))
		for range 15 {
			p := partitions[s.random.IntN(len(partitions))]
			switch p.add(1+s.random.IntN(3), s.random.IntN(1<<(6+s.random.IntN(12)))); s.random.IntN(6) {
			case 0, 1:
				p.commit()
			case 2:
				p.RequestCommit()
				s.now = s.now.Add(time.Second)
				s.writer.Turn(s.now)
			case 3:
				p.Retain(Retention{Ms: -1, Bytes: 100 << 10}, 0, p.SafeOffset(), nil)
			}
		}
		old := s
		s = old.afterPowerLoss(seed)
		for i, p := range partitions {
			partitions[i] = s.reopen(p)
		}
		must(t, old.close())
	}
}

func TestKillKeepsEveryAppend(t *testing.T) {
	fs := newCrashFS(t)
	s := startOn(t, fs)
	p := s.create(0, Limits{SegmentBytes: 10_000})
	p.add(30, 1000)
	killed, err := fs.Snapshot().AfterKill(t.TempDir())
	must(t, err)
	s = startOn(t, killed)
	recovered := s.reopen(p)
	equal(t, "safe offset", recovered.SafeOffset(), p.EndOffset())
	s.afterPowerLoss(crashfs.LoseAll).reopen(recovered)
}

func TestRestartReadsOnlyBeyondTheIndex(t *testing.T) {
	s := startOn(t, newCrashFS(t))
	equal(t, "a new drive is clean", s.drive.wasClean, true)
	p := s.create(0, Limits{SegmentBytes: 100 << 10})
	p.add(250, 1000)
	s.settle()
	p.add(7, 1000)
	p.commit()
	equal(t, "batches read after power loss", s.afterPowerLoss(crashfs.LoseAll).reopen(p).state.applied, 7)

	s = s.restart()
	equal(t, "clean", s.drive.wasClean, true)
	equal(t, "batches read after a clean shutdown", s.reopen(p).state.applied, 0)
}

func TestDriveStaysUncleanUntilEveryLogIsRecovered(t *testing.T) {
	s := startOn(t, newCrashFS(t))
	p := s.create(0, Limits{})
	p.add(1, 100)
	s = s.afterPowerLoss(1).restart()
	equal(t, "clean", s.drive.wasClean, false)
	s.reopen(p)
	equal(t, "clean", s.restart().drive.wasClean, true)
}

// storedLog returns a closed shard whose one log has three segments.
func storedLog(t *testing.T) (*shard, *partition) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{SegmentBytes: 100 << 10})
	p.add(250, 1000)
	must(t, s.close())
	return s, p
}

func removeAll(t *testing.T, paths ...string) {
	for _, path := range paths {
		must(t, os.Remove(path))
	}
}

func TestLossBelowTheDurableOffsetIsCorruption(t *testing.T) {
	removeSegment := func(index int) func(*testing.T, *shard) {
		return func(t *testing.T, s *shard) {
			removeAll(t, s.files(dataSuffix)[index], s.files(indexSuffix)[index], s.files(marksSuffix)[index])
		}
	}
	for name, damage := range map[string]func(*testing.T, *shard){
		"first segment gone":  removeSegment(0),
		"middle segment gone": removeSegment(1),
		"last segment gone":   removeSegment(2),
		"all files gone":      func(t *testing.T, s *shard) { removeAll(t, s.files("")...) },
		"sealed data gone":    func(t *testing.T, s *shard) { removeAll(t, s.files(dataSuffix)[1]) },
		"sealed data short":   func(t *testing.T, s *shard) { must(t, os.Truncate(s.files(dataSuffix)[0], 5000)) },
		"active data short":   func(t *testing.T, s *shard) { must(t, os.Truncate(s.files(dataSuffix)[2], 5000)) },
		"flipped bit, no index": func(t *testing.T, s *shard) {
			removeAll(t, s.files(indexSuffix)...)
			flipByte(t, s.files(dataSuffix)[1], 5000)
		},
		"flipped offset, no index": func(t *testing.T, s *shard) {
			removeAll(t, s.files(indexSuffix)[2])
			flipByte(t, s.files(dataSuffix)[2], 4)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := storedLog(t)
			damage(t, s)
			before := fileSizes(t, s.files(dataSuffix))
			s = start(t, vfs.OS, s.root)
			_, err := s.drive.OpenLog(p.id, &digest{})
			wantErr(t, err, ErrCorrupt)
			equal(t, "the data is left alone", slices.Equal(fileSizes(t, s.files(dataSuffix)), before), true)
			must(t, s.drive.Err())
		})
	}
}

func fileSizes(t *testing.T, paths []string) (sizes []int64) {
	for _, path := range paths {
		info, err := os.Stat(path)
		must(t, err)
		sizes = append(sizes, info.Size())
	}
	return sizes
}

func TestDamageUnderAnIndexShowsWhenItIsRead(t *testing.T) {
	for _, position := range []int{4, 5000} { // in a base offset, and under a checksum
		s, p := storedLog(t)
		flipByte(t, s.files(dataSuffix)[0], position)
		s = start(t, vfs.OS, s.root)
		p = s.open(p.id, p.limits)
		v := p.View(noLimit)
		wantErr(t, v.Scan(0, func(batch.Batch) error { return nil }), ErrCorrupt)
		v.Close()
		_, err := p.Read(0, noLimit, 1<<20)
		wantErr(t, err, ErrCold)
		wantErr(t, p.warm(0, 1<<20), ErrCorrupt)
		wantErr(t, p.failure, ErrCorrupt)
	}
}

func TestIndexesAreRebuilt(t *testing.T) {
	for name, damage := range map[string]func(*testing.T, []string){
		"all gone":       func(t *testing.T, indexes []string) { removeAll(t, indexes...) },
		"first gone":     func(t *testing.T, indexes []string) { removeAll(t, indexes[0]) },
		"sealed summary": func(t *testing.T, indexes []string) { flipByte(t, indexes[1], 20) },
		"sealed entries": func(t *testing.T, indexes []string) { flipByte(t, indexes[1], 100) },
		"active entries": func(t *testing.T, indexes []string) { flipByte(t, indexes[2], 100) },
	} {
		t.Run(name, func(t *testing.T) {
			s, p := storedLog(t)
			damage(t, s.files(indexSuffix))
			s = start(t, vfs.OS, s.root)
			s.reopen(p)
			s = s.restart()
			equal(t, "indexes", len(s.files(indexSuffix)), 3)
			equal(t, "batches read", s.reopen(p).state.applied, 0)
		})
	}
}

func TestBatchesBehindTheCutNeverReturn(t *testing.T) {
	s := startOn(t, newCrashFS(t))
	p := s.create(0, Limits{})
	for range 3 {
		must(t, p.tryAppend(p.newBatch(100, 0)))
	}
	flipByte(t, s.files(dataSuffix)[0], len(p.batches[0])+100)
	killed, err := s.fs.(*crashfs.FS).Snapshot().AfterKill(t.TempDir())
	must(t, err)

	s = startOn(t, killed)
	p = s.reopen(p)
	equal(t, "end offset", p.EndOffset(), 1)
	must(t, p.tryAppend(p.newBatch(100, 0))) // ends just where the old third batch began
	p.commit()
	equal(t, "end offset", s.afterPowerLoss(crashfs.LoseAll).reopen(p).EndOffset(), 2)
}

func TestIngestionTimesSurvive(t *testing.T) {
	s := startOn(t, newCrashFS(t))
	p := s.create(0, Limits{SegmentBytes: 20_000})
	var want []int64
	for i := range 60 {
		want = append(want, s.now.Truncate(time.Second).UnixMilli())
		p.add(1, 1000)
		if i%9 == 0 {
			p.add(1, 2*inPlaceBytes)
			want = append(want, want[len(want)-1])
		}
		p.commit()
		s.pass(400 * time.Millisecond)
	}
	check := func(p *partition) {
		p.Seal()
		p.shard.pass(checkpointPause)
		got := p.ingestionTimes()
		for i, b := range p.batches {
			equal(t, "ingestion time", got[b.BaseOffset()], want[i])
		}
	}
	check(s.afterPowerLoss(crashfs.LoseAll).reopen(p))
	s.pass(checkpointInterval)
	equal(t, "marks in memory", len(p.active.marks), 0)
	check(s.restart().reopen(p))
}

func TestOpenDriveRefuses(t *testing.T) {
	s, p := storedLog(t)
	open := func(clusterID string) error {
		d, err := OpenDrive(vfs.OS, walPath(s.root), clusterID, quiet)
		if err == nil {
			err = d.Close()
		}
		return err
	}
	manifests := []string{filepath.Join(walPath(s.root), "manifest-0"), filepath.Join(walPath(s.root), "manifest-1")}
	wantErr(t, open("another-cluster"), ErrWrongCluster)

	for _, path := range manifests { // one damaged copy is mended
		flipByte(t, path, 30)
		s = start(t, vfs.OS, s.root)
		wantErr(t, open(testCluster), ErrLocked)
		s.reopen(p)
		_, err := s.drive.OpenLog(testID(99), &digest{})
		wantErr(t, err, ErrCorrupt)
		must(t, s.close())
	}

	newer := appendFrame(nil, manifestMagic, nil)
	le.PutUint32(newer[8:], manifestVersion+1)
	le.PutUint32(newer, crc32.Checksum(newer[4:], castagnoli))
	must(t, os.WriteFile(manifests[0], newer, 0o600))
	wantErr(t, open(testCluster), ErrNewerFormat)

	removeAll(t, manifests...)
	wantErr(t, open(testCluster), ErrCorrupt)
}
