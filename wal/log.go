package wal

import (
	"errors"
	"sync/atomic"
)

// point is a boundary between two of a log's batches.
type point struct {
	offset int64
	bytes  int64 // from an arbitrary origin; compaction renumbers those behind it
}

func later(a, b point) point {
	if b.bytes > a.bytes {
		return b
	}
	return a
}

// Log is one partition's batches. After Writer.Attach its methods run only on the
// writer's thread. Before, only SetLimits, Hold and the offset and size getters work.
type Log struct {
	drive    *Drive
	writer   *Writer
	observer Observer
	state    State
	id       ID
	serial   uint64
	slot     int   // in writer.logs
	err      error // non-nil once offline, detached or closed
	limits   Limits

	segments []*segment // never empty; all but the last are sealed and hold batches
	active   *segment   // the last; it has no file until it has a batch

	// checkpointed <= safe <= journaled <= end, and placed <= end.
	end          point
	journaled    point // safe once the group in flight is durable
	placed       point // durable by a sync in place, but the journal may not say so yet
	safe         point
	checkpointed point
	wanted       int64 // the offset up to which a commit is due
	demanded     int64 // the part of that for which a client waits
	queued       bool  // in writer.queue
	backlogged   bool  // in writer.backlog
	inPlace      inPlaceSync

	sweptBytes int64 // the end at the latest sweep
	hotBytes   int64 // the end at the sweep before; what came since is taken to be in memory
	dueBytes   int64 // the end at the writer's probeAt

	readEnds    [8]point // where recent reads ended, since the next will start there
	lastReadEnd int

	settled      int64        // the segments below this offset have all their files
	snapshotBase int64        // of the newest segment whose index is durable and has the State
	floor        int64        // the partition's start, as in the manifest
	pruned       int64        // the segments wholly below this offset are to go
	hold         int64        // those that end above this one stay as they are
	lingering    atomic.Int32 // counts the segments that have left the log but not yet the disk

	jobs     int // in the background
	detached func()

	prepending  *prepend    // nil unless one is running
	compaction  *compaction // nil unless one is waiting or running
	cleaned     int64       // as in the manifest
	cleanTarget int64       // where the last whole pass would have ended with room for all keys
}

func newLog(r *recovery) *Log {
	l := &Log{
		drive: r.drive, id: r.record.ID, serial: r.record.Serial, state: r.state, segments: r.segments,
		snapshotBase: r.snapshotBase, floor: r.record.Floor, hold: NoHold, cleaned: r.record.Cleaned,
	}
	for _, s := range l.segments {
		s.origin, s.rereadBytes = l.end.bytes, s.Size
		s.dropStoredEntries()
		l.active, l.end = s, point{s.EndOffset, s.origin + s.Size}
	}
	l.journaled, l.placed, l.safe, l.checkpointed = l.end, l.end, l.end, l.end
	l.sweptBytes, l.hotBytes = l.end.bytes, l.end.bytes
	l.settle()
	l.SetLimits(Limits{})
	return l
}

// SetLimits applies from the next append on.
func (l *Log) SetLimits(limits Limits) {
	if limits.SegmentBytes <= 0 || limits.SegmentBytes > maxSegmentBytes {
		limits.SegmentBytes = maxSegmentBytes
	}
	l.limits = limits
}

// StartOffset returns the partition's first offset, in whichever tier it lies. Only
// Retain and AdvanceStart raise it, and no crash lowers it.
func (l *Log) StartOffset() int64 { return l.floor }

// LocalStart returns the first offset that Read, Warm and View serve.
func (l *Log) LocalStart() int64 { return max(l.segments[0].base, l.floor) }

// ActiveBase returns where the sealed segments end.
func (l *Log) ActiveBase() int64 { return l.active.base }

// SettledOffset returns the offset below which the segments are sealed, synced and have all their files.
func (l *Log) SettledOffset() int64 { return l.settled }

// EndOffset returns the offset that the next batch gets.
func (l *Log) EndOffset() int64 { return l.end.offset }

// SafeOffset returns the offset below which everything survives power loss.
func (l *Log) SafeOffset() int64 { return l.safe.offset }

// Size returns the bytes of all the local segments, also of those below the start.
func (l *Log) Size() int64 { return l.end.bytes - l.segments[0].origin }

// BytesFrom returns the bytes of the local segments that end above offset.
func (l *Log) BytesFrom(offset int64) int64 {
	if offset >= l.end.offset {
		return 0
	}
	return l.end.bytes - l.segmentsFrom(offset)[0].origin
}

// Detach takes the log away from its writer, for deletion, and ends the calls to
// its observer. Once done has run, Drive.RemoveLogs may delete it. From now on a
// restart finds either all that was safe or no such log.
func (l *Log) Detach(done func()) {
	l.stop(errClosed)
	l.observer, l.detached = nil, done
	// Until the catalog has forgotten the log, checkpoints must keep covering it.
	l.background(func() {
		l.drive.manifest.with(func(c *catalog) { delete(c.logs, l.id) })
	}, func() { l.writer.remove(l) })
}

// progress is the log's record with its data synced up to a point.
func (l *Log) progress(durable point) logRecord {
	return logRecord{ID: l.id, Serial: l.serial, Durable: durable.offset}
}

// usable says why the log takes no more work, if it does not.
func (l *Log) usable() error {
	switch {
	case l.err != nil:
		return l.err
	case l.writer.closing != nil:
		return errClosed
	}
	return l.drive.Err()
}

// check is Drive.check, and takes the log offline for anything but a shortage.
func (l *Log) check(err error) error {
	if err = l.drive.check(err); err != nil && l.err == nil && !errors.Is(err, ErrNoSpace) {
		l.stop(err)
		l.writer.failed = append(l.writer.failed, l)
	}
	return err
}

func (l *Log) stop(reason error) {
	if l.err != nil {
		return
	}
	l.err = reason
	l.interrupt()
	l.writer.unsafeBytes -= l.end.bytes - l.safe.bytes
	for _, s := range l.segments {
		l.writer.cache.evict(s)
	}
}

// interrupt cuts the log's long jobs short.
func (l *Log) interrupt() {
	if l.stopCompaction(); l.prepending != nil {
		l.prepending.stopped.Store(true)
	}
}

// background is Host.Background for a job that Detach and Close must wait for.
func (l *Log) background(work, done func()) {
	l.beginJob()
	l.writer.host.Background(work, func() {
		done()
		l.endJob()
	})
}

func (l *Log) beginJob() {
	l.jobs++
	l.writer.jobs++
}

func (l *Log) endJob() {
	l.jobs--
	l.writer.jobs--
	if done := l.detached; done != nil && l.jobs == 0 {
		l.detached = nil
		done()
	}
}
