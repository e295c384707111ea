// Package compact decides what log compaction does: when a log is due, which of
// its segments are merged, and which records stay. It follows Kafka's cleaner.
//
// Package wal calls it, and does the reading, writing and swapping. A Pass belongs
// to one goroutine at a time. The package does no I/O, reads no clock, and never
// changes a record's offset, time or content.
package compact

import "math"

// mergeableSegments make a pass due by themselves. A pass groups segments by
// their sizes before it, so what it has shrunk is merged only by the next.
const mergeableSegments = 8

// Policy is a topic's compaction settings.
type Policy struct {
	// DeleteRetentionMs is how long tombstones and spent markers outlast their first cleaning.
	DeleteRetentionMs int64
	// A record is left alone for MinLagMs, and makes its log due after MaxLagMs.
	MinLagMs, MaxLagMs int64
	// MinDirtyRatio is the share of the cleanable bytes above which a log is due.
	MinDirtyRatio float64
	// MergeSpanMs, unless it is 0, bounds the stretch of time that merging puts in one
	// segment. Retention deletes whole segments, so it would never get to a record
	// that kept being merged with newer ones.
	MergeSpanMs int64
}

// Segment describes a sealed segment.
type Segment struct {
	BaseOffset, EndOffset int64
	Bytes                 int64
	FirstMs, NewestMs     int64 // the times of its first and its newest batch
}

// Overdue reports whether a batch made at ms has waited longer than MaxLagMs.
func (p Policy) Overdue(ms, nowMs int64) bool { return nowMs-ms > p.MaxLagMs }

// Cleanable returns the leading segments that a pass may touch. All below
// dirtyOffset has been cleaned before, and all below stableOffset is decided.
func (p Policy) Cleanable(segments []Segment, dirtyOffset, stableOffset, nowMs int64) []Segment {
	for i, s := range segments {
		tooYoung := p.MinLagMs > 0 && s.EndOffset > dirtyOffset && nowMs-s.NewestMs < p.MinLagMs
		if tooYoung || s.EndOffset > stableOffset {
			return segments[:i]
		}
	}
	return segments
}

// Due reports whether a pass over the cleanable segments is worth its while.
func (p Policy) Due(cleanable []Segment, dirtyOffset, segmentBytes, nowMs int64) bool {
	var dirtyBytes, allBytes int64
	for _, s := range cleanable {
		if allBytes += s.Bytes; s.EndOffset > dirtyOffset {
			if p.Overdue(s.FirstMs, nowMs) {
				return true
			}
			dirtyBytes += s.Bytes
		}
	}
	mergeable := 0
	for len(cleanable) > 0 {
		count := p.Group(cleanable, segmentBytes)
		mergeable, cleanable = mergeable+count-1, cleanable[count:]
	}
	return mergeable >= mergeableSegments || float64(dirtyBytes) > p.MinDirtyRatio*float64(allBytes)
}

// Group returns how many of the leading segments become one: at least the first.
func (p Policy) Group(segments []Segment, segmentBytes int64) int {
	first, bytes := segments[0], int64(0)
	for i, s := range segments {
		bytes += s.Bytes
		tooLong := p.MergeSpanMs > 0 && s.NewestMs-first.FirstMs > p.MergeSpanMs
		if tooLong || bytes > segmentBytes || s.EndOffset-first.BaseOffset > math.MaxInt32 {
			return max(i, 1)
		}
	}
	return len(segments)
}
