// Package stored reads archives without the broker: to check them, and as the floor of a cold read.
//
// It reads Parquet with parquet-go's own reader, and never with Penstock's.
package stored

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// Columns are the dotted paths at which a table has the parts of a record.
type Columns struct {
	Partition, Offset, Value string
	// Typed says that Value is a struct with the fields of an event. A row's value is then the event that has them all.
	Typed bool
}

// EachRow visits the rows of all Parquet files below dir. A value is valid only during the call.
func EachRow(dir string, columns Columns, visit func(partition int32, offset int64, value []byte) error) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".parquet" {
			return err
		}
		if err := eachRowOf(path, columns, visit); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}

func eachRowOf(path string, columns Columns, visit func(int32, int64, []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	table, err := parquet.OpenFile(file, info.Size(), parquet.ReadBufferSize(1<<20))
	if err != nil {
		return err
	}
	for _, group := range table.RowGroups() {
		var (
			partitions []int32
			offsets    []int64
		)
		err := errors.Join(
			eachValue(group, columns.Partition, func(v parquet.Value) error { partitions = append(partitions, v.Int32()); return nil }),
			eachValue(group, columns.Offset, func(v parquet.Value) error { offsets = append(offsets, v.Int64()); return nil }))
		if err != nil {
			return err
		}
		row := -1
		visitValue := func(value []byte) error {
			if row++; row >= min(len(partitions), len(offsets)) {
				return errors.New("the columns differ in length")
			}
			return visit(partitions[row], offsets[row], value)
		}
		if columns.Typed {
			err = eachEvent(group, columns.Value, visitValue)
		} else {
			err = eachValue(group, columns.Value, func(v parquet.Value) error { return visitValue(v.ByteArray()) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func eachValue(group parquet.RowGroup, path string, visit func(parquet.Value) error) error {
	leaf, ok := group.Schema().Lookup(strings.Split(path, ".")...)
	if !ok {
		return fmt.Errorf("there is no column %s", path)
	}
	values := make([]parquet.Value, 1024)
	return eachPage(group.ColumnChunks()[leaf.ColumnIndex], func(page parquet.Page) error {
		for reader := page.Values(); ; {
			n, err := reader.ReadValues(values)
			for _, v := range values[:n] {
				if err := visit(v); err != nil {
					return err
				}
			}
			if err != nil {
				return ignoreEOF(err)
			}
		}
	})
}

func eachPage(chunk parquet.ColumnChunk, visit func(parquet.Page) error) error {
	pages := chunk.Pages()
	defer pages.Close()
	for {
		page, err := pages.ReadPage()
		if err != nil {
			return ignoreEOF(err)
		}
		err = visit(page)
		if parquet.Release(page); err != nil {
			return err
		}
	}
}

// scan decompresses and decodes every page of a file, and returns how many rows those of the first column have.
func scan(file []byte) (rows int64, err error) {
	table, err := parquet.OpenFile(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return 0, err
	}
	for _, group := range table.RowGroups() {
		for column, chunk := range group.ColumnChunks() {
			err := eachPage(chunk, func(page parquet.Page) error {
				if column == 0 {
					rows += page.NumRows()
				}
				return nil
			})
			if err != nil {
				return 0, err
			}
		}
	}
	return rows, nil
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
