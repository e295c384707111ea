package iceberg

import (
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/core/schema/model"
)

const lastAddedSchema = -1

// Layout is what a table asks of a new data file.
type Layout struct {
	Typed    parquet.Typed
	FieldIDs parquet.FieldIDs
}

// evolve has the draft give the table the columns that types need. It only adds and widens, and leaves all else as it is.
func (d *draft) evolve(types parquet.Types) (Layout, error) {
	current, lastID := d.base.CurrentSchema(), d.base.LastColumnID()
	fields := slices.Clone(current.Fields())
	have := parquet.Typed{Key: evolveSide(fields, "key", types.Key, &lastID), Val: evolveSide(fields, "val", types.Val, &lastID)}
	layout := Layout{Typed: types.Select(have), FieldIDs: parquet.FieldIDs{}}
	if err := matchFields(layout.FieldIDs, "", newFields(layout.Typed), fields); err != nil {
		return Layout{}, err
	}
	nextID := 0
	for _, schema := range d.base.Schemas() {
		nextID = max(nextID, schema.ID+1)
	}
	if next := iceberg.NewSchemaWithIdentifiers(nextID, current.IdentifierFieldIDs, fields...); !next.Equals(current) {
		// Of rivals that hand out the same ids, one wins and the others start again from its schema.
		d.requirements = append(d.requirements, table.AssertCurrentSchemaID(current.ID), table.AssertLastAssignedFieldID(d.base.LastColumnID()))
		d.updates = append(d.updates, table.NewAddSchemaUpdate(next), table.NewSetCurrentSchemaUpdate(lastAddedSchema))
	}
	return layout, nil
}

// evolveSide replaces the type of a side among the fields of a table that was admitted, and returns its typed columns.
// Ids follow the versions, so that a table which is made again gives its columns the ids that they had.
func evolveSide(fields []iceberg.NestedField, name string, versions []*model.Type, lastID *int) []parquet.Column {
	if versions == nil {
		return nil
	}
	side := &fields[indexOf(fields, name)]
	children := childrenOf(*side)
	if indexOf(children, parquet.ErrorName) < 0 {
		children = mergeFields(children, []parquet.Column{{Name: parquet.ErrorName, Type: parquet.String, Optional: true}}, lastID)
	}
	columns := slices.DeleteFunc(columnsOf(children), func(c parquet.Column) bool {
		return c.Name == parquet.RawName || c.Name == parquet.ErrorName
	})
	for _, version := range versions {
		columns = parquet.Evolve(columns, version)
		children = mergeFields(children, columns, lastID)
	}
	side.Type = &iceberg.StructType{FieldList: children}
	return columns
}

func indexOf(fields []iceberg.NestedField, name string) int {
	return slices.IndexFunc(fields, func(f iceberg.NestedField) bool { return f.Name == name })
}

// mergeFields returns fields with the types of the columns of their names, and with the other columns added.
func mergeFields(fields []iceberg.NestedField, columns []parquet.Column, lastID *int) []iceberg.NestedField {
	fields = slices.Clone(fields)
	for _, column := range columns {
		i := indexOf(fields, column.Name)
		if i < 0 {
			*lastID++
			i, fields = len(fields), append(fields, iceberg.NestedField{ID: *lastID, Name: column.Name, Required: !column.Optional})
		}
		if column.Type != parquet.Foreign {
			fields[i].Type = typeOf(column, mergeFields(childrenOf(fields[i]), column.Children, lastID))
		}
	}
	return fields
}

func typeOf(column parquet.Column, children []iceberg.NestedField) iceberg.Type {
	switch column.Type {
	case parquet.Struct:
		return &iceberg.StructType{FieldList: children}
	case parquet.List:
		return &iceberg.ListType{ElementID: children[0].ID, Element: children[0].Type, ElementRequired: children[0].Required}
	case parquet.Map:
		key, value := children[0], children[1]
		return &iceberg.MapType{KeyID: key.ID, KeyType: key.Type, ValueID: value.ID, ValueType: value.Type, ValueRequired: value.Required}
	case parquet.Decimal:
		return iceberg.DecimalTypeOf(column.Precision, column.Scale)
	default:
		return primitives[column.Type]
	}
}

func columnsOf(fields []iceberg.NestedField) []parquet.Column {
	var columns []parquet.Column
	for _, field := range fields {
		columns = append(columns, columnOf(field))
	}
	return columns
}

// columnOf gives a Foreign column for a type that no schema has, and for one that requires what a record may lack.
func columnOf(field iceberg.NestedField) parquet.Column {
	column := parquet.Column{Name: field.Name, Type: parquet.Foreign, Optional: !field.Required}
	children := columnsOf(childrenOf(field))
	nullable := children
	if _, isMap := field.Type.(*iceberg.MapType); isMap {
		nullable = children[1:]
	}
	if slices.ContainsFunc(nullable, func(c parquet.Column) bool { return !c.Optional }) {
		return column
	}
	name := parquet.Type(field.Type.Type())
	if decimal, ok := field.Type.(iceberg.DecimalType); ok {
		column.Type, column.Precision, column.Scale = parquet.Decimal, decimal.Precision(), decimal.Scale()
	} else if len(children) > 0 || primitives[name] != nil {
		column.Type, column.Children = name, children
	}
	return column
}
