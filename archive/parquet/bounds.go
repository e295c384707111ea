package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// widenBounds takes in the open page's integers.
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

// widenFloatBounds takes in the open page's floating-point numbers.
func (c *columnWriter) widenFloatBounds(physical format.Type) {
	lowest, highest := math.Inf(1), math.Inf(-1)
	if c.values > c.nulls {
		lowest, highest = c.lowest, c.highest
	}
	for rest := c.plain; len(rest) > 0; {
		var f float64
		if physical == format.Float {
			f, rest = float64(math.Float32frombits(binary.LittleEndian.Uint32(rest))), rest[4:]
		} else {
			f, rest = math.Float64frombits(binary.LittleEndian.Uint64(rest)), rest[8:]
		}
		lowest, highest = min(lowest, f), max(highest, f)
	}
	c.lowest, c.highest = lowest, highest
}

// bounds are those of a chunk that has a value. One with a NaN gets none, since engines disagree on where that sorts.
func (c *columnWriter) bounds(physical format.Type) (lower, upper []byte) {
	le := binary.LittleEndian
	switch {
	case physical == format.Int32:
		return le.AppendUint32(nil, uint32(c.least)), le.AppendUint32(nil, uint32(c.greatest))
	case physical == format.Int64:
		return le.AppendUint64(nil, uint64(c.least)), le.AppendUint64(nil, uint64(c.greatest))
	case physical != format.Float && physical != format.Double, math.IsNaN(c.lowest):
		return nil, nil
	}
	lowest, highest := c.lowest, c.highest
	// Parquet has a zero bound cover both zeros.
	if lowest == 0 {
		lowest = math.Copysign(0, -1)
	}
	if highest == 0 {
		highest = 0
	}
	if physical == format.Float {
		return appendFloat(nil, lowest), appendFloat(nil, highest)
	}
	return appendDouble(nil, lowest), appendDouble(nil, highest)
}

func appendFloat(dst []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(f)))
}

func appendDouble(dst []byte, f float64) []byte {
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

// DecodeBound reads the bound of a column of integers, which Parquet and Iceberg store alike.
func DecodeBound(stored []byte) (n int64, ok bool) {
	switch len(stored) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(stored))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(stored)), true
	default:
		return 0, false
	}
}
