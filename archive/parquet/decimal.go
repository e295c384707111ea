package parquet

import (
	"encoding/binary"
	"math/bits"
)

// int128 is a decimal's unscaled value, in two's complement.
type int128 struct{ high, low uint64 }

// parseInt128 reads a big-endian number, and reports whether it has room for it.
func parseInt128(number []byte) (n int128, ok bool) {
	var sign byte
	if len(number) > 0 && int8(number[0]) < 0 {
		n, sign = int128{^uint64(0), ^uint64(0)}, 0xff
	}
	for len(number) > 0 && number[0] == sign {
		number = number[1:]
	}
	for _, b := range number {
		n = int128{n.high<<8 | n.low>>56, n.low<<8 | uint64(b)}
	}
	return n, len(number) <= 16 && n.negative() == (sign != 0)
}

func powerOfTen(exponent int) int128 {
	n := int128{low: 1}
	for range exponent {
		carry, low := bits.Mul64(n.low, 10)
		n = int128{n.high*10 + carry, low}
	}
	return n
}

func (n int128) negative() bool { return int64(n.high) < 0 }

// within reports whether n's magnitude is below limit.
func (n int128) within(limit int128) bool {
	if n.negative() {
		low, borrow := bits.Sub64(0, n.low, 0)
		n = int128{-n.high - borrow, low}
	}
	return n.high < limit.high || n.high == limit.high && n.low < limit.low
}

// appendTo appends n's last size bytes, big-endian.
func (n int128) appendTo(dst []byte, size int) []byte {
	var all [16]byte
	binary.BigEndian.PutUint64(all[:], n.high)
	binary.BigEndian.PutUint64(all[8:], n.low)
	return append(dst, all[len(all)-size:]...)
}
