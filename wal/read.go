package wal

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/fault"
	"github.com/penstock-io/penstock/wal/vfs"
)

// seekWindowBytes is all that a walk from an index entry to a batch can touch.
const seekWindowBytes = indexIntervalBytes + batch.HeaderSize

// Range is a run of whole batches in one segment. The zero value is nothing to read.
type Range struct {
	Pin            *Pin // to be released when FD and Bytes are no longer needed
	FD             int
	Position       int64  // of the range in FD
	Bytes          []byte // the range, in the mapping
	FirstBatchSize int
	NextOffset     int64 // the offset after the last batch
}

// Read returns the batches from the one that holds offset, or else the next, that
// lie wholly below limitOffset. It returns at most maxBytes, but always the whole
// first batch. It fails with ErrCold where it would have to wait for the disk,
// and with ErrPruned between StartOffset and LocalStart.
func (l *Log) Read(offset, limitOffset int64, maxBytes int) (Range, error) {
	return l.read(offset, limitOffset, maxBytes, false)
}

// ReadWarmed is Read for a range that Warm has just read, and takes its pages to be
// in memory. The kernel may never say so: it does not count a page of which only
// the file's last blocks are valid.
func (l *Log) ReadWarmed(offset, limitOffset int64, maxBytes int) (Range, error) {
	return l.read(offset, limitOffset, maxBytes, true)
}

func (l *Log) read(offset, limitOffset int64, maxBytes int, warmed bool) (Range, error) {
	if err := l.checkOffset(offset); err != nil || offset >= min(limitOffset, l.end.offset) {
		return Range{}, err
	}
	s := l.segmentsFrom(offset)[0]
	if s.pin == nil || !s.canSeek(offset) {
		return Range{}, ErrCold
	}
	r, err := l.locate(s, offset, limitOffset, int64(maxBytes), warmed)
	if err != nil && !errors.Is(err, ErrCold) {
		err = l.check(err)
	}
	if err != nil || r.Bytes == nil {
		return Range{}, err
	}
	l.writer.cache.touch(s)
	r.Pin, r.FD = s.pin.acquire(), s.pin.file.FD()
	l.noteReadEnd(point{r.NextOffset, s.origin + r.Position + int64(len(r.Bytes))})
	return r, nil
}

func (l *Log) checkOffset(offset int64) error {
	switch {
	case l.err != nil || offset >= l.LocalStart():
		return l.err
	case offset >= l.floor:
		return ErrPruned
	}
	return fmt.Errorf("offset %d is below the log's start, %d: %w", offset, l.floor, kerr.OffsetOutOfRange)
}

// locate finds both ends of a range by walking batch headers from the nearest
// known boundaries. Where the range may have come from the disk unchecked it walks
// them all, since a consumer's checksum does not cover a batch's offset.
func (l *Log) locate(s *segment, offset, limitOffset, maxBytes int64, warmed bool) (r Range, err error) {
	defer fault.Recover(&err, errFault)
	from := l.boundary(s, offset, s.Size)
	start := s.positionOf(from)
	if !warmed && !l.resident(s, start, start+seekWindowBytes) {
		return Range{}, ErrCold
	}
	first, err := s.headerAt(start, from.offset)
	for ; err == nil && first.LastOffset() < offset; first, err = s.headerAt(start, first.NextOffset()) {
		start += int64(first.Size())
	}
	if err != nil || first.NextOffset() > limitOffset {
		return Range{}, err
	}
	ceiling := start + min(max(maxBytes, int64(first.Size())), s.Size-start)
	if !warmed && !l.resident(s, start, ceiling+batch.HeaderSize) {
		return Range{}, ErrCold
	}
	known := point{first.NextOffset(), s.origin + start + int64(first.Size())}
	if warmed || start >= s.rereadBytes {
		known = later(l.boundary(s, limitOffset, ceiling), known)
	}
	end, nextOffset := s.positionOf(known), known.offset
	for end < ceiling && nextOffset < limitOffset {
		next, err := s.headerAt(end, nextOffset)
		if err != nil {
			return Range{}, err
		}
		if end+int64(next.Size()) > ceiling || next.NextOffset() > limitOffset {
			break
		}
		end, nextOffset = end+int64(next.Size()), next.NextOffset()
	}
	return Range{Position: start, Bytes: s.pin.bytes[start:end:end], FirstBatchSize: first.Size(), NextOffset: nextOffset}, nil
}

