package parquet

import (
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/penstock-io/penstock/archive/layout"
)

// Description is what a file's footer says about it.
type Description struct {
	File    layout.File // all but Key
	Rows    int64
	Columns []ColumnStats // of the leaves, in the schema's order
}

// ColumnStats sums up one leaf column over a whole file.
type ColumnStats struct {
	Path    string // as in FieldIDs
	FieldID int
	Type    Type
	Bytes   int64 // as stored
	// Values includes Nulls. In the columns below a list, an empty list counts as a null.
	Values, Nulls int64
	// Bounded says that Min and Max are the least and the greatest value. It holds for Int, Long and Timestamptz
	// columns that have a value.
	Bounded  bool
	Min, Max int64
}

// firstReadBytes covers the footer of a file with up to about 100 blocks.
const firstReadBytes = 64 << 10

// Describe reads and verifies the footer of a file of size bytes. An error that is not r's wraps layout.ErrDamaged or
// ErrNewerFormat.
func Describe(r io.ReaderAt, size int64) (Description, error) {
	stored, err := readFooter(r, size)
	if err != nil {
		return Description{}, err
	}
	index, metadata, err := decodeFooter(stored)
	if err != nil {
		return Description{}, err
	}
	if _, err := newFooter(index, metadata); err != nil {
		return Description{}, err
	}
	last := index[len(index)-1]
	if written := last.Position + last.Size + int64(len(stored)); written != size {
		return Description{}, damaged("the file has %d bytes instead of %d", size, written)
	}

	d := Description{Rows: metadata.NumRows, File: layout.File{
		Format: layout.Parquet, BaseOffset: index[0].BaseOffset, EndOffset: last.EndOffset, MaxTimestampMs: noTimestamp,
		Size: size, FooterSize: int64(len(stored)), FooterChecksum: layout.Checksum(0, stored),
	}}
	for _, e := range index {
		d.File.MaxTimestampMs = max(d.File.MaxTimestampMs, e.MaxTimestampMs)
	}
	for i := range leaves {
		d.Columns = append(d.Columns, sumUp(metadata, &leaves[i]))
	}
	return d, nil
}

func readFooter(r io.ReaderAt, fileSize int64) ([]byte, error) {
	for size := int(min(max(fileSize, tailSize), firstReadBytes)); int64(size) <= fileSize; {
		end := make([]byte, size)
		read, err := r.ReadAt(end, fileSize-int64(size))
		if read < size {
			return nil, fmt.Errorf("reading the Parquet footer: %w", err)
		}
		if size, err = footerSize(end); err != nil {
			return nil, err
		}
		if size <= len(end) {
			return end[len(end)-size:], nil
		}
	}
	return nil, damaged("%d bytes are too few for the file's footer", fileSize)
}

func sumUp(metadata *format.FileMetaData, leaf *node) ColumnStats {
	s := ColumnStats{Path: leaf.path, FieldID: fieldID(metadata.Schema, leaf.storedPath), Type: leaf.Type}
	for i := range metadata.RowGroups {
		m := findChunk(&metadata.RowGroups[i], leaf)
		s.Bytes += m.TotalCompressedSize
		s.Values += m.NumValues
		s.Nulls += m.Statistics.NullCount
		least, hasLeast := decodeBound(m.Statistics.MinValue)
		greatest, hasGreatest := decodeBound(m.Statistics.MaxValue)
		if !hasLeast || !hasGreatest {
			continue
		}
		if s.Bounded {
			least, greatest = min(least, s.Min), max(greatest, s.Max)
		}
		s.Bounded, s.Min, s.Max = true, least, greatest
	}
	return s
}

// fieldID follows path down from schema's first element. It returns 0 if there is no such column.
func fieldID(schema []format.SchemaElement, path []string) int {
	if len(schema) == 0 {
		return 0
	}
	if len(path) == 0 {
		return int(schema[0].FieldID)
	}
	rest := schema[1:]
	for children := schema[0].NumChildren.V; children > 0 && len(rest) > 0; children-- {
		if rest[0].Name == path[0] {
			return fieldID(rest, path[1:])
		}
		for unskipped := 1; unskipped > 0 && len(rest) > 0; rest = rest[1:] {
			unskipped += int(rest[0].NumChildren.V) - 1
		}
	}
	return 0
}
