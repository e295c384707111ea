package wal

import (
	"slices"
	"time"
)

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
		if l.wanted = l.end.offset; l.err == nil && l.wanted > l.journaled.offset && !l.backlogged {
			l.backlogged = true
			w.backlog = append(w.backlog, l)
		}
	}
	w.sweptBytes, w.sweepAt = w.appendedBytes, time.Time{}
	if unswept > 0 || w.unsafeBytes > 0 {
		w.sweepAt = now.Add(sweepInterval)
	}
}

// admitBacklog lets some of the swept logs join the next group.
func (w *Writer) admitBacklog() {
	admitted := 0
	for bytes := int64(0); admitted < len(w.backlog) && bytes < sweptGroupBytes; admitted++ {
		l := w.backlog[admitted]
		l.backlogged = false
		l.enqueue()
		if waiting := l.end.bytes - l.taken().bytes; waiting < inPlaceBytes {
			bytes += waiting
		}
	}
	w.backlog = slices.Delete(w.backlog, 0, admitted)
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
