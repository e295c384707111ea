package iceberg

import (
	"fmt"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/core/config"
)

const (
	partitionColumn = "kafka.partition"
	offsetColumn    = "kafka.offset"
	ingestColumn    = "kafka.ingest_timestamp"

	formatVersion         = 2
	firstPartitionFieldID = 1000
)

var primitives = map[parquet.Type]iceberg.Type{
	parquet.Binary:      iceberg.PrimitiveTypes.Binary,
	parquet.String:      iceberg.PrimitiveTypes.String,
	parquet.Int:         iceberg.PrimitiveTypes.Int32,
	parquet.Long:        iceberg.PrimitiveTypes.Int64,
	parquet.Boolean:     iceberg.PrimitiveTypes.Bool,
	parquet.Float:       iceberg.PrimitiveTypes.Float32,
	parquet.Double:      iceberg.PrimitiveTypes.Float64,
	parquet.UUID:        iceberg.PrimitiveTypes.UUID,
	parquet.Date:        iceberg.PrimitiveTypes.Date,
	parquet.Time:        iceberg.PrimitiveTypes.Time,
	parquet.Timestamp:   iceberg.PrimitiveTypes.Timestamp,
	parquet.Timestamptz: iceberg.PrimitiveTypes.TimestampTz,
}

var transforms = map[config.Granularity]iceberg.Transform{
	config.Monthly: iceberg.MonthTransform{},
	config.Daily:   iceberg.DayTransform{},
	config.Hourly:  iceberg.HourTransform{},
}

// newSchema is the schema of a new table. A catalog renumbers its fields.
func newSchema() *iceberg.Schema {
	return iceberg.NewSchema(0, newFields(parquet.Typed{})...)
}

func newFields(typed parquet.Typed) []iceberg.NestedField {
	return mergeFields(nil, parquet.Columns(typed), new(int))
}

// fieldIDs finds the columns of every file in a table, or says why our files would not be valid in it.
func fieldIDs(metadata table.Metadata) (parquet.FieldIDs, error) {
	if metadata.Version() != formatVersion {
		return nil, fmt.Errorf("its format version is %d, not %d", metadata.Version(), formatVersion)
	}
	ids := parquet.FieldIDs{}
	return ids, matchFields(ids, "", newSchema().Fields(), metadata.CurrentSchema().Fields())
}

func matchFields(ids parquet.FieldIDs, prefix string, ours, theirs []iceberg.NestedField) error {
	for _, our := range ours {
		path := prefix + our.Name
		i := indexOf(theirs, our.Name)
		if i < 0 {
			return fmt.Errorf("it has no column %s", path)
		}
		their := theirs[i]
		if their.Type.Type() != our.Type.Type() {
			return fmt.Errorf("its column %s is %s, not %s", path, their.Type.Type(), our.Type.Type())
		}
		if their.Required && !our.Required {
			return fmt.Errorf("its column %s must be optional", path)
		}
		ids[path] = their.ID
		if err := matchFields(ids, path+".", childrenOf(our), childrenOf(their)); err != nil {
			return err
		}
	}
	for _, their := range theirs {
		if _, written := ids[prefix+their.Name]; their.Required && !written {
			return fmt.Errorf("it requires a column %s, which archives do not have", prefix+their.Name)
		}
	}
	return nil
}

func childrenOf(field iceberg.NestedField) []iceberg.NestedField {
	if nested, ok := field.Type.(iceberg.NestedType); ok {
		return nested.Fields()
	}
	return nil
}

// timeField partitions a table of this schema by a granularity.
func timeField(schema *iceberg.Schema, g config.Granularity) (iceberg.PartitionField, error) {
	transform, ok := transforms[g]
	if !ok {
		return iceberg.PartitionField{}, fmt.Errorf("unknown granularity %q", g)
	}
	source, ok := schema.FindFieldByName(ingestColumn)
	if !ok {
		return iceberg.PartitionField{}, fmt.Errorf("it has no column %s", ingestColumn)
	}
	return iceberg.PartitionField{
		SourceIDs: []int{source.ID}, FieldID: firstPartitionFieldID, Name: "ingest_" + transform.String(), Transform: transform,
	}, nil
}

// timeSpec returns the table's partition spec for a granularity. If it has none yet, the result is nil and the draft
// adds one, whose id is known only after the commit.
func (d *draft) timeSpec(g config.Granularity) (*iceberg.PartitionSpec, error) {
	wanted, err := timeField(d.base.CurrentSchema(), g)
	if err != nil {
		return nil, err
	}
	lastFieldID := *d.base.LastPartitionSpecID() // despite its name; v2 requires it
	wanted.FieldID = max(lastFieldID+1, firstPartitionFieldID)
	for _, spec := range d.base.PartitionSpecs() {
		for _, field := range spec.Fields() {
			if field.SourceID() != wanted.SourceID() || !field.Transform.Equals(wanted.Transform) {
				continue
			}
			if spec.NumFields() == 1 {
				return &spec, nil
			}
			wanted = field
		}
	}
	spec := iceberg.NewPartitionSpec(wanted)
	d.requirements = append(d.requirements, table.AssertLastAssignedPartitionID(lastFieldID))
	d.updates = append(d.updates, table.NewAddPartitionSpecUpdate(&spec, false))
	return nil, nil
}
