package wal

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/wal/journal"
	"github.com/penstock-io/penstock/wal/vfs"
)

// checkpoint makes all that a writer's logs held at one moment durable in their
// segments, writes the indexes that are due, and retires the journal's full files.
// It needs no free space: marks and indexes that do not fit wait for the next.
type checkpoint struct {
	drive *Drive
	cut   journal.Cut
	last  bool // the writer is closing
	logs  []*logFlush
	began time.Time
}

type logFlush struct {
	log      *Log // only its id and serial may be read off the shard
	upTo     point
	segments []segmentFlush
	damage   error
}

type segmentFlush struct {
	segment *segment // not to be touched off the shard
	image   segmentImage
	sealed  bool
	trim    bool // give back the blocks reserved beyond the end
	state   []byte
	// These start as what is to be written, and end as what was.
	marks, index bool
}

// checkpointIfDue returns the deadline for the next checkpoint.
func (w *Writer) checkpointIfDue(now time.Time) time.Time {
	if w.checkpointing {
		return time.Time{}
	}
	newBytes := w.appendedBytes - w.checkpointedBytes
	urgent := w.checkpointNow || newBytes >= checkpointBytes || w.journal.NeedsCheckpoint()
	switch {
	case urgent && w.checkpointErr == nil:
		w.checkpointAt = now
	case urgent, w.checkpointSoon:
		if w.checkpointAt = w.pausedUntil; w.checkpointAt.IsZero() {
			w.checkpointAt = now
		}
	case newBytes > 0 && w.checkpointAt.IsZero():
		w.checkpointAt = now.Add(checkpointInterval)
	}
	if due(w.checkpointAt, now) {
		w.checkpointAt, w.pausedUntil = time.Time{}, now.Add(checkpointPause)
		w.checkpoint(false)
	}
	return w.checkpointAt
}

func (w *Writer) checkpoint(last bool) {
	c := &checkpoint{drive: w.drive, cut: w.journal.Cut(), last: last, began: time.Now()}
	w.checkpointing, w.checkpointNow, w.checkpointSoon, w.checkpointedBytes = true, false, false, w.appendedBytes
	indexFromBytes := w.indexThreshold()
	if last {
		indexFromBytes = 1
	}
	for _, l := range w.logs {
		if segments := l.planFlush(indexFromBytes, last); len(segments) > 0 {
			c.logs = append(c.logs, &logFlush{log: l, upTo: l.end, segments: segments})
			l.beginJob()
		}
	}
	var err error
	w.background(func() { err = c.run() }, func() { w.finishCheckpoint(c, err) })
}

// indexThreshold returns by how much an active segment must have outgrown its index.
func (w *Writer) indexThreshold() int64 {
	var unindexedLogs int64
	for _, l := range w.logs {
		if l.active.Size > l.active.indexed {
			unindexedLogs++
		}
	}
	return max(unindexedBytes/max(unindexedLogs, 1), minUnindexedBytes)
}

// planFlush returns what a checkpoint has to do for the log. It covers a failed
// log too, whose safe bytes may be only in the journal.
func (l *Log) planFlush(indexFromBytes int64, last bool) (plan []segmentFlush) {
	for _, s := range l.segmentsFrom(l.settled) {
		f := segmentFlush{
			segment: s, image: s.segmentImage, sealed: s.sealed, state: s.sealedState, marks: len(s.marks) > 0,
			trim:  (s.sealed || last) && s.reserved > s.Size && !s.reserving,
			index: l.err == nil && (s.needsIndex || s.Size-s.indexed >= indexFromBytes),
		}
		if f.index && !s.sealed {
			f.state = stateFrame(l.state)
		}
		if f.marks || f.index || f.trim || s.EndOffset > l.checkpointed.offset {
			plan = append(plan, f)
		}
	}
	return plan
}

// run is the checkpoint's work, in the background.
func (c *checkpoint) run() error {
	for _, step := range []func(*segmentFlush) error{(*segmentFlush).syncData, (*segmentFlush).writeIndex} {
		if err := c.eachSegment(step); err != nil {
			return err
		}
		if err := c.drive.segments.sync(); err != nil {
			return err
		}
	}
	return c.drive.manifest.update(func(catalog *catalog) {
		for _, f := range c.logs {
			catalog.advance(f.log.progress(f.upTo))
		}
		if catalog.removeStream(c.cut.Stream.ID); !c.last {
			catalog.streams = append(catalog.streams, c.cut.Stream)
		}
	})
}