// boundary returns the last known boundary in s that is beyond neither offset nor
// position. For a reader at the tail it is the very one that is wanted.
func (l *Log) boundary(s *segment, offset, position int64) point {
	if s.EndOffset <= offset && s.Size <= position {
		return point{s.EndOffset, s.origin + s.Size}
	}
	entry := s.entryAt(offset, position)
	best := point{s.offsetOf(entry), s.origin + int64(entry.position)}
	consider := func(p point) {
		if p.offset <= offset && p.bytes <= s.origin+position {
			best = later(best, p)
		}
	}
	consider(l.safe)
	for _, p := range &l.readEnds {
		consider(p)
	}
	return best
}

func (l *Log) noteReadEnd(end point) {
	if l.readEnds[l.lastReadEnd] != end {
		l.lastReadEnd = (l.lastReadEnd + 1) % len(l.readEnds)
		l.readEnds[l.lastReadEnd] = end
	}
}

// resident asks the kernel only about bytes that were not just written.
func (l *Log) resident(s *segment, from, to int64) bool {
	to = min(to, s.Size, l.hotBytes-s.origin)
	return from >= to || s.pin.mapping.Resident(from, to-from)
}

// headerAt returns the header of the batch that follows nextOffset.
func (s *segment) headerAt(position, nextOffset int64) (batch.Batch, error) {
	header := batch.Batch(s.pin.bytes[position:s.Size])
	if len(header) < batch.HeaderSize || !plausible(header, int64(len(header))) ||
		!s.files.follows(header, nextOffset) || header.NextOffset() > s.EndOffset {
		return nil, s.files.damagedAt(position)
	}
	return header, nil
}

// Warm does in the background whatever a Read with the same arguments would have
// to wait for, reads ahead, and checks the batches on its way. done runs on the
// owner's thread, after Warm has returned.
func (l *Log) Warm(offset int64, maxBytes int, done func(error)) {
	err := l.usable()
	if err == nil {
		err = l.checkOffset(offset)
	}
	if err != nil || offset >= l.end.offset {
		l.background(func() {}, func() { done(err) })
		return
	}
	s := l.segmentsFrom(offset)[0]
	image, mappingBytes, wasOpen := s.segmentImage, l.mappingBytes(s, s.Size), s.pin != nil
	image.files.acquire()
	var pin *Pin
	warmUps := l.writer.warmUps
	l.background(func() {
		warmUps <- struct{}{}
		defer func() { <-warmUps }()
		if err = image.readAhead(offset, int64(maxBytes)); err == nil && !wasOpen {
			pin, err = image.files.openPin(vfs.Existing, mappingBytes)
		}
		if image.files.release() {
			image.files.discard()
		}
	}, func() {
		if err == nil {
			l.adopt(s, &image, pin)
		}
		done(l.check(err))
	})
}

// readAhead brings into memory the index and all the pages that locate can touch.
func (s *segmentImage) readAhead(offset, maxBytes int64) error {
	if !s.canSeek(offset) {
		if err := s.loadEntries(); err != nil {
			return err
		}
	}
	var readBytes, wantedBytes int64
	return ignoreEnough(s.scanFrom(offset, func(b batch.Batch) error {
		if readBytes == 0 {
			wantedBytes = max(min(maxBytes, s.Size), int64(len(b)), readAheadBytes) + seekWindowBytes
		}
		if readBytes += int64(len(b)); readBytes >= wantedBytes {
			return errEnough
		}
		return nil
	}))
}

// adopt takes over a warm-up's index, and its pin if it has one that is still of use.
func (l *Log) adopt(s *segment, warmed *segmentImage, pin *Pin) {
	cache := &l.writer.cache
	s.rereadBytes = max(s.rereadBytes, warmed.Size)
	if pin != nil {
		if l.err == nil && !s.gone && s.pin == nil && s.Size <= int64(len(pin.bytes)) {
			cache.insert(s, pin)
		} else {
			pin.Release()
		}
	}
	if s.pin != nil {
		s.adoptEntries(warmed)
		cache.touch(s)
	}
}
