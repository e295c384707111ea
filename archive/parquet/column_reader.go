package parquet

import (
	"bytes"
	"encoding/binary"
)

// columnReader decodes one page at a time. Once a page of numbers has loaded, it has one for each level that calls
// for it. Byte strings are checked as they are read.
type columnReader struct {
	page
	decompressed     []byte // plain lies here or in the stored block
	levelAt, valueAt int
}

func (c *columnReader) load(leaf *node, stored *storedPage) (err error) {
	if c.repetitions, err = decodeLevels(c.repetitions, stored.repetitions, leaf.maxRepetition, stored.count); err != nil {
		return err
	}
	if c.definitions, err = decodeLevels(c.definitions, stored.definitions, leaf.maxDefinition, stored.count); err != nil {
		return err
	}
	rows, defined := stored.count, stored.count
	if leaf.maxRepetition > 0 {
		rows = bytes.Count(c.repetitions, []byte{startsRow})
	}
	if leaf.maxDefinition > 0 {
		defined = bytes.Count(c.definitions, []byte{leaf.maxDefinition})
	}
	if rows != stored.rows {
		return damaged("a page has %d rows instead of %d", rows, stored.rows)
	}
	c.levelAt, c.valueAt = 0, 0
	return c.loadValues(leaf, stored.values, stored.isCompressed, defined)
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
	c.plain = values
	return nil
}

// nextBytes returns nil unless the next entry is defined at level, which is the column's greatest. A value that does not
// fit the page is nil too, and leaves valueAt beyond it for good.
func (c *columnReader) nextBytes(level uint8) []byte {
	c.levelAt++
	if c.definitions[c.levelAt-1] != level {
		return nil
	}
	start := c.valueAt + lengthSize
	if c.valueAt = start; start <= len(c.plain) {
		c.valueAt += int(binary.LittleEndian.Uint32(c.plain[start-lengthSize:]))
	}
	if c.valueAt > len(c.plain) {
		return nil
	}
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
