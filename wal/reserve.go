package wal

import (
	"errors"
	"math/bits"

	"github.com/penstock-io/penstock/wal/vfs"
)

// recentBytes is the log's speed: what it got in the last one or two seconds.
func (l *Log) recentBytes() int64 { return l.end.bytes - l.hotBytes }

// reserveTarget says how far to reserve blocks when they are needed up to end.
func (l *Log) reserveTarget(s *segment, end int64) int64 {
	step := min(max(s.Size/8, l.recentBytes(), minReserveBytes), maxReserveBytes)
	return max(end, min(end+step, l.limits.SegmentBytes))
}

// reserve allocates blocks before any page is touched, so that a full disk is an
// error and not a fault.
func (l *Log) reserve(s *segment, end int64) error {
	target := l.reserveTarget(s, end)
	err := l.drive.check(s.pin.file.Allocate(s.reserved, target-s.reserved))
	if errors.Is(err, ErrNoSpace) {
		target = end // there may be room for just this batch
		err = s.pin.file.Allocate(s.reserved, target-s.reserved)
	}
	if err == nil {
		s.reservedUpTo(target)
	}
	return err
}

func (l *Log) reserveAhead(s *segment) {
	s.reserveAt = 0
	from, target := s.reserved, l.reserveTarget(s, s.reserved)
	if target == from {
		return
	}
	s.reserving = true
	pin := s.pin.acquire()
	var err error
	l.background(func() {
		defer pin.Release()
		err = l.drive.check(pin.file.Allocate(from, target-from))
	}, func() {
		if s.reserving = false; err == nil {
			s.reservedUpTo(target)
		}
	})
}

func (s *segment) reservedUpTo(target int64) {
	s.reserved, s.reserveAt = max(s.reserved, target), 0
	if room := s.reserved - s.Size; room >= reserveAheadBytes {
		s.reserveAt = s.reserved - min(room, maxReserveBytes)/2
	}
}

var zeros [pwriteBytes + maxZeroedBytes]byte

// zeroAhead puts pages in the cache for the appends to come. The kernel makes an
// aligned run that is written at once a single folio, which takes one fault and is
// written back as one, at half the cost of the pages that a fault would read ahead.
// A slow log gets short runs, since each sync writes all of the last one again.
func (l *Log) zeroAhead(s *segment, end int64) error {
	share := min(max(l.recentBytes()/zeroedShare, vfs.BlockBytes), maxZeroedBytes)
	run := int64(1) << (bits.Len64(uint64(share)) - 1)
	from, to := max(s.Size, s.zeroed), min((end+run-1)/run*run, s.reserved)
	err := s.pin.file.WriteToCache(zeros[:to-from], from)
	if err == nil {
		s.zeroed = to
	}
	return err
}
