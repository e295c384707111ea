package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

func inspect(t *testing.T, root string) *Inspection {
	t.Helper()
	in, err := Inspect(vfs.ReadOnly, walPath(root))
	must(t, err)
	return in
}

// walkAll returns a log's intact batches and its findings.
func walkAll(t *testing.T, l *StoredLog) (batches []Located, findings []Finding) {
	t.Helper()
	_, err := l.Walk(0, Visitor{
		Batch: func(b Located) error {
			b.Batch = slices.Clone(b.Batch)
			batches = append(batches, b)
			return nil
		},
		Finding: func(f Finding) error {
			findings = append(findings, f)
			return nil
		},
	})
	must(t, err)
	return batches, findings
}

func kinds(findings []Finding) (text string) {
	for _, f := range findings {
		text += fmt.Sprintf("%s:%t ", f.Kind, f.Damage)
	}
	return strings.TrimSpace(text)
}

// contents describes every file below root.
func contents(t *testing.T, root string) string {
	var all strings.Builder
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		all.WriteString(path + string(data))
		return err
	}))
	return all.String()
}

// closedLog returns a log of several segments that was shut down cleanly, and where its batches are.
func closedLog(t *testing.T) (*shard, []Located) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{SegmentBytes: 100 << 10})
	p.add(250, 1000)
	p.commit()
	must(t, s.close())
	batches, findings := walkAll(t, inspect(t, s.root).Log(p.id))
	equal(t, "findings", kinds(findings), "")
	equal(t, "batches", len(batches), 250)
	return s, batches
}

func TestAFlippedBitCostsOnlyItsBatch(t *testing.T) {
	s, all := closedLog(t)
	lastOfSegment := slices.IndexFunc(all, func(b Located) bool { return b.File != all[0].File }) - 1
	for _, victim := range []int{0, 40, lastOfSegment, lastOfSegment + 1, len(all) - 2, len(all) - 1} {
		// The base offset, the length, the magic, the checksum, the last offset, and a value.
		for _, at := range []int{7, 8, 10, 11, 16, 18, 26, 500} {
			b := all[victim]
			flipByte(t, b.File, int(b.Position)+at)
			batches, findings := walkAll(t, inspect(t, s.root).Log(testID(0)))
			flipByte(t, b.File, int(b.Position)+at)

			what := fmt.Sprintf("byte %d of batch %d", at, victim)
			equal(t, what, kinds(findings), "bad_batch:true")
			equal(t, what, findings[0], Finding{BadBatch, true, b.File, b.Position, Offsets{b.BaseOffset(), b.NextOffset()}, findings[0].Text})
			equal(t, what, len(batches), len(all)-1)
		}
	}
}

func TestMissingAndDamagedFilesAreNamed(t *testing.T) {
	for want, harm := range map[string]func(s *shard){
		"missing_data:true": func(s *shard) { must(t, os.Remove(s.files(dataSuffix)[1])) },
		"bad_batch:true":    func(s *shard) { must(t, os.Truncate(s.files(dataSuffix)[2], 5000)) },
		"bad_index:true":    func(s *shard) { flipByte(t, s.files(indexSuffix)[0], 90) },
		"bad_times:false":   func(s *shard) { flipByte(t, s.files(marksSuffix)[0], 9) },
		"bad_manifest:true": func(s *shard) { flipByte(t, filepath.Join(walPath(s.root), manifestName(1)), 30) },
		"":                  func(s *shard) { must(t, os.Remove(s.files(indexSuffix)[0])) },
		"torn_tail:false": func(s *shard) {
			data, err := os.ReadFile(s.files(dataSuffix)[2])
			must(t, err)
			must(t, os.WriteFile(s.files(dataSuffix)[2], append(data, data[:300]...), 0o600))
		},
	} {
		s, _ := closedLog(t)
		harm(s)
		before, in := contents(t, s.root), inspect(t, s.root)
		verdict, err := in.Verify(testID(0), func(int) error { return nil })
		must(t, err)
		equal(t, "findings", kinds(append(in.Findings, verdict.Findings...)), want)
		equal(t, "nothing has changed", contents(t, s.root) == before, true)
	}
}

func TestACompactedSegmentIsCheckedByItsOffsetSums(t *testing.T) {
	s, p, odd := everyOther(t)
	must(t, p.compact())
	must(t, s.close())
	all, findings := walkAll(t, inspect(t, s.root).Log(p.id))
	equal(t, "findings", kinds(findings), "")
	equal(t, "batches", len(all), len(odd))

	b := all[3]
	flipByte(t, b.File, int(b.Position)+500)
	batches, findings := walkAll(t, inspect(t, s.root).Log(p.id))
	equal(t, "lost to a value", findings[0].Lost, Offsets{all[2].NextOffset(), all[4].BaseOffset()})
	equal(t, "batches", len(batches), len(odd)-1)

	data, err := os.ReadFile(b.File)
	must(t, err)
	data[b.Position+500] ^= 0x40
	data[b.Position+7]-- // to an offset that compaction has freed
	must(t, os.WriteFile(b.File, data, 0o600))
	batches, findings = walkAll(t, inspect(t, s.root).Log(p.id))
	equal(t, "findings", kinds(findings), "bad_batch:true")
	equal(t, "the next index entry is where it goes on", batches[0].Position >= indexIntervalBytes, true)
}

