package iceberg

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/config"
)

func TestTableBelongsToOneTopic(t *testing.T) {
	f := newEmptyFixture(t)
	check(t, f.Check(t.Context(), f.table))
	f.trim(true, 10)
	expect(t, "keys after a check and a trim", len(f.keys("")), 0)

	f.ensure(config.Daily)
	f.append(f.file(0, 0, 10))
	before := f.load().metadataURL
	f.ensure(config.Daily)
	check(t, f.Check(t.Context(), f.table))

	rival := f.table
	rival.Topic[0] = 2
	_, err := f.Ensure(t.Context(), rival, config.Hourly)
	for _, err := range []error{err, f.Check(t.Context(), rival), f.Append(t.Context(), rival, []DataFile{{Key: "k"}})} {
		expect(t, fmt.Sprintf("%v is ErrTaken", err), errors.Is(err, ErrTaken), true)
	}
	check(t, f.Trim(t.Context(), rival, map[int32]int64{0: 10}, true))
	expect(t, "metadata", f.load().metadataURL, before)
}

func TestBadNamesReachNoKey(t *testing.T) {
	f := newEmptyFixture(t)
	for _, name := range []string{"", "orders", "a..b", "../a.b", "a.b/c", "a.b%2F", "a.b\n", "a." + strings.Repeat("b", maxNameBytes)} {
		_, err := f.Ensure(t.Context(), Table{Catalog: config.LocalCatalog, Name: name}, config.Daily)
		expectError(t, err, "a name is namespace.table")
	}
	expectError(t, f.Check(t.Context(), Table{Catalog: "lake", Name: "a.b"}), "no such catalog")
	expect(t, "keys", len(f.keys("")), 0)
}

// createUnclaimed makes an unpartitioned table as a user would.
func (f *fixture) createUnclaimed(version string, fields []iceberg.NestedField) {
	metadata, err := table.NewMetadata(iceberg.NewSchema(0, fields...), iceberg.UnpartitionedSpec, table.UnsortedSortOrder,
		f.store.URL("tables/mine"), iceberg.Properties{table.PropertyFormatVersion: version})
	check(f.t, err)
	_, err = f.local.publish(f.t.Context(), strings.Split(f.table.Name, "."), metadata, objstore.Absent)
	check(f.t, err)
}

func TestClaimsAnEmptyTableThatFits(t *testing.T) {
	f := newEmptyFixture(t)
	note := iceberg.NestedField{ID: 100, Name: "note", Type: iceberg.PrimitiveTypes.String}
	f.createUnclaimed("2", append([]iceberg.NestedField{note}, newSchema().Fields()...))
	f.ensure(config.Daily)
	expect(t, "id of key", f.ids["key"], 2)
	f.append(f.file(0, 0, 10))
	expect(t, "main", f.listed(table.MainBranch), "0-0-10")
	f.audit()

	stale := f.file(0, 10, 20)
	stale.Columns[0].FieldID++
	expectError(t, f.Append(t.Context(), f.table, []DataFile{stale}), "gives the column kafka.partition the id")

	f.alter(table.NewRemovePropertiesUpdate([]string{topicProperty}))
	expectError(t, f.Check(t.Context(), f.table), "holds rows from elsewhere")
}

func TestRefusesATableThatDoesNotFit(t *testing.T) {
	ours := func() []iceberg.NestedField { return newSchema().Fields() }
	keyOf := func(raw iceberg.NestedField) []iceberg.NestedField {
		fields := ours()
		raw.ID, raw.Name = 100, "__raw__"
		fields[0].Type = &iceberg.StructType{FieldList: []iceberg.NestedField{raw}}
		return fields
	}
	for _, c := range []struct {
		want, version string
		fields        []iceberg.NestedField
	}{
		{"format version is 1", "1", ours()},
		{"no column key", "2", ours()[1:]},
		{"key.__raw__ is string, not binary", "2", keyOf(iceberg.NestedField{Type: iceberg.PrimitiveTypes.String})},
		{"key.__raw__ must be optional", "2", keyOf(iceberg.NestedField{Type: iceberg.PrimitiveTypes.Binary, Required: true})},
		{"requires a column id", "2", append(ours(), iceberg.NestedField{ID: 100, Name: "id", Type: iceberg.PrimitiveTypes.Int64, Required: true})},
	} {
		f := newEmptyFixture(t)
		f.createUnclaimed(c.version, c.fields)
		_, err := f.Ensure(t.Context(), f.table, config.Daily)
		expectError(t, err, c.want)
		expect(t, "ErrTaken", errors.Is(err, ErrTaken), true)
	}
}

func TestPartitioningFollowsTheGranularity(t *testing.T) {
	f := newFixture(t)
	daily, hourly, monthly := f.file(0, 0, 10), f.file(1, 0, 10), f.file(2, 0, 10)
	hourly.Granularity, monthly.Granularity = config.Hourly, config.Monthly
	f.ensure(config.Hourly)
	f.append(daily, hourly, monthly)

	current := f.load()
	spec := current.PartitionSpec()
	expect(t, "default partitioning", spec.Field(0).Name, "ingest_hour")
	periods := map[string]string{}
	for _, file := range f.dataFiles(f.manifests(current.CurrentSnapshot())...) {
		field := current.PartitionSpecByID(int(file.SpecID())).Field(0)
		periods[field.Name] = fmt.Sprintf("%d", file.Partition()[field.FieldID])
	}
	if want := map[string]string{"ingest_month": "660", "ingest_day": "20103", "ingest_hour": "482495"}; !maps.Equal(periods, want) {
		t.Errorf("periods: got %v, want %v", periods, want)
	}

	f.ensure(config.Daily)
	expect(t, "default spec", f.load().DefaultPartitionSpec(), 0)
	expect(t, "specs", len(f.load().PartitionSpecs()), 3)
}
