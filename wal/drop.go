package wal

import (
	"math"
	"slices"
)

// NoHold is the hold of a log whose segments are not waiting to be copied anywhere.
const NoHold = math.MaxInt64

// droppedSegment is a segment that has left its log but not yet the disk.
type droppedSegment struct {
	files *segmentFiles
	start logRecord // the log without it
}

// Prune drops the sealed segments that lie wholly below offset, which the caller has
// stored elsewhere. LocalStart rises, and StartOffset stays. A segment that is held,
// or has the only snapshot of the State, goes once that has changed, unless compaction
// replaces it first. After a crash the latest ones may be back.
func (l *Log) Prune(offset int64) {
	l.pruned = max(l.pruned, min(offset, l.active.base))
	l.dropIfUsable()
}

// Hold keeps every segment that ends above offset from being dropped or compacted,
// even below the start, until the next call. A restart forgets it, so it also works
// before Attach. Lowering it stops a compaction that would cross it, though one that
// is just swapping in a segment completes that.
func (l *Log) Hold(offset int64) {
	l.hold = offset
	if l.compaction != nil && offset < l.compaction.target {
		l.stopCompaction()
	}
	if l.writer != nil {
		l.dropIfUsable()
	}
}

// isPruned reports whether some of the partition's records are only in other tiers.
func (l *Log) isPruned() bool { return l.segments[0].base > l.floor }

// rollIfBelow seals the active segment if all of it lies below offset, so that it can go.
func (l *Log) rollIfBelow(offset int64) {
	if offset >= l.active.EndOffset {
		l.Seal()
	}
}

func (l *Log) dropIfUsable() {
	if l.usable() == nil {
		l.rollIfBelow(l.floor)
		l.dropSegments()
	}
}

// dropSegments takes out the segments that are to go, and leaves the files to the writer.
func (l *Log) dropSegments() {
	if l.prepending != nil || l.compaction != nil && l.compaction.holding {
		return // they call again
	}
	// Deleted records do not wait for a snapshot, since they are how a full disk gets
	// room for one. Pruned records are still read, and need the State.
	limit := min(l.hold, max(l.floor, min(l.pruned, l.snapshotBase)))
	w, count := l.writer, 0
	for ; l.segments[count].sealed && l.segments[count].EndOffset <= limit; count++ {
		s := l.segments[count]
		if !s.checkpointed {
			w.checkpointSoon = true
			break
		}
		l.retire(s)
		w.dropped = append(w.dropped, droppedSegment{s.files, logRecord{ID: l.id, Serial: l.serial, Start: s.EndOffset}})
	}
	l.segments = slices.Delete(l.segments, 0, count)
}

// retire notes that a segment is leaving the log. The caller has yet to release its files.
func (l *Log) retire(s *segment) {
	s.gone = true
	l.writer.cache.evict(s)
	l.lingering.Add(1)
	s.files.lingering = &l.lingering
}

// deleteDropped records the new first segments before it unlinks anything, or recovery
// would take the old ones for lost.
func (w *Writer) deleteDropped() {
	dropped, d := w.dropped, w.drive
	w.dropped, w.deleting = nil, true
	w.background(func() {
		err := d.manifest.update(func(c *catalog) {
			for _, s := range dropped {
				c.advance(s.start)
			}
		})
		if err != nil {
			d.logger.Warn("old segments stay until the next start", "error", err)
			return
		}
		for _, s := range dropped {
			if s.files.release() {
				s.files.discard()
			}
		}
	}, func() { w.deleting = false })
}