func TestBatchesInsideAValueAreNotTakenForTheLogs(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{})
	var forged []byte
	for offset := range int64(3) {
		b := p.newBatch(10, 1)
		b.SetBaseOffset(offset + 1)
		forged = append(forged, b...)
	}
	must(t, p.tryAppend(batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{{Value: forged}})))
	p.add(10, 100)
	must(t, s.close())
	flipByte(t, s.files(dataSuffix)[0], 8)

	batches, _ := walkAll(t, inspect(t, s.root).Log(p.id))
	equal(t, "the real batches follow", slices.EqualFunc(batches, p.batches[1:], func(a Located, b batch.Batch) bool { return bytes.Equal(a.Batch, b) }), true)
}

func TestInspectionSeesWhatRecoveryFindsAfterPowerLoss(t *testing.T) {
	disk := newCrashFS(t)
	s := startOn(t, disk)
	p := s.create(0, Limits{SegmentBytes: 40 << 10})
	for seed := range uint64(12) {
		p.add(15, 700)
		p.commit()
		p.add(8, 700)
		if seed%5 == 4 {
			s.pass(2 * time.Minute)
		}
		after, err := disk.Snapshot().AfterPowerLoss(t.TempDir(), seed)
		must(t, err)
		in := inspect(t, after.Root())
		verdict, err := in.Verify(p.id, func(int) error { return nil })
		must(t, err)
		if found := kinds(append(in.Findings, verdict.Findings...)); strings.Contains(found, "true") {
			t.Fatalf("seed %d: a power cut is taken for damage: %s", seed, found)
		}
		equal(t, "end offset", verdict.Offsets.End, startOn(t, after).reopen(p).EndOffset())
		equal(t, "a start is noticed", in.Overtaken(), true)
	}
}

func TestALogInUseIsCheckedToo(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{SegmentBytes: 20 << 10})
	p.add(60, 1000)
	s.pass(2 * time.Minute)
	s.pass(2 * time.Minute)
	in := inspect(t, s.root)
	equal(t, "in use", in.InUse, true)

	// Retention takes a segment between the listing and the reading.
	p.AdvanceStart(p.segments[1].base, func(err error) { must(t, err) })
	s.pass(time.Minute)
	verdict, err := in.Verify(p.id, func(int) error { return nil })
	must(t, err)
	equal(t, "offsets", verdict.Offsets, Offsets{p.LocalStart(), p.EndOffset()})
	equal(t, "findings", kinds(verdict.Findings), "")
	must(t, s.drive.CheckLog(t.Context(), p.id))

	position := p.active.Size + 80 // beyond the checkpoint
	p.add(2, 30)
	file, err := os.OpenFile(p.active.files.stem+dataSuffix, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte{0, 0}, position)
	must(t, errors.Join(err, file.Close()))
	wantErr(t, s.drive.CheckLog(t.Context(), p.id), ErrCorrupt)
}

func TestFilesThatAreSetAsideOutliveTheirLogAndPowerLoss(t *testing.T) {
	s := startOn(t, newCrashFS(t))
	p := s.create(0, Limits{SegmentBytes: 10 << 10})
	p.add(30, 1000)
	p.commit()
	s.settle()
	must(t, s.drive.SetAside(p.id, p.EndOffset(), 5))
	detached := false
	p.Detach(func() { detached = true })
	s.until(func() bool { return detached })
	must(t, s.drive.RemoveLogs([]ID{p.id}))

	for seed := range uint64(6) {
		logs, err := s.afterPowerLoss(seed).drive.Aside(p.id, 5)
		must(t, err)
		batches, findings := walkAll(t, logs[0])
		equal(t, "batches", len(batches), 30)
		equal(t, "damage", strings.Contains(kinds(findings), "true"), false)
	}
	logs, err := s.drive.Aside(p.id, 6)
	must(t, err)
	equal(t, "logs under another tag", len(logs), 0)
}

func TestADamagedJournalIsLocatedAndSalvaged(t *testing.T) {
	disk := newCrashFS(t)
	s := startOn(t, disk)
	p := s.create(0, Limits{})
	for range 3 {
		p.add(1, 100)
		p.commit()
	}
	after, err := disk.Snapshot().AfterPowerLoss(t.TempDir(), 1)
	must(t, err)
	path := walPath(after.Root())
	_, salvaged, err := SalvageJournals(vfs.OS, path)
	must(t, err)
	equal(t, "an intact journal is salvaged", salvaged, false)
	equal(t, "findings", kinds(inspect(t, after.Root()).Findings), "journalled:false")

	journal := filepath.Join(path, "journal-000000")
	flipByte(t, journal, vfs.BlockBytes+100)
	findings := inspect(t, after.Root()).Findings
	equal(t, "finding", findings[len(findings)-1], Finding{BadJournal, true, journal, vfs.BlockBytes, Offsets{}, "no intact group starts here"})
	_, err = OpenDrive(vfs.OS, path, testCluster, quiet)
	wantErr(t, err, ErrCorrupt)

	_, salvaged, err = SalvageJournals(vfs.OS, path)
	must(t, err)
	equal(t, "salvaged", salvaged, true)
	drive := start(t, vfs.OS, after.Root()).drive
	_, err = drive.OpenLog(p.id, new(digest))
	wantErr(t, err, ErrCorrupt)
	l, err := drive.Stored(p.id, 0)
	must(t, err)
	batches, findings := walkAll(t, l)
	equal(t, "the last batch is kept", bytes.Equal(batches[len(batches)-1].Batch, p.batches[2]), true)
	equal(t, "last finding", findings[len(findings)-1].Kind, UnknownEnd)
}
