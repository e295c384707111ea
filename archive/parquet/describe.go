package parquet

import (
	"fmt"
	"io"
	"strings"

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
	// Values includes Nulls. In a Repeated column, an empty list or map counts as a null.
	Values, Nulls int64
	// Bounded says that Min and Max are the least and the greatest value. It holds for the columns of integers, dates and
	// times that have a value.
	Bounded  bool
	Min, Max int64
	Repeated bool // it lies below a list or a map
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
	if written := last.Position + last.Size + typedSize(metadata.RowGroups, len(index)-1, &last) + int64(len(stored)); written != size {
		return Description{}, damaged("the file has %d bytes instead of %d", size, written)
	}

	d := Description{Rows: metadata.NumRows, File: layout.File{
		Format: layout.Parquet, BaseOffset: index[0].BaseOffset, EndOffset: last.EndOffset, MaxTimestampMs: noTimestamp,
		Size: size, FooterSize: int64(len(stored)), FooterChecksum: layout.Checksum(0, stored),
	}}
	for _, e := range index {
		d.File.MaxTimestampMs = max(d.File.MaxTimestampMs, e.MaxTimestampMs)
	}
	d.Columns = storedLeaves(metadata.Schema)
	for _, group := range metadata.RowGroups {
		if len(group.Columns) != len(d.Columns) {
			return Description{}, damaged("a row group has %d of %d columns", len(group.Columns), len(d.Columns))
		}
		for i := range d.Columns {
			d.Columns[i].add(&group.Columns[i].MetaData)
		}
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

func (s *ColumnStats) add(m *format.ColumnMetaData) {
	s.Bytes += m.TotalCompressedSize
	s.Values += m.NumValues
	s.Nulls += m.Statistics.NullCount
	least, hasLeast := DecodeBound(m.Statistics.MinValue)
	greatest, hasGreatest := DecodeBound(m.Statistics.MaxValue)
	if !hasLeast || !hasGreatest || s.Type == Float || s.Type == Double || s.Type == Decimal {
		return
	}
	if s.Bounded {
		least, greatest = min(least, s.Min), max(greatest, s.Max)
	}
	s.Bounded, s.Min, s.Max = true, least, greatest
}

// storedLeaves names the leaves of a footer's schema, which lists each group before its children.
func storedLeaves(schema []format.SchemaElement) (found []ColumnStats) {
	type group struct {
		prefix   string
		repeated bool
		unseen   int32 // of its children
	}
	var open []group
	for i := range schema {
		e := &schema[i]
		for len(open) > 0 && open[len(open)-1].unseen == 0 {
			open = open[:len(open)-1]
		}
		var g group
		if len(open) > 0 {
			open[len(open)-1].unseen--
			if g = open[len(open)-1]; e.RepetitionType.V == format.Repeated {
				g.repeated = true
			} else {
				g.prefix += e.Name + "."
			}
		}
		if g.unseen = e.NumChildren.V; g.unseen > 0 {
			open = append(open, g)
			continue
		}
		path := strings.TrimSuffix(g.prefix, ".")
		found = append(found, ColumnStats{Path: path, FieldID: int(e.FieldID), Type: storedType(e), Repeated: g.repeated})
	}
	return found
}
