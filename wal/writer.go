package wal

import (
	"errors"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/penstock-io/penstock/core/timers"
	"github.com/penstock-io/penstock/wal/journal"
	"github.com/penstock-io/penstock/wal/vfs"
)

// Writer makes one shard's logs on one drive durable. Its methods run only on the
// shard's thread.
type Writer struct {
	drive   *Drive
	host    Host
	journal *journal.Journal
	cache   segmentCache
	logs    []*Log
	jobs    int           // in the background
	warmUps chan struct{} // holds a token for each that is running

	appendedBytes int64 // ever
	unsafeBytes   int64

	queue     []*Log     // have something for the next group
	group     []promised // in flight
	syncQueue []*Log     // wait to be synced in place
	syncs     int
	lazySyncs int

	backlog    []*Log // swept, and not yet in the queue
	sweepAt    time.Time
	sweptBytes int64 // appendedBytes at the latest sweep
	probeAt    time.Time
	lagging    bool // something appended before probeAt is overdue

	checkpointing     bool
	checkpointNow     bool // commits wait for one
	checkpointSoon    bool
	checkpointAt      time.Time
	checkpointedBytes int64     // appendedBytes at the latest checkpoint
	pausedUntil       time.Time // no checkpoint before then that can wait
	checkpointErr     error

	evictAt  time.Time
	dropped  []droppedSegment
	deleting bool

	startChanges []startChange
	savingStarts bool

	offline bool   // the drive has failed, and the logs know
	failed  []*Log // their observers have yet to be told

	metrics       *writerMetrics
	submittedAt   time.Time // of the group in flight
	measured      int       // logs that Sample has got through, and their size
	measuredBytes int64

	closing func(error)
	phase   closePhase

	_ cpu.CacheLinePad // the next in memory is another shard's
}

type closePhase uint8

const (
	draining closePhase = iota
	lastCheckpoint
	closed
)

// NewWriter returns a writer for one shard. It works on a full disk too.
func (d *Drive) NewWriter(host Host) (*Writer, error) {
	w := &Writer{drive: d, host: host, metrics: d.metrics.add(), cache: segmentCache{processBudget: vfs.MappedFileBudget()}}
	w.warmUps = make(chan struct{}, maxWarmUps)
	w.journal = journal.Open(d.journals, host, func(err error) {
		d.logger.Warn("cannot add a journal file", "error", d.check(err))
	})
	stream := w.journal.Cut().Stream
	if err := d.manifest.update(func(c *catalog) { c.streams = append(c.streams, stream) }); err != nil {
		return nil, errors.Join(err, w.journal.Close())
	}
	openWriters.Add(1)
	return w, nil
}

// Attach makes w the writer of a log that was opened on its drive.
func (w *Writer) Attach(l *Log, o Observer) {
	if l.drive != w.drive || l.writer != nil {
		panic("wal: log " + l.id.String() + " is attached already, or to another drive's writer")
	}
	l.writer, l.observer, l.slot = w, o, len(w.logs)
	w.logs = append(w.logs, l)
	w.offline = false // so that the next turn tells this log too
	if l.settled < l.active.base || l.active.needsIndex || len(l.active.marks) > 0 {
		w.checkpointSoon = true
	}
	l.dropIfUsable()
}

func (w *Writer) remove(l *Log) {
	last := len(w.logs) - 1
	w.logs[l.slot], w.logs[last].slot = w.logs[last], l.slot
	w.logs[last], w.logs = nil, w.logs[:last]
}

// Behind reports whether the disk is so far behind that even appends which need
// not be durable should wait until it has caught up a little.
func (w *Writer) Behind() bool {
	return w.unsafeBytes > behindBytes || w.lagging && w.unsafeBytes > 0
}

// Turn does whatever is due, and returns when it must next be called at the
// latest: the zero time for never. WakeFD and done functions call for it too.
func (w *Writer) Turn(now time.Time) (next time.Time) {
	if w.journal.Busy() {
		w.reap(now)
	}
	driveErr := w.drive.Err()
	switch {
	case w.closing != nil:
		w.advanceClose()
	case driveErr == nil:
		next = w.work(now)
	}
	if driveErr != nil && !w.offline {
		w.offline = true
		for _, l := range w.logs {
			_ = l.check(driveErr)
		}
	}
	if len(w.failed) > 0 {
		w.reportFailures()
		return now // the observers may have asked for more
	}
	return next
}

func (w *Writer) work(now time.Time) (next time.Time) {
	w.sweepIfDue(now)
	for len(w.queue)+len(w.backlog) > 0 && !w.journal.Busy() {
		w.admitBacklog()
		if w.submit(now); len(w.queue) > 0 {
			break
		}
	}
	if len(w.syncQueue) > 0 {
		w.startSyncs()
	}
	if len(w.dropped) > 0 && !w.deleting {
		w.deleteDropped()
	}
	if due(w.evictAt, now) {
		w.cache.evictIdle()
		w.evictAt = time.Time{}
	}
	if w.evictAt.IsZero() && w.cache.recent.Len() > 0 {
		w.evictAt = now.Add(idleInterval)
	}
	return timers.Earlier(w.checkpointIfDue(now), timers.Earlier(w.sweepAt, w.evictAt))
}

// due takes the zero time for never.
func due(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

func (w *Writer) reportFailures() {
	failed := w.failed
	w.failed = nil
	for _, l := range failed {
		if l.observer != nil {
			l.observer.Failed(l.err)
		}
	}
}

// background is Host.Background for a job that Close must wait for.
func (w *Writer) background(work, done func()) {
	w.jobs++
	w.host.Background(work, func() {
		w.jobs--
		done()
	})
}

// Close makes everything safe, writes the indexes, closes the logs and calls done.
// The shard keeps calling Turn until then. Appends fail from now on.
func (w *Writer) Close(done func(error)) {
	w.closing = done
	for _, l := range w.logs {
		l.interrupt()
	}
}

func (w *Writer) advanceClose() {
	if w.phase == closed || w.jobs > 0 || w.journal.Busy() || w.journal.Growing() {
		return
	}
	if w.phase == draining && w.drive.Err() == nil {
		w.phase = lastCheckpoint
		w.checkpoint(true)
		return
	}
	if len(w.dropped) > 0 {
		w.deleteDropped()
		return
	}
	w.phase = closed
	pins, err := w.cache.drain(), w.drive.Err()
	if err == nil {
		err = w.checkpointErr
		for _, l := range w.logs {
			l.stop(errClosed)
		}
	}
	w.host.Background(func() {
		for _, pin := range pins {
			if pin.release() {
				pin.close()
			}
		}
		err = errors.Join(err, w.journal.Close())
		openWriters.Add(-1)
	}, func() { w.closing(err) })
}
