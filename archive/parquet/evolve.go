package parquet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/penstock-io/penstock/core/schema/model"
)

const (
	// MaxColumns is where a side stops getting new fields. Structs, lists and maps count, and so does each of their parts.
	MaxColumns   = 1000
	maxNameBytes = 128

	// soleFieldName is the column of a schema that is no struct.
	soleFieldName = "value"
	// suffixMark comes between a name that is taken and the number, from 2, that sets a column apart.
	suffixMark = "__"
)

// Types has what each version of a topic's schemas decodes to, oldest first. A nil side has no schema.
type Types struct{ Key, Val []*model.Type }

// Evolve returns the columns of a file that belongs to no table.
func (t Types) Evolve() Typed { return Typed{evolveAll(t.Key), evolveAll(t.Val)} }

func evolveAll(versions []*model.Type) []Column {
	if versions == nil {
		return nil
	}
	columns := []Column{}
	for _, version := range versions {
		columns = Evolve(columns, version)
	}
	return columns
}

// Select returns those of a table's columns, which have evolved with t, that one of its fields goes to.
func (t Types) Select(have Typed) Typed {
	return Typed{selectSide(have.Key, t.Key), selectSide(have.Val, t.Val)}
}

func selectSide(have []Column, versions []*model.Type) []Column {
	if versions == nil {
		return nil
	}
	roots := make([]*model.Type, len(versions))
	for i, version := range versions {
		roots[i] = asStruct(version)
	}
	used, _ := selectUsed(Column{Type: Struct, Children: have}, roots)
	return used.Children
}

// selectUsed prunes a column to what some types, which all suit it, fill. It reports whether anything is left.
func selectUsed(c Column, types []*model.Type) (Column, bool) {
	filling := make([][]*model.Type, len(c.Children))
	for _, t := range types {
		parts := partsOf(t)
		for child, part := range bind(&c, t) {
			if part != unbound {
				filling[child] = append(filling[child], parts[part].Type)
			}
		}
	}
	children := c.Children
	c.Children = []Column{}
	for i, child := range children {
		if len(filling[i]) == 0 {
			continue
		}
		if child, ok := selectUsed(child, filling[i]); ok {
			c.Children = append(c.Children, child)
		}
	}
	if c.Type == Struct {
		return c, len(c.Children) > 0
	}
	return c, len(c.Children) == len(children)
}

// Evolve returns have, which it leaves unchanged, with a column for every field of with, until there are MaxColumns.
//
// Columns keep their order and names. A field takes the column of its name, which widens as Iceberg allows: from int to
// long, from float to double, and to a decimal's greater precision. After any other change it gets a column of its own,
// under a suffixed name. A repeated call adds nothing.
func Evolve(have []Column, with *model.Type) []Column {
	e := evolution{room: MaxColumns - countColumns(have)}
	return e.grow(Column{Type: Struct, Children: have}, asStruct(with)).Children
}

type evolution struct{ room int }

// grow returns c, which t suits, made to hold t.
func (e *evolution) grow(c Column, t *model.Type) Column {
	switch wanted := typeOf(t); wanted {
	case Long, Double:
		c.Type = wanted
	case Decimal:
		c.Precision = max(c.Precision, t.Precision)
	}
	parts := partsOf(t)
	childOf := slices.Repeat([]int{unbound}, len(parts))
	for child, part := range bind(&c, t) {
		if part != unbound {
			childOf[part] = child
		}
	}
	c.Children = slices.Clone(c.Children)
	for i, part := range parts {
		if child := childOf[i]; child != unbound {
			c.Children[child] = e.grow(c.Children[child], part.Type)
		} else if e.room > 0 || c.Type != Struct || len(c.Children) == 0 { // a column that is begun must be valid
			e.room--
			child := Column{Name: freeName(part.Name, c.Children, parts), Type: typeOf(part.Type), Optional: c.Type != Map || i > 0}
			if child.Type == Decimal {
				child.Scale = part.Type.Scale
			}
			c.Children = append(c.Children, e.grow(child, part.Type))
		}
	}
	return c
}

func countColumns(columns []Column) int {
	count := len(columns)
	for _, c := range columns {
		count += countColumns(c.Children)
	}
	return count
}

const unbound = -1

