package wal

import "slices"

// expiredSegment is a segment that has left its log but not yet the disk.
type expiredSegment struct {
	files *segmentFiles
	start logRecord // the log without it
}

// Retain applies Kafka's rules: the oldest segments go while the rest of the log
// is at least r.Bytes long, and then while their newest batch is older than r.Ms.
// The active segment is no exception. Only segments wholly below limitOffset go,
// and those that still need a checkpoint go when it is done, within seconds.
func (l *Log) Retain(r Retention, nowMs, limitOffset int64) {
	if l.usable() != nil {
		return
	}
	excessBytes, bySize, expired := l.Size()-r.Bytes, r.Bytes >= 0, l.expired
	for _, s := range l.segments {
		excessBytes -= s.Size
		bySize = bySize && excessBytes >= 0
		byAge := r.Ms >= 0 && nowMs-s.NewestMs > r.Ms
		if s.Size == 0 || s.EndOffset > limitOffset || !bySize && !byAge && s.EndOffset > expired {
			break
		}
		expired = max(expired, s.EndOffset)
	}
	l.expireBelow(expired)
}

// expireBelow dooms the segments that lie wholly below offset.
func (l *Log) expireBelow(offset int64) {
	if l.usable() != nil {
		return
	}
	if l.expired = max(l.expired, offset); l.active.Size > 0 && l.expired >= l.active.EndOffset {
		l.roll()
	}
	l.dropExpired()
}

// dropExpired moves the log's start, and leaves the files to the writer.
func (l *Log) dropExpired() {
	if l.compaction != nil && l.compaction.holding {
		return // it calls again after its step
	}
	w, count := l.writer, 0
	for ; l.segments[count].sealed && l.segments[count].EndOffset <= l.expired; count++ {
		s := l.segments[count]
		if !s.checkpointed {
			w.checkpointSoon = true
			break
		}
		s.gone = true
		w.cache.evict(s)
		w.expired = append(w.expired, expiredSegment{s.files, logRecord{ID: l.id, Serial: l.serial, Start: s.EndOffset}})
	}
	l.segments = slices.Delete(l.segments, 0, count)
}

// deleteExpired records the new starts before it unlinks anything, or recovery
// would take the segments for lost.
func (w *Writer) deleteExpired() {
	expired, d := w.expired, w.drive
	w.expired, w.deleting = nil, true
	w.background(func() {
		err := d.manifest.update(func(c *catalog) {
			for _, s := range expired {
				c.advance(s.start)
			}
		})
		if err != nil {
			d.logger.Warn("expired segments stay until the next start", "error", err)
			return
		}
		for _, s := range expired {
			if s.files.release() {
				s.files.discard()
			}
		}
	}, func() { w.deleting = false })
}
