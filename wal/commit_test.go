package wal

import (
	"errors"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/wal/vfs"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

func TestOneWriteCommitsManyLogs(t *testing.T) {
	fs := newCrashFS(t)
	s := startOn(t, fs)
	var partitions []*partition
	for i := range 50 {
		partitions = append(partitions, s.create(i, Limits{}))
	}
	before := fs.SyncPoints()
	for _, p := range partitions {
		p.add(1, 1000)
		p.RequestCommit()
	}
	s.settle()
	equal(t, "sync points", fs.SyncPoints()-before, 1)

	recovered := s.afterPowerLoss(crashfs.LoseAll)
	equal(t, "clean", recovered.drive.wasClean, false)
	for _, p := range partitions {
		equal(t, "safe offset", p.SafeOffset(), p.EndOffset())
		recovered.reopen(p)
	}
}

func TestUnrequestedBytesAreCommittedAfterASecond(t *testing.T) {
	s := startOn(t, newCrashFS(t))
	var partitions []*partition
	for i := range 12 {
		partitions = append(partitions, s.create(i, Limits{}))
		partitions[i].add(i+1, 15_000)
	}
	equal(t, "deadline", s.writer.Turn(s.now), s.now.Add(time.Second))
	s.pass(time.Second - time.Millisecond)
	equal(t, "safe offset before the sweep", partitions[0].SafeOffset(), 0)
	s.pass(time.Millisecond)
	recovered := s.afterPowerLoss(crashfs.LoseAll)
	for _, p := range partitions {
		equal(t, "safe offset", p.SafeOffset(), p.EndOffset())
		recovered.reopen(p)
	}
}

func TestBulkIsWrittenOnce(t *testing.T) {
	fs := newCrashFS(t)
	s := startOn(t, fs)
	p := s.create(0, Limits{SegmentBytes: 3 << 20})
	for range 8 {
		p.add(2, 512<<10)
		p.commit()
	}
	s.settle()
	journals, err := filepath.Glob(filepath.Join(walPath(s.root), "journal-*"))
	must(t, err)
	equal(t, "journal files", len(journals), 1)
	s.afterPowerLoss(crashfs.LoseAll).reopen(p)
}

func TestSlowSyncHoldsUpOnlyItsOwnLog(t *testing.T) {
	fs := newCrashFS(t)
	s := startOn(t, fs)
	bulk, small := s.create(0, Limits{}), s.create(1, Limits{})
	bulk.add(1, 1<<20)
	stall := fs.Stall(crashfs.Syncs, s.files(dataSuffix)[0])
	defer stall.Release()
	for second := range 4 {
		s.writer.Turn(s.now)
		equal(t, "behind", s.writer.Behind(), second == 3)
		small.add(1, 100)
		small.commit()
		s.now = s.now.Add(time.Second)
	}
	<-stall.Reached()
	equal(t, "safe offset of the stalled log", bulk.SafeOffset(), 0)
	stall.Release()
	s.settle()
	equal(t, "safe offset", bulk.SafeOffset(), bulk.EndOffset())
	equal(t, "behind", s.writer.Behind(), false)
}

// noQueueFS is a system that refuses asynchronous writes.
type noQueueFS struct{ vfs.FS }

func (noQueueFS) NewQueue(int) (vfs.Queue, error) { return nil, syscall.ENOSYS }

func TestCommitsWithoutAsynchronousWrites(t *testing.T) {
	fs := newCrashFS(t)
	s := start(t, noQueueFS{fs}, fs.Root())
	p := s.create(0, Limits{})
	for range 30 {
		p.add(1, 50_000)
		p.commit()
	}
	s.fs = fs
	s.afterPowerLoss(crashfs.LoseAll).reopen(p)
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{})
	b := p.newBatch(200, 0)
	safe := func() bool { return p.SafeOffset() == p.EndOffset() }
	allocations := testing.AllocsPerRun(200, func() {
		offset := p.EndOffset()
		b.SetBaseOffset(offset)
		must(t, p.Append(b, 0))
		p.RequestCommit()
		for s.writer.Turn(s.now); !safe(); s.writer.Turn(s.now) {
			if len(s.finished) > 0 {
				s.running--
				(<-s.finished)()
			}
			_, _, _ = syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) // cannot fail
		}
		r, err := p.Read(offset, noLimit, 1<<20)
		must(t, err)
		r.Pin.Release()
	})
	equal(t, "allocations for an append, a commit and a read", allocations, 0)
}

