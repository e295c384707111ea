package wal

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

// expectRead is the model of Read.
func (p *partition) expectRead(offset, limitOffset int64, maxBytes int) (data []byte, nextOffset int64) {
	segmentEnd := p.segmentsFrom(offset)[0].EndOffset
	for _, b := range p.batches {
		if b.LastOffset() < offset {
			continue
		}
		if b.NextOffset() > min(limitOffset, segmentEnd) || data != nil && len(data)+len(b) > maxBytes {
			break
		}
		data, nextOffset = append(data, b...), b.NextOffset()
	}
	return data, nextOffset
}

func (p *partition) readAtRandom(reads int) {
	random := p.shard.random
	for range reads {
		offset := random.Int64N(p.EndOffset() + 1)
		limitOffset, maxBytes := offset+random.Int64N(1<<random.IntN(12)), random.IntN(1<<random.IntN(20))
		got, gotNext := p.fetch(offset, limitOffset, maxBytes)
		if want, wantNext := p.expectRead(offset, limitOffset, maxBytes); !bytes.Equal(got, want) || gotNext != wantNext {
			p.shard.tb.Fatalf("Read(%d, %d, %d) gave %d bytes up to offset %d, want %d up to %d",
				offset, limitOffset, maxBytes, len(got), gotNext, len(want), wantNext)
		}
	}
}

func TestReadsMatchTheModel(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{SegmentBytes: 1 << 20})
	for range 3 {
		for range 40 {
			p.add(30, s.random.IntN(400))
			p.add(1, s.random.IntN(1<<(10+s.random.IntN(10))))
			p.readAtRandom(5)
		}
		p.commit()
		s.pass(idleInterval)
		s.pass(idleInterval)
		p.readAtRandom(200)
		s = s.restart()
		p = s.reopen(p)
	}
}

func TestBatchLargerThanASegmentGetsItsOwn(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{SegmentBytes: 4096})
	p.add(1, 100)
	p.add(1, 2<<20)
	p.add(1, 100)
	equal(t, "segments", len(s.files(dataSuffix)), 3)
	p.verify()
}

func TestRaisedLimitLetsTheActiveSegmentGrow(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{SegmentBytes: 4096})
	p.add(1, 100)
	held, err := p.Read(0, noLimit, 1)
	must(t, err)
	p.SetLimits(Limits{SegmentBytes: 1 << 20})
	p.add(100, 1000)
	equal(t, "segments", len(s.files(dataSuffix)), 1)
	equal(t, "the earlier range is intact", bytes.Equal(held.Bytes, p.batches[0]), true)
	held.Pin.Release()
	p.verify()
}

func TestSegmentsRollByTheirBatchesTimes(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{SegmentMs: 1000})
	for i, ms := range []int64{5000, 6000, 100, 6001} {
		must(t, p.tryAppend(p.newBatch(10, ms)))
		equal(t, "segments", len(s.files(dataSuffix)), 1+i/3)
	}
}

func TestColdRangeIsRefusedUntilWarmed(t *testing.T) {
	fs := newCrashFS(t)
	s := startOn(t, fs)
	p := s.create(0, Limits{})
	p.add(400, 10_000)
	s.pass(sweepInterval)
	s.pass(sweepInterval)
	tail := p.EndOffset()
	p.add(1, 100)
	must(t, fs.Evict(s.root))

	r, err := p.Read(0, noLimit, 1<<20)
	wantErr(t, err, ErrCold)
	equal(t, "pin", r.Pin, nil)
	p.verify()

	must(t, fs.Evict(s.root))
	p.noteReadEnd(point{tail, p.sweptBytes})
	r, err = p.Read(tail, noLimit, 1<<20)
	must(t, err) // bytes just written are not asked about
	r.Pin.Release()
}

func TestAFullCacheKeepsTheSegmentThatIsInUse(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	s.writer.cache.processBudget = 0
	busy := s.create(0, Limits{})
	for i := range 4 * minOpenSegments {
		busy.add(1, 100)
		s.create(1+i, Limits{}).add(1, 100)
		if i > minOpenSegments && busy.active.pin == nil {
			t.Fatalf("the busy log's segment was closed after %d others", i)
		}
	}
}

func TestOpenSegmentsAreBounded(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	s.writer.cache.processBudget = 0
	var partitions []*partition
	for i := range 3 * minOpenSegments {
		partitions = append(partitions, s.create(i, Limits{}))
	}
	for range 3 {
		for _, p := range partitions {
			p.add(2, 500)
			p.RequestCommit()
		}
		s.settle()
		equal(t, "open segments", s.writer.cache.recent.Len(), minOpenSegments)
	}
	for _, p := range partitions {
		equal(t, "safe offset", p.SafeOffset(), p.EndOffset())
		p.verify()
	}
	s.pass(idleInterval)
	s.pass(idleInterval)
	equal(t, "open segments when idle", s.writer.cache.recent.Len(), 0)
	equal(t, "index bytes when idle", s.writer.cache.indexBytes, 0)
	equal(t, "deadline when idle", s.writer.Turn(s.now), time.Time{})
}

func TestFaultTakesOnlyItsLogOffline(t *testing.T) {
	for name, touch := range map[string]func(*partition) error{
		"append": func(p *partition) error { return p.tryAppend(p.newBatch(10, 0)) },
		"read": func(p *partition) error {
			_, err := p.Read(0, noLimit, 1<<20)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, vfs.OS, t.TempDir())
			victim, other := s.create(0, Limits{}), s.create(1, Limits{})
			victim.add(5, 100)
			must(t, os.Truncate(s.files(dataSuffix)[0], 0))
			wantErr(t, touch(victim), errFault)
			other.add(5, 100)
			other.commit()
			wantErr(t, victim.failure, kerr.KafkaStorageError)
		})
	}
}

func TestSearchByTime(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{SegmentBytes: 200 << 10})
	var times []int64
	for i := range int64(600) {
		pair := []int64{i*10 + s.random.Int64N(500), i*10 + s.random.Int64N(500)}
		must(t, p.tryAppend(p.newBatch(1000, pair...)))
		times = append(times, pair...)
	}
	for range 2 {
		for range 60 {
			visible := times[:2*s.random.IntN(len(times)/2+1)]
			expect := func(got Found, ok bool, err error, ms int64) {
				must(t, err)
				first := slices.IndexFunc(visible, func(have int64) bool { return have >= ms })
				if equal(t, "found", ok, first >= 0); ok {
					equal(t, "record", got, Found{Offset: int64(first), TimestampMs: visible[first], LeaderEpoch: 3})
				}
			}
			v, ms := p.View(int64(len(visible))), s.random.Int64N(7000)
			got, ok, err := v.FindTime(ms)
			expect(got, ok, err, ms)
			got, ok, err = v.MaxTime()
			expect(got, ok, err, slices.Max(append([]int64{0}, visible...)))
			v.Close()
		}
		s = s.restart()
		p = s.open(p.id, p.limits)
	}
}

func TestViewScansFromTheBatchThatHoldsTheOffset(t *testing.T) {
	s := start(t, vfs.OS, t.TempDir())
	p := s.create(0, Limits{SegmentBytes: 100 << 10})
	p.add(300, 1000)
	v := p.View(p.batches[250].BaseOffset())
	defer v.Close()
	p.add(10, 1000)
	next := 70
	must(t, v.Scan(p.batches[next].LastOffset(), func(b batch.Batch) error {
		equal(t, "the batch is the model's", bytes.Equal(b, p.batches[next]), true)
		next++
		return nil
	}))
	equal(t, "batches scanned up to", next, 250)
}
