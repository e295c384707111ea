package parquet

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/parquet-go/parquet-go/format"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/core/batch"
)

// Options say what a file holds.
type Options struct {
	Partition             int32
	BaseOffset, EndOffset int64
	FieldIDs              FieldIDs // nil for the numbering that Iceberg gives a new table

	// Typed must come from Types.Evolve or Types.Select. Each side that it has needs its decoder.
	Typed                  Typed
	KeyDecoder, ValDecoder Decoder
}

// maxBlocks is as many as a row group's ordinal can count. They hold 256 GiB.
const maxBlocks = math.MaxInt16

var errClosed = errors.New("the Parquet file is closed")

// blockWriters spares each file the growing of a block's buffers.
var blockWriters = sync.Pool{New: func() any { return new(blockWriter) }}

// Writer writes one file, and holds one block of it in memory. It belongs to one goroutine. After an error, every
// call returns that error.
type Writer struct {
	out      io.Writer
	options  Options
	err      error
	position int64
	checksum uint32 // of what has been written of the open block

	reader      batch.Reader
	block       *blockWriter
	sides       []*sideWriter // those that are typed
	blockOffset int64         // where the open block starts
	nextOffset  int64         // after the last record or batch added

	index    []indexEntry
	metadata format.FileMetaData
}

// NewWriter starts a file. It writes nothing yet.
func NewWriter(w io.Writer, o Options) *Writer {
	root := rootOf(o.Typed)
	schema, err := schemaElements(root, o.FieldIDs)
	if o.BaseOffset < 0 || o.EndOffset <= o.BaseOffset {
		err = fmt.Errorf("a Parquet file cannot cover the offsets from %d up to %d", o.BaseOffset, o.EndOffset)
	}
	block := blockWriters.Get().(*blockWriter)
	block.reset()
	return &Writer{
		out: w, options: o, err: err,
		block: block, blockOffset: o.BaseOffset, nextOffset: o.BaseOffset,
		sides: newSideWriters(root, &o), metadata: newMetadata(schema, len(root.leaves())),
	}
}

// Add appends a row for each record of b, a committed data batch that lies above those before it. It keeps no
// reference to b.
func (w *Writer) Add(b batch.Batch, ingestedMs int64) error {
	if w.err == nil {
		w.err = w.checkPlace(b)
	}
	if w.err != nil || b.Count() == 0 {
		return w.err
	}
	if w.block.batchesSize >= blockBytes {
		w.endBlock(w.nextOffset)
	}
	from := origin{w.options.Partition, b.BaseOffset(), ingestedMs, b.IsLogAppendTime()}
	w.nextOffset = b.BaseOffset()
	w.block.batchesSize += batch.HeaderSize
	endOffset, sizeBefore := b.NextOffset(), w.block.batchesSize
	err := w.reader.Each(b, func(r *batch.Record) bool {
		if r.Offset < w.nextOffset || r.Offset >= endOffset {
			w.err = fmt.Errorf("the batch at offset %d has a record out of place at %d", from.batchStart, r.Offset)
			return false
		}
		if w.block.batchesSize-sizeBefore >= blockBytes || w.typedFull() { // the batch alone fills a block, or its fields do
			w.endBlock(w.nextOffset)
			sizeBefore = 0
		}
		if !w.block.add(r, &from) {
			w.err = fmt.Errorf("the record at offset %d is too large for a Parquet page", r.Offset)
		}
		for _, side := range w.sides {
			side.add(r, &w.block.scratch)
		}
		w.nextOffset = r.Offset + 1
		return w.err == nil
	})
	if err != nil {
		w.err = fmt.Errorf("the batch at offset %d: %w", from.batchStart, err)
	}
	w.nextOffset = endOffset
	return w.err
}

func (w *Writer) typedFull() bool {
	for _, side := range w.sides {
		if side.chunksSize >= typedBlockBytes {
			return true
		}
	}
	return false
}

