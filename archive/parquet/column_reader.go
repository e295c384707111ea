package parquet

import (
	"bytes"
	"encoding/binary"

	"github.com/parquet-go/parquet-go/format"
)

// columnReader decodes a chunk page by page. Once a page has loaded, it has a value for each level that calls for one.
type columnReader struct {
	unread     []byte // the pages after this one
	valuesLeft int64  // in them

	page
	decompressed     []byte // plain lies here or in the stored block
	levelAt, valueAt int
}

// nextPage loads a page and returns how many rows it has.
func (c *columnReader) nextPage(leaf *node) (rows int, err error) {
	header, body, err := c.cutPage(leaf)
	if err != nil {
		return 0, err
	}
	rows, count := int(header.NumRows), int(header.NumValues)
	in := cursor{rest: body}
	repetitions := in.take(uint64(header.RepetitionLevelsByteLength))
	definitions := in.take(uint64(header.DefinitionLevelsByteLength))
	if in.short {
		return 0, damaged("a page is shorter than its levels")
	}
	if c.repetitions, err = decodeLevels(c.repetitions, repetitions, leaf.maxRepetition, count); err != nil {
		return 0, err
	}
	if c.definitions, err = decodeLevels(c.definitions, definitions, leaf.maxDefinition, count); err != nil {
		return 0, err
	}
	rowsFound, defined := count, count
	if leaf.maxRepetition > 0 {
		rowsFound = bytes.Count(c.repetitions, []byte{startsRow})
	}
	if leaf.maxDefinition > 0 {
		defined = bytes.Count(c.definitions, []byte{leaf.maxDefinition})
	}
	if rowsFound != rows {
		return 0, damaged("a page has %d rows instead of %d", rowsFound, rows)
	}
	c.levelAt, c.valueAt = 0, 0
	return rows, c.loadValues(leaf, in.rest, header.IsCompressed.V, defined)
}

func (c *columnReader) cutPage(leaf *node) (*format.DataPageHeaderV2, []byte, error) {
	var header format.PageHeader
	headerSize, err := decodeThrift(c.unread, &header)
	if err != nil {
		return nil, nil, damaged("a page's header: %v", err)
	}
	in := cursor{rest: c.unread}
	in.take(uint64(headerSize))
	body, data := in.take(uint64(header.CompressedPageSize)), &header.DataPageHeaderV2.V
	switch {
	case header.Type != format.DataPageV2 || data.Encoding != leaf.encoding():
		return nil, nil, damaged("a page is a %v in the encoding %v", header.Type, data.Encoding)
	case in.short || data.NumValues <= 0 || int64(data.NumValues) > c.valuesLeft:
		return nil, nil, damaged("a page does not fit its column")
	}
	c.unread = in.rest
	c.valuesLeft -= int64(data.NumValues)
	return data, body, nil
}

func (c *columnReader) loadValues(leaf *node, values []byte, compressed bool, count int) (err error) {
	if compressed {
		if c.decompressed, err = decompress(c.decompressed, values); err != nil {
			return err
		}
		values = c.decompressed
	}
	if leaf.isNumber() {
		c.numbers, err = decodeNumbers(c.numbers, values, count)
		return err
	}
	at := 0
	for ; count > 0 && at+lengthSize <= len(values); count-- {
		at += lengthSize + int(binary.LittleEndian.Uint32(values[at:]))
	}
	if count > 0 || at != len(values) {
		return damaged("a page's values do not fill it")
	}
	c.plain = values
	return nil
}

// nextBytes returns nil unless the next entry is defined at level, which is the column's greatest.
func (c *columnReader) nextBytes(level uint8) []byte {
	c.levelAt++
	if c.definitions[c.levelAt-1] != level {
		return nil
	}
	start := c.valueAt + lengthSize
	c.valueAt = start + int(binary.LittleEndian.Uint32(c.plain[c.valueAt:]))
	return c.plain[start:c.valueAt]
}

// nextTimeMs returns noTimestamp for a null.
func (c *columnReader) nextTimeMs() int64 {
	c.levelAt++
	if c.definitions[c.levelAt-1] != present {
		return noTimestamp
	}
	c.valueAt++
	return c.numbers[c.valueAt-1] / microsPerMs
}

// rowContinues reports whether the next entry belongs to the same list as the last.
func (c *columnReader) rowContinues() bool {
	return c.levelAt < len(c.repetitions) && c.repetitions[c.levelAt] != startsRow
}
