package floor

import (
	"encoding/binary"
	"fmt"

	"github.com/golang/snappy"
	"github.com/pierrec/lz4/v4"

	"github.com/penstock-io/penstock/core/batch"
)

const (
	decompressedBytes = 4 << 20 // the most that a batch may hold
	lz4HeaderBytes    = 7       // with no optional field
	lz4StoredBlock    = 1 << 31
)

// decompress calls the codecs' libraries directly, so that a change in the
// broker's use of them cannot move the yardstick.
func (s *store) decompress(b batch.Batch) (err error) {
	switch payload := b[batch.HeaderSize:]; b.Codec() {
	case batch.None:
		return nil
	case batch.Snappy:
		_, err = snappy.Decode(s.decompressed, payload)
		return err
	case batch.LZ4:
		return decompressLZ4(payload[lz4HeaderBytes:], s.decompressed)
	case batch.Zstd:
		_, err = s.zstd.DecodeAll(payload, s.decompressed[:0])
		return err
	default:
		return fmt.Errorf("the floor does not decompress %v", b.Codec())
	}
}

func decompressLZ4(blocks, room []byte) error {
	for {
		header := binary.LittleEndian.Uint32(blocks)
		if header == 0 {
			return nil
		}
		block := blocks[4:][:header&^lz4StoredBlock]
		blocks = blocks[4+len(block):]
		if header&lz4StoredBlock == 0 {
			if _, err := lz4.UncompressBlock(block, room); err != nil {
				return err
			}
		}
	}
}
