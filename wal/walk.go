package wal

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/vfs"
)

// walk reads a StoredLog, and says what is wrong with it.
type walk struct {
	log     *StoredLog
	visitor Visitor
	durable int64
	next    int64 // the offset behind the last batch
	// file and position are where that batch ends. If something follows that is no batch, broken says why.
	file     string
	position int64
	broken   string
	hasState bool // some index has a snapshot
}

// segmentWalk is the part of a walk that concerns one segment.
type segmentWalk struct {
	*walk
	files       *segmentFiles
	limit       int64 // the offset at which the next segment starts
	size        int64
	index       storedIndex // empty if there is no intact one
	seen        segmentImage
	marks       *markReader
	interrupted bool  // by damage
	visitErr    error // the visitor's own, which may look like damage
}

func (w *walk) report(kind FindingKind, damage bool, file string, position int64, text string) error {
	return w.visitor.Finding(Finding{Kind: kind, Damage: damage, File: file, Position: position, Text: text})
}

// mayBeTorn reports whether a crash could have left holes from here on. Under a running broker there are none.
func (w *walk) mayBeTorn() bool { return w.next >= w.durable && !w.log.inUse && !w.log.alone }

// skipTo reports the offsets from here up to the next that can be found, if there are any.
func (w *walk) skipTo(offset int64) error {
	f := Finding{Kind: BadBatch, Damage: true, File: w.file, Position: w.position, Lost: Offsets{w.next, offset}, Text: w.broken}
	if w.broken = ""; offset <= w.next {
		return nil
	}
	if w.next = offset; f.Text == "" {
		f.Kind, f.Text = MissingData, "the records that follow here are missing"
	}
	return w.visitor.Finding(f)
}

func (w *walk) finish(from int64) error {
	record := &w.log.record
	var err error
	switch {
	case w.durable == unknownEnd:
		err = w.report(UnknownEnd, true, w.file, w.position, fmt.Sprintf("the journal was damaged, so records from offset %d on may be missing", w.next))
	case w.next < w.durable:
		err = w.skipTo(w.durable)
	case w.broken != "" && w.log.alone:
		err = w.report(TornTail, false, w.file, w.position, w.broken+"; only the whole log can show whether that is a torn write")
	case w.broken != "" && !w.log.inUse:
		err = w.report(TornTail, false, w.file, w.position, fmt.Sprintf("a torn write from offset %d on, which was never durable; the next start cuts it off", w.next))
	}
	if err == nil && !w.hasState && record.Start > record.Floor && from <= record.Start {
		err = w.report(BadIndex, true, w.log.files(segmentKey{base: record.Start}).stem+indexSuffix, 0, "no index has the state of the records that were pruned")
	}
	return err
}

func (w *walk) segment(files *segmentFiles, limit int64) error {
	s := &segmentWalk{walk: w, files: files, limit: limit, seen: emptyImage(files)}
	w.file, w.position = files.stem+dataSuffix, 0
	if err := s.readIndex(); err != nil {
		return err
	}
	err := files.use(dataSuffix, vfs.Existing, s.readBatches)
	switch {
	case s.visitErr != nil:
		return s.visitErr
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, syscall.EIO) && w.next < w.durable:
		w.broken = "the disk cannot read the file from here on"
		return nil
	case err != nil || s.interrupted || w.broken != "" && w.next < s.index.EndOffset:
		return err
	}
	return s.checkIndex()
}

func (s *segmentWalk) readIndex() error {
	index, err := s.files.readIndex()
	times := segmentImage{files: s.files, base: s.files.key.base, summary: summary{EndOffset: math.MaxInt64, NewestMs: time.Now().UnixMilli()}}
	s.marks = newMarkReader(&times)
	// Without its times a batch is still worth having.
	_ = s.files.use(marksSuffix, vfs.Existing, func(file vfs.File) (err error) {
		times.MarksBytes, err = file.Size()
		return err
	})
	switch {
	case err == nil:
		s.index, s.hasState = index, s.hasState || index.hasState
	case !isDamage(err):
		return fmt.Errorf("%s: %w", s.files.stem+indexSuffix, err)
	case s.files.hasFile(indexSuffix):
		return s.report(BadIndex, true, s.files.stem+indexSuffix, 0, "its checksum does not match; no record is lost by that")
	}
	return nil
}

func (s *segmentWalk) readBatches(file vfs.File) (err error) {
	if s.size, err = file.Size(); err != nil {
		return err
	}
	for s.position < s.size {
		to, offsetSums := s.stretch()
		if err := s.files.scan(s.position, to, s.next, offsetSums, s.visit); err == nil {
			continue
		} else if s.visitErr != nil || !errors.Is(err, ErrCorrupt) {
			return err
		}
		if resumed, err := s.resume(file); err != nil || !resumed {
			return err
		}
	}
	return nil
}

// stretch returns how far one scan may go. Offset sums apply only from an index entry on.
func (s *segmentWalk) stretch() (to int64, offsetSums []uint32) {
	i := entriesBelow(s.index.entries, s.position)
	switch {
	case i >= len(s.index.offsetSums):
		return s.size, nil
	case int64(s.index.entries[i].position) == s.position:
		return s.size, s.index.offsetSums[i:]
	}
	return min(int64(s.index.entries[i].position), s.size), nil
}

func (s *segmentWalk) visit(b batch.Batch) error {
	ingestedMs, _ := s.marks.timeOf(b.BaseOffset()) // after an error it is the last good one
	if s.visitErr = s.visitor.Batch(Located{b, s.file, s.position, ingestedMs}); s.visitErr != nil {
		return s.visitErr
	}
	s.seen.add(b, ingestedMs)
	s.position, s.next = s.position+int64(len(b)), b.NextOffset()
	return nil
}

// checkIndex compares the index and the times with the batches, which were all intact.
func (s *segmentWalk) checkIndex() error {
	if s.seen.Size < s.index.Size {
		if s.next < s.index.EndOffset {
			return nil // that is reported as missing data
		}
	} else if slices.Equal(s.index.entries, s.seen.entries[:entriesBelow(s.seen.entries, s.index.Size)]) {
		return s.checkTimes()
	}
	return s.report(BadIndex, true, s.files.stem+indexSuffix, 0, "it describes other batches than the segment has")
}

func (s *segmentWalk) checkTimes() error {
	data, err := s.files.read(marksSuffix, 0, s.index.MarksBytes)
	if err != nil && !isDamage(err) {
		return err
	}
	if intact := int64(len(s.seen.decodeMarks(data, math.MaxInt64))) * markBytes; intact < s.index.MarksBytes {
		return s.report(BadTimes, false, s.files.stem+marksSuffix, intact, "some ingestion times are lost, and earlier ones stand in")
	}
	return nil
}
