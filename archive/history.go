package archive

import (
	"math"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/wal"
)

// History is a partition's manifest as its shard needs it. It never changes; a new one replaces it.
type History struct {
	Files []layout.File
	// Spans are the files as retention sees them.
	Spans []wal.Span

	StartOffset, EndOffset, ArchivedOffset int64
	// No exported segment has the offsets from ParquetFrom up to ParquetTo, which is the last run of Parquet files.
	ParquetFrom, ParquetTo int64

	storedBytes int64
}

func (m *manifest) history() *History {
	h := &History{
		Files: make([]layout.File, len(m.Files)), Spans: make([]wal.Span, len(m.Files)),
		StartOffset: m.StartOffset, EndOffset: m.EndOffset, ArchivedOffset: m.ArchivedOffset,
		ParquetFrom: math.MaxInt64, ParquetTo: m.ArchivedOffset,
	}
	for i, f := range m.Files {
		h.Files[i], h.Spans[i] = f.File, f.span()
		h.storedBytes += f.Size
		if i > 0 && f.BaseOffset < m.Files[i-1].EndOffset {
			// Some of its bytes are counted already, and counting too few only keeps more.
			h.Spans[i].BaseOffset, h.Spans[i].Bytes = m.Files[i-1].EndOffset, 0
		}
		switch {
		case f.Format == layout.Parquet:
			h.ParquetFrom = min(h.ParquetFrom, f.BaseOffset)
		case h.Spans[i].BaseOffset < m.ArchivedOffset:
			h.ParquetFrom = math.MaxInt64
		default: // compaction would bring all of it back, also what a Parquet file has
			h.ParquetTo = min(h.ParquetTo, f.BaseOffset)
		}
	}
	return h
}

// BytesBetween returns the size, as segments, of the files that end above from and not above to. Its cost follows the
// number of files above from.
func (h *History) BytesBetween(from, to int64) (bytes int64) {
	for i := len(h.Spans) - 1; i >= 0 && h.Spans[i].EndOffset > from; i-- {
		if h.Spans[i].EndOffset <= to {
			bytes += h.Spans[i].Bytes
		}
	}
	return bytes
}
