package wal

import (
	"slices"
	"testing"

	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

func TestAdoptLogsIsAllOrNothing(t *testing.T) {
	s, old, _ := fourSegments(t)
	old.commit()
	s = s.afterPowerLoss(crashfs.LoseAll)
	state := digest{sum: 77}
	origins := map[ID]Origin{
		old.id:    {StartOffset: 1, EndOffset: 3, CleanedOffset: 2, State: state.Snapshot(nil)},
		testID(1): {StartOffset: 5, EndOffset: 9},
	}
	wantAdopted := func(s *shard) *partition {
		equal(t, "files", len(s.files("")), 2)
		equal(t, "a state that starts anew", s.open(testID(1), Limits{}).state, digest{})
		p := s.open(old.id, Limits{})
		equal(t, "offsets", [4]int64{p.StartOffset(), p.CleanedOffset(), p.LocalStart(), p.SafeOffset()}, [4]int64{1, 2, 3, 3})
		equal(t, "state", p.state, state)
		return p
	}
	s.atEverySync(func() { must(t, s.drive.AdoptLogs(origins)) }, func(s *shard) {
		if len(s.drive.Logs()) == 2 {
			wantAdopted(s)
		} else {
			equal(t, "end of the old log", s.reopen(old).EndOffset(), 4)
		}
	})
	wantAdopted(s.afterPowerLoss(crashfs.LoseAll))

	p := wantAdopted(s)
	p.add(2, 100)
	p.commit()
	must(t, p.startPrepend(1, 0, fillWith(old.batches[1:3]...))())
	again := s.afterPowerLoss(crashfs.LoseAll).open(p.id, Limits{})
	again.batches = slices.Concat(old.batches[:3], p.batches)
	again.verify()
	equal(t, "local start", again.LocalStart(), 1)
	equal(t, "state", again.state.sum, p.state.sum)
}

func TestRefusedAdoptionLeavesTheDriveAsItWas(t *testing.T) {
	s, p, _ := fourSegments(t)
	s = s.restart()
	files := s.files("")
	for _, origin := range []Origin{{StartOffset: -1}, {StartOffset: 2, EndOffset: 1}, {EndOffset: 1, CleanedOffset: 2}} {
		equal(t, "refused", s.drive.AdoptLogs(map[ID]Origin{p.id: origin}) != nil, true)
	}
	s.fs.(*crashfs.FS).SetCapacity(0)
	wantErr(t, s.drive.AdoptLogs(map[ID]Origin{p.id: {EndOffset: 9}}), ErrNoSpace)
	equal(t, "the files are as they were", slices.Equal(s.files(""), files), true)
	equal(t, "end offset", s.reopen(p).EndOffset(), 4)
}
