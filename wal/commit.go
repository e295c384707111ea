package wal

import (
	"slices"
	"time"

	"github.com/penstock-io/penstock/wal/journal"
)

// promised is how far a log is safe once the group in flight is durable.
type promised struct {
	log  *Log
	upTo point
}

// RequestCommit has everything appended so far join the next commit group.
func (l *Log) RequestCommit() {
	l.wanted, l.demanded = l.end.offset, l.end.offset
	if l.wanted > l.journaled.offset {
		l.enqueue()
	}
}

func (l *Log) enqueue() {
	if !l.queued {
		l.queued = true
		l.writer.queue = append(l.writer.queue, l)
	}
}

// taken is how far the log's bytes are durable or in the group in flight.
func (l *Log) taken() point { return later(l.journaled, l.placed) }

// submit forms a group of the waiting logs, in order, and starts writing it.
func (w *Writer) submit(now time.Time) {
	served := 0
	for ; served < len(w.queue) && w.offer(w.queue[served]); served++ {
		w.queue[served].queued = false
	}
	w.queue = slices.Delete(w.queue, 0, served)
	switch {
	case len(w.group) > 0:
		w.submittedAt = now
		w.metrics.journaledBytes.Add(int64(w.journal.GroupBytes()))
		w.journal.Submit()
	case len(w.queue) > 0 && !w.journal.Growing() && !w.checkpointing:
		// The journal is full. A checkpoint frees it, and is a commit in itself.
		w.checkpointNow = true
	}
}

// offer deals with one waiting log, unless the group has no room for it.
func (w *Writer) offer(l *Log) bool {
	if l.err != nil {
		return true
	}
	from := l.taken()
	to := from
	if l.wanted > from.offset && !l.inPlace.busy {
		if l.end.bytes-from.bytes < inPlaceBytes {
			to = l.end
		} else {
			w.queueSync(l)
		}
	}
	if to == l.journaled {
		return true
	}
	size := l.entriesSize(from, to)
	if size > journal.MaxSpaceBytes { // thousands of tiny segments
		w.checkpointNow = true
		return true
	}
	space := w.journal.Space(size)
	if space == nil {
		return false
	}
	// After a shortage of descriptors the next sweep tries again.
	if l.check(l.putEntries(space, from, to)) == nil {
		w.journal.Keep(space)
		w.group = append(w.group, promised{l, to})
		for _, s := range l.segmentsBetween(l.journaled, to) {
			s.marksJournaled = s.MarksBytes
		}
		l.journaled = to
	}
	return true
}

// segmentsBetween returns the segments that have batches between two points.
func (l *Log) segmentsBetween(from, to point) []*segment {
	segments := l.segmentsFrom(from.offset)
	for len(segments) > 0 && segments[len(segments)-1].base >= to.offset {
		segments = segments[:len(segments)-1]
	}
	return segments
}

// entriesSize returns the room that putEntries needs.
func (l *Log) entriesSize(from, to point) int {
	size := int(to.bytes - from.bytes)
	for _, s := range l.segmentsBetween(l.journaled, to) {
		size += journal.EntryHeaderBytes + len(s.marksFrom(s.marksJournaled))
	}
	return size
}

// putEntries encodes an entry for each segment that becomes safe. Only the bytes
// between from and to go with them: those before were synced in place.
func (l *Log) putEntries(space []byte, from, to point) error {
	for _, s := range l.segmentsBetween(l.journaled, to) {
		marks := s.marksFrom(s.marksJournaled)
		entry := journal.Entry{
			Log: l.serial, Segment: s.base, NextOffset: min(s.EndOffset, to.offset),
			Position: s.positionOf(from), MarksPosition: s.MarksBytes - int64(len(marks)), Marks: marks,
		}
		var data []byte
		data, space = entry.Put(space, int(s.positionOf(to)-entry.Position))
		if err := l.readBack(s, entry.Position, data); err != nil {
			return err
		}
	}
	return nil
}

// readBack copies bytes that were just appended. It reads those that were written
// with pwrite, because mapping their pages would cost more.
func (l *Log) readBack(s *segment, position int64, dst []byte) error {
	if len(dst) == 0 {
		return nil
	}
	if err := l.open(s, s.Size); err != nil {
		return err
	}
	if s.lastWasPwrite {
		_, err := s.pin.file.ReadAt(dst, position)
		return err
	}
	return copyMapped(dst, s.pin.bytes[position:s.Size])
}

func (w *Writer) reap(now time.Time) {
	done, err := w.journal.Poll()
	if !done {
		return
	}
	w.metrics.commits.Observe(now.Sub(w.submittedAt))
	if w.drive.checkSync(err) == nil {
		for _, p := range w.group {
			p.log.becomeSafe(p.upTo)
		}
	}
	clear(w.group)
	w.group = w.group[:0]
}

func (l *Log) becomeSafe(upTo point) {
	if l.err != nil || upTo.bytes <= l.safe.bytes {
		return
	}
	l.writer.unsafeBytes -= upTo.bytes - l.safe.bytes
	l.safe, l.journaled = upTo, later(l.journaled, upTo)
	l.observer.Committed()
}
