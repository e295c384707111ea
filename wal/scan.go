package wal

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

const batchMagic = 2

// errEnough is how a visitor of this package ends a scan early.
var errEnough = errors.New("scan ended early")

var scanBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, scanBufferBytes) }}

// scan visits the batches between two positions, of which the first follows
// nextOffset. It fails with ErrCorrupt at the first bad one. A batch's checksum does
// not cover its base offset. Continuity vouches for that, and in a compacted segment
// the offset sums, which start with that of the index entry at from. Where the index
// is lost there are none, and the offsets must merely rise within the segment.
//
// It reads instead of mapping: a goroutine asleep in a page fault would hold up
// the garbage collector, and with it every shard.
func (f *segmentFiles) scan(from, to, nextOffset int64, offsetSums []uint32, visit func(batch.Batch) error) error {
	if from >= to {
		return nil
	}
	return f.use(dataSuffix, vfs.Existing, func(file vfs.File) error {
		reader := batchReader{Reader: scanBuffers.Get().(*bufio.Reader)}
		defer scanBuffers.Put(reader.Reader)
		reader.Reset(io.NewSectionReader(file, from, to-from))
		for summedTo := from; from < to; {
			if len(offsetSums) > 0 && from >= summedTo {
				if sum, err := reader.sumOffsets(); err != nil {
					return f.drive.check(err)
				} else if sum != offsetSums[0] {
					return f.damagedAt(from)
				}
				offsetSums, summedTo = offsetSums[1:], from+indexIntervalBytes
			}
			b, err := reader.next(to - from)
			if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				return f.drive.check(err)
			}
			if err != nil || !b.ChecksumOK() || !f.follows(b, nextOffset) {
				return f.damagedAt(from)
			}
			if err := visit(b); err != nil {
				return err
			}
			from, nextOffset = from+int64(len(b)), b.NextOffset()
		}
		return nil
	})
}

func (f *segmentFiles) follows(b batch.Batch, nextOffset int64) bool {
	if f.key.compacted() {
		return b.BaseOffset() >= nextOffset && b.BaseOffset() < f.key.end && b.NextOffset() <= f.key.end
	}
	return b.BaseOffset() == nextOffset
}

// sumOffset adds a batch's base offset to a checksum. The sum of an index entry
// covers the batches from that entry to the next.
func sumOffset(sum uint32, header batch.Batch) uint32 {
	const baseOffsetBytes = 8
	return crc32.Update(sum, castagnoli, header[:baseOffsetBytes])
}

// undecodable turns a failure to decode a stored batch, if there was one, into damage.
func (f *segmentFiles) undecodable(b batch.Batch, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: the batch at offset %d of %s: %w", ErrCorrupt, b.BaseOffset(), f.stem+dataSuffix, cause)
}

func (f *segmentFiles) damagedAt(position int64) error {
	return fmt.Errorf("%w: no intact batch at byte %d of %s", ErrCorrupt, position, f.stem+dataSuffix)
}

// plausible reports whether a header could start a batch of at most roomBytes.
func plausible(header batch.Batch, roomBytes int64) bool {
	return header.Magic() == batchMagic && header.Size() >= batch.HeaderSize && int64(header.Size()) <= roomBytes
}

type batchReader struct {
	*bufio.Reader
	large []byte // for a batch that the buffer cannot hold
}

// sumOffsets looks ahead over the batches of the index entry at which r stands, so
// that none of them is visited under a wrong offset.
func (r *batchReader) sumOffsets() (sum uint32, err error) {
	window, err := r.Peek(seekWindowBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	for at := 0; at < indexIntervalBytes && at+batch.HeaderSize <= len(window); {
		header := batch.Batch(window[at:])
		sum, at = sumOffset(sum, header), at+max(header.Size(), batch.HeaderSize)
	}
	return sum, nil
}

// next returns a batch that is valid until the next call.
func (r *batchReader) next(roomBytes int64) (batch.Batch, error) {
	header, err := r.Peek(batch.HeaderSize)
	if err != nil {
		return nil, err
	}
	if !plausible(header, roomBytes) {
		return nil, io.ErrUnexpectedEOF
	}
	size := batch.Batch(header).Size()
	if size > r.Size() {
		r.large = slices.Grow(r.large[:0], size)[:size]
		_, err = io.ReadFull(r, r.large)
		return r.large, err
	}
	b, err := r.Peek(size)
	if err == nil {
		_, err = r.Discard(size)
	}
	return b, err
}

// scanFrom visits a segment's batches from the one that holds offset, or else the
// next. It loads the index if it has to.
func (s *segmentImage) scanFrom(offset int64, visit func(batch.Batch) error) error {
	start := indexEntry{}
	if offset = max(offset, s.base); offset > s.base || s.files.key.compacted() {
		if !s.canSeek(offset) {
			if err := s.loadEntries(); err != nil {
				return err
			}
		}
		start = s.entryAt(offset, s.Size)
	}
	var offsetSums []uint32
	if s.files.key.compacted() {
		offsetSums = s.offsetSums[entriesBelow(s.entries, int64(start.position)):]
	}
	return s.files.scan(int64(start.position), s.Size, s.offsetOf(start), offsetSums, func(b batch.Batch) error {
		if b.LastOffset() < offset {
			return nil
		}
		return visit(b)
	})
}

func ignoreEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
