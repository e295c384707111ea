package parquet

import "encoding/binary"

// cursor reads from stored bytes. A read that they cannot satisfy gives zero and sets short, so a caller checks once.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(size uint64) []byte {
	if size > uint64(len(c.rest)) {
		c.short = true
		return nil
	}
	taken := c.rest[:size]
	c.rest = c.rest[size:]
	return taken
}

func (c *cursor) byte() byte {
	if taken := c.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

func (c *cursor) uvarint() uint64 {
	v, size := binary.Uvarint(c.rest)
	c.skipVarint(size)
	return v
}

func (c *cursor) varint() int64 {
	v, size := binary.Varint(c.rest)
	c.skipVarint(size)
	return v
}

func (c *cursor) skipVarint(size int) {
	if size <= 0 {
		c.short = true
		return
	}
	c.rest = c.rest[size:]
}
