package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/penstock-io/penstock/archive/layout"
)

// A footer is the index and Parquet's own footer. Numbers are little-endian:
//
//	indexEntry... | their size (4) | version (4) | "PSTK" | checksum (4) | FileMetaData | its size (4) | "PAR1"
//
// The checksum covers all the rest, and is verified before anything is decoded. Every version keeps this frame.
const (
	rawVersion    = 1 // of a file without typed columns, whose blocks follow each other without a gap
	formatVersion = 2
	indexMagic    = "PSTK"

	sealSize     = 16 // from the entries' size to the checksum
	checksumSize = 4
	tailSize     = 8

	maxFooterSize = 256 << 20 // about two million column chunks

	// maxValuesPerByte bounds a column by its block's size, since a run of levels can claim any number. Rows are
	// densest when 128 offsets take 5 bytes before compression.
	maxValuesPerByte = 128 * maxSnappyExpansion / 4
)

// ErrNewerFormat means that a file is intact, but was written by a later release in a format that this one cannot read.
var ErrNewerFormat = errors.New("the Parquet archive has a newer format")

// indexEntry describes one block, as it is stored.
type indexEntry struct {
	BaseOffset, EndOffset, MaxTimestampMs int64
	Position, Size                        int64
	ExceptionsSize                        int64 // they end the block
	BatchesSize                           int64 // an estimate
	Checksum                              uint32
}

func newMetadata(schema []format.SchemaElement, leaves int) format.FileMetaData {
	return format.FileMetaData{
		Version:   2,
		Schema:    schema,
		RowGroups: []format.RowGroup{},
		CreatedBy: fmt.Sprintf("penstock version %d", versionOf(leaves)),
		// Readers ignore the bounds of a column that declares no order.
		ColumnOrders: slices.Repeat([]format.ColumnOrder{{Value: &format.TypeDefinedOrder{}}}, leaves),
	}
}

// versionOf is the oldest version that can hold a file, so that as many releases as possible read it.
func versionOf(leaves int) uint32 {
	if leaves > leafCount {
		return formatVersion
	}
	return rawVersion
}

func encodeFooter(index []indexEntry, metadata *format.FileMetaData) []byte {
	return frameFooter(must(binary.Append(nil, binary.LittleEndian, index)), versionOf(len(metadata.ColumnOrders)),
		must(thrift.Marshal(&protocol, metadata)))
}

func frameFooter(entries []byte, version uint32, metadata []byte) []byte {
	le := binary.LittleEndian
	before := append(le.AppendUint32(le.AppendUint32(entries, uint32(len(entries))), version), indexMagic...)
	after := append(le.AppendUint32(metadata, uint32(len(metadata))), magic...)
	return append(le.AppendUint32(before, layout.Checksum(layout.Checksum(0, before), after)), after...)
}

// footerSize returns the size of the footer with which end ends. If end is too short to tell, it returns instead a
// size above len(end), the least that it knows it needs.
func footerSize(end []byte) (int, error) {
	if len(end) < tailSize {
		return tailSize, nil
	}
	tail := end[len(end)-tailSize:]
	if string(tail[4:]) != magic {
		return 0, damaged("it does not end as a Parquet file does")
	}
	size := sealSize + int(binary.LittleEndian.Uint32(tail)) + tailSize
	if size <= len(end) {
		seal := end[len(end)-size:]
		if string(seal[8:12]) != indexMagic {
			return 0, damaged("the Parquet file has no index of blocks")
		}
		size += int(binary.LittleEndian.Uint32(seal))
	}
	if size > maxFooterSize {
		return 0, damaged("the footer claims %d bytes", size)
	}
	return size, nil
}

