package wal

import (
	"slices"
	"time"

	"github.com/penstock-io/penstock/wal/vfs"
)

// inPlaceSync makes a large range of one log durable where it lies, beside the
// journal's groups. The range becomes safe when a group has recorded that, since
// only the record lets recovery tell later damage from a torn tail.
type inPlaceSync struct {
	busy       bool // waiting or running
	lazy       bool
	upTo       point
	ranges     []syncRange
	err        error
	took       time.Duration
	work, done func() // made once, so that a sync allocates nothing
}

type syncRange struct {
	files    *segmentFiles
	pin      *Pin // nil if the segment is not open
	from, to int64
}

func (w *Writer) queueSync(l *Log) {
	l.inPlace.busy = true
	w.syncQueue = append(w.syncQueue, l)
}

// startSyncs starts as many of the waiting syncs as may run, oldest first.
func (w *Writer) startSyncs() {
	if w.syncs == maxSyncs {
		return
	}
	w.syncQueue = slices.DeleteFunc(w.syncQueue, func(l *Log) bool {
		lazy := l.demanded <= l.taken().offset
		if w.syncs == maxSyncs || lazy && w.lazySyncs == maxLazySyncs {
			return false
		}
		if l.err == nil {
			l.startSync(lazy)
		}
		return true
	})
}

func (l *Log) startSync(lazy bool) {
	job, from := &l.inPlace, l.taken()
	if job.work == nil {
		job.work, job.done = l.syncInPlace, l.syncedInPlace
	}
	job.lazy, job.upTo = lazy, l.end
	for _, s := range l.segmentsBetween(from, l.end) {
		r := syncRange{files: s.files, from: s.positionOf(from), to: s.Size}
		if s.pin != nil {
			r.pin = s.pin.acquire()
		}
		job.ranges = append(job.ranges, r)
	}
	l.writer.countSync(lazy, 1)
	l.beginJob()
	l.writer.host.Background(job.work, job.done)
}

func (w *Writer) countSync(lazy bool, change int) {
	w.syncs += change
	if lazy {
		w.lazySyncs += change
	}
}

// syncInPlace runs in the background.
func (l *Log) syncInPlace() {
	var err error
	began := time.Now()
	for _, r := range l.inPlace.ranges {
		var file vfs.File
		if r.pin != nil {
			file = r.pin.file
		}
		if err == nil {
			err = r.files.syncData(file, r.from, r.to)
		}
		if r.pin != nil {
			r.pin.Release()
		}
	}
	if err == nil {
		err = l.drive.segments.sync()
	}
	l.inPlace.err, l.inPlace.took = err, time.Since(began)
}

func (l *Log) syncedInPlace() {
	job := &l.inPlace
	clear(job.ranges)
	job.busy, job.ranges = false, job.ranges[:0]
	l.writer.countSync(job.lazy, -1)
	l.writer.metrics.syncs.Observe(job.took)
	// After a shortage of descriptors the next sweep tries again.
	if l.check(job.err) == nil {
		l.placed = job.upTo
		l.enqueue()
	}
	l.endJob()
}