// fill appends and commits until the disk is full.
func (p *partition) fill() {
	for {
		b := p.newBatch(3000, p.shard.now.UnixMilli())
		if err := p.tryAppend(b); err != nil {
			wantErr(p.shard.tb, err, ErrNoSpace)
			wantErr(p.shard.tb, err, kerr.KafkaStorageError)
			return
		}
		p.commit()
	}
}

func TestFullDiskKeepsCommittingReadingAndExpiring(t *testing.T) {
	fs := newCrashFS(t)
	s := startOn(t, fs)
	p := s.create(0, Limits{SegmentBytes: 256 << 10})
	fs.SetCapacity(fs.UsedBytes() + 1000<<10) // too little for a second journal file
	p.fill()
	p.verify()
	s.afterPowerLoss(crashfs.LoseAll).reopen(p)

	fs.SetCapacity(0)
	s = s.restart()
	p = s.reopen(p)
	wantErr(t, p.tryAppend(p.newBatch(3000, 0)), ErrNoSpace)

	full := fs.UsedBytes()
	p.Retain(Retention{Ms: -1, Bytes: 300 << 10}, 0, noLimit, nil)
	s.pass(checkpointPause)
	fs.SetCapacity(full)
	p.add(50, 3000)
	p.commit()
	must(t, p.failure)
	p.verify()
}

func TestCommitsWithoutAnyJournalFile(t *testing.T) {
	fs := newCrashFS(t)
	fs.SetCapacity(512 << 10)
	s := startOn(t, fs)
	p := s.create(0, Limits{})
	p.fill()
	s.afterPowerLoss(crashfs.LoseAll).reopen(p)
	fs.SetCapacity(crashfs.Unlimited)
	for range 5 {
		p.add(1, 100)
		p.commit()
	}
	s.afterPowerLoss(crashfs.LoseAll).reopen(p)
}

func TestFailedSyncEndsTheDriveForGood(t *testing.T) {
	for name, valueBytes := range map[string]int{"journal": 100, "in place": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			fs := newCrashFS(t)
			s := startOn(t, fs)
			p, idle := s.create(0, Limits{}), s.create(1, Limits{})
			p.add(1, 100)
			p.commit()
			safe := p.SafeOffset()

			repair := fs.Fail(crashfs.Syncs, s.root)
			p.add(1, valueBytes)
			p.RequestCommit()
			s.until(func() bool { return p.failure != nil && idle.failure != nil })
			repair()

			for _, err := range []error{p.failure, idle.failure, s.drive.Err(), idle.tryAppend(idle.newBatch(1, 0)), s.close()} {
				wantErr(t, err, syscall.EIO)
				equal(t, "taken for a shortage", errors.Is(err, ErrNoSpace), false)
			}
			equal(t, "safe offset", p.SafeOffset(), safe)
			recovered := s.afterPowerLoss(crashfs.LoseAll)
			equal(t, "clean", recovered.drive.wasClean, false)
			recovered.reopen(p)
		})
	}
}

func TestPagesAreZeroedAheadInRunsThatFollowTheLogsSpeed(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{})
	p.add(1, 100)
	equal(t, "zeroed bytes of a slow log", p.active.zeroed, vfs.BlockBytes)
	for range 40 {
		p.add(1, pwriteBytes)
		p.add(3, 30_000)
	}
	if ahead := p.active.zeroed - p.active.Size; ahead < 0 || ahead >= maxZeroedBytes {
		t.Errorf("%d bytes are zeroed ahead", ahead)
	}
	if zeroed := p.active.zeroed; zeroed%maxZeroedBytes != 0 && zeroed != p.active.reserved {
		t.Errorf("a busy log is zeroed up to %d", zeroed)
	}
	p.verify()
}

func TestACheckpointReachesMoreLogsThanFitInATurn(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	ids := make([]ID, flushesPerTurn+10)
	for i := range ids {
		ids[i] = testID(i)
	}
	must(t, s.drive.CreateLogs(ids))
	var partitions []*partition
	for _, id := range ids {
		p := s.open(id, Limits{})
		p.add(1, 100)
		partitions = append(partitions, p)
	}
	s.pass(checkpointInterval)
	for _, p := range partitions {
		equal(t, "checkpointed offset", p.checkpointed.offset, p.EndOffset())
	}
}
