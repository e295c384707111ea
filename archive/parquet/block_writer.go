package parquet

import (
	"bytes"
	"unicode/utf8"

	"github.com/penstock-io/penstock/core/batch"
)

// What a record and a header usually take in a batch, at most, beside their keys and values.
const (
	recordOverheadBytes = 14
	headerOverheadBytes = 4
)

// Levels of the two header columns.
const (
	startsRow, continuesRow = 0, 1 // repetition

	noHeaders, hasHeader, hasHeaderValue = 0, 1, 2 // definition
)

// present is the definition level of a value in the other optional columns.
const present = 1

// origin is what the records of one batch share.
type origin struct {
	partition     int32
	batchStart    int64
	ingestedMs    int64
	logAppendTime bool
}

// blockWriter gathers one block's rows in columns, all of which end their pages at the same rows.
type blockWriter struct {
	columns [leafCount]columnWriter
	scratch pageScratch
	blockTally
}

type blockTally struct {
	exceptions     exceptionWriter
	rows           int64
	batchesSize    int // about what the rows take as batches
	maxTimestampMs int64
	logAppendTime  bool

	pageRows, pageSize int
}

// maxKeptBytes bounds the buffers that outlive a block. Huge records can leave each column with one of their size.
const maxKeptBytes = 8 * blockBytes

func (b *blockWriter) reset() {
	kept := cap(b.scratch.compressed)
	for i := range b.columns {
		c := &b.columns[i]
		c.reset()
		kept += c.chunk.Cap() + cap(c.plain) + cap(c.repetitions) + cap(c.definitions)
	}
	if kept > maxKeptBytes {
		*b = blockWriter{}
	}
	b.blockTally = blockTally{maxTimestampMs: noTimestamp}
}

// maxRecordBytes keeps a page's size within 32 bits, even if mending the headers' keys doubles them.
const maxRecordBytes = 1<<30 - pageBytes

// add reports false, and leaves the block unusable, if r is too large.
func (b *blockWriter) add(r *batch.Record, from *origin) bool {
	b.columns[keyLeaf].addBytes(r.Key, present)
	b.columns[valueLeaf].addBytes(r.Value, present)
	size := recordOverheadBytes + len(r.Key) + len(r.Value) + b.addHeaders(r.Headers)
	if size > maxRecordBytes {
		return false
	}
	b.columns[partitionLeaf].addNumber(int64(from.partition))
	b.columns[offsetLeaf].addNumber(r.Offset)
	b.addTime(r.TimestampMs, from.logAppendTime)
	b.columns[ingestTimeLeaf].addNumber(from.ingestedMs * microsPerMs)
	b.columns[batchStartLeaf].addNumber(from.batchStart)

	b.rows++
	b.batchesSize += size
	b.pageRows++
	if b.pageSize += size; b.pageSize >= pageBytes {
		b.endPages()
	}
	return true
}

func (b *blockWriter) addHeaders(headers []batch.Header) (size int) {
	keys, values := &b.columns[headerKeyLeaf], &b.columns[headerValueLeaf]
	keys.repetitions = append(keys.repetitions, startsRow)
	values.repetitions = append(values.repetitions, startsRow)
	if len(headers) == 0 {
		keys.addNull(noHeaders)
		values.addNull(noHeaders)
	}
	for i, h := range headers {
		if i > 0 {
			keys.repetitions = append(keys.repetitions, continuesRow)
			values.repetitions = append(values.repetitions, continuesRow)
		}
		size += headerOverheadBytes + len(h.Key) + len(h.Value)
		if !utf8.Valid(h.Key) {
			b.exceptions.add(b.rows, exception{kind: binaryHeaderKey, number: int64(i), bytes: h.Key})
			h.Key = bytes.ToValidUTF8(h.Key, []byte(string(utf8.RuneError)))
		}
		keys.addBytes(h.Key, hasHeader)
		values.addBytes(h.Value, hasHeaderValue)
	}
	return size
}

func (b *blockWriter) addTime(ms int64, logAppendTime bool) {
	b.maxTimestampMs = max(b.maxTimestampMs, ms)
	if logAppendTime != b.logAppendTime {
		b.logAppendTime = logAppendTime
		b.exceptions.add(b.rows, exception{kind: timeTypeChanges})
	}
	switch times := &b.columns[eventTimeLeaf]; {
	case ms == noTimestamp:
		times.addNull(present - 1)
	case ms < -maxColumnMs || ms > maxColumnMs:
		times.addNull(present - 1)
		b.exceptions.add(b.rows, exception{kind: farTime, number: ms})
	default:
		times.definitions = append(times.definitions, present)
		times.addNumber(ms * microsPerMs)
	}
}

func (b *blockWriter) endPages() {
	if b.pageRows == 0 {
		return
	}
	for i := range b.columns {
		b.columns[i].endPage(&leaves[i], b.pageRows, &b.scratch)
	}
	b.pageRows, b.pageSize = 0, 0
}