// eachSegment works on few files at a time, so that commits get their turns at the
// disk, and so that each log has moved on from the last page that is synced.
func (c *checkpoint) eachSegment(step func(*segmentFlush) error) error {
	var group errgroup.Group
	if group.SetLimit(min(1+len(c.logs)/logsPerCheckpointWorker, maxSyncs)); c.last {
		group.SetLimit(maxSyncs)
	}
	for _, f := range c.logs {
		group.Go(func() error {
			for i := 0; i < len(f.segments) && f.damage == nil; i++ {
				if err := step(&f.segments[i]); errors.Is(err, ErrCorrupt) {
					f.damage = err
				} else if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (f *segmentFlush) syncData() error {
	s, files := &f.image, f.image.files
	if err := files.syncData(nil, 0, s.Size); err != nil {
		return err
	}
	if f.trim {
		err := files.use(dataSuffix, vfs.Existing, func(file vfs.File) error { return files.drive.check(file.Truncate(s.Size)) })
		if err != nil && !errors.Is(err, ErrNoSpace) {
			return err
		}
	}
	if !f.marks {
		return nil
	}
	err := files.write(marksSuffix, s.marksStored(), s.marks, true)
	if errors.Is(err, ErrNoSpace) {
		f.marks, f.index, err = false, false, nil
	}
	return err
}

func (f *segmentFlush) writeIndex() error {
	if !f.index {
		return nil
	}
	err := f.image.writeIndex(f.state)
	if errors.Is(err, ErrNoSpace) {
		f.index, err = false, nil
	}
	return err
}

func (w *Writer) finishCheckpoint(c *checkpoint, err error) {
	w.checkpointErr = err
	w.metrics.checkpoints.Observe(time.Since(c.began))
	if err == nil {
		w.journal.Retire(c.cut)
	} else if w.metrics.checkpointErrors.Add(1); w.drive.Err() == nil {
		w.drive.logger.Warn("checkpoint failed, and will be tried again", "error", err)
		w.checkpointSoon = true
	}
	w.finishFlushes(c.logs)
}

// finishFlushes tells the logs what the checkpoint did for them, so many in a turn.
func (w *Writer) finishFlushes(flushes []*logFlush) {
	count := min(len(flushes), flushesPerTurn)
	if w.checkpointing = count < len(flushes); w.checkpointing {
		w.background(func() {}, func() { w.finishFlushes(flushes[count:]) })
	}
	for _, f := range flushes[:count] {
		if f.log.check(f.damage) == nil && w.checkpointErr == nil {
			f.log.finishFlush(f)
		}
		f.log.endJob()
	}
}

func (l *Log) finishFlush(flush *logFlush) {
	for _, f := range flush.segments {
		s := f.segment
		s.checkpointed = f.sealed
		if f.trim {
			s.reserved = s.Size
		}
		if f.marks {
			s.marks = slices.Clone(s.marksFrom(f.image.MarksBytes))
		}
		if s.needsIndex && !f.index && l.err == nil {
			l.writer.checkpointSoon = true // the disk was full, and the State may now be stored nowhere
		}
		if f.index {
			if s.indexed = f.image.Size; f.state != nil {
				l.snapshotBase = max(l.snapshotBase, s.base)
			}
			if f.sealed == s.sealed { // or it was sealed meanwhile, and needs its last index
				s.needsIndex, s.sealedState = false, nil
			}
			if s.pin == nil {
				s.dropStoredEntries()
			}
		}
	}
	l.checkpointed = flush.upTo
	settled := l.settled
	l.settle()
	l.becomeSafe(flush.upTo)
	if l.err == nil {
		l.dropSegments()
	}
	if l.err == nil && l.settled > settled {
		l.observer.Settled()
	}
}

// settle skips the segments that no checkpoint need look at again.
func (l *Log) settle() {
	for _, s := range l.segmentsFrom(l.settled) {
		if l.settled = s.base; !s.sealed || s.needsIndex {
			return
		}
	}
}
