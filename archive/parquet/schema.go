package parquet

import "slices"

// Type is a column's type, as Iceberg names it.
type Type string

// The types.
const (
	Struct      Type = "struct"
	List        Type = "list" // its one child is named "element"
	Map         Type = "map"  // its children are named "key" and "value"
	Binary      Type = "binary"
	String      Type = "string"
	Boolean     Type = "boolean"
	Int         Type = "int"
	Long        Type = "long"
	Float       Type = "float"
	Double      Type = "double"
	Decimal     Type = "decimal"
	UUID        Type = "uuid"
	Date        Type = "date"        // days since the Unix epoch
	Time        Type = "time"        // microseconds since midnight
	Timestamp   Type = "timestamp"   // microseconds since the Unix epoch, in no zone
	Timestamptz Type = "timestamptz" // microseconds since the Unix epoch
	// Foreign stands for a table's column that no file can have. Its name is taken all the same.
	Foreign Type = "foreign"
)

// Column is a node of the schema.
type Column struct {
	Name             string
	Type             Type
	Precision, Scale int // of a Decimal
	Optional         bool
	Children         []Column
}

// The columns of "key" and "val" that are no field of a schema.
const (
	RawName   = "__raw__"
	ErrorName = "__err__"
)

// Typed has the decoded fields of "key" and "val". A nil side has no schema, and no ErrorName either.
type Typed struct{ Key, Val []Column }

// Columns returns the top-level columns of a file.
func Columns(t Typed) []Column {
	return []Column{
		sideColumn("key", t.Key),
		sideColumn("val", t.Val),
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

func sideColumn(name string, fields []Column) Column {
	children := []Column{{Name: RawName, Type: Binary, Optional: true}}
	if fields != nil {
		children = append(append(children, Column{Name: ErrorName, Type: String, Optional: true}), fields...)
	}
	return Column{Name: name, Type: Struct, Children: children}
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
	storedPath []string // as in the file, with the repeated groups
	// The greatest repetition and definition levels.
	maxRepetition, maxDefinition uint8
}

// leaves are those of every file.
var leaves = [leafCount]node(rootOf(Typed{}).leaves())

func rootOf(t Typed) node {
	return node{Column: Column{Name: "table", Type: Struct, Children: Columns(t)}}
}

// repeatedGroups names the group that a file has between a list or a map and its children.
var repeatedGroups = map[Type]string{List: "list", Map: "key_value"}

func (n node) child(c Column) node {
	child := node{c, c.Name, slices.Clone(n.storedPath), n.maxRepetition, n.maxDefinition}
	if n.path != "" {
		child.path = n.path + "." + c.Name
	}
	if group, ok := repeatedGroups[n.Type]; ok {
		child.storedPath = append(child.storedPath, group)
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

func (n node) leaves() []node {
	return slices.DeleteFunc(n.descendants(), func(n node) bool { return len(n.Children) > 0 })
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
