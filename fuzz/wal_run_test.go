package fuzz

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs/crashfs"
)

// A walMoment is the disk at a sync point, and what the logs had promised by then.
type walMoment struct {
	point      crashfs.SyncPoint
	disk       *crashfs.Snapshot
	model      walModel
	recovering bool
	seen       tierEvents
}

// A walRun is one life of a drive. It plays two shards and their background
// workers on one goroutine, so the seed alone decides what overtakes what.
type walRun struct {
	disk   *crashfs.FS
	random *rand.Rand
	model  walModel
	now    time.Time

	drive     *wal.Drive
	writers   []*wal.Writer
	logs      [modelLogs]*wal.Log // nil unless attached
	states    [modelLogs]*digest
	wakeFD    int
	runnable  []func() // background work, and the done functions of work that has run
	recovered bool
	closing   bool
	seen      tierEvents
	err       error
}

// A walScript says how long a run goes on, and who watches it. The zero value only
// recovers and shuts down.
type walScript struct {
	steps int
	more  func() bool     // asks for further steps
	visit func(walMoment) // sees every sync point, and the end
}

// runWAL recovers a disk, checks it against the model, takes random steps and
// shuts down.
func runWAL(disk *crashfs.FS, model walModel, random *rand.Rand, script walScript) (err error) {
	r := &walRun{disk: disk, random: random, model: model, now: time.Unix(1_800_000_000, 0)}
	if r.wakeFD, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return err
	}
	defer unix.Close(r.wakeFD)
	if script.visit != nil {
		disk.OnSync(func(point crashfs.SyncPoint) { script.visit(r.moment(point)) })
	}
	if r.drive, err = wal.OpenDrive(disk, filepath.Join(disk.Root(), "wal"), "cluster", slog.New(slog.DiscardHandler)); err != nil {
		return err
	}
	r.note(r.recover())
	for i := 0; r.err == nil && (i < script.steps || script.more != nil && script.more()); i++ {
		r.step()
	}
	r.close()
	if script.visit != nil {
		script.visit(r.moment(crashfs.SyncPoint{Kind: theEnd, Path: disk.Root()}))
	}
	return r.err
}

func (r *walRun) note(err error) { r.err = errors.Join(r.err, err) }

func (r *walRun) moment(point crashfs.SyncPoint) walMoment {
	for i, log := range r.logs {
		if log != nil && r.recovered {
			r.note(r.model[i].observe(log))
		}
	}
	return walMoment{point: point, disk: r.disk.Snapshot(), model: r.model, recovering: !r.recovered, seen: r.seen}
}

// Background implements wal.Host.
func (r *walRun) Background(work, done func()) {
	r.runnable = append(r.runnable, func() {
		work()
		r.runnable = append(r.runnable, done)
	})
}

// WakeFD implements wal.Host.
func (r *walRun) WakeFD() int { return r.wakeFD }

// Committed implements wal.Observer. Moments read the safe offset for themselves.
func (r *walRun) Committed() {}

// Settled implements wal.Observer.
func (r *walRun) Settled() {}

// Failed implements wal.Observer.
func (r *walRun) Failed(err error) { r.note(err) }

func (r *walRun) recover() error {
	for range 2 {
		writer, err := r.drive.NewWriter(r)
		if err != nil {
			return err
		}
		r.writers = append(r.writers, writer)
	}
	found := r.drive.Logs()
	for i := range r.model {
		if err := r.recoverLog(i, slices.Contains(found, modelID(i))); err != nil {
			return fmt.Errorf("log %d: %w", i, err)
		}
	}
	r.recovered = true
	return nil
}

// recoverLog checks a log, and from then on expects all that it recovered.
func (r *walRun) recoverLog(i int, found bool) error {
	m := &r.model[i]
	if err := m.checkPresence(found); err != nil {
		return err
	}
	if !found {
		*m = logModel{}
		return nil
	}
	if err := r.attach(i); err != nil {
		return err
	}
	log := r.logs[i]
	if err := m.check(log, *r.states[i]); err != nil {
		return err
	}
	*m = logModel{presence: present, batches: m.below(log.EndOffset()), keptFrom: m.firstKept(log), hold: m.hold}
	return m.observe(log)
}

