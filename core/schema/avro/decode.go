package avro

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
	"github.com/penstock-io/penstock/core/schema/model"
)

const (
	microsPerDay = 24 * 60 * 60 * 1_000_000
	notTimeOfDay = "is not a time of day"
	notUTF8      = "is not valid UTF-8"
)

type decoder struct {
	reader
	arena      *model.Arena
	valuesLeft int
}

// Decode also refuses what is sound Avro but does not fit its column, such as a decimal beyond its precision.
func (s *schema) Decode(body []byte, arena *model.Arena) (*model.Value, error) {
	d := decoder{reader: reader{body: body}, arena: arena, valuesLeft: codec.MaxValues(body)}
	value := &arena.Values(1)[0]
	if err := d.finish(d.decode(s.columns, 0, 0, value)); err != nil {
		return nil, err
	}
	return value, nil
}

// decode fills out, which is null, and returns the end of the value.
func (d *decoder) decode(c *column, at, depth int, out *model.Value) int {
	n := c.node
	out.Present = n.kind != kindNull
	if c.raw {
		return d.keep(at, d.walk(n, at, depth), out)
	}
	switch n.kind {
	case kindInt:
		out.Int, at = d.int(at)
		return d.fitTime(c, at, out)
	case kindLong:
		out.Int, at = d.long(at)
		return d.fitTime(c, at, out)
	case kindBoolean, kindFloat, kindDouble:
		return d.decodeFixedWidth(n, at, out)
	case kindString, kindBytes:
		out.Bytes, at = d.sized(at)
		return d.fitBytes(c, at, out)
	case kindFixed:
		return d.fitBytes(c, d.keep(at, d.skip(at, n.size), out), out)
	case kindEnum:
		var index int
		if index, at = d.symbol(n, at); at >= 0 {
			out.Bytes = n.symbols[index]
		}
	case kindUnion:
		return d.decodeUnion(c, at, depth, out)
	case kindRecord:
		return d.decodeRecord(c, at, depth+1, out)
	case kindArray, kindMap:
		return d.decodeBlocks(c, at, depth+1, out)
	}
	return at
}

func (d *decoder) keep(start, end int, out *model.Value) int {
	if end >= 0 {
		out.Bytes = d.body[start:end]
	}
	return end
}

func (d *decoder) decodeFixedWidth(n *node, at int, out *model.Value) int {
	end := d.walk(n, at, 0)
	switch {
	case end < 0:
	case n.kind == kindDouble:
		out.Float = math.Float64frombits(binary.LittleEndian.Uint64(d.body[at:]))
	case n.kind == kindFloat:
		out.Float = float64(math.Float32frombits(binary.LittleEndian.Uint32(d.body[at:])))
	case d.body[at] == 1:
		out.Int = 1
	}
	return end
}

// afford reports whether the record may have count more values.
func (d *decoder) afford(count int) bool {
	d.valuesLeft -= count
	return d.valuesLeft >= 0
}

func (d *decoder) decodeUnion(c *column, at, depth int, out *model.Value) int {
	index, at := d.branch(c.node, at)
	if at < 0 {
		return at
	}
	part := c.parts[index]
	if c.isStruct && part.node.kind != kindNull {
		if !d.afford(len(c.typ.Fields)) {
			return d.Fail(codec.TooManyValues)
		}
		out.Items = d.arena.Values(len(c.typ.Fields))
		out = &out.Items[part.slot]
	}
	return d.decode(part, at, depth, out)
}

func (d *decoder) decodeRecord(c *column, at, depth int, out *model.Value) int {
	if !d.afford(len(c.parts)) {
		return d.Fail(codec.TooManyValues)
	}
	out.Items = d.arena.Values(len(c.parts))
	for i, part := range c.parts {
		if at = d.decode(part, at, depth, &out.Items[i]); at < 0 {
			return d.Within(c.node.fields[i].name)
		}
	}
	return at
}

func (d *decoder) decodeBlocks(c *column, at, depth int, out *model.Value) int {
	width := 1
	if c.node.kind == kindMap {
		width = 2
	}
	var count int
	for seen := 0; ; seen += count {
		if count, at = d.block(c.node, at, seen); count == 0 {
			break
		}
		if !d.afford(width * count) {
			return d.Fail(codec.TooManyValues)
		}
		if seen == 0 {
			out.Items = d.arena.Values(width * count)
		}
		for len(out.Items) < width*(seen+count) {
			out.Items = d.arena.Append(out.Items)
		}
		for i := seen; i < seen+count; i++ {
			if width == 2 {
				at = d.decodeKey(at, &out.Items[2*i])
			}
			if at >= 0 {
				at = d.decode(c.parts[0], at, depth, &out.Items[width*(i+1)-1])
			}
			if at < 0 {
				return d.Within(strconv.Itoa(i))
			}
		}
	}
	if width == 2 {
		out.Items = codec.UniqueKeys(out.Items, d.arena)
	}
	return at
}

func (d *decoder) decodeKey(at int, out *model.Value) int {
	out.Present = true
	if out.Bytes, at = d.sized(at); !utf8.Valid(out.Bytes) {
		return d.Fail("its key " + notUTF8)
	}
	return at
}

// fitTime turns a time into microseconds, rounding down.
func (d *decoder) fitTime(c *column, at int, out *model.Value) int {
	switch c.unit {
	case millis:
		if out.Int > math.MaxInt64/1000 || out.Int < math.MinInt64/1000 {
			return d.Fail("is too far from 1970 to count in microseconds")
		}
		out.Int *= 1000
	case nanos:
		out.Int = out.Int/1000 + (out.Int%1000)>>63
	}
	if c.typ.Kind == model.Time && (out.Int < 0 || out.Int >= microsPerDay) {
		return d.Fail(notTimeOfDay)
	}
	return at
}

func (d *decoder) fitBytes(c *column, at int, out *model.Value) int {
	switch {
	case at < 0:
	case c.typ.Kind == model.String:
		if !utf8.Valid(out.Bytes) {
			return d.Fail(notUTF8)
		}
	case c.typ.Kind == model.UUID && c.node.kind == kindString:
		id, err := uuid.ParseBytes(out.Bytes)
		if err != nil {
			return d.Fail("is not a UUID")
		}
		out.Bytes = d.arena.Bytes(uuidBytes)
		copy(out.Bytes, id[:])
	case c.typ.Kind == model.Decimal:
		if len(out.Bytes) == 0 {
			out.Bytes = d.arena.Bytes(1)
		}
		if size, fits := magnitude(out.Bytes); !fits || !size.less(c.limit) {
			return d.Fail("has more digits than the decimal's precision")
		}
		out.Bytes = out.Bytes[max(len(out.Bytes)-16, 0):]
	}
	return at
}

type uint128 struct{ high, low uint64 }

func (u uint128) less(other uint128) bool {
	return u.high < other.high || u.high == other.high && u.low < other.low
}

// magnitude returns the absolute value of a big-endian number in two's complement, if the number fits 128 bits.
func magnitude(number []byte) (u uint128, fits bool) {
	sign := uint64(int64(int8(number[0])) >> 63)
	u = uint128{sign, sign}
	for _, b := range number {
		if u.high>>55 != sign>>55 {
			return u, false
		}
		u = uint128{u.high<<8 | u.low>>56, u.low<<8 | uint64(b)}
	}
	low, carry := bits.Add64(u.low^sign, sign&1, 0)
	return uint128{(u.high ^ sign) + carry, low}, true
}
