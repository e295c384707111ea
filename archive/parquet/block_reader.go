package parquet

import (
	"bytes"
	"fmt"
	"math"
	"sync"

	"github.com/penstock-io/penstock/core/batch"
)

// recordLeaves are the columns from which batches are rebuilt.
var recordLeaves = [...]int{keyLeaf, valueLeaf, headerKeyLeaf, headerValueLeaf, offsetLeaf, eventTimeLeaf, batchStartLeaf}

// blockReaders keeps the buffers of pages between blocks.
var blockReaders = sync.Pool{New: func() any { return new(blockReader) }}

// blockReader turns one block's rows into batches.
type blockReader struct {
	columns [leafCount]columnReader
	record  batch.Record
	rebuild
}

// rebuild is the progress through a block.
type rebuild struct {
	exceptions    exceptionReader
	row           int64
	logAppendTime bool

	out                   batch.Builder
	batchStart            int64 // of the open batch's rows; a batch is open from the first row on
	nextOffset, endOffset int64
}

// Batches rebuilds a block's batches, uncompressed and without a producer. Each has records of one original batch,
// and is split near 1 MiB. The result shares no memory with stored.
func (f *footer) Batches(block int, stored []byte) ([]byte, error) {
	return f.AppendBatches(make([]byte, 0, min(f.BatchesSize(block), maxKeptBytes)), block, stored)
}

// AppendBatches is Batches into the caller's memory.
func (f *footer) AppendBatches(dst []byte, block int, stored []byte) ([]byte, error) {
	b, contents := &f.blocks[block], &f.contents[block]
	if int64(len(stored)) != b.Size {
		return nil, damaged("block %d has %d bytes instead of %d", block, len(stored), b.Size)
	}
	r := blockReaders.Get().(*blockReader)
	defer r.release()
	r.nextOffset, r.endOffset = b.BaseOffset, b.EndOffset
	r.out.Bytes = dst
	if err := r.read(contents, stored); err != nil {
		return nil, fmt.Errorf("block %d: %w", block, err)
	}
	return r.out.Bytes, nil
}

// BatchesSize estimates the size of Batches' result. It is usually a few bytes a record too high.
func (f *footer) BatchesSize(block int) int64 {
	size := f.contents[block].batchesSize
	return size + (size/batchBytes+2)*batch.HeaderSize // for splits and a trailing gap
}

// release lets go of the block and its batches.
func (r *blockReader) release() {
	for i := range r.columns {
		r.columns[i].unread, r.columns[i].plain = nil, nil
	}
	r.record, r.rebuild = batch.Record{}, rebuild{}
	blockReaders.Put(r)
}

func (r *blockReader) read(contents *blockContents, stored []byte) (err error) {
	if r.exceptions.rest, err = decompress(nil, stored[contents.exceptionsAt:]); err != nil {
		return err
	}
	if err := r.exceptions.advance(); err != nil {
		return err
	}
	for i, c := range contents.chunks {
		r.columns[i].unread, r.columns[i].valuesLeft = stored[c.from:c.to], c.values
	}
	for r.row < contents.rows {
		if err := r.readPages(); err != nil {
			return err
		}
	}
	if r.exceptions.row != noException {
		return damaged("an exception has no row")
	}
	if r.row > 0 {
		r.out.End(r.nextOffset)
	}
	if r.nextOffset < r.endOffset {
		r.out.Begin(max(r.nextOffset, r.endOffset-math.MaxInt32), false)
		r.out.End(r.endOffset)
	}
	return nil
}

// readPages turns the next page of every column into records.
func (r *blockReader) readPages() error {
	rows := 0
	for n, i := range recordLeaves {
		pageRows, err := r.columns[i].nextPage(&leaves[i])
		if err != nil {
			return fmt.Errorf("column %s: %w", leaves[i].path, err)
		}
		if n > 0 && pageRows != rows {
			return damaged("the columns' pages end at different rows")
		}
		rows = pageRows
	}
	if !bytes.Equal(r.columns[headerKeyLeaf].repetitions, r.columns[headerValueLeaf].repetitions) {
		return damaged("the headers' keys and values do not pair up")
	}
	offsets, batchStarts := r.columns[offsetLeaf].numbers, r.columns[batchStartLeaf].numbers
	for i, offset := range offsets {
		r.readRecord(offset)
		if r.row == r.exceptions.row {
			if err := r.applyExceptions(); err != nil {
				return err
			}
		}
		if err := r.addRecord(batchStarts[i]); err != nil {
			return err
		}
		r.row++
	}
	return nil
}

func (r *blockReader) readRecord(offset int64) {
	record := &r.record
	record.Offset, record.TimestampMs = offset, r.columns[eventTimeLeaf].nextTimeMs()
	record.Key, record.Value = r.columns[keyLeaf].nextBytes(present), r.columns[valueLeaf].nextBytes(present)
	record.Headers = record.Headers[:0]
	keys, values := &r.columns[headerKeyLeaf], &r.columns[headerValueLeaf]
	for more := true; more; more = keys.rowContinues() {
		if key, value := keys.nextBytes(hasHeader), values.nextBytes(hasHeaderValue); key != nil {
			record.Headers = append(record.Headers, batch.Header{Key: key, Value: value})
		}
	}
}

func (r *blockReader) applyExceptions() error {
	for r.row == r.exceptions.row {
		switch e := r.exceptions.next; {
		case e.kind == timeTypeChanges:
			r.logAppendTime = !r.logAppendTime
		case e.kind == farTime:
			r.record.TimestampMs = e.number
		case e.kind == binaryHeaderKey && uint64(e.number) < uint64(len(r.record.Headers)):
			r.record.Headers[e.number].Key = e.bytes
		default:
			return damaged("an exception does not fit row %d", r.row)
		}
		if err := r.exceptions.advance(); err != nil {
			return err
		}
	}
	return nil
}

func (r *blockReader) addRecord(batchStart int64) error {
	offset := r.record.Offset
	if offset < r.nextOffset || offset >= r.endOffset || uint64(offset-batchStart) > math.MaxInt32 {
		return damaged("the offset %d is out of place", offset)
	}
	if r.row == 0 || batchStart != r.batchStart || r.out.OpenSize() >= batchBytes {
		if r.row > 0 {
			r.out.End(r.nextOffset)
		}
		r.out.Begin(max(batchStart, r.nextOffset), r.logAppendTime)
		r.batchStart = batchStart
	}
	r.out.Add(&r.record)
	r.nextOffset = offset + 1
	return nil
}