func (r *walRun) attach(i int) error {
	r.states[i] = new(digest)
	log, err := r.drive.OpenLog(modelID(i), r.states[i])
	if err != nil {
		return err
	}
	log.SetLimits(wal.Limits{SegmentBytes: 16 << 10 << (3 * (i % 3))})
	log.Hold(r.model[i].hold)
	// One writer has nearly all the logs, so that it goes round its journal soon.
	r.writers[r.random.IntN(modelLogs)/(modelLogs-1)].Attach(log, r)
	r.logs[i] = log
	return nil
}

func (r *walRun) step() {
	i := r.random.IntN(modelLogs)
	switch log, roll := r.logs[i], r.random.IntN(125); {
	case r.model[i].presence == absent:
		r.create(i)
	case log == nil: // being removed or replaced
	case roll < 35:
		r.append(i, 100)
	case roll < 45:
		r.append(i, 3000)
	case roll < 75:
		r.append(i, 120<<10)
	case roll < 80:
		r.append(i, 140<<10)
	case roll < 95:
		r.retain(i)
	case roll < 98:
		r.now = r.now.Add([]time.Duration{time.Second, time.Second, time.Minute}[r.random.IntN(3)])
	case roll < 100:
		r.remove(i)
	default:
		r.tierStep(i)
	}
	for r.random.IntN(3) > 0 {
		r.advance()
	}
}

// append draws from few sizes, so that a batch written after a crash often lines
// up with the remains of one from before it.
func (r *walRun) append(i, valueBytes int) {
	log, records := r.logs[i], make([]batch.Record, 1+r.random.IntN(2))
	for j := range records {
		records[j] = batch.Record{TimestampMs: r.now.UnixMilli(), Value: payload(r.random.Uint64(), 0, valueBytes/len(records))}
	}
	b := batch.Batch(batch.Append(nil, batch.NoProducer, batch.None, records))
	b.SetBaseOffset(log.EndOffset())
	r.model[i].batches = append(r.model[i].batches, b)
	if err := log.Append(b, r.now.UnixMilli()); err != nil {
		r.model[i].batches = r.model[i].below(b.BaseOffset())
		if !errors.Is(err, wal.ErrNoSpace) {
			r.note(err)
		}
		return
	}
	r.states[i].Apply(b, r.now.UnixMilli())
	if r.random.IntN(4) > 0 {
		log.RequestCommit()
	}
}

func (r *walRun) retain(i int) {
	log, m := r.logs[i], &r.model[i]
	limit := log.SafeOffset() - r.random.Int64N(3)
	m.maxStart = max(m.maxStart, limit)
	log.Retain(wal.Retention{Ms: -1, Bytes: r.random.Int64N(3) * 50 << 10}, r.now.UnixMilli(), limit, m.spans())
}

func (r *walRun) create(i int) {
	r.model[i] = logModel{presence: undecided, hold: wal.NoHold}
	if r.note(r.drive.CreateLogs([]wal.ID{modelID(i)})); r.err == nil {
		r.model[i].presence = present
		r.note(r.attach(i))
	}
}

// detach calls work in the background once the log has left its writer, and then done.
func (r *walRun) detach(i int, work, done func()) {
	log := r.logs[i]
	r.logs[i], r.model[i].presence = nil, undecided
	r.note(r.model[i].observe(log))
	log.Detach(func() { r.Background(work, done) })
}

func (r *walRun) remove(i int) { r.detach(i, func() { r.removeDetached(i) }, func() {}) }

func (r *walRun) removeDetached(i int) {
	if r.note(r.drive.RemoveLogs([]wal.ID{modelID(i)})); r.err == nil {
		r.model[i] = logModel{}
	}
}

// advance runs one runnable function, whichever it may be, and turns the writers.
func (r *walRun) advance() {
	if len(r.runnable) > 0 {
		i := r.random.IntN(len(r.runnable))
		run := r.runnable[i]
		r.runnable = slices.Delete(r.runnable, i, i+1)
		run()
	}
	for _, writer := range r.writers {
		writer.Turn(r.now)
	}
}

func (r *walRun) close() {
	r.closing = true
	open := len(r.writers)
	for _, writer := range r.writers {
		writer.Close(func(err error) {
			r.note(err)
			open--
		})
	}
	for turns := 0; open > 0 || len(r.runnable) > 0; turns++ {
		if turns == 10_000 {
			r.note(errors.New("a writer never finishes closing"))
			break
		}
		r.advance()
	}
	r.note(r.drive.Close())
}
