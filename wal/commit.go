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
	l.demanded = l.end.offset
	l.want()
}

func (l *Log) want() {
	if l.wanted = l.end.offset; l.wanted > l.journaled.offset {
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
func (w *Writer) submit() {
	served := 0
	for ; served < len(w.queue) && w.offer(w.queue[served]); served++ {
		w.queue[served].queued = false
	}
	w.queue = slices.Delete(w.queue, 0, served)
	switch {
	case len(w.group) > 0:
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

func (w *Writer) reap() {
	done, err := w.journal.Poll()
	if !done {
		return
	}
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

// sweepIfDue commits what nobody has asked to commit. Sweeps go on until every
// log is safe and none counts as just written.
func (w *Writer) sweepIfDue(now time.Time) {
	unswept := w.appendedBytes - w.sweptBytes
	if unswept < sweepBytes && !due(w.sweepAt, now) {
		if unswept > 0 && w.sweepAt.IsZero() {
			w.sweepAt = now.Add(sweepInterval)
		}
		return
	}
	w.probeLag(now)
	for _, l := range w.logs {
		l.hotBytes, l.sweptBytes = l.sweptBytes, l.end.bytes
		if l.err == nil {
			l.want()
		}
	}
	w.sweptBytes, w.sweepAt = w.appendedBytes, time.Time{}
	if unswept > 0 || w.unsafeBytes > 0 {
		w.sweepAt = now.Add(sweepInterval)
	}
}

// probeLag asks whether all that an earlier sweep found has become safe in time,
// and if so makes this sweep the one to ask about.
func (w *Writer) probeLag(now time.Time) {
	if slices.ContainsFunc(w.logs, func(l *Log) bool { return l.err == nil && l.safe.bytes < l.dueBytes }) {
		w.lagging = now.Sub(w.probeAt) >= behindAfter
		return
	}
	w.lagging, w.probeAt = false, now
	for _, l := range w.logs {
		l.dueBytes = l.end.bytes
	}
}
