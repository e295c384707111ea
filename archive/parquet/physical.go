package parquet

import (
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Types are stored as Iceberg's specification maps them to Parquet.
const (
	uuidSize = 16

	maxInt32Precision = 9
	maxInt64Precision = 18
	maxPrecision      = 38
)

func (c *Column) physicalType() format.Type {
	switch c.Type {
	case Boolean:
		return format.Boolean
	case Int, Date:
		return format.Int32
	case Long, Time, Timestamp, Timestamptz:
		return format.Int64
	case Float:
		return format.Float
	case Double:
		return format.Double
	case UUID:
		return format.FixedLenByteArray
	case Decimal:
		switch {
		case c.Precision <= maxInt32Precision:
			return format.Int32
		case c.Precision <= maxInt64Precision:
			return format.Int64
		}
		return format.FixedLenByteArray
	default:
		return format.ByteArray
	}
}

// fixedSize is that of a UUID, or the fewest bytes that hold a decimal's digits and sign.
func (c *Column) fixedSize() int {
	if c.Type == UUID {
		return uuidSize
	}
	return int(math.Ceil((float64(c.Precision)*math.Log2(10) + 1) / 8))
}

func (c *Column) isNumber() bool {
	physical := c.physicalType()
	return physical == format.Int32 || physical == format.Int64
}

func (c *Column) encoding() format.Encoding {
	if c.isNumber() {
		return format.DeltaBinaryPacked
	}
	return format.Plain
}

// schemaElements is the schema as the footer has it.
func schemaElements(root node, ids FieldIDs) ([]format.SchemaElement, error) {
	if ids == nil {
		ids = root.number(FieldIDs{})
	}
	elements := []format.SchemaElement{{Name: root.Name, NumChildren: thrift.New(int32(len(root.Children)))}}
	for _, n := range root.descendants() {
		if ids[n.path] <= 0 {
			return nil, fmt.Errorf("the column %s has no field id", n.path)
		}
		elements = append(elements, n.element(ids[n.path]))
		if group, ok := repeatedGroups[n.Type]; ok {
			elements = append(elements, format.SchemaElement{
				Name: group, RepetitionType: thrift.New(format.Repeated), NumChildren: thrift.New(int32(len(n.Children))),
			})
		}
	}
	return elements, nil
}

func (c *Column) element(id int) format.SchemaElement {
	e := format.SchemaElement{Name: c.Name, FieldID: int32(id), RepetitionType: thrift.New(format.Required)}
	if c.Optional {
		e.RepetitionType.Set(format.Optional)
	}
	switch c.Type {
	case Struct:
		e.NumChildren.Set(int32(len(c.Children)))
	case List, Map:
		e.NumChildren.Set(1)
	default:
		if e.Type.Set(c.physicalType()); e.Type.V == format.FixedLenByteArray {
			e.TypeLength.Set(int32(c.fixedSize()))
		}
	}
	c.annotate(&e)
	return e
}

// annotate also gives the converted type that older readers go by, where one means the same.
func (c *Column) annotate(e *format.SchemaElement) {
	micros := format.TimeUnit{Value: &format.MicroSeconds{}}
	switch c.Type {
	case List:
		e.ConvertedType.Set(deprecated.List)
		e.LogicalType.Value = &format.ListType{}
	case Map:
		e.ConvertedType.Set(deprecated.Map)
		e.LogicalType.Value = &format.MapType{}
	case String:
		e.ConvertedType.Set(deprecated.UTF8)
		e.LogicalType.Value = &format.StringType{}
	case Decimal:
		e.ConvertedType.Set(deprecated.Decimal)
		e.Precision.Set(int32(c.Precision))
		e.Scale.Set(int32(c.Scale))
		e.LogicalType.Value = &format.DecimalType{Precision: int32(c.Precision), Scale: int32(c.Scale)}
	case UUID:
		e.LogicalType.Value = &format.UUIDType{}
	case Date:
		e.ConvertedType.Set(deprecated.Date)
		e.LogicalType.Value = &format.DateType{}
	case Time:
		e.LogicalType.Value = &format.TimeType{Unit: micros}
	case Timestamp:
		e.LogicalType.Value = &format.TimestampType{Unit: micros}
	case Timestamptz:
		e.ConvertedType.Set(deprecated.TimestampMicros)
		e.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: true, Unit: micros}
	}
}

var unannotatedTypes = map[format.Type]Type{
	format.Boolean: Boolean, format.Int32: Int, format.Int64: Long, format.Float: Float, format.Double: Double, format.ByteArray: Binary,
}

// storedType is the inverse of element, for a leaf.
func storedType(e *format.SchemaElement) Type {
	switch logical := e.LogicalType.Value.(type) {
	case *format.StringType:
		return String
	case *format.DecimalType:
		return Decimal
	case *format.UUIDType:
		return UUID
	case *format.DateType:
		return Date
	case *format.TimeType:
		return Time
	case *format.TimestampType:
		if logical.IsAdjustedToUTC {
			return Timestamptz
		}
		return Timestamp
	default:
		return unannotatedTypes[e.Type.V]
	}
}
