package avro

import (
	"encoding/binary"
	"math"

	"github.com/penstock-io/penstock/core/schema/internal/codec"
)

const (
	truncated = "the body ends before the value does"
	// maxEmptyItems bounds an array whose items take no bytes, as the library does.
	maxEmptyItems = 4096
	maxIntBytes   = 5
)

// reader reads Avro's primitives. Each method takes an offset and returns the next, which is negative on failure.
type reader struct {
	codec.Fault
	body []byte
}

func (r *reader) long(at int) (value int64, next int) {
	if at < len(r.body) && r.body[at] < 0x80 {
		zigzag := int64(r.body[at])
		return zigzag>>1 ^ -(zigzag & 1), at + 1
	}
	value, size := binary.Varint(r.body[at:])
	switch {
	case size == 0:
		return 0, r.Fail(truncated)
	case size < 0:
		return 0, r.Fail("a number overflows 64 bits")
	}
	return value, at + size
}

func (r *reader) int(at int) (value int64, next int) {
	value, next = r.long(at)
	if next-at > maxIntBytes || value != int64(int32(value)) {
		return 0, r.Fail("a number overflows 32 bits")
	}
	return value, next
}

// index reads the choice of one of count branches or symbols.
func (r *reader) index(at, count int, cause string) (index, next int) {
	value, next := r.int(at)
	if next >= 0 && uint64(value) >= uint64(count) {
		return 0, r.Fail(cause)
	}
	return int(value), next
}

func (r *reader) branch(union *node, at int) (index, next int) {
	return r.index(at, len(union.branches), "the union has no branch with this index")
}

func (r *reader) symbol(enum *node, at int) (index, next int) {
	return r.index(at, len(enum.symbols), "the enum has no symbol with this index")
}

func (r *reader) skip(at, size int) int {
	if size > len(r.body)-at {
		return r.Fail(truncated)
	}
	return at + size
}

// sized reads a length and that many bytes.
func (r *reader) sized(at int) (content []byte, next int) {
	size, at := r.long(at)
	switch {
	case at < 0:
		return nil, at
	case size < 0:
		return nil, r.Fail("a length is negative")
	case size > int64(len(r.body)-at):
		return nil, r.Fail(truncated)
	}
	next = at + int(size)
	return r.body[at:next], next
}

// block reads the count of the next block of an array or a map, which has had seen items. It is zero at the end and on
// failure. A negative count is followed by the block's size, which readers that visit every item ignore.
func (r *reader) block(n *node, at, seen int) (items, next int) {
	count, at := r.long(at)
	if count < 0 {
		count = -max(count, -math.MaxInt64)
		_, at = r.long(at)
	}
	switch {
	case at < 0:
		return 0, at
	case n.kind == kindArray && n.element.empty:
		if count > int64(maxEmptyItems-seen) {
			return 0, r.Fail("an array has more than 4096 items that take no bytes")
		}
	case count > int64(len(r.body)-at):
		return 0, r.Fail("a block counts more items than the body has bytes left")
	}
	return int(count), at
}

// finish returns the verdict on a body whose one value ends at the offset.
func (r *reader) finish(at int) error {
	if at >= 0 && at < len(r.body) {
		r.Fail("bytes follow the end of the Avro value")
	}
	return r.Err()
}
