package wal

import (
	"bufio"
	"errors"
	"fmt"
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

// scan visits the batches between two positions, of which the first is at
// nextOffset. It fails with ErrCorrupt at the first bad one. A batch's checksum does
// not cover its base offset, so only continuity vouches for that.
//
// It reads instead of mapping: a goroutine asleep in a page fault would hold up
// the garbage collector, and with it every shard.
func (f *segmentFiles) scan(from, to, nextOffset int64, visit func(batch.Batch) error) error {
	if from >= to {
		return nil
	}
	return f.use(dataSuffix, vfs.Existing, func(file vfs.File) error {
		reader := batchReader{Reader: scanBuffers.Get().(*bufio.Reader)}
		defer scanBuffers.Put(reader.Reader)
		reader.Reset(io.NewSectionReader(file, from, to-from))
		for from < to {
			b, err := reader.next(to - from)
			if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				return f.drive.check(err)
			}
			if err != nil || !b.ChecksumOK() || b.BaseOffset() != nextOffset {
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
	if offset > s.base {
		if !s.canSeek(offset) {
			if err := s.loadEntries(); err != nil {
				return err
			}
		}
		start = s.entryAt(offset, s.Size)
	}
	return s.files.scan(int64(start.position), s.Size, s.offsetOf(start), func(b batch.Batch) error {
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
