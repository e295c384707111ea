package wal

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

// OpenLog recovers a log, and brings state, which must be new, up to its end.
// Everything in the recovered log is safe. A log that the drive does not have
// is ErrCorrupt, as is one that has lost anything that was safe.
func (d *Drive) OpenLog(id ID, state State) (*Log, error) {
	r := recovery{drive: d, state: state, nowMs: time.Now().UnixMilli()}
	if err := r.run(id); err != nil {
		return nil, fmt.Errorf("opening log %v in %s: %w", id, d.path, err)
	}
	l := newLog(&r)
	d.manifest.with(func(c *catalog) { c.advance(l.progress(l.end)) })
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.unrecovered, id)
	return l, nil
}

// recovery opens one log. It reads only what lies beyond the newest index.
type recovery struct {
	drive    *Drive
	state    State
	nowMs    int64
	record   logRecord
	segments []*segment

	snapshotBase int64
}

func (r *recovery) run(id ID) error {
	if err := errors.Join(r.drive.Err(), r.findSegments(id)); err != nil {
		return err
	}
	resume, err := r.restoreState()
	if err != nil {
		return err
	}
	for i, s := range r.segments[:resume] {
		if err := r.loadSealed(s, r.segments[i+1].base); err != nil {
			return err
		}
	}
	for i := resume; ; i++ {
		s := r.segments[i]
		if err := r.readTail(s, r.state.Apply); err != nil {
			return err
		}
		// After power loss a later segment may exist although this one is cut short.
		if i+1 == len(r.segments) || s.EndOffset != r.segments[i+1].base {
			return r.endWith(resume, i)
		}
		s.seal(r.state)
	}
}

// findSegments lists the log's segments. The first is there even if it has no file,
// and so is one to append to behind a compacted one.
func (r *recovery) findSegments(id ID) error {
	d := r.drive
	var known bool
	if r.record, known = d.recordOf(id); !known {
		return fmt.Errorf("%w: the directory has no such log", ErrCorrupt)
	}
	if r.record.Durable == unknownEnd {
		return fmt.Errorf("%w: the journal was damaged, so the log may have lost its end", ErrCorrupt)
	}
	d.mu.Lock()
	keys, listed := d.unopened[id]
	delete(d.unopened, id)
	d.mu.Unlock()
	if !listed {
		names, err := d.segments.list()
		if err != nil {
			return err
		}
		keys = liveSegments(names, &r.record)
	}
	if len(keys) == 0 || keys[0].base != r.record.Start {
		keys = slices.Insert(keys, 0, segmentKey{base: r.record.Start})
	}
	if last := keys[len(keys)-1]; last.compacted() {
		keys = append(keys, segmentKey{base: last.end})
	}
	for _, key := range keys {
		r.record.Durable = max(r.record.Durable, key.end)
		r.segments = append(r.segments, newSegment(d.segments.files(id, r.record.Serial, key)))
	}
	return nil
}

// restoreState restores the newest snapshot, and says in which segment it lies.
func (r *recovery) restoreState() (int, error) {
	for i, s := range slices.Backward(r.segments) {
		index, err := s.files.readIndex()
		if errors.Is(err, ErrCorrupt) || err == nil && !index.hasState {
			continue
		}
		if err == nil && len(index.state) > 0 {
			err = r.state.Restore(index.state)
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", s.files.stem+indexSuffix, err)
		}
		s.summary, s.entries, s.offsetSums, s.indexed = index.summary, index.entries, index.offsetSums, index.Size
		r.record.Durable, r.snapshotBase = max(r.record.Durable, s.EndOffset), s.base
		// Reading the last batches shows that the data is what the index describes.
		return i, s.scanFrom(s.EndOffset-1, func(batch.Batch) error { return nil })
	}
	if r.record.Start > r.record.Floor {
		return 0, fmt.Errorf("%w: no index has a snapshot, and the offsets from %d to %d are not here to rebuild it from",
			ErrCorrupt, r.record.Floor, r.record.Start)
	}
	return 0, nil
}

