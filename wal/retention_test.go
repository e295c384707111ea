package wal

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// fourSegments returns a log of four equal segments, each one record, made at
// 1000, 2000, 9000 and 4000 ms.
func fourSegments(t *testing.T) (s *shard, p *partition, segmentBytes int64) {
	s = startOn(t, newCrashFS(t))
	p = s.create(0, Limits{SegmentBytes: 1})
	for _, ms := range []int64{1000, 2000, 9000, 4000} {
		must(t, p.tryAppend(p.newBatch(100, ms)))
	}
	return s, p, p.Size() / 4
}

func TestRetention(t *testing.T) {
	_, _, size := fourSegments(t)
	for name, c := range map[string]struct {
		retention                 Retention
		nowMs, limitOffset, start int64
	}{
		"unlimited":                    {Retention{Ms: -1, Bytes: -1}, 1 << 50, 4, 0},
		"exactly as old as allowed":    {Retention{Ms: 500, Bytes: -1}, 2500, 4, 1},
		"a young segment shields more": {Retention{Ms: 500, Bytes: -1}, 8000, 4, 2},
		"the active segment expires":   {Retention{Ms: 500, Bytes: -1}, 9501, 4, 4},
		"the limit holds":              {Retention{Ms: 500, Bytes: -1}, 9501, 3, 3},
		"the rest is just long enough": {Retention{Ms: -1, Bytes: 2 * size}, 0, 4, 2},
		"the rest would be too short":  {Retention{Ms: -1, Bytes: 2*size + 1}, 0, 4, 1},
		"no bytes at all":              {Retention{Ms: -1, Bytes: 0}, 0, 4, 4},
		"size and then age":            {Retention{Ms: 500, Bytes: size}, 8000, 4, 4},
	} {
		t.Run(name, func(t *testing.T) {
			s, p, _ := fourSegments(t)
			p.commit()
			p.Retain(c.retention, c.nowMs, c.limitOffset, nil)
			equal(t, "start before it is durable", p.StartOffset(), 0)
			s.pass(checkpointPause)
			equal(t, "start", p.StartOffset(), c.start)
			equal(t, "data files", len(s.files(dataSuffix)), int(4-c.start))
			if c.start > 0 {
				_, err := p.Read(c.start-1, noLimit, 1)
				wantErr(t, err, kerr.OffsetOutOfRange)
			}

			// The deleted files return, since their removal was never synced.
			s = s.afterPowerLoss(crashfs.LoseAll)
			p = s.reopen(p)
			equal(t, "start after power loss", p.StartOffset(), c.start)
			equal(t, "data files after power loss", len(s.files(dataSuffix)), int(4-c.start))
			p.add(1, 100)
			s.restart().reopen(p)
		})
	}
}

func TestRangesAndViewsOutliveRetention(t *testing.T) {
	s, p, _ := fourSegments(t)
	r, err := p.Read(0, noLimit, 1)
	must(t, err)
	defer r.Pin.Release()
	p.commit()
	p.Retain(Retention{Ms: -1, Bytes: 0}, 0, 1, nil)
	s.settle()
	equal(t, "data files", len(s.files(dataSuffix)), 3)
	equal(t, "the range is intact", bytes.Equal(r.Bytes, p.batches[0]), true)

	v := p.View(noLimit)
	p.Retain(Retention{Ms: -1, Bytes: 0}, 0, 3, nil)
	s.settle()
	equal(t, "start", p.StartOffset(), 3)
	scanned := 0
	must(t, v.Scan(0, func(batch.Batch) error {
		scanned++
		return nil
	}))
	equal(t, "batches in the view", scanned, 3)
	v.Close()
	s.until(func() bool { return len(s.files("")) == 3 })
}

func TestRemovedLogIsNotReplayed(t *testing.T) {
	s := startOn(t, newCrashFS(t))
	doomed, kept := s.create(0, Limits{}), s.create(1, Limits{})
	for _, p := range []*partition{doomed, kept} {
		p.add(5, 100)
		p.commit()
	}
	detached := false
	doomed.Detach(func() { detached = true })
	s.until(func() bool { return detached })
	must(t, s.drive.RemoveLogs([]ID{doomed.id}))
	equal(t, "data files", len(s.files(dataSuffix)), 1)

	recovered := s.afterPowerLoss(crashfs.LoseAll)
	equal(t, "only one log is left", slices.Equal(recovered.drive.Logs(), []ID{kept.id}), true)
	equal(t, "data files after replay", len(recovered.files(dataSuffix)), 1)
	recovered.reopen(kept)

	successor := s.create(0, Limits{})
	successor.add(1, 50)
	successor.commit()
	equal(t, "end of the successor", s.afterPowerLoss(1).reopen(successor).EndOffset(), successor.EndOffset())
}
