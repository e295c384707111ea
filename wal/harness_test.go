package wal

import (
	"bytes"
	"errors"
	"hash/crc32"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

const (
	testCluster = "test-cluster"
	noLimit     = math.MaxInt64
)

var quiet = slog.New(slog.DiscardHandler)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantErr(tb testing.TB, got, want error) {
	tb.Helper()
	if !errors.Is(got, want) {
		tb.Fatalf("got error %v, want %v", got, want)
	}
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// digest is a State that depends on every batch and on their order.
type digest struct {
	sum     uint32
	applied int // since it was made; not part of a snapshot
}

func (d *digest) Snapshot(dst []byte) []byte { return le.AppendUint32(dst, d.sum) }

func (d *digest) Restore(snapshot []byte) error {
	d.sum = le.Uint32(snapshot)
	return nil
}

func (d *digest) Apply(b batch.Batch, _ int64) {
	d.sum = crc32.Update(d.sum, castagnoli, b[:batch.HeaderSize])
	d.applied++
}

// shard hosts one writer on the test's goroutine. Its clock moves only when told to.
type shard struct {
	tb       testing.TB
	fs       vfs.FS
	root     string
	drive    *Drive
	writer   *Writer
	wakeFD   int
	finished chan func()
	running  int
	now      time.Time
	random   *rand.Rand
	closed   bool
}

func newCrashFS(tb testing.TB) *crashfs.FS {
	fs, err := crashfs.New(tb.TempDir())
	must(tb, err)
	return fs
}

func walPath(root string) string { return filepath.Join(root, "wal") }

func startOn(tb testing.TB, fs *crashfs.FS) *shard { return start(tb, fs, fs.Root()) }

func start(tb testing.TB, fs vfs.FS, root string) *shard {
	tb.Helper()
	s := &shard{
		tb: tb, fs: fs, root: root, finished: make(chan func(), 1<<16),
		now: time.UnixMilli(1_700_000_000_000), random: rand.New(rand.NewPCG(1, 2)),
	}
	var err error
	s.wakeFD, err = unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	must(tb, err)
	s.drive, err = OpenDrive(fs, walPath(root), testCluster, quiet)
	must(tb, err)
	s.writer, err = s.drive.NewWriter(s)
	must(tb, err)
	debug.SetPanicOnFault(true)
	tb.Cleanup(func() {
		if !s.closed {
			_ = s.close() // a test that cares closes the shard itself
		}
	})
	return s
}

func (s *shard) WakeFD() int { return s.wakeFD }

func (s *shard) Background(work, done func()) {
	s.running++
	go func() {
		work()
		_, _ = unix.Write(s.wakeFD, le.AppendUint64(nil, 1)) // an eventfd takes every write
		s.finished <- done
	}()
}

// until runs the loop until a condition holds.
func (s *shard) until(condition func() bool) {
	s.tb.Helper()
	var count [8]byte
	wake := [1]unix.PollFd{{Fd: int32(s.wakeFD), Events: unix.POLLIN}}
	for began := time.Now(); ; {
		for len(s.finished) > 0 {
			s.running--
			(<-s.finished)()
		}
		if s.writer.Turn(s.now); condition() {
			return
		}
		if time.Since(began) > time.Minute {
			s.tb.Fatal("the writer makes no progress")
		}
		if ready, _ := unix.Poll(wake[:], 1); ready > 0 {
			_, _ = unix.Read(s.wakeFD, count[:]) // it is readable
		}
	}
}

// settle runs the loop until there is nothing to do but wait for the clock.
func (s *shard) settle() {
	s.tb.Helper()
	s.until(func() bool { return s.running == 0 && !s.writer.journal.Busy() })
}

func (s *shard) pass(d time.Duration) {
	s.tb.Helper()
	s.settle()
	s.now = s.now.Add(d)
	s.settle()
}

func (s *shard) close() (err error) {
	s.writer.Close(func(closeErr error) { err, s.closed = closeErr, true })
	s.until(func() bool { return s.closed && s.running == 0 })
	return errors.Join(err, s.drive.Close(), unix.Close(s.wakeFD))
}

func (s *shard) restart() *shard {
	s.tb.Helper()
	must(s.tb, s.close())
	return start(s.tb, s.fs, s.root)
}

// afterPowerLoss starts a shard on what power loss would leave of s's disk now.
func (s *shard) afterPowerLoss(seed uint64) *shard {
	s.tb.Helper()
	fs, err := s.fs.(*crashfs.FS).Snapshot().AfterPowerLoss(s.tb.TempDir(), seed)
	must(s.tb, err)
	return startOn(s.tb, fs)
}

// files returns the paths of the segments' files that have a suffix, in order.
func (s *shard) files(suffix string) []string {
	paths, err := filepath.Glob(filepath.Join(walPath(s.root), segmentDirName, "*"+suffix))
	must(s.tb, err)
	return paths
}

// partition is a log beside a model of it.
type partition struct {
	*Log
	shard   *shard
	state   digest
	batches []batch.Batch // from offset 0
	failure error

	settlements int
}

func testID(index int) ID { return ID{Topic: [16]byte{7}, Partition: int32(index)} }

func (p *partition) Committed()       {}
func (p *partition) Settled()         { p.settlements++ }
func (p *partition) Failed(err error) { p.failure = err }

func (s *shard) create(index int, limits Limits) *partition {
	s.tb.Helper()
	must(s.tb, s.drive.CreateLogs([]ID{testID(index)}))
	return s.open(testID(index), limits)
}

func (s *shard) open(id ID, limits Limits) *partition {
	s.tb.Helper()
	p := &partition{shard: s}
	var err error
	p.Log, err = s.drive.OpenLog(id, &p.state)
	must(s.tb, err)
	p.SetLimits(limits)
	s.writer.Attach(p.Log, p)
	return p
}

// reopen opens the log that old modelled, and checks that it is a prefix of the
// model that has all that was safe.
func (s *shard) reopen(old *partition) *partition {
	s.tb.Helper()
	p := s.open(old.id, old.limits)
	if p.EndOffset() < old.SafeOffset() {
		s.tb.Fatalf("the log ends at %d, but was safe up to %d", p.EndOffset(), old.SafeOffset())
	}
	var want digest
	for _, b := range old.batches {
		if b.NextOffset() <= p.EndOffset() {
			p.batches = append(p.batches, b)
			want.Apply(b, 0)
		}
	}
	equal(s.tb, "state", p.state.sum, want.sum)
	p.verify()
	return p
}

// newBatch makes the log's next batch, with a record for each time.
func (p *partition) newBatch(valueBytes int, timesMs ...int64) batch.Batch {
	records := make([]batch.Record, len(timesMs))
	for i, ms := range timesMs {
		value := bytes.Repeat([]byte{byte(1 + p.shard.random.IntN(255))}, valueBytes/len(timesMs))
		records[i] = batch.Record{TimestampMs: ms, Value: value}
	}
	b := batch.Batch(batch.Append(nil, batch.NoProducer, batch.None, records))
	b.SetBaseOffset(p.EndOffset())
	b.SetLeaderEpoch(3)
	return b
}

func (p *partition) tryAppend(b batch.Batch) error {
	err := p.Append(b, p.shard.now.UnixMilli())
	if err == nil {
		p.state.Apply(b, 0)
		p.batches = append(p.batches, b)
	}
	return err
}

// add appends batches of one to three records.
func (p *partition) add(count, valueBytes int) {
	p.shard.tb.Helper()
	for range count {
		times := slices.Repeat([]int64{p.shard.now.UnixMilli()}, 1+p.shard.random.IntN(3))
		must(p.shard.tb, p.tryAppend(p.newBatch(valueBytes, times...)))
	}
}

func (p *partition) commit() {
	p.shard.tb.Helper()
	p.RequestCommit()
	p.shard.until(func() bool { return p.SafeOffset() == p.EndOffset() || p.failure != nil })
	must(p.shard.tb, p.failure)
}

func (p *partition) warm(offset int64, maxBytes int) (err error) {
	warmed := false
	p.Warm(offset, maxBytes, func(warmErr error) { err, warmed = warmErr, true })
	p.shard.until(func() bool { return warmed })
	return err
}

// fetch reads as a shard does, and returns a copy of the bytes.
func (p *partition) fetch(offset, limitOffset int64, maxBytes int) (data []byte, nextOffset int64) {
	tb := p.shard.tb
	tb.Helper()
	r, err := p.Read(offset, limitOffset, maxBytes)
	if errors.Is(err, ErrCold) {
		must(tb, p.warm(offset, maxBytes))
		r, err = p.Read(offset, limitOffset, maxBytes)
	}
	must(tb, err)
	if r.Pin == nil {
		return nil, 0
	}
	defer r.Pin.Release()
	data = make([]byte, len(r.Bytes))
	_, err = unix.Pread(r.FD, data, r.Position)
	must(tb, err)
	equal(tb, "the descriptor has the mapping's bytes", bytes.Equal(data, r.Bytes), true)
	equal(tb, "first batch size", r.FirstBatchSize, batch.Batch(data).Size())
	return data, r.NextOffset
}

// verify reads the whole log and compares it with the model.
func (p *partition) verify() {
	p.shard.tb.Helper()
	var got, want []byte
	for offset := p.LocalStart(); offset < p.EndOffset(); {
		var data []byte
		data, offset = p.fetch(offset, noLimit, 300<<10)
		got = append(got, data...)
	}
	for _, b := range p.batches {
		if b.BaseOffset() >= p.LocalStart() {
			want = append(want, b...)
		}
	}
	equal(p.shard.tb, "size", p.BytesFrom(p.LocalStart()), int64(len(want)))
	equal(p.shard.tb, "the log has the model's bytes", bytes.Equal(got, want), true)
}

// ingestionTimes returns the time of each batch in the settled segments, by base offset.
func (p *partition) ingestionTimes() map[int64]int64 {
	p.shard.tb.Helper()
	shelf, times := p.Shelf(), map[int64]int64{}
	defer shelf.Close()
	for _, s := range shelf.Segments {
		must(p.shard.tb, s.Scan(p.shard.fs, 0, func(b batch.Batch, ingestedMs int64) error {
			times[b.BaseOffset()] = ingestedMs
			return nil
		}))
	}
	return times
}

func flipByte(tb testing.TB, path string, position int) {
	tb.Helper()
	data, err := os.ReadFile(path)
	must(tb, err)
	data[position] ^= 0x40
	must(tb, os.WriteFile(path, data, 0o600))
}