// loadSealed takes in a segment that lies before the snapshot. It reads the data
// only if the index is no good.
func (r *recovery) loadSealed(s *segment, nextBase int64) error {
	stored, err := s.files.readSummary()
	switch {
	case err == nil && stored.EndOffset == nextBase:
		s.summary, s.indexed, s.checkpointed = stored, stored.Size, true
		err = s.files.use(dataSuffix, vfs.Existing, func(file vfs.File) error {
			size, err := file.Size()
			if err == nil && size < s.Size {
				err = s.files.damagedAt(size)
			}
			return r.drive.check(err)
		})
	case err == nil || errors.Is(err, ErrCorrupt):
		s.needsIndex = true
		if err = r.readTail(s, func(batch.Batch, int64) {}); err == nil && s.EndOffset != nextBase {
			err = r.lost(s, nextBase)
		}
	}
	s.sealed, s.files.syncedBytes = true, s.Size
	return err
}

// readTail takes in the batches beyond what s describes, as far as they are intact.
func (r *recovery) readTail(s *segment, apply func(batch.Batch, int64)) error {
	err := s.files.useIfPresent(dataSuffix, func(file vfs.File) (err error) {
		s.reserved, err = file.Size()
		return r.drive.check(err)
	})
	if err != nil {
		return err
	}
	marks, err := r.readMarks(s)
	if err != nil {
		return err
	}
	ingestedMs, unsafeBytes := r.nowMs, int64(0)
	err = s.files.scan(s.Size, s.reserved, s.EndOffset, nil, func(b batch.Batch) error {
		for ; len(marks) > 0 && marks[0].Offset <= b.BaseOffset(); marks = marks[1:] {
			ingestedMs = marks[0].IngestedMs
		}
		if b.BaseOffset() >= r.record.Durable { // it outlived a crash that its mark may not have
			ingestedMs = r.nowMs
			s.markIngestion(ingestedMs)
			unsafeBytes += int64(len(b))
		}
		s.add(b, ingestedMs)
		apply(b, ingestedMs)
		return nil
	})
	if err != nil && !errors.Is(err, ErrCorrupt) {
		return err
	}
	return r.rewrite(s, s.Size-unsafeBytes, unsafeBytes)
}

// rewrite writes a range over itself. If a sync failed before this start, the kernel
// holds its pages as clean although the disk lacks them, and a sync would skip them.
func (r *recovery) rewrite(s *segment, position, length int64) error {
	if length == 0 {
		return nil
	}
	return s.files.use(dataSuffix, vfs.Existing, func(file vfs.File) error {
		_, err := io.Copy(io.NewOffsetWriter(file, position), io.NewSectionReader(file, position, length))
		return r.drive.check(err)
	})
}

// readMarks returns the marks of the durable batches that the index does not
// cover, starting with the one in force, and drops any marks behind them.
func (r *recovery) readMarks(s *segment) (marks []Mark, err error) {
	from := max(s.MarksBytes-markBytes, 0)
	err = s.files.useIfPresent(marksSuffix, func(file vfs.File) error {
		data, err := readRange(file, from, math.MaxInt64)
		if err != nil {
			return r.drive.check(err)
		}
		marks = s.decodeMarks(data, r.record.Durable)
		s.MarksBytes = max(s.MarksBytes, from+int64(len(marks))*markBytes)
		if from+int64(len(data)) <= s.MarksBytes {
			return nil
		}
		return s.files.cut(file, s.MarksBytes)
	})
	return marks, err
}

// endWith ends the log in the segment last, and makes durable all that was read
// from the segment first on. What lies behind the end is erased, or it might one
// day line up with new batches and pass for their successor.
func (r *recovery) endWith(first, last int) error {
	d, active := r.drive, r.segments[last]
	if active.EndOffset < r.record.Durable {
		return r.lost(active, r.record.Durable)
	}
	for _, s := range r.segments[last+1:] {
		if err := s.files.unlink(); err != nil {
			return err
		}
		d.segments.changed()
	}
	r.segments = r.segments[:last+1]
	for _, s := range r.segments[first:] {
		if !d.wasClean || s.reserved > s.indexed {
			if err := s.files.useIfPresent(dataSuffix, func(file vfs.File) error { return s.files.cut(file, s.Size) }); err != nil {
				return err
			}
		}
		s.reserved, s.files.syncedBytes = s.Size, s.Size
	}
	// Retention or pruning may delete the segment that has the snapshot.
	active.needsIndex = last > first
	return d.segments.sync()
}

func (r *recovery) lost(s *segment, durableOffset int64) error {
	return fmt.Errorf("%w: the log was durable up to offset %d, but breaks off at offset %d, byte %d of %s",
		ErrCorrupt, durableOffset, s.EndOffset, s.Size, s.files.stem+dataSuffix)
}
