package batch

import (
	"encoding/binary"
	"errors"

	"github.com/pierrec/lz4/v4"
)

// An LZ4 frame, whose numbers are little-endian:
//
//	magic (4) | flags (1) | block size code (1) | [content size (8)] | header checksum (1)
//	(block size (4) | block | [block checksum (4)])... | zero (4) | [content checksum (4)]
//
// The frame is read here, not by the library, to decode blocks straight into place and to refuse what Kafka's
// own decoder refuses: a Java consumer could not read such a batch.
const (
	lz4Magic = 0x184D2204

	lz4VersionMask     = 0xc0
	lz4Version         = 0x40
	lz4Independent     = 0x20
	lz4BlockChecksums  = 0x10
	lz4ContentSize     = 0x08
	lz4ContentChecksum = 0x04
	lz4Reserved        = 0x03 // includes the dictionary flag

	lz4StoredBlock = 1 << 31
)

var (
	errLZ4Truncated      = errors.New("the frame is cut short")
	errLZ4Header         = errors.New("the frame has an unsupported header")
	errLZ4Linked         = errors.New("the frame has linked blocks; Kafka clients read only independent ones")
	errLZ4HeaderChecksum = errors.New("the frame's header checksum does not match")
	errLZ4BlockSize      = errors.New("a block is larger than the frame allows")
	errLZ4BlockChecksum  = errors.New("a block's checksum does not match")
)

type lz4Frame struct {
	flags         byte
	maxBlockBytes int
	rest          []byte
}

// decodeLZ4 ignores the content size, the content checksum and whatever follows the frame, as Kafka does.
func decodeLZ4(dst, src []byte) (int, error) {
	frame, err := openLZ4(src)
	if err != nil {
		return 0, err
	}
	size := 0
	for {
		block, stored, err := frame.nextBlock()
		if err != nil || block == nil {
			return size, err
		}
		room := dst[size:min(len(dst), size+frame.maxBlockBytes)]
		n := len(block)
		if stored {
			copy(room, block)
		} else {
			n, err = lz4.UncompressBlock(block, room)
		}
		// The library reports a damaged block and a lack of room alike; only full room tells them apart.
		if n > len(room) || err != nil && len(room) < frame.maxBlockBytes {
			return len(dst) + 1, nil
		}
		if err != nil {
			return 0, err
		}
		size += n
	}
}

func openLZ4(src []byte) (lz4Frame, error) {
	checksumAt := 6
	if len(src) > checksumAt && src[4]&lz4ContentSize != 0 {
		checksumAt += 8
	}
	if len(src) <= checksumAt {
		return lz4Frame{}, errLZ4Truncated
	}
	flags, sizeCode := src[4], src[5]>>4
	switch {
	case binary.LittleEndian.Uint32(src) != lz4Magic, flags&(lz4VersionMask|lz4Reserved) != lz4Version,
		sizeCode < 4, sizeCode > 7, src[5]&0x0f != 0:
		return lz4Frame{}, errLZ4Header
	case flags&lz4Independent == 0:
		return lz4Frame{}, errLZ4Linked
	case src[checksumAt] != byte(xxhash32(src[4:checksumAt])>>8):
		return lz4Frame{}, errLZ4HeaderChecksum
	}
	return lz4Frame{flags: flags, maxBlockBytes: 1 << (8 + 2*sizeCode), rest: src[checksumAt+1:]}, nil
}

// nextBlock returns nil at the end of the frame. A stored block is not compressed.
func (f *lz4Frame) nextBlock() (block []byte, stored bool, err error) {
	if len(f.rest) < 4 {
		return nil, false, errLZ4Truncated
	}
	word := binary.LittleEndian.Uint32(f.rest)
	size, rest := int(word&^lz4StoredBlock), f.rest[4:]
	switch {
	case size == 0 && f.flags&lz4ContentChecksum != 0 && len(rest) < 4, size > len(rest):
		return nil, false, errLZ4Truncated
	case size == 0:
		return nil, false, nil
	case size > f.maxBlockBytes:
		return nil, false, errLZ4BlockSize
	}
	block, f.rest = rest[:size], rest[size:]
	if f.flags&lz4BlockChecksums != 0 {
		if len(f.rest) < 4 {
			return nil, false, errLZ4Truncated
		}
		if binary.LittleEndian.Uint32(f.rest) != xxhash32(block) {
			return nil, false, errLZ4BlockChecksum
		}
		f.rest = f.rest[4:]
	}
	return block, word&lz4StoredBlock != 0, nil
}
