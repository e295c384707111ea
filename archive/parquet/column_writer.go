package parquet

import (
	"bytes"
	"encoding/binary"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// page is one column's part of a run of rows. Nulls have levels but no value.
type page struct {
	repetitions, definitions []uint8
	plain                    []byte  // in the PLAIN encoding, where a byte string follows its length as 4 little-endian bytes
	numbers                  []int64 // integers and booleans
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
	lowest, highest   float64 // both NaN if any value is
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
	repetitions, definitions, encoded, compressed []byte
	narrow                                        []int32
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
	switch physical := leaf.physicalType(); physical {
	case format.Int32, format.Int64:
		c.widenBounds()
		values = s.encodeNumbers(c.numbers, physical)
	case format.Float, format.Double:
		c.widenFloatBounds(physical)
	case format.Boolean:
		values = s.encodeBooleans(c.numbers)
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

func (s *pageScratch) encodeNumbers(numbers []int64, physical format.Type) []byte {
	if physical == format.Int64 {
		s.encoded = must(deltas.EncodeInt64(s.encoded, numbers))
		return s.encoded
	}
	s.narrow = s.narrow[:0]
	for _, n := range numbers {
		s.narrow = append(s.narrow, int32(n))
	}
	s.encoded = must(deltas.EncodeInt32(s.encoded, s.narrow))
	return s.encoded
}

// encodeBooleans packs zeros and ones, from each byte's lowest bit up.
func (s *pageScratch) encodeBooleans(numbers []int64) []byte {
	s.encoded = append(s.encoded[:0], make([]byte, (len(numbers)+7)/8)...)
	for i, n := range numbers {
		s.encoded[i/8] |= byte(n) << (i % 8)
	}
	return s.encoded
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
	if c.values > c.nulls {
		m.Statistics.MinValue, m.Statistics.MaxValue = c.bounds(m.Type)
	}
	return m
}

// reset starts the next chunk in the same memory.
func (c *columnWriter) reset() {
	c.chunk.Reset()
	c.values, c.nulls, c.uncompressedBytes = 0, 0, 0
}
