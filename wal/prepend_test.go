package wal

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

type fillFunc = func(add func(batch.Batch, int64) error) error

// fillWith adds batches as ingested at their own times, and ignores add's errors.
func fillWith(batches ...batch.Batch) fillFunc {
	return func(add func(batch.Batch, int64) error) error {
		for _, b := range batches {
			_ = add(b, b.MaxTimestamp())
		}
		return nil
	}
}

// startPrepend returns a function that waits for the result.
func (p *partition) startPrepend(baseOffset, generation int64, fill fillFunc) (wait func() error) {
	var err error
	done := false
	p.Prepend(baseOffset, generation, fill, func(prependErr error) { err, done = prependErr, true })
	return func() error {
		p.shard.until(func() bool { return done })
		return err
	}
}

// atEverySync runs act, and then check on what a kill and power losses leave at each of its sync points.
func (s *shard) atEverySync(act func(), check func(*shard)) {
	fs := s.fs.(*crashfs.FS)
	var mu sync.Mutex
	var snapshots []*crashfs.Snapshot
	fs.OnSync(func(crashfs.SyncPoint) {
		mu.Lock()
		defer mu.Unlock()
		snapshots = append(snapshots, fs.Snapshot())
	})
	act()
	fs.OnSync(nil)
	for i, snapshot := range append(snapshots, fs.Snapshot()) {
		killed, killErr := snapshot.AfterKill(s.tb.TempDir())
		bare, bareErr := snapshot.AfterPowerLoss(s.tb.TempDir(), crashfs.LoseAll)
		torn, tornErr := snapshot.AfterPowerLoss(s.tb.TempDir(), uint64(1+i))
		must(s.tb, errors.Join(killErr, bareErr, tornErr))
		for _, left := range []*crashfs.FS{killed, bare, torn} {
			recovered := startOn(s.tb, left)
			check(recovered)
			must(s.tb, recovered.close())
		}
	}
}

func TestPrependIsAllOrNothing(t *testing.T) {
	for generation := range int64(2) {
		s, p, _ := prunedLog(t, 4)
		s.atEverySync(func() {
			must(t, p.startPrepend(1, generation, fillWith(p.batches[1:]...))())
		}, func(s *shard) {
			again := s.reopen(p)
			equal(t, "local start and files", slices.Contains([]string{"4 1", "1 4"}, fmt.Sprint(again.LocalStart(), len(s.files("")))), true)
		})
		must(t, p.startPrepend(0, generation, fillWith(p.batches[0]))())
		s.pass(checkpointPause)
		p.verify()
		for _, p := range []*partition{p, s.afterPowerLoss(crashfs.LoseAll).reopen(p)} {
			equal(t, "local start", p.LocalStart(), 0)
			equal(t, "ingestion times", fmt.Sprint(p.ingestionTimes()), "map[0:1000 1:2000 2:9000 3:4000]")
		}
	}
}

func TestPrependedHistoryIsCompacted(t *testing.T) {
	s, p, odd := everyOther(t)
	p.Prune(200)
	s = s.restart()
	p = s.reopen(p)
	var thinned []batch.Batch
	for _, offset := range odd[:50] {
		thinned = append(thinned, p.batches[offset])
	}
	must(t, p.startPrepend(100, 0, fillWith(p.batches[100:]...))())
	equal(t, "due", p.CompactionDue(eager, noLimit, 0), false)
	must(t, p.startPrepend(0, 3, fillWith(thinned...))())
	equal(t, "due", p.CompactionDue(eager, noLimit, 0), true)
	must(t, p.compact())
	p.wantOffsets(odd, p.batches)
	again := s.restart().open(p.id, p.limits)
	equal(t, "state", again.state.sum, p.state.sum)
	again.wantOffsets(odd, p.batches)
}

func TestFailedPrependLeavesTheLogAsItWas(t *testing.T) {
	s, p, _ := prunedLog(t, 3)
	b, files := p.batches, s.files("")
	damaged := slices.Clone(b[2])
	damaged[100] ^= 1
	for name, c := range map[string]struct {
		baseOffset, generation int64
		fill                   fillFunc
	}{
		"the store fails":    {0, 0, func(add func(batch.Batch, int64) error) error { return errors.Join(add(b[0], 0), errors.New("down")) }},
		"no batch":           {0, 0, fillWith()},
		"a gap":              {0, 0, fillWith(b[0], b[2])},
		"out of order":       {0, 1, fillWith(b[1], b[0], b[2])},
		"too short":          {0, 1, fillWith(b[0], b[1])},
		"too long":           {2, 0, fillWith(b[2], b[3])},
		"a damaged batch":    {2, 0, fillWith(damaged)},
		"a piece of a batch": {2, 0, fillWith(b[2][:50])},
		"no offsets":         {3, 0, fillWith()},
	} {
		err := p.startPrepend(c.baseOffset, c.generation, c.fill)()
		equal(t, name+": refused", err != nil && !errors.Is(err, kerr.KafkaStorageError), true)
		equal(t, name+": the files are as they were", slices.Equal(s.files(""), files), true)
	}
	fs := s.fs.(*crashfs.FS)
	for room := int64(0); p.LocalStart() > 0; room += 128 {
		equal(t, "the files are as they were", slices.Equal(s.files(""), files), true)
		fs.SetCapacity(fs.UsedBytes() + room)
		if err := p.startPrepend(0, 0, fillWith(b[:3]...))(); err != nil {
			wantErr(t, err, ErrNoSpace)
		}
	}
	must(t, p.failure)
	p.verify()
}

func TestPrependWaitsForThePrunedFilesToGo(t *testing.T) {
	s, p, _ := prunedLog(t, 0)
	shelf := p.Shelf()
	p.Prune(2)
	s.settle()
	wantErr(t, p.startPrepend(0, 0, fillWith(p.batches[:2]...))(), ErrBusy)
	shelf.Close()
	s.until(func() bool { return p.lingering.Load() == 0 })
	must(t, p.startPrepend(0, 0, fillWith(p.batches[:2]...))())
	equal(t, "local start", s.afterPowerLoss(1).reopen(p).LocalStart(), 0)
}

func TestLogGoesOnDuringAPrepend(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile  func(*partition, []Span)
		err        error
		localStart int64
	}{
		"append": {func(p *partition, _ []Span) { p.add(3, 100) }, nil, 0},
		"prune":  {func(p *partition, _ []Span) { p.Prune(3) }, nil, 3},
		"retain": {func(p *partition, spans []Span) { p.Retain(Retention{Ms: -1, Bytes: 0}, 0, 3, spans) }, nil, 3},
		"prepend": {func(p *partition, _ []Span) {
			wantErr(t, p.startPrepend(1, 0, fillWith(p.batches[1]))(), ErrBusy)
		}, nil, 0},
		"detach": {func(p *partition, _ []Span) { p.Detach(func() {}) }, errClosed, 2},
		"close":  {func(p *partition, _ []Span) { p.writer.Close(func(error) {}) }, errClosed, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, p, spans := prunedLog(t, 2)
			resume, fill := make(chan struct{}), fillWith(p.batches[:2]...)
			wait := p.startPrepend(0, 0, func(add func(batch.Batch, int64) error) error {
				<-resume
				return fill(add)
			})
			c.meanwhile(p, spans)
			s.until(func() bool { return s.running == 1 })
			close(resume)
			wantErr(t, wait(), c.err)
			equal(t, "local start", p.LocalStart(), c.localStart)
			if c.err == nil {
				equal(t, "local start after a restart", s.restart().reopen(p).LocalStart(), c.localStart)
			}
		})
	}
}
