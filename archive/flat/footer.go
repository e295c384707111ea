package flat

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/wal"
)

// A footer is an entry for each block, then one for each mark, then a trailer. Numbers are little-endian. A block
// starts at the offset and the position at which the one before it ends.
//
//	block    0 end offset, int64    8 greatest time, int64   16 size, uint32    20 CRC-32C, uint32
//	mark     0 offset, int64        8 ingestion time, int64
//	trailer  0 base offset, int64   8 blocks, uint32   12 marks, uint32   16 version, uint32   20 "PSEG"
const (
	blockEntryBytes = 24
	markEntryBytes  = 16
	trailerBytes    = 24
	version         = 1
	magic           = "PSEG"
)

var le = binary.LittleEndian

// Footer is the layout.Footer of an exported segment.
type Footer struct {
	blocks []layout.Block
	marks  []wal.Mark
}

// Blocks returns the blocks in order.
func (f *Footer) Blocks() []layout.Block { return f.blocks }

// Batches returns stored, which is batches already.
func (f *Footer) Batches(_ int, stored []byte) ([]byte, error) { return stored, nil }

// Marks returns a mark for the first batch, and for each that was ingested at another time than the one before it.
func (f *Footer) Marks() []wal.Mark { return f.marks }

func (f *Footer) encode(baseOffset int64) []byte {
	out := make([]byte, 0, len(f.blocks)*blockEntryBytes+len(f.marks)*markEntryBytes+trailerBytes)
	for _, b := range f.blocks {
		out = le.AppendUint64(le.AppendUint64(out, uint64(b.EndOffset)), uint64(b.MaxTimestampMs))
		out = le.AppendUint32(le.AppendUint32(out, uint32(b.Size)), b.Checksum)
	}
	for _, m := range f.marks {
		out = le.AppendUint64(le.AppendUint64(out, uint64(m.Offset)), uint64(m.IngestedMs))
	}
	out = le.AppendUint64(out, uint64(baseOffset))
	out = le.AppendUint32(le.AppendUint32(out, uint32(len(f.blocks))), uint32(len(f.marks)))
	return append(le.AppendUint32(out, version), magic...)
}

// ParseFooter parses a whole footer, and keeps none of its bytes.
func ParseFooter(data []byte) (*Footer, error) {
	if len(data) < trailerBytes || !bytes.HasSuffix(data, []byte(magic)) {
		return nil, fmt.Errorf("%w: the footer is not that of an exported segment", layout.ErrDamaged)
	}
	data, trailer := data[:len(data)-trailerBytes], data[len(data)-trailerBytes:]
	if found := le.Uint32(trailer[16:]); found != version {
		return nil, fmt.Errorf("the footer has version %d, and this release reads only version %d", found, version)
	}
	blocks, marks := int64(le.Uint32(trailer[8:])), int64(le.Uint32(trailer[12:]))
	if int64(len(data)) != blocks*blockEntryBytes+marks*markEntryBytes {
		return nil, fmt.Errorf("%w: %d bytes are not the entries of %d blocks and %d marks", layout.ErrDamaged, len(data), blocks, marks)
	}
	f := &Footer{blocks: make([]layout.Block, blocks), marks: make([]wal.Mark, marks)}
	last := layout.Block{EndOffset: int64(le.Uint64(trailer))}
	for i := range f.blocks {
		last = layout.Block{
			BaseOffset: last.EndOffset, EndOffset: int64(le.Uint64(data)), MaxTimestampMs: int64(le.Uint64(data[8:])),
			Position: last.Position + last.Size, Size: int64(le.Uint32(data[16:])), Checksum: le.Uint32(data[20:]),
		}
		f.blocks[i], data = last, data[blockEntryBytes:]
	}
	for i := range f.marks {
		f.marks[i], data = wal.Mark{Offset: int64(le.Uint64(data)), IngestedMs: int64(le.Uint64(data[8:]))}, data[markEntryBytes:]
	}
	return f, nil
}
