// Package flat is the format of an exported segment: its batches as they were appended, then a footer that lists
// blocks of them and says when they were ingested.
//
// Any goroutine may call it. It knows nothing of stores, and never changes a batch.
package flat

import (
	"bufio"
	"fmt"
	"io"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal"
)

const (
	// blockBytes is exceeded only by a block of one batch.
	blockBytes  = 4 << 20
	bufferBytes = 64 << 10
)

// Write writes to w the batches that scan adds, which must ascend from baseOffset on. The file ends where the last
// of them does. The result lacks only its key.
func Write(w io.Writer, baseOffset int64, scan func(add func(b batch.Batch, ingestedMs int64) error) error) (layout.File, error) {
	out := writer{
		buffer: bufio.NewWriterSize(w, bufferBytes),
		file:   layout.File{Format: layout.Flat, BaseOffset: baseOffset, EndOffset: baseOffset, MaxTimestampMs: -1},
	}
	if err := scan(out.add); err != nil {
		return layout.File{}, err
	}
	return out.finish()
}

type writer struct {
	buffer *bufio.Writer
	file   layout.File // as far as it is written
	footer Footer
}

func (w *writer) add(b batch.Batch, ingestedMs int64) error {
	b = b[:b.Size()]
	if b.BaseOffset() < w.file.EndOffset {
		return fmt.Errorf("the batch at offset %d is out of order: the file has reached offset %d", b.BaseOffset(), w.file.EndOffset)
	}
	if marks := w.footer.marks; len(marks) == 0 || marks[len(marks)-1].IngestedMs != ingestedMs {
		w.footer.marks = append(w.footer.marks, wal.Mark{Offset: b.BaseOffset(), IngestedMs: ingestedMs})
	}
	block := w.blockWithRoom(int64(len(b)))
	block.EndOffset, block.Size, block.Checksum = b.NextOffset(), block.Size+int64(len(b)), layout.Checksum(block.Checksum, b)
	if b.Count() > 0 {
		block.MaxTimestampMs = max(block.MaxTimestampMs, b.MaxTimestamp())
	}
	w.file.EndOffset, w.file.Size = block.EndOffset, block.Position+block.Size
	w.file.MaxTimestampMs = max(w.file.MaxTimestampMs, block.MaxTimestampMs)
	_, err := w.buffer.Write(b)
	return err
}

func (w *writer) blockWithRoom(bytes int64) *layout.Block {
	if blocks := w.footer.blocks; len(blocks) == 0 || blocks[len(blocks)-1].Size+bytes > blockBytes {
		w.footer.blocks = append(w.footer.blocks, layout.Block{BaseOffset: w.file.EndOffset, MaxTimestampMs: -1, Position: w.file.Size})
	}
	return &w.footer.blocks[len(w.footer.blocks)-1]
}

func (w *writer) finish() (layout.File, error) {
	footer := w.footer.encode(w.file.BaseOffset)
	w.file.FooterSize, w.file.FooterChecksum = int64(len(footer)), layout.Checksum(0, footer)
	w.file.Size += w.file.FooterSize
	if _, err := w.buffer.Write(footer); err != nil {
		return layout.File{}, err
	}
	return w.file, w.buffer.Flush()
}
