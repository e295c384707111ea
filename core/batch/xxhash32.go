package batch

import (
	"encoding/binary"
	"math/bits"
)

const (
	xxPrime1 = 0x9E3779B1
	xxPrime2 = 0x85EBCA77
	xxPrime3 = 0xC2B2AE3D
	xxPrime4 = 0x27D4EB2F
	xxPrime5 = 0x165667B1
)

// xxhash32 is XXH32 with seed 0, the checksum of LZ4 frames. The LZ4 library does not export its own.
func xxhash32(data []byte) uint32 {
	h, size := uint32(xxPrime5), uint32(len(data))
	if len(data) >= 16 {
		var a, b, c, d uint32 = (xxPrime1 + xxPrime2) % (1 << 32), xxPrime2, 0, 1<<32 - xxPrime1
		for ; len(data) >= 16; data = data[16:] {
			a, b, c, d = xxRound(a, data), xxRound(b, data[4:]), xxRound(c, data[8:]), xxRound(d, data[12:])
		}
		h = bits.RotateLeft32(a, 1) + bits.RotateLeft32(b, 7) + bits.RotateLeft32(c, 12) + bits.RotateLeft32(d, 18)
	}
	h += size
	for ; len(data) >= 4; data = data[4:] {
		h = bits.RotateLeft32(h+binary.LittleEndian.Uint32(data)*xxPrime3, 17) * xxPrime4
	}
	for _, c := range data {
		h = bits.RotateLeft32(h+uint32(c)*xxPrime5, 11) * xxPrime1
	}
	h = (h ^ h>>15) * xxPrime2
	h = (h ^ h>>13) * xxPrime3
	return h ^ h>>16
}

func xxRound(lane uint32, data []byte) uint32 {
	return bits.RotateLeft32(lane+binary.LittleEndian.Uint32(data)*xxPrime2, 13) * xxPrime1
}
