package wal

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

func (p *partition) advanceStart(offset int64) {
	p.shard.tb.Helper()
	advanced := false
	p.AdvanceStart(offset, func(err error) {
		must(p.shard.tb, err)
		advanced = true
	})
	p.shard.until(func() bool { return advanced })
}

func TestAdvanceStartFreesSegmentsAndSurvivesPowerLoss(t *testing.T) {
	for _, start := range []int64{0, 1, 3, 4} {
		s, p, size := fourSegments(t)
		p.commit()
		p.advanceStart(start)
		p.advanceStart(0)
		equal(t, "start", p.StartOffset(), start)
		_, err := p.Read(start-1, noLimit, 1)
		wantErr(t, err, kerr.OffsetOutOfRange)

		recovered := s.afterPowerLoss(crashfs.LoseAll)
		for _, p := range []*partition{p, recovered.open(p.id, p.limits)} {
			p.shard.pass(time.Second)
			equal(t, "start", p.StartOffset(), start)
			equal(t, "size", p.Size(), (4-start)*size)
			equal(t, "data files", len(p.shard.files(dataSuffix)), int(4-start))
		}
		p.add(1, 100)
		equal(t, "start after a restart", s.restart().reopen(p).StartOffset(), start)
	}
}

func TestAdvanceStartWorksOnAFullDisk(t *testing.T) {
	s, p, _ := fourSegments(t)
	p.commit()
	s.fs.(*crashfs.FS).SetCapacity(0)
	p.advanceStart(4)
	s.pass(time.Second)
	equal(t, "data files", len(s.files(dataSuffix)), 0)
}

func TestDeletedSegmentShieldsNoOtherFromRetention(t *testing.T) {
	s, p, _ := fourSegments(t)
	p.commit()
	p.advanceStart(3) // past the youngest
	p.Retain(Retention{Ms: 500, Bytes: -1}, 8000, 4, nil)
	s.pass(time.Second)
	equal(t, "start", p.StartOffset(), 4)
}

func TestViewHidesTheRecordsBelowAnyStart(t *testing.T) {
	s := startOn(t, newCrashFS(t))
	p := s.create(0, Limits{SegmentBytes: 200 << 10})
	var timesMs []int64 // by offset
	for range 40 {
		for range 3 {
			timesMs = append(timesMs, s.random.Int64N(1000))
		}
		must(t, p.tryAppend(p.newBatch(12<<10, timesMs[len(timesMs)-3:]...)))
	}
	p.commit()
	for start := int64(1); start < p.EndOffset(); start++ {
		p.advanceStart(start)
		v, left := p.View(noLimit), timesMs[start:]
		first, _, err := v.FindTime(0)
		must(t, err)
		equal(t, "first record", first.Offset, start)
		latest, _, err := v.MaxTime()
		must(t, err)
		equal(t, "latest record", latest.Offset, start+int64(slices.Index(left, slices.Max(left))))
		records := 0
		must(t, v.Scan(0, func(b batch.Batch) error {
			records += int(b.Count())
			return nil
		}))
		equal(t, "records", records, len(left))
		v.Close()
	}
}
