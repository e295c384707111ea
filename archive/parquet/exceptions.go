package parquet

import (
	"encoding/binary"
	"math"
)

// exception is a fact about a row that the columns cannot hold. A block's exceptions follow its row group, in the
// order of their rows and compressed with Snappy. Each is
//
//	rows since the previous exception (uvarint) | kind (1 byte) | number (varint) | size (uvarint) | bytes
type exception struct {
	kind   exceptionKind
	number int64
	bytes  []byte
}

type exceptionKind byte

const (
	// timeTypeChanges switches between CreateTime, with which a block starts, and LogAppendTime.
	timeTypeChanges exceptionKind = iota
	// farTime has the milliseconds of a time that overflows microseconds. The row's event_timestamp is null, as it is
	// for a record without a time.
	farTime
	// binaryHeaderKey has the position and the bytes of a header's key that is not UTF-8. The column has U+FFFD in
	// place of each invalid run.
	binaryHeaderKey
)

const (
	noTimestamp = -1
	microsPerMs = 1000
	maxColumnMs = math.MaxInt64 / microsPerMs
	noException = math.MaxInt64 // as a row
)

type exceptionWriter struct {
	encoded []byte
	lastRow int64
}

func (w *exceptionWriter) add(row int64, e exception) {
	w.encoded = append(binary.AppendUvarint(w.encoded, uint64(row-w.lastRow)), byte(e.kind))
	w.encoded = binary.AppendVarint(w.encoded, e.number)
	w.encoded = append(binary.AppendUvarint(w.encoded, uint64(len(e.bytes))), e.bytes...)
	w.lastRow = row
}

// exceptionReader looks one exception ahead.
type exceptionReader struct {
	row  int64 // of next
	next exception
	rest []byte
}

func readExceptions(stored []byte) (r exceptionReader, err error) {
	if r.rest, err = decompress(nil, stored); err == nil {
		err = r.advance()
	}
	return r, err
}

func (r *exceptionReader) advance() error {
	if len(r.rest) == 0 {
		r.row = noException
		return nil
	}
	in := cursor{rest: r.rest}
	r.row += int64(in.uvarint())
	r.next = exception{kind: exceptionKind(in.byte()), number: in.varint(), bytes: in.take(in.uvarint())}
	r.rest = in.rest
	if in.short {
		return damaged("an exception is cut short")
	}
	return nil
}

// rowState is what rebuilding a row needs to know of those before it in its block.
type rowState struct {
	row           int64
	exceptions    exceptionReader
	logAppendTime bool
}

func (s *rowState) passException() error {
	if s.exceptions.next.kind == timeTypeChanges {
		s.logAppendTime = !s.logAppendTime
	}
	return s.exceptions.advance()
}

// skip moves on by some rows, and past their exceptions.
func (s *rowState) skip(rows int64) error {
	from := s.row
	for s.row += rows; s.exceptions.row < s.row; {
		if s.exceptions.row < from {
			return damaged("the exceptions are out of order")
		}
		from = s.exceptions.row
		if err := s.passException(); err != nil {
			return err
		}
	}
	return nil
}
