package wal

import (
	"fmt"
	"math"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/fault"
	"github.com/penstock-io/penstock/wal/vfs"
)

// Append adds a batch whose base offset is EndOffset. On return it survives a
// crash of the process. The caller applies it to the State afterwards, before
// its next call into this package.
//
// ErrNoSpace leaves the log as it was. Any other error takes it offline.
func (l *Log) Append(b batch.Batch, nowMs int64) error {
	if err := l.usable(); err != nil {
		return err
	}
	if b.BaseOffset() != l.end.offset || b.Size() != len(b) {
		panic(fmt.Sprintf("wal: log %v ends at %d, but got %d bytes that claim to be %d at offset %d",
			l.id, l.end.offset, len(b), b.Size(), b.BaseOffset()))
	}
	if l.mustRoll(b, nowMs) {
		l.roll()
	}
	s, size := l.active, int64(len(b))
	if err := l.write(s, b); err != nil {
		return l.check(err)
	}
	s.markIngestion(nowMs)
	s.add(b, nowMs)
	l.end = point{s.EndOffset, l.end.bytes + size}
	l.writer.unsafeBytes += size
	l.writer.appendedBytes += size
	return nil
}

// mustRoll follows Kafka, which measures a segment's age by its batches' times.
func (l *Log) mustRoll(b batch.Batch, nowMs int64) bool {
	s := l.active
	return s.Size > 0 && (s.Size+int64(len(b)) > l.limits.SegmentBytes ||
		b.NextOffset()-s.base > math.MaxInt32 ||
		l.limits.SegmentMs > 0 && batchTimeMs(b, nowMs)-s.FirstMs > l.limits.SegmentMs)
}

// roll does no I/O, so retention can roll on a full disk.
func (l *Log) roll() {
	l.active.seal(l.state)
	s := newSegment(l.drive.segments.files(l.id, l.serial, segmentKey{base: l.end.offset}))
	s.origin = l.end.bytes
	s.needsIndex = true // so that the State outlives the segments before it
	l.segments, l.active = append(l.segments, s), s
	l.writer.checkpointSoon = true
}

func (l *Log) write(s *segment, b batch.Batch) (err error) {
	end := s.Size + int64(len(b))
	if err := l.open(s, end); err != nil {
		return err
	}
	if end > s.reserved {
		if err := l.reserve(s, end); err != nil {
			return err
		}
	} else if s.reserveAt > 0 && end > s.reserveAt && !s.reserving {
		l.reserveAhead(s)
	}
	if s.lastWasPwrite = len(b) >= pwriteBytes; s.lastWasPwrite {
		return s.pin.file.WriteToCache(b, s.Size)
	}
	if end > s.zeroed {
		if err := l.zeroAhead(s, end); err != nil {
			return err
		}
	}
	return copyMapped(s.pin.bytes[s.Size:end], b)
}

// copyMapped copies to or from a mapping.
func copyMapped(dst, src []byte) (err error) {
	defer fault.Recover(&err, errFault)
	copy(dst, src)
	return nil
}

// open makes sure that a segment is open and mapped up to end. It is for the tail
// of a log, whose inode is in memory; Warm opens the rest.
func (l *Log) open(s *segment, end int64) error {
	cache := &l.writer.cache
	if s.pin != nil && end <= int64(len(s.pin.bytes)) {
		cache.touch(s)
		return nil
	}
	mode := vfs.Existing
	if s.reserved == 0 {
		mode = vfs.Create
	}
	pin, err := s.files.openPin(mode, l.mappingBytes(s, end))
	if err == nil {
		cache.insert(s, pin)
	}
	return err
}

// mappingBytes covers all that a segment can grow to, since a mapping cannot move
// while ranges point into it.
func (l *Log) mappingBytes(s *segment, end int64) int64 {
	if s.sealed {
		return end
	}
	return max(end, l.limits.SegmentBytes)
}
