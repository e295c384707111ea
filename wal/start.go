package wal

import "fmt"

// startChange is a call of AdvanceStart that waits for the manifest.
type startChange struct {
	log    *Log
	offset int64
	done   func(error)
}

// AdvanceStart deletes the records below offset, which must not be beyond
// SafeOffset and may lie inside a batch. StartOffset rises once that is durable,
// and done then runs, never before AdvanceStart has returned. Whole segments below
// the start are freed within seconds, unless held. It works on a full disk too.
func (l *Log) AdvanceStart(offset int64, done func(error)) {
	if offset > l.safe.offset {
		panic(fmt.Sprintf("wal: log %v is safe up to %d, and cannot start at %d", l.id, l.safe.offset, offset))
	}
	if err := l.usable(); err != nil || offset <= l.floor {
		l.background(func() {}, func() { done(err) })
		return
	}
	w := l.writer
	l.beginJob()
	w.startChanges = append(w.startChanges, startChange{l, offset, done})
	w.saveStarts()
}

// saveStarts lets all the changes that wait share one save of the manifest.
func (w *Writer) saveStarts() {
	if w.savingStarts || len(w.startChanges) == 0 {
		return
	}
	changes := w.startChanges
	w.startChanges, w.savingStarts = nil, true
	var err error
	w.background(func() {
		err = w.drive.manifest.update(func(c *catalog) {
			for _, change := range changes {
				c.advance(logRecord{ID: change.log.id, Serial: change.log.serial, Floor: change.offset})
			}
		})
	}, func() {
		for _, change := range changes {
			l := change.log
			if err == nil {
				l.floor = max(l.floor, change.offset)
				l.dropIfUsable()
			}
			change.done(err)
			l.endJob()
		}
		w.savingStarts = false
		w.saveStarts()
	})
}
