package parquet

import (
	"bytes"
	"fmt"
	"math"
	"sync"

	"github.com/penstock-io/penstock/core/batch"
)

// pieceReaders keeps the buffers of pages between pieces.
var pieceReaders = sync.Pool{New: func() any { return new(pieceReader) }}

// pieceReader turns one piece's rows into batches.
type pieceReader struct {
	columns [leafCount]columnReader
	record  batch.Record
	rebuild
}

// rebuild is the progress through a piece.
type rebuild struct {
	rowState
	out                   batch.Builder
	isOpen                bool  // a batch is, from the first row on
	batchStart            int64 // of the open batch's rows
	nextOffset, endOffset int64
}

// AppendBatches rebuilds the piece's batches, uncompressed and without a producer. Each has records of one original
// batch, and the last ends where the piece does.
func (p *Piece) AppendBatches(dst []byte) ([]byte, error) {
	r := pieceReaders.Get().(*pieceReader)
	defer r.release()
	r.rebuild = rebuild{rowState: p.start, out: batch.Builder{Bytes: dst}, nextOffset: p.BaseOffset, endOffset: p.EndOffset}
	for i := range p.pages {
		if err := r.readPages(&p.pages[i]); err != nil {
			return nil, fmt.Errorf("the offsets from %d: %w", p.BaseOffset, err)
		}
	}
	r.endBatch()
	if r.nextOffset < r.endOffset {
		r.out.Begin(max(r.nextOffset, r.endOffset-math.MaxInt32), false)
		r.out.End(r.endOffset)
	}
	return r.out.Bytes, nil
}

// release lets go of the block and its batches.
func (r *pieceReader) release() {
	for i := range r.columns {
		r.columns[i].plain = nil
	}
	r.record, r.rebuild = batch.Record{}, rebuild{}
	pieceReaders.Put(r)
}

// readPages turns a page of every column into records.
func (r *pieceReader) readPages(set *pageSet) error {
	for _, i := range recordLeaves {
		if err := r.columns[i].load(&leaves[i], &set[i]); err != nil {
			return fmt.Errorf("column %s: %w", leaves[i].path, err)
		}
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
	for _, i := range recordLeaves {
		if c := &r.columns[i]; !leaves[i].isNumber() && c.valueAt != len(c.plain) {
			return damaged("the values of the column %s do not fill their page", leaves[i].path)
		}
	}
	return nil
}

func (r *pieceReader) readRecord(offset int64) {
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

func (r *pieceReader) applyExceptions() error {
	for r.row == r.exceptions.row {
		switch e := r.exceptions.next; {
		case e.kind == timeTypeChanges: // passException's
		case e.kind == farTime:
			r.record.TimestampMs = e.number
		case e.kind == binaryHeaderKey && uint64(e.number) < uint64(len(r.record.Headers)):
			r.record.Headers[e.number].Key = e.bytes
		default:
			return damaged("an exception does not fit row %d", r.row)
		}
		if err := r.passException(); err != nil {
			return err
		}
	}
	return nil
}

func (r *pieceReader) addRecord(batchStart int64) error {
	offset := r.record.Offset
	if offset < r.nextOffset || offset >= r.endOffset || uint64(offset-batchStart) > math.MaxInt32 {
		return damaged("the offset %d is out of place", offset)
	}
	if !r.isOpen || batchStart != r.batchStart {
		r.endBatch()
		r.out.Begin(max(batchStart, r.nextOffset), r.logAppendTime)
		r.isOpen, r.batchStart = true, batchStart
	}
	r.out.Add(&r.record)
	r.nextOffset = offset + 1
	return nil
}

func (r *pieceReader) endBatch() {
	if r.isOpen {
		r.out.End(r.nextOffset)
	}
}
