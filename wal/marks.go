package wal

import (
	"hash/crc32"

	"github.com/penstock-io/penstock/core/batch"
)

// A segment's file of ingestion times has a mark for each batch that arrived in
// another second than the one before it. Marks are only ever appended, and wait
// in the journal for a checkpoint as the batches do. Numbers are little-endian.
//
//	0  version, uint32                        8  Unix time in seconds, uint32
//	4  offset from the segment's base, uint32  12  CRC-32C of bytes 0 to 11
const (
	markBytes   = 16
	markVersion = 1
)

// Mark says when the batches from Offset up to the next mark were appended, in Unix
// milliseconds rounded down to the second. A batch that outlived a crash without being
// safe has the time of the recovery.
type Mark struct{ Offset, IngestedMs int64 }

// markIngestion notes that the next batch arrives at nowMs.
func (s *segment) markIngestion(nowMs int64) {
	if second := nowMs / 1000; second != s.markedSecond || s.Size == 0 {
		s.addMark(second)
		s.markedSecond = second
	}
}

func (s *segmentImage) addMark(second int64) {
	start := len(s.marks)
	s.marks = le.AppendUint32(s.marks, markVersion)
	s.marks = le.AppendUint32(s.marks, uint32(s.EndOffset-s.base))
	s.marks = le.AppendUint32(s.marks, uint32(second))
	s.marks = le.AppendUint32(s.marks, crc32.Checksum(s.marks[start:], castagnoli))
	s.MarksBytes += markBytes
}

// marksStored returns how many bytes of marks are in the file.
func (s *segmentImage) marksStored() int64 { return s.MarksBytes - int64(len(s.marks)) }

// marksFrom returns the marks in memory from a position of the file on.
func (s *segmentImage) marksFrom(position int64) []byte {
	return s.marks[max(position-s.marksStored(), 0):]
}

// decodeMarks returns the marks up to the first that is damaged or not below limitOffset.
func (s *segmentImage) decodeMarks(data []byte, limitOffset int64) []Mark {
	marks := make([]Mark, 0, len(data)/markBytes)
	for ; len(data) >= markBytes; data = data[markBytes:] {
		m := Mark{Offset: s.base + int64(le.Uint32(data[4:])), IngestedMs: int64(le.Uint32(data[8:])) * 1000}
		if le.Uint32(data) != markVersion || le.Uint32(data[12:]) != crc32.Checksum(data[:12], castagnoli) || m.Offset >= limitOffset {
			break
		}
		marks = append(marks, m)
	}
	return marks
}

// markReader finds the ingestion times of a segment's batches, in order. It
// reads a little at a time, and makes do with the last time where marks are damaged.
type markReader struct {
	segment  *segmentImage
	position int64
	ahead    []Mark
	ms       int64
}

func newMarkReader(s *segmentImage) *markReader { return &markReader{segment: s, ms: s.NewestMs} }

// fill reads on until there are marks ahead, or the segment has no more in its file or in memory.
func (r *markReader) fill() (err error) {
	const chunkBytes = 4096 * markBytes
	for s := r.segment; len(r.ahead) == 0 && r.position < s.MarksBytes; {
		data, end := s.marks, s.MarksBytes
		if r.position < s.marksStored() {
			end = min(r.position+chunkBytes, s.marksStored())
			if data, err = s.files.read(marksSuffix, r.position, end); err != nil {
				return err
			}
			if len(data) == 0 { // the file has no more, however many the index claims
				end = s.marksStored()
			}
		}
		r.ahead, r.position = s.decodeMarks(data, s.EndOffset), end
	}
	return nil
}

// timing gives visit each batch's time.
func (r *markReader) timing(visit func(b batch.Batch, ingestedMs int64) error) func(batch.Batch) error {
	return func(b batch.Batch) error {
		ingestedMs, err := r.timeOf(b.BaseOffset())
		if err != nil {
			return err
		}
		return visit(b, ingestedMs)
	}
}

func (r *markReader) timeOf(offset int64) (ms int64, err error) {
	for {
		if err := r.fill(); err != nil || len(r.ahead) == 0 || r.ahead[0].Offset > offset {
			return r.ms, err
		}
		r.ms, r.ahead = r.ahead[0].IngestedMs, r.ahead[1:]
	}
}

// all returns marks that agree with timeOf on every offset of the segment.
func (r *markReader) all() ([]Mark, error) {
	firstMs, err := r.timeOf(r.segment.base)
	marks := []Mark{{r.segment.base, firstMs}}
	for ; err == nil && len(r.ahead) > 0; err = r.fill() {
		marks, r.ahead = append(marks, r.ahead...), nil
	}
	return marks, err
}
