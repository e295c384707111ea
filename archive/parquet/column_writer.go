package parquet

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// page is one column's part of a run of rows. Nulls have levels but no value.
type page struct {
	repetitions, definitions []uint8
	plain                    []byte // byte strings, each after its length as 4 little-endian bytes
	numbers                  []int64
}

const lengthSize = 4

// columnWriter gathers one column of a row group.
type columnWriter struct {
	page
	chunk bytes.Buffer // the finished pages

	// Of the finished pages.
	values, nulls     int64
	uncompressedBytes int64
	least, greatest   int64
}

// addBytes adds a value that is defined at level, or if it is nil a null one level below.
func (c *columnWriter) addBytes(value []byte, level uint8) {
	if value == nil {
		c.addNull(level - 1)
		return
	}
	c.definitions = append(c.definitions, level)
	c.plain = binary.LittleEndian.AppendUint32(c.plain, uint32(len(value)))
	c.plain = append(c.plain, value...)
}

func (c *columnWriter) addNull(level uint8) { c.definitions = append(c.definitions, level) }

func (c *columnWriter) addNumber(n int64) { c.numbers = append(c.numbers, n) }

// pageScratch is the room in which pages are encoded.
type pageScratch struct {
	repetitions, definitions, deltas, compressed []byte
	narrow                                       []int32
}

// endPage moves the open page to the chunk. It is a version 2 page because that keeps the levels apart from the
// values, which are then compressed from where they lie, or left as they are if that gains little.
func (c *columnWriter) endPage(leaf *node, rows int, s *pageScratch) {
	count, nulls := rows, 0
	if leaf.maxDefinition > 0 {
		count = len(c.definitions)
		nulls = count - bytes.Count(c.definitions, []byte{leaf.maxDefinition})
	}
	s.repetitions = encodeLevels(s.repetitions, c.repetitions, leaf.maxRepetition)
	s.definitions = encodeLevels(s.definitions, c.definitions, leaf.maxDefinition)
	levelsSize := len(s.repetitions) + len(s.definitions)

	values := c.plain
	if leaf.isNumber() {
		c.widenBounds()
		values = s.encodeNumbers(c.numbers, leaf.Type)
	}
	s.compressed = compress(s.compressed, values)
	stored, worthwhile := values, len(s.compressed) < len(values)-len(values)/16
	if worthwhile {
		stored = s.compressed
	}

	header := must(thrift.Marshal(&protocol, &format.PageHeader{
		Type:                 format.DataPageV2,
		UncompressedPageSize: int32(levelsSize + len(values)),
		CompressedPageSize:   int32(levelsSize + len(stored)),
		DataPageHeaderV2: thrift.New(format.DataPageHeaderV2{
			NumValues:                  int32(count),
			NumNulls:                   int32(nulls),
			NumRows:                    int32(rows),
			Encoding:                   leaf.encoding(),
			RepetitionLevelsByteLength: int32(len(s.repetitions)),
			DefinitionLevelsByteLength: int32(len(s.definitions)),
			IsCompressed:               thrift.New(worthwhile),
			Statistics:                 format.Statistics{NullCount: int64(nulls)},
		}),
	}))
	for _, part := range [][]byte{header, s.repetitions, s.definitions, stored} {
		c.chunk.Write(part)
	}
	c.values += int64(count)
	c.nulls += int64(nulls)
	c.uncompressedBytes += int64(len(header) + levelsSize + len(values))
	c.page = page{c.repetitions[:0], c.definitions[:0], c.plain[:0], c.numbers[:0]}
}

func (c *columnWriter) widenBounds() {
	if len(c.numbers) == 0 {
		return
	}
	least, greatest := slices.Min(c.numbers), slices.Max(c.numbers)
	if c.values > c.nulls {
		least, greatest = min(least, c.least), max(greatest, c.greatest)
	}
	c.least, c.greatest = least, greatest
}

func (s *pageScratch) encodeNumbers(numbers []int64, t Type) []byte {
	if t != Int {
		s.deltas = must(deltas.EncodeInt64(s.deltas, numbers))
		return s.deltas
	}
	s.narrow = s.narrow[:0]
	for _, n := range numbers {
		s.narrow = append(s.narrow, int32(n))
	}
	s.deltas = must(deltas.EncodeInt32(s.deltas, s.narrow))
	return s.deltas
}

// metadata describes the chunk, were it written at position. Byte strings get no bounds, since those could be huge.
func (c *columnWriter) metadata(leaf *node, position int64) format.ColumnMetaData {
	m := format.ColumnMetaData{
		Type:                  leaf.physicalType(),
		Encoding:              []format.Encoding{format.RLE, leaf.encoding()},
		PathInSchema:          leaf.storedPath,
		Codec:                 format.Snappy,
		NumValues:             c.values,
		TotalUncompressedSize: c.uncompressedBytes,
		TotalCompressedSize:   int64(c.chunk.Len()),
		DataPageOffset:        position,
		Statistics:            format.Statistics{NullCount: c.nulls},
	}
	if leaf.isNumber() && c.values > c.nulls {
		m.Statistics.MinValue, m.Statistics.MaxValue = encodeBound(c.least, leaf.Type), encodeBound(c.greatest, leaf.Type)
	}
	return m
}

// reset starts the next chunk in the same memory.
func (c *columnWriter) reset() {
	c.chunk.Reset()
	c.values, c.nulls, c.uncompressedBytes = 0, 0, 0
}

func encodeBound(n int64, t Type) []byte {
	if t == Int {
		return binary.LittleEndian.AppendUint32(nil, uint32(n))
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(n))
}

func decodeBound(stored []byte) (n int64, ok bool) {
	switch len(stored) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(stored))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(stored)), true
	default:
		return 0, false
	}
}
