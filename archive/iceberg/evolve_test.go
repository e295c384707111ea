package iceberg

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/schema/model"
)

func field(name string, kind model.Kind) model.Field {
	return model.Field{Name: name, Type: &model.Type{Kind: kind}}
}

func record(fields ...model.Field) *model.Type {
	return &model.Type{Kind: model.Struct, Fields: fields}
}

func (f *fixture) evolve(versions ...*model.Type) Layout {
	f.t.Helper()
	layout, err := f.Evolve(f.t.Context(), f.table, config.Daily, parquet.Types{Val: versions})
	check(f.t, err)
	f.ids = layout.FieldIDs
	return layout
}

// leaves shows the table's typed columns.
func (f *fixture) leaves() string {
	var shown []string
	var walk func(prefix string, fields []iceberg.NestedField)
	walk = func(prefix string, fields []iceberg.NestedField) {
		for _, field := range fields {
			if walk(prefix+field.Name+".", childrenOf(field)); childrenOf(field) == nil {
				shown = append(shown, fmt.Sprintf("%s%s#%d:%s", prefix, field.Name, field.ID, field.Type))
			}
		}
	}
	walk("", childrenOf(f.load().CurrentSchema().Field(1))[1:])
	return strings.Join(shown, " ")
}

// alterVal changes the columns of val as another engine would.
func (f *fixture) alterVal(edit func([]iceberg.NestedField) []iceberg.NestedField) {
	fields := slices.Clone(f.load().CurrentSchema().Fields())
	fields[1].Type = &iceberg.StructType{FieldList: edit(slices.Clone(childrenOf(fields[1])))}
	f.alter(table.NewAddSchemaUpdate(iceberg.NewSchema(0, fields...)), table.NewSetCurrentSchemaUpdate(lastAddedSchema))
}

// typedFile has an int column from 1 to 2 for each path.
func (f *fixture) typedFile(base, end int64, paths ...string) DataFile {
	file := f.file(0, base, end)
	for _, path := range paths {
		file.Columns = append(file.Columns, parquet.ColumnStats{Path: path, FieldID: f.ids[path], Type: parquet.Int, Bounded: true, Min: 1, Max: 2})
	}
	return file
}

func TestTheTableEvolvesWithTheSchema(t *testing.T) {
	f := newEmptyFixture(t)
	tags := func(value *model.Type) model.Field {
		return model.Field{Name: "tags", Type: &model.Type{Kind: model.Map, Key: &model.Type{Kind: model.String}, Element: value}}
	}
	price := func(precision int) model.Field {
		return model.Field{Name: "price", Type: &model.Type{Kind: model.Decimal, Precision: precision, Scale: 2}}
	}
	first := record(field("n", model.Int), price(5), tags(record(field("a", model.Float))))
	second := record(field("n", model.Long), price(20), tags(record(field("a", model.Double), field("b", model.UUID))))
	third := record(field("n", model.String))

	f.evolve(first)
	expect(t, "columns", f.leaves(), "__err__#15:string n#16:int price#17:decimal(5, 2) tags.key#19:string tags.value.a#21:float")
	old := f.typedFile(0, 10, "val.n")

	f.evolve(first, second, third)
	const want = "__err__#15:string n#16:long price#17:decimal(20, 2) tags.key#19:string tags.value.a#21:double tags.value.b#22:uuid n__2#23:string"
	expect(t, "columns", f.leaves(), want)
	f.append(old, f.typedFile(10, 20, "val.n", "val.n__2"))
	expect(t, "main", f.listed(table.MainBranch), "0-0-10 0-10-20")
	f.audit()

	before := f.load().metadataURL
	expect(t, "an older version's column", f.evolve(first).Typed.Val[0].Type, parquet.Long)
	f.ensure(config.Daily)
	expect(t, "metadata", f.load().metadataURL, before)

	again := newEmptyFixture(t)
	again.evolve(first, second, third)
	expect(t, "columns of a table that is made again", again.leaves(), want)
}

func TestAUsersColumnsSurvive(t *testing.T) {
	f := newFixture(t)
	first := record(field("dropped", model.Int), field("renamed", model.Int))
	f.evolve(first)
	waiting := f.typedFile(0, 10, "val.dropped", "val.renamed")
	f.alterVal(func(fields []iceberg.NestedField) []iceberg.NestedField {
		fields[3].Name, fields[3].Doc = "mine", "kept"
		return append(slices.Delete(fields, 2, 3),
			iceberg.NestedField{ID: 18, Name: "hash", Type: iceberg.FixedTypeOf(4)},
			iceberg.NestedField{ID: 19, Name: "strict", Type: &iceberg.ListType{ElementID: 20, Element: iceberg.PrimitiveTypes.Int32, ElementRequired: true}})
	})
	f.append(waiting)

	strict := model.Field{Name: "strict", Type: &model.Type{Kind: model.List, Element: &model.Type{Kind: model.Int}}}
	layout := f.evolve(record(field("hash", model.Binary), strict))
	expect(t, "columns", f.leaves(), "__err__#15:string mine#17:int hash#18:fixed[4] strict.element#20:int hash__2#21:binary strict__2.element#23:int")
	expect(t, "columns of a file", len(layout.Typed.Val), 2)
	mine, _ := f.load().CurrentSchema().FindFieldByID(17)
	expect(t, "doc", mine.Doc, "kept")

	for _, id := range []int{17, 24} {
		f.ids["val.hash__2"] = id
		expectError(t, f.Append(t.Context(), f.table, []DataFile{f.typedFile(int64(10*id), int64(10*id+5), "val.hash__2")}), "gives the column val.hash__2 the id")
	}
}

func TestRivalsEvolveOneTable(t *testing.T) {
	f := newFixture(t)
	var theirs Layout
	f.store.aroundSwap = func(swap func() error) (err error) {
		types := parquet.Types{Val: []*model.Type{record(field("theirs", model.Int), field("both", model.Long))}}
		theirs, err = f.broker(f.store.Store).Evolve(t.Context(), f.table, config.Daily, types)
		check(t, err)
		return swap()
	}
	ours := f.evolve(record(field("ours", model.Int), field("both", model.Int)))
	expect(t, "columns", f.leaves(), "__err__#15:string theirs#16:int both#17:long ours#18:int")
	expect(t, "ids", [3]int{ours.FieldIDs["val.ours"], ours.FieldIDs["val.both"], theirs.FieldIDs["val.both"]}, [3]int{18, 17, 17})
}
