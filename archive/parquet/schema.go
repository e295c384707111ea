package parquet

import (
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Type is a column's type, as Iceberg names it.
type Type string

// The types.
const (
	Struct      Type = "struct"
	List        Type = "list" // its one child is named "element"
	Binary      Type = "binary"
	String      Type = "string"
	Int         Type = "int"
	Long        Type = "long"
	Timestamptz Type = "timestamptz" // microseconds since the Unix epoch
)

// Column is a node of the schema.
type Column struct {
	Name     string
	Type     Type
	Optional bool
	Children []Column
}

// Columns returns the top-level columns of every file.
func Columns() []Column {
	return []Column{
		{Name: "key", Type: Struct, Children: []Column{{Name: "__raw__", Type: Binary, Optional: true}}},
		{Name: "val", Type: Struct, Children: []Column{{Name: "__raw__", Type: Binary, Optional: true}}},
		{Name: "headers", Type: List, Children: []Column{{Name: "element", Type: Struct, Children: []Column{
			{Name: "key", Type: String},
			{Name: "value", Type: Binary, Optional: true},
		}}}},
		{Name: "kafka", Type: Struct, Children: []Column{
			{Name: "partition", Type: Int},
			{Name: "offset", Type: Long},
			{Name: "event_timestamp", Type: Timestamptz, Optional: true},
			{Name: "ingest_timestamp", Type: Timestamptz},
			{Name: "batch_start", Type: Long},
		}},
	}
}

// FieldIDs gives each column's id by its path, as Iceberg names it: "key", "key.__raw__", "headers.element.key".
type FieldIDs map[string]int

// The leaves that make up a record, as positions in leaves.
const (
	keyLeaf = iota
	valueLeaf
	headerKeyLeaf
	headerValueLeaf
	partitionLeaf
	offsetLeaf
	eventTimeLeaf
	ingestTimeLeaf
	batchStartLeaf
	leafCount
)

// node is a column with its place in the tree.
type node struct {
	Column
	path       string   // as in FieldIDs
	storedPath []string // as in the file, where a list has a repeated group around its element
	// The greatest repetition and definition levels.
	maxRepetition, maxDefinition uint8
}

var (
	root   = node{Column: Column{Name: "table", Type: Struct, Children: Columns()}}
	nodes  = root.descendants()
	leaves = [leafCount]node(slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return len(n.Children) > 0 }))
)

const repeatedGroupName = "list"

func (n node) child(c Column) node {
	child := node{c, c.Name, slices.Clone(n.storedPath), n.maxRepetition, n.maxDefinition}
	if n.path != "" {
		child.path = n.path + "." + c.Name
	}
	if n.Type == List {
		child.storedPath = append(child.storedPath, repeatedGroupName)
		child.maxRepetition++
		child.maxDefinition++
	}
	child.storedPath = append(child.storedPath, c.Name)
	if c.Optional {
		child.maxDefinition++
	}
	return child
}

// descendants lists the nodes below n, each before its children, which is Parquet's order.
func (n node) descendants() []node {
	var all []node
	for _, c := range n.Children {
		child := n.child(c)
		all = append(append(all, child), child.descendants()...)
	}
	return all
}

// number gives ids to the nodes below n as Iceberg does in a new table: to siblings first, then to their children.
func (n node) number(ids FieldIDs) FieldIDs {
	for _, c := range n.Children {
		next := len(ids) + 1
		ids[n.child(c).path] = next
	}
	for _, c := range n.Children {
		n.child(c).number(ids)
	}
	return ids
}

func (n node) physicalType() format.Type {
	switch n.Type {
	case Int:
		return format.Int32
	case Long, Timestamptz:
		return format.Int64
	default:
		return format.ByteArray
	}
}

func (n node) isNumber() bool { return n.physicalType() != format.ByteArray }

func (n node) encoding() format.Encoding {
	if n.isNumber() {
		return format.DeltaBinaryPacked
	}
	return format.Plain
}

// schemaElements is the schema as the footer has it.
func schemaElements(ids FieldIDs) ([]format.SchemaElement, error) {
	if ids == nil {
		ids = root.number(FieldIDs{})
	}
	elements := []format.SchemaElement{{Name: root.Name, NumChildren: thrift.New(int32(len(root.Children)))}}
	for _, n := range nodes {
		if ids[n.path] <= 0 {
			return nil, fmt.Errorf("the column %s has no field id", n.path)
		}
		elements = append(elements, n.element(ids[n.path]))
		if n.Type == List {
			elements = append(elements, format.SchemaElement{
				Name: repeatedGroupName, RepetitionType: thrift.New(format.Repeated), NumChildren: thrift.New[int32](1),
			})
		}
	}
	return elements, nil
}

func (n node) element(id int) format.SchemaElement {
	e := format.SchemaElement{Name: n.Name, FieldID: int32(id), RepetitionType: thrift.New(format.Required)}
	if n.Optional {
		e.RepetitionType.Set(format.Optional)
	}
	if len(n.Children) > 0 {
		e.NumChildren.Set(int32(len(n.Children)))
	} else {
		e.Type.Set(n.physicalType())
	}
	switch n.Type {
	case List:
		e.ConvertedType.Set(deprecated.List)
		e.LogicalType.Value = &format.ListType{}
	case String:
		e.ConvertedType.Set(deprecated.UTF8)
		e.LogicalType.Value = &format.StringType{}
	case Timestamptz:
		e.ConvertedType.Set(deprecated.TimestampMicros)
		e.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	}
	return e
}