// decodeFooter verifies and decodes a whole footer.
func decodeFooter(stored []byte) ([]indexEntry, *format.FileMetaData, error) {
	size, err := footerSize(stored)
	if err != nil {
		return nil, nil, err
	}
	if size != len(stored) {
		return nil, nil, damaged("the footer has %d bytes, but claims %d", len(stored), size)
	}
	le := binary.LittleEndian
	tailAt := size - tailSize
	metadataAt := tailAt - int(le.Uint32(stored[tailAt:]))
	sealAt, checksumAt := metadataAt-sealSize, metadataAt-checksumSize
	if le.Uint32(stored[checksumAt:]) != layout.Checksum(layout.Checksum(0, stored[:checksumAt]), stored[metadataAt:]) {
		return nil, nil, damaged("the footer's checksum does not match")
	}
	if version := le.Uint32(stored[sealAt+4:]); version > formatVersion {
		return nil, nil, fmt.Errorf("%w: version %d, and this release reads up to %d", ErrNewerFormat, version, formatVersion)
	}

	index := make([]indexEntry, sealAt/binary.Size(indexEntry{}))
	if read, err := binary.Decode(stored[:sealAt], le, index); err != nil || read != sealAt || len(index) == 0 {
		return nil, nil, damaged("an index cannot have %d bytes", sealAt)
	}
	metadata := new(format.FileMetaData)
	if size, err := decodeThrift(slices.Clone(stored[metadataAt:tailAt]), metadata); err != nil {
		return nil, nil, damaged("the Parquet metadata: %v", err)
	} else if metadataAt+size != tailAt {
		return nil, nil, damaged("bytes follow the Parquet metadata")
	}
	return index, metadata, nil
}

// Footer is the layout.Footer of a Parquet file: what decoding needs of it.
type Footer struct {
	blocks   []layout.Block
	contents []blockContents
}

// blockContents locates a block's parts, counting from its first byte.
type blockContents struct {
	rows         int64
	chunks       [leafCount]chunk
	exceptionsAt int64
	batchesSize  int64
}

type chunk struct {
	from, to int64
	values   int64
}

// ParseFooter parses a file's last layout.File.FooterSize bytes, to which it keeps no reference. The error wraps
// layout.ErrDamaged or ErrNewerFormat.
func ParseFooter(stored []byte) (*Footer, error) {
	index, metadata, err := decodeFooter(stored)
	if err != nil {
		return nil, err
	}
	return newFooter(index, metadata)
}

func newFooter(index []indexEntry, metadata *format.FileMetaData) (*Footer, error) {
	groups := metadata.RowGroups
	if len(groups) != len(index) && (len(groups) > 0 || len(index) > 1) {
		return nil, damaged("%d blocks have %d row groups", len(index), len(groups))
	}
	f := &Footer{make([]layout.Block, len(index)), make([]blockContents, len(index))}
	offset, position := index[0].BaseOffset, int64(len(magic))
	for i, e := range index {
		if e.BaseOffset != offset || e.EndOffset <= offset || e.Position != position ||
			e.ExceptionsSize < 0 || e.ExceptionsSize > e.Size || e.BatchesSize < 0 || e.BatchesSize > math.MaxInt32 {
			return nil, damaged("block %d is out of place", i)
		}
		offset, position = e.EndOffset, position+e.Size+typedSize(groups, i, &e)
		f.blocks[i] = layout.Block{
			BaseOffset: e.BaseOffset, EndOffset: e.EndOffset, MaxTimestampMs: e.MaxTimestampMs,
			Position: e.Position, Size: e.Size, Checksum: e.Checksum,
		}
		f.contents[i] = blockContents{exceptionsAt: e.Size - e.ExceptionsSize, batchesSize: e.BatchesSize}
	}
	for i := range groups {
		if err := f.contents[i].locate(&groups[i], index[i].Position); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// typedSize is that of the typed columns, which lie between a block and the next.
func typedSize(groups []format.RowGroup, block int, e *indexEntry) int64 {
	if block >= len(groups) {
		return 0
	}
	return max(groups[block].TotalCompressedSize-(e.Size-e.ExceptionsSize), 0)
}

func (c *blockContents) locate(group *format.RowGroup, blockPosition int64) error {
	c.rows = group.NumRows
	for i := range leaves {
		m := findChunk(group, &leaves[i])
		if m == nil {
			return damaged("a row group lacks the column %s", leaves[i].path)
		}
		from := m.DataPageOffset - blockPosition
		to := from + m.TotalCompressedSize
		if from < 0 || to < from || to > c.exceptionsAt {
			return damaged("the column %s lies outside its block", leaves[i].path)
		}
		if m.NumValues/maxValuesPerByte > c.exceptionsAt {
			return damaged("the column %s claims %d values", leaves[i].path, m.NumValues)
		}
		c.chunks[i] = chunk{from, to, m.NumValues}
	}
	return nil
}

// findChunk goes by name, so a file may have more columns than these.
func findChunk(group *format.RowGroup, leaf *node) *format.ColumnMetaData {
	for i := range group.Columns {
		if m := &group.Columns[i].MetaData; slices.Equal(m.PathInSchema, leaf.storedPath) {
			return m
		}
	}
	return nil
}

// Blocks returns the blocks in order.
func (f *Footer) Blocks() []layout.Block { return f.blocks }