// bind returns for each child of c the position, among partsOf(t), of the part that goes to it, or unbound.
func bind(c *Column, t *model.Type) []int {
	if len(c.Children) == 0 {
		return nil
	}
	named, suffixed := make(map[string][]int, len(c.Children)), map[string][]int{}
	for i, child := range c.Children {
		named[child.Name] = []int{i}
		if name, ok := cutSuffix(child.Name); ok {
			suffixed[name] = append(suffixed[name], i)
		}
	}
	parts, partOf := partsOf(t), slices.Repeat([]int{unbound}, len(c.Children))
	bound := make([]bool, len(parts))
	for _, candidates := range []map[string][]int{named, suffixed} {
		for i, part := range parts {
			for _, child := range candidates[columnName(part.Name)] {
				if !bound[i] && partOf[child] == unbound && suits(part.Type, &c.Children[child]) {
					partOf[child], bound[i] = i, true
				}
			}
		}
	}
	return partOf
}

// suits reports whether c holds t, or could evolve to. Evolving never changes the answer, so a field keeps its column.
func suits(t *model.Type, c *Column) bool {
	switch wanted := typeOf(t); wanted {
	case Int, Long:
		return c.Type == Int || c.Type == Long
	case Float, Double:
		return c.Type == Float || c.Type == Double
	case Decimal:
		return c.Type == Decimal && c.Scale == t.Scale
	case List:
		return c.Type == List && suits(t.Element, &c.Children[0])
	case Map:
		return c.Type == Map && suits(t.Key, &c.Children[0]) && suits(t.Element, &c.Children[1])
	default:
		return c.Type == wanted
	}
}

var kindTypes = [...]Type{
	model.Boolean: Boolean, model.Int: Int, model.Long: Long, model.Float: Float, model.Double: Double,
	model.Date: Date, model.Time: Time, model.Timestamp: Timestamp, model.Timestamptz: Timestamptz,
	model.String: String, model.Binary: Binary, model.UUID: UUID, model.Decimal: Decimal,
	model.Struct: Struct, model.List: List, model.Map: Map,
}

// typeOf leaves a decimal that Iceberg cannot have as its bytes.
func typeOf(t *model.Type) Type {
	if t.Kind == model.Decimal && (t.Precision < 1 || t.Precision > maxPrecision || t.Scale < 0 || t.Scale > t.Precision) {
		return Binary
	}
	return kindTypes[t.Kind]
}

// partsOf names the children of any type as its column does.
func partsOf(t *model.Type) []model.Field {
	switch t.Kind {
	case model.List:
		return []model.Field{{Name: "element", Type: t.Element}}
	case model.Map:
		return []model.Field{{Name: "key", Type: t.Key}, {Name: "value", Type: t.Element}}
	default:
		return t.Fields
	}
}

// asStruct returns the fields that a schema's type, which may be nil, gives a side.
func asStruct(t *model.Type) *model.Type {
	switch {
	case t == nil:
		return &model.Type{Kind: model.Struct}
	case t.Kind == model.Struct:
		return t
	default:
		return &model.Type{Kind: model.Struct, Fields: []model.Field{{Name: soleFieldName, Type: t}}}
	}
}

// columnName escapes what would break a path, in the way that Iceberg does: a dot becomes _x2E.
func columnName(field string) string {
	if field == "" {
		return "_"
	}
	var name []byte
	for _, r := range field {
		if len(name) >= maxNameBytes {
			break
		}
		if r == '.' || unicode.IsControl(r) {
			name = fmt.Appendf(name, "_x%X", r)
		} else {
			name = append(name, string(r)...)
		}
	}
	return string(name)
}

// freeName names a field's new column. It ignores letter case, as most engines do, and leaves the other fields their names.
func freeName(field string, siblings []Column, fields []model.Field) string {
	name := columnName(field)
	for free, n := name, 2; ; free, n = name+suffixMark+strconv.Itoa(n), n+1 {
		taken := strings.EqualFold(free, RawName) || strings.EqualFold(free, ErrorName) ||
			slices.ContainsFunc(siblings, func(c Column) bool { return strings.EqualFold(c.Name, free) }) ||
			free != name && slices.ContainsFunc(fields, func(f model.Field) bool { return f.Name == free })
		if !taken {
			return free
		}
	}
}

func cutSuffix(name string) (string, bool) {
	numberless := strings.TrimRight(name, "0123456789")
	base, ok := strings.CutSuffix(numberless, suffixMark)
	return base, ok && numberless != name
}
