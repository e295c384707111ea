package wal

import (
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

// convincingBytes of intact batches in a row are taken for the log's own, and not for batches in a record's value.
const convincingBytes = 2 << 20

// boundary is where a batch starts.
type boundary struct{ position, offset int64 }

// resume finds the next intact batch of the segment behind something that is none, and reports what lies between.
func (s *segmentWalk) resume(file vfs.File) (resumed bool, err error) {
	dataEnd, err := endOfData(file, s.position, s.size)
	if err != nil || dataEnd == s.position { // only reserved blocks follow
		return false, err
	}
	header, err := readRange(file, s.position, s.position+batch.HeaderSize)
	if err != nil {
		return false, err
	}
	s.broken = "no batch starts here"
	var at boundary
	if len(header) == batch.HeaderSize && plausible(header, s.size-s.position) {
		if at, err = s.behind(file, header); err != nil {
			return false, err
		}
	}
	if s.next >= s.limit || s.mayBeTorn() {
		return false, nil
	}
	if at.position == 0 {
		if at, err = s.search(file, dataEnd); err != nil || at.position == 0 {
			return false, err
		}
	}
	if at.position >= dataEnd {
		return false, nil
	}
	// A broker may have been writing it, but has finished if there is a batch behind it.
	if again, err := s.run(boundary{s.position, s.next}, 1); err != nil || again.position > s.position && !s.files.key.compacted() {
		s.broken = ""
		return err == nil, err
	}
	s.visitErr = s.skipTo(at.offset)
	s.position, s.interrupted = at.position, true
	return true, s.visitErr
}

// behind says what is wrong with a batch whose header looks right, and returns where the next starts if that bears
// the header out.
func (s *segmentWalk) behind(file vfs.File, header batch.Batch) (boundary, error) {
	at := boundary{s.position + int64(header.Size()), s.next + int64(header.LastOffsetDelta()) + 1}
	s.broken = "the batch's checksum does not match"
	if intact, err := s.run(boundary{s.position, header.BaseOffset()}, 1); err != nil {
		return boundary{}, err
	} else if intact.position > s.position {
		if s.broken = "a batch's base offset is wrong"; s.files.key.compacted() && len(s.index.entries) > 0 {
			return s.nextEntry(), nil // the sum does not say which of the entry's batches it is
		}
	}
	following, err := readRange(file, at.position, at.position+batch.HeaderSize)
	if err != nil || len(following) < batch.HeaderSize || !plausible(following, s.size-at.position) {
		return boundary{}, err
	}
	if at.offset <= s.next || at.offset >= s.limit || !s.files.follows(following, at.offset) {
		return boundary{}, nil
	}
	return boundary{at.position, batch.Batch(following).BaseOffset()}, nil
}

// nextEntry returns the first boundary behind the damage that the index knows, or else the end of the file.
func (s *segmentWalk) nextEntry() boundary {
	if i := entriesBelow(s.index.entries, s.position+1); i < len(s.index.entries) {
		return boundary{int64(s.index.entries[i].position), s.seen.offsetOf(s.index.entries[i])}
	}
	return boundary{s.size, s.next}
}

// search tries every byte up to the next index entry. A record's value may hold batches, and no checksum covers an
// offset, so a batch counts only if others lead from it to a known place, or there are very many.
func (s *segmentWalk) search(file vfs.File, dataEnd int64) (boundary, error) {
	entry := s.nextEntry()
	for from := s.position + 1; from < min(entry.position, dataEnd); {
		at, err := s.candidate(file, from, min(entry.position, dataEnd))
		if err != nil {
			return at, err
		} else if at.position == 0 {
			break
		}
		reached, err := s.run(at, min(convincingBytes, entry.position-at.position))
		known := reached == entry || reached.position >= dataEnd || reached.offset == s.durable || reached.position-at.position >= convincingBytes
		if err != nil || reached.position > at.position && reached.offset <= s.limit && known {
			return at, err
		}
		from = max(reached.position, at.position+1)
	}
	if entry.position >= dataEnd {
		return boundary{}, nil
	}
	return entry, nil
}

// candidate returns the first place in a range that has a header which could belong there.
func (s *segmentWalk) candidate(file vfs.File, from, to int64) (boundary, error) {
	for ; from < to; from += indexIntervalBytes {
		window, err := readRange(file, from, min(from+indexIntervalBytes, to)+batch.HeaderSize-1)
		if err != nil {
			return boundary{}, err
		}
		for i := 0; i+batch.HeaderSize <= len(window); i++ {
			header, position := batch.Batch(window[i:]), from+int64(i)
			if offset := header.BaseOffset(); offset > s.next && offset < s.limit && offset-s.seen.base <= math.MaxUint32 && plausible(header, s.size-position) {
				return boundary{position, offset}, nil
			}
		}
	}
	return boundary{}, nil
}

// run follows intact batches for at least enoughBytes, and returns where they end.
func (s *segmentWalk) run(from boundary, enoughBytes int64) (reached boundary, err error) {
	reached = from
	err = s.files.scan(from.position, s.size, from.offset, nil, func(b batch.Batch) error {
		if reached = (boundary{reached.position + int64(len(b)), b.NextOffset()}); reached.position-from.position >= enoughBytes {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, ErrCorrupt) {
		return reached, nil
	}
	return reached, ignoreEnough(err)
}

// endOfData returns the position behind the last byte of a range that is not zero.
func endOfData(file io.ReaderAt, from, to int64) (int64, error) {
	buffer := make([]byte, min(to-from, scanBufferBytes))
	for to > from {
		chunk := buffer[:min(to-from, scanBufferBytes)]
		to -= int64(len(chunk))
		count, err := file.ReadAt(chunk, to)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if data := bytes.TrimRight(chunk[:count], "\x00"); len(data) > 0 {
			return to + int64(len(data)), nil
		}
	}
	return from, nil
}
