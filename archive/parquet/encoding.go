package parquet

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The libraries' decoders believe the counts and widths in their input. The decode functions here check those first.
// All functions overwrite dst, and grow it if need be.

var (
	deltas   delta.BinaryPackedEncoding
	protocol thrift.CompactProtocol
)

// must is for encoders that write to memory, which fail only if they are misused.
func must(encoded []byte, err error) []byte {
	if err != nil {
		panic(fmt.Sprintf("parquet: encoding: %v", err))
	}
	return encoded
}

// decodeThrift decodes the structure that src starts with, which then points into src, and returns its size.
func decodeThrift[T format.FileMetaData | format.PageHeader](src []byte, into *T) (size int, err error) {
	r := &thriftReader{compactReader: protocol.NewReaderFromBytes(src).(compactReader), itemsLeft: len(src)}
	err = thrift.NewDecoder(r).Decode(into)
	return r.BytesRead(), err
}

// compactReader has the method without which the library cannot skip a field.
type compactReader interface {
	thrift.Reader
	Discard(size int) (int, error)
}

// thriftReader refuses a list before the library allocates for it. Each item takes at least a byte.
type thriftReader struct {
	compactReader
	itemsLeft int
}

func (r *thriftReader) ReadList() (thrift.List, error) {
	list, err := r.compactReader.ReadList()
	if r.itemsLeft -= int(list.Size); r.itemsLeft < 0 {
		return thrift.List{}, fmt.Errorf("a list claims %d items", list.Size)
	}
	return list, err
}

func compress(dst, src []byte) []byte {
	return s2.EncodeSnappy(slices.Grow(dst[:0], s2.MaxEncodedLen(len(src))), src)
}

// maxSnappyExpansion follows from the longest copy: 64 bytes for 3.
const maxSnappyExpansion = 22

func decompressedSize(src []byte) (int, error) {
	size, err := s2.DecodedLen(src)
	if err != nil || size > maxSnappyExpansion*len(src) {
		return 0, damaged("%d compressed bytes claim an impossible size", len(src))
	}
	return size, nil
}

func decompress(dst, src []byte) ([]byte, error) {
	size, err := decompressedSize(src)
	if err != nil {
		return nil, err
	}
	if dst, err = s2.Decode(slices.Grow(dst[:0], size), src); err != nil {
		return nil, damaged("%v", err)
	}
	return dst, nil
}

// encodeLevels gives no bytes for a column that has no such levels.
func encodeLevels(dst, levels []uint8, maxLevel uint8) []byte {
	if maxLevel == 0 {
		return dst[:0]
	}
	return must((&rle.Encoding{BitWidth: bits.Len8(maxLevel)}).EncodeLevels(dst, levels))
}

// decodeLevels reads runs: a uvarint whose lowest bit is set before groups of eight packed levels, and clear before
// one level that repeats. Its other bits count the groups or the repeats.
func decodeLevels(dst []uint8, src []byte, maxLevel uint8, count int) ([]uint8, error) {
	if maxLevel == 0 {
		return dst[:0], nil
	}
	width := bits.Len8(maxLevel)
	for in, left := (cursor{rest: src}), uint64(count); len(in.rest) > 0; {
		header := in.uvarint()
		levels, size := header>>1, uint64(1)
		if header&1 != 0 {
			levels, size = 8*min(levels, left+1), levels*uint64(width)
		}
		if in.take(size); in.short || levels == 0 || levels > left {
			return nil, damaged("a run of levels does not fit its page")
		}
		left -= levels
	}
	dst, err := (&rle.Encoding{BitWidth: width}).DecodeLevels(dst, src)
	if err != nil || len(dst) != count {
		return nil, damaged("a page has %d levels instead of %d", len(dst), count)
	}
	return dst, nil
}

// decodeNumbers reads DELTA_BINARY_PACKED:
//
//	values in a block | miniblocks in a block | count | first value | (least delta | bit widths | miniblocks)...
func decodeNumbers(dst []int64, src []byte, count int) ([]int64, error) {
	const blockValues, miniblocks = 128, 4
	in := cursor{rest: src}
	if in.uvarint() != blockValues || in.uvarint() != miniblocks || in.uvarint() != uint64(count) {
		return nil, damaged("a page of %d numbers has the wrong header", count)
	}
	in.varint()
	for left := count - 1; left > 0 && !in.short; left -= blockValues {
		in.varint()
		for _, width := range in.take(miniblocks) {
			if width > 64 {
				return nil, damaged("a page has numbers of %d bits", width)
			}
			in.take(uint64(width) * blockValues / miniblocks / 8)
		}
	}
	if in.short {
		return nil, damaged("a page of numbers is cut short")
	}
	dst, err := deltas.DecodeInt64(dst, src)
	if err != nil {
		return nil, damaged("%v", err)
	}
	return dst, nil
}
