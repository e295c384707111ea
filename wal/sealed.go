package wal

import (
	"errors"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

// Sealed locates a segment whose files will not change. It can travel by gob, and be
// read by any process on the machine while the Shelf that it came from is open. Its
// methods block, and their failures leave the log and its drive online.
type Sealed struct {
	Span
	Generation int64  // 0 unless it is compacted, and so may have gaps
	Stem       string // the path of its files, without their suffixes
	MarksBytes int64
}

// Shelf is a log's settled segments at one moment, in order. Retention, pruning and
// compaction leave their files alone until Close; deleting the whole log does not.
type Shelf struct {
	Segments []Sealed
	files    []*segmentFiles
}

// Seal ends the active segment, if it has batches. It is safe and settled within about
// a second.
func (l *Log) Seal() {
	if l.active.Size > 0 && l.usable() == nil {
		l.roll()
	}
}

// Shelf returns every settled segment, also those that are held below the start. That
// of a log that is offline is empty.
func (l *Log) Shelf() *Shelf {
	if l.err != nil {
		return &Shelf{}
	}
	settled := l.segmentsBelow(l.settled)
	shelf := &Shelf{Segments: make([]Sealed, len(settled)), files: make([]*segmentFiles, len(settled))}
	for i, s := range settled {
		s.files.acquire()
		shelf.files[i] = s.files
		shelf.Segments[i] = Sealed{Span: s.span(), Generation: s.files.key.generation, Stem: s.files.stem, MarksBytes: s.MarksBytes}
	}
	return shelf
}

// Close lets go of the files. Any one goroutine may call it. It does not block.
func (s *Shelf) Close() {
	for _, files := range s.files {
		files.letGo()
	}
	s.files = nil
}

// image reaches the files through a drive of its own, which only sorts their errors.
func (s Sealed) image(fs vfs.FS) *segmentImage {
	return &segmentImage{
		files: &segmentFiles{drive: looseDrive(fs, ""), key: newSegmentKey(s.BaseOffset, s.EndOffset, s.Generation), stem: s.Stem},
		base:  s.BaseOffset,
		summary: summary{
			EndOffset: s.EndOffset, Size: s.Bytes, NewestMs: s.NewestMs, MarksBytes: s.MarksBytes,
		},
	}
}

// Scan visits the batches from the one that holds offset from, or else the next, until
// visit returns an error. A batch is valid only during the call, and comes with the
// time that Marks gives it. Scan fails with ErrCorrupt at the first damaged batch.
func (s Sealed) Scan(fs vfs.FS, from int64, visit func(b batch.Batch, ingestedMs int64) error) error {
	image := s.image(fs)
	return image.scanFrom(from, newMarkReader(image).timing(visit))
}

// Marks returns the ingestion times, by offset. The first is at BaseOffset. Where marks
// are damaged the one before stays in force, and NewestMs stands in for the first.
func (s Sealed) Marks(fs vfs.FS) ([]Mark, error) { return newMarkReader(s.image(fs)).all() }

// State returns the snapshot of the owner's State at EndOffset. A segment has none if it
// came from Prepend, or if its index was lost.
func (s Sealed) State(fs vfs.FS) (snapshot []byte, ok bool, err error) {
	return s.image(fs).storedState()
}

// storedState returns the snapshot at a sealed segment's end, if its index has it.
func (s *segmentImage) storedState() (snapshot []byte, ok bool, err error) {
	switch index, err := s.files.readIndex(); {
	case err == nil && index.hasState && index.EndOffset == s.EndOffset:
		return index.state, true, nil
	case errors.Is(err, ErrCorrupt):
		return nil, false, nil
	default:
		return nil, false, err
	}
}