func (w *Writer) checkPlace(b batch.Batch) error {
	switch {
	case len(b) < batch.HeaderSize:
		return fmt.Errorf("%d bytes are too few for a batch", len(b))
	case b.IsControl():
		return fmt.Errorf("the batch at offset %d is a control batch", b.BaseOffset())
	case b.BaseOffset() < w.nextOffset || b.NextOffset() > w.options.EndOffset:
		return fmt.Errorf("the batch of the offsets %d to %d does not lie from %d up to %d",
			b.BaseOffset(), b.LastOffset(), w.nextOffset, w.options.EndOffset)
	}
	return nil
}

// Close writes the last block and the footer. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.err == nil {
		w.endBlock(w.options.EndOffset)
		footer := encodeFooter(w.index, &w.metadata)
		if len(footer) > maxFooterSize {
			w.err = fmt.Errorf("%d row groups of %d columns are too many for one file", len(w.index), len(w.metadata.ColumnOrders))
		}
		w.write(footer)
	}
	if w.err != nil {
		return w.err
	}
	blockWriters.Put(w.block)
	w.block, w.err = nil, errClosed
	return nil
}

func (w *Writer) endBlock(endOffset int64) {
	if len(w.index) == maxBlocks {
		w.err = fmt.Errorf("a Parquet file holds at most %d row groups", maxBlocks)
	}
	if w.position == 0 {
		w.write([]byte(magic))
	}
	start := w.position
	w.checksum = 0
	if w.block.rows > 0 { // only a file without any rows has a block without them
		w.writeRowGroup()
	}
	exceptions := compress(nil, w.block.exceptions.encoded)
	w.write(exceptions)
	w.index = append(w.index, indexEntry{
		BaseOffset: w.blockOffset, EndOffset: endOffset, MaxTimestampMs: w.block.maxTimestampMs,
		Position: start, Size: w.position - start, Checksum: w.checksum,
		ExceptionsSize: int64(len(exceptions)), BatchesSize: int64(w.block.batchesSize),
	})
	if w.block.rows > 0 {
		w.writeTyped(&w.metadata.RowGroups[len(w.metadata.RowGroups)-1])
	}
	w.blockOffset = endOffset
	w.block.reset()
}

func (w *Writer) writeRowGroup() {
	w.block.endPages()
	group := format.RowGroup{
		Columns:        make([]format.ColumnChunk, leafCount),
		NumRows:        w.block.rows,
		SortingColumns: []format.SortingColumn{{ColumnIdx: offsetLeaf}},
		FileOffset:     w.position,
		Ordinal:        int16(len(w.metadata.RowGroups)),
	}
	for i := range w.block.columns {
		column := &w.block.columns[i]
		group.Columns[i].MetaData = column.metadata(&leaves[i], w.position)
		group.TotalByteSize += column.uncompressedBytes
		w.write(column.chunk.Bytes())
	}
	group.TotalCompressedSize = w.position - group.FileOffset
	w.metadata.RowGroups = append(w.metadata.RowGroups, group)
	w.metadata.NumRows += group.NumRows
}

// writeTyped puts the typed columns after the block, where a consumer's read does not reach, and into the schema's order.
func (w *Writer) writeTyped(group *format.RowGroup) {
	for _, side := range slices.Backward(w.sides) {
		side.endPages(&w.block.scratch)
		chunks := make([]format.ColumnChunk, len(side.columns))
		for i := range side.columns {
			column := &side.columns[i]
			chunks[i].MetaData = column.metadata(&column.leaf, w.position)
			group.TotalByteSize += column.uncompressedBytes
			group.TotalCompressedSize += int64(column.chunk.Len())
			w.write(column.chunk.Bytes())
		}
		group.Columns = slices.Insert(group.Columns, side.rawLeaf+1, chunks...)
		group.SortingColumns[0].ColumnIdx += int32(len(chunks))
		side.reset()
	}
}

func (w *Writer) write(data []byte) {
	if w.err != nil {
		return
	}
	_, w.err = w.out.Write(data)
	w.position += int64(len(data))
	w.checksum = layout.Checksum(w.checksum, data)
}
