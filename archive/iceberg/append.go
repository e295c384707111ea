package iceberg

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/core/config"
)

// maxMeasuredColumns keeps a wide schema's statistics from swelling the manifests, as Iceberg's own writers do.
const maxMeasuredColumns = 100

// DataFile is a stored Parquet file whose rows were all ingested in one period of its granularity.
type DataFile struct {
	Key         string // empty if there is no file, which Append ignores
	Partition   int32
	Granularity config.Granularity
	IngestedMs  int64 // any time in that period
	parquet.Description
}

// Append adds files to a table that Ensure has prepared, in one commit that also records how far each partition is
// archived. It leaves out the files below that offset, so any broker may repeat it, whole or in part. After an error the
// files may be in the table or not.
func (c *Catalogs) Append(ctx context.Context, t Table, files []DataFile) error {
	files = slices.DeleteFunc(slices.Clone(files), func(f DataFile) bool { return f.Key == "" })
	slices.SortFunc(files, func(a, b DataFile) int { return cmp.Compare(a.File.BaseOffset, b.File.BaseOffset) })
	err := c.update(ctx, t, func(d *draft) error {
		ids, err := admit(d.base, t)
		if err != nil {
			return err
		}
		if !t.owns(d.base) {
			return errors.New("the topic's claim on it is gone")
		}
		fresh, err := d.advanceOffsets(files)
		if err != nil || len(fresh) == 0 {
			return err
		}
		return d.appendFiles(ctx, fresh, ids)
	})
	return c.despiteGarbage(err)
}

// archivedOffsets says for each partition below which offset the table has been given all files.
func (s *state) archivedOffsets() (map[int32]int64, error) {
	offsets := map[int32]int64{}
	for key, value := range s.Properties() {
		suffix, ok := strings.CutPrefix(key, offsetPropertyPrefix)
		if !ok {
			continue
		}
		partition, keyErr := strconv.ParseInt(suffix, 10, 32)
		offset, valueErr := strconv.ParseInt(value, 10, 64)
		if keyErr != nil || valueErr != nil {
			return nil, fmt.Errorf("its property %s=%q is not a partition's offset", key, value)
		}
		offsets[int32(partition)] = offset
	}
	return offsets, nil
}

// advanceOffsets returns those of the ascending files that are new to the table.
func (d *draft) advanceOffsets(files []DataFile) ([]DataFile, error) {
	archived, err := d.base.archivedOffsets()
	if err != nil {
		return nil, err
	}
	var fresh []DataFile
	for _, f := range files {
		offset := archived[f.Partition]
		if f.File.EndOffset <= offset {
			continue
		}
		if f.File.BaseOffset < offset {
			return nil, fmt.Errorf("%s holds offsets %d to %d of partition %d, which the table already has up to %d",
				f.Key, f.File.BaseOffset, f.File.EndOffset, f.Partition, offset)
		}
		fresh = append(fresh, f)
		archived[f.Partition] = f.File.EndOffset
		d.properties[offsetPropertyPrefix+strconv.Itoa(int(f.Partition))] = strconv.FormatInt(f.File.EndOffset, 10)
	}
	return fresh, nil
}

func (d *draft) appendFiles(ctx context.Context, files []DataFile, ids parquet.FieldIDs) error {
	var queried, pinned []iceberg.DataFile
	for _, f := range files {
		spec, err := d.timeSpec(f.Granularity)
		if spec == nil { // the files follow once the spec is committed
			return err
		}
		if err := f.checkIDs(d.base, ids); err != nil {
			return err
		}
		url := d.files.store.URL(f.Key)
		forQueries, err := f.describe(url, spec)
		if err != nil {
			return err
		}
		forConsumers, err := f.boundedByEnd().describe(url, spec)
		if err != nil {
			return err
		}
		queried, pinned = append(queried, forQueries), append(pinned, forConsumers)
	}
	main, err := d.openMain(ctx)
	if err != nil {
		return err
	}
	pin, err := d.openPin(ctx)
	if err != nil {
		return err
	}
	if err := d.addFiles(ctx, main, queried); err != nil {
		return err
	}
	if err := d.addFiles(ctx, pin, pinned); err != nil {
		return err
	}
	return d.seal(ctx, main, pin, false)
}

// checkIDs refuses a file whose columns engines would take for others. Since it was written, a typed column may have
// been renamed or dropped.
func (f DataFile) checkIDs(base *state, ids parquet.FieldIDs) error {
	current := base.CurrentSchema()
	for _, column := range f.Columns {
		id, fixed := ids[column.Path]
		if id == column.FieldID {
			continue
		}
		if !fixed {
			named := func(schema *iceberg.Schema) bool {
				path, _ := schema.FindColumnName(column.FieldID)
				return path == column.Path
			}
			_, inUse := current.FindColumnName(column.FieldID)
			if named(current) || !inUse && column.FieldID <= base.LastColumnID() || slices.ContainsFunc(base.Schemas(), named) {
				continue
			}
		}
		return fmt.Errorf("%s gives the column %s the id %d, which the table does not", f.Key, column.Path, column.FieldID)
	}
	return nil
}

// boundedByEnd raises the offsets' upper bound to the end of the file's range. Consumers read a file for every offset
// in that range, also for those after its last row.
func (f DataFile) boundedByEnd() DataFile {
	f.Columns = slices.Clone(f.Columns)
	for i := range f.Columns {
		if f.Columns[i].Path == offsetColumn {
			f.Columns[i].Max = f.File.EndOffset - 1
		}
	}
	return f
}

func (f DataFile) describe(url string, spec *iceberg.PartitionSpec) (iceberg.DataFile, error) {
	field := spec.Field(0)
	period := field.Transform.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: iceberg.TimestampLiteral(f.IngestedMs * 1000)})
	builder, err := iceberg.NewDataFileBuilder(*spec, iceberg.EntryContentData, url, iceberg.ParquetFile,
		map[int]any{field.FieldID: period.Val.Any()}, nil, nil, f.Rows, f.File.Size)
	if err != nil {
		return nil, err
	}
	sizes, values, nulls := map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for i, column := range f.Columns {
		if i >= maxMeasuredColumns && !strings.HasPrefix(column.Path, "kafka.") {
			continue
		}
		id := column.FieldID
		sizes[id] = column.Bytes
		// Parquet counts an empty list as a null of its elements, which would mislead a filter.
		if column.Repeated {
			continue
		}
		values[id], nulls[id] = column.Values, column.Nulls
		if column.Bounded {
			lower[id], upper[id] = encodeBound(column.Type, column.Min), encodeBound(column.Type, column.Max)
		}
	}
	return builder.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).LowerBoundValues(lower).UpperBoundValues(upper).Build(), nil
}

// A bound is a little-endian integer of its column's width.
func encodeBound(t parquet.Type, value int64) []byte {
	if t == parquet.Int || t == parquet.Date {
		return binary.LittleEndian.AppendUint32(nil, uint32(value))
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(value))
}
