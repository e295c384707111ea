package wal

import (
	"container/list"
	"slices"
	"sort"

	"github.com/penstock-io/penstock/core/batch"
)

// summary describes a segment's batches. It opens the index file.
type summary struct {
	EndOffset    int64
	Size         int64
	MaxTimestamp int64 // -1 if no record has one
	// FirstMs and NewestMs drive rolling and retention. They are the first and the
	// greatest of the batches' max timestamps, with the time of ingestion standing
	// in where a batch has none.
	FirstMs, NewestMs int64
	MarksBytes        int64 // of ingestion marks, stored or not
}

// segmentImage is a segment at one moment. The shard only ever appends to the
// slices or replaces them, so another goroutine may read a copy.
//
// A segment covers the offsets from base to EndOffset, where the next one starts.
// A compacted one has gaps between its batches, but its last still ends at EndOffset.
type segmentImage struct {
	files *segmentFiles
	base  int64
	summary
	// entries is the end of the index: at least what the index file lacks.
	entries []indexEntry
	// offsetSums has a checksum for each entry of a compacted segment; see sumOffset.
	offsetSums []uint32
	// marks is the end of the ingestion marks: what their file lacks.
	marks []byte
}

// segment is the shard's side of a segment.
type segment struct {
	segmentImage
	origin int64 // the log's byte count where this segment starts
	sealed bool
	gone   bool // it has left the log

	reserved      int64 // blocks are allocated up to here
	reserveAt     int64 // the size at which to reserve ahead; 0 for never
	reserving     bool
	zeroed        int64 // pages have been put in the cache up to here
	lastWasPwrite bool

	markedSecond   int64
	marksJournaled int64  // the marks below this position need no journaling
	indexed        int64  // the size that the index file covers
	needsIndex     bool   // at the next checkpoint, however little has changed
	sealedState    []byte // the State's frame, from sealing until the index is written
	checkpointed   bool   // sealed, and no longer in need of the journal

	// rereadBytes is the size at recovery or at the latest warm-up. The kernel may have
	// read what lies below from the disk by itself, so being in memory does not vouch for it.
	rereadBytes int64

	pin         *Pin // nil unless the segment is in the cache
	cached      *list.Element
	cachedBytes int
	usedTick    uint32
}

func newSegment(files *segmentFiles) *segment { return &segment{segmentImage: emptyImage(files)} }

func emptyImage(files *segmentFiles) segmentImage {
	base := files.key.base
	return segmentImage{files: files, base: base, summary: summary{EndOffset: base, MaxTimestamp: -1}}
}

// add accounts for a batch that has been written at the end.
func (s *segmentImage) add(b batch.Batch, nowMs int64) {
	if last := len(s.entries) - 1; last < 0 || s.Size-int64(s.entries[last].position) >= indexIntervalBytes {
		s.entries = append(s.entries, indexEntry{
			offsetDelta: uint32(s.EndOffset - s.base), position: uint32(s.Size), maxTimestampBefore: s.MaxTimestamp,
		})
	}
	if s.files.key.compacted() {
		if len(s.offsetSums) < len(s.entries) {
			s.offsetSums = append(s.offsetSums, 0)
		}
		sum := &s.offsetSums[len(s.offsetSums)-1]
		*sum = sumOffset(*sum, b)
	}
	ms := batchTimeMs(b, nowMs)
	if s.Size == 0 {
		s.FirstMs = ms
	}
	s.NewestMs = max(s.NewestMs, ms)
	s.MaxTimestamp = max(s.MaxTimestamp, recordTimeMs(b))
	s.EndOffset = b.NextOffset()
	s.Size += int64(len(b))
}

// recordTimeMs is the greatest time of a batch's records, or -1. A batch that has
// lost them all still shows the time that they had.
func recordTimeMs(b batch.Batch) int64 {
	if b.Count() == 0 {
		return -1
	}
	return b.MaxTimestamp()
}

func batchTimeMs(b batch.Batch, nowMs int64) int64 {
	if ms := b.MaxTimestamp(); ms >= 0 {
		return ms
	}
	return nowMs
}

// seal ends the segment. state must have seen exactly the log up to here.
func (s *segment) seal(state State) {
	s.sealed, s.needsIndex, s.sealedState = true, true, stateFrame(state)
}

// positionOf returns where a point of the log lies in this segment, or the nearer end.
func (s *segment) positionOf(p point) int64 { return min(max(p.bytes-s.origin, 0), s.Size) }

// segmentsFrom returns the segment that covers offset, and all after it.
func (l *Log) segmentsFrom(offset int64) []*segment {
	if offset >= l.active.base {
		return l.segments[len(l.segments)-1:]
	}
	first := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].EndOffset > offset })
	return l.segments[first:]
}

// segmentsBelow returns the sealed segments that lie wholly below offset.
func (l *Log) segmentsBelow(offset int64) []*segment {
	return l.segments[:len(l.segments)-len(l.segmentsFrom(offset))]
}

// splice puts a durable segment in the place of count settled ones, from index at on,
// and returns their files.
func (l *Log) splice(at, count int, image segmentImage) (replaced []*segmentFiles) {
	for _, s := range l.segments[at : at+count] {
		l.retire(s)
		replaced = append(replaced, s.files)
	}
	s := &segment{segmentImage: image, sealed: true, checkpointed: true, indexed: image.Size, reserved: image.Size}
	s.dropStoredEntries()
	l.segments = slices.Replace(l.segments, at, at+count, s)

	// The points that commits rely on lie beyond s, so bytes are counted anew backwards.
	end := point{s.EndOffset, l.segments[at+1].origin}
	for i := at; i >= 0; i-- {
		l.segments[i].origin = l.segments[i+1].origin - l.segments[i].Size
	}
	for i, p := range &l.readEnds {
		if p.offset < end.offset {
			l.readEnds[i] = end
		}
	}
	l.hotBytes, l.sweptBytes = max(l.hotBytes, end.bytes), max(l.sweptBytes, end.bytes)
	if l.err == nil {
		l.observer.Settled()
	}
	return replaced
}
