package batch

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/golang/snappy"
)

// Snappy comes in two shapes. librdkafka and most Go clients send one bare block. Java sends xerial's framing,
// whose numbers are big-endian int32s:
//
//	magic (8 bytes) | version | oldest compatible version | (block size | block)...
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = 16
)

var (
	errXerialVersion   = errors.New("the xerial version is below 1")
	errXerialTruncated = errors.New("a xerial block is cut short")
)

func decodeSnappy(dst, src []byte) (int, error) {
	if len(src) < xerialHeaderSize || !bytes.HasPrefix(src, []byte(xerialMagic)) {
		return decodeSnappyBlock(dst, src)
	}
	if int32(binary.BigEndian.Uint32(src[len(xerialMagic):])) < 1 {
		return 0, errXerialVersion
	}
	size := 0
	for src = src[xerialHeaderSize:]; len(src) > 0 && size <= len(dst); {
		if len(src) < 4 {
			return 0, errXerialTruncated
		}
		end := 4 + int(binary.BigEndian.Uint32(src))
		if end > len(src) {
			return 0, errXerialTruncated
		}
		n, err := decodeSnappyBlock(dst[size:], src[4:end])
		if err != nil {
			return 0, err
		}
		size, src = size+n, src[end:]
	}
	return size, nil
}

func decodeSnappyBlock(dst, block []byte) (int, error) {
	size, err := snappy.DecodedLen(block)
	if err != nil || size > len(dst) {
		return size, err
	}
	// Not klauspost's: its fast decoder accepts S2's extensions, which consumers cannot read.
	_, err = snappy.Decode(dst, block)
	return size, err
}
