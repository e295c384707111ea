package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/fs"
	"github.com/penstock-io/penstock/archive/parquet"
	"github.com/penstock-io/penstock/core/config"
)

var (
	ingested  = time.Date(2025, 1, 15, 23, 30, 0, 0, time.UTC)
	errBroken = errors.New("the store is broken")
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

// faultyStore is a real store whose swaps and deletes a test can spoil.
type faultyStore struct {
	objstore.Store
	aroundSwap  func(swap func() error) error
	failDeletes bool
}

func (s *faultyStore) Swap(ctx context.Context, key string, data []byte, old objstore.Version) (version objstore.Version, err error) {
	swap := func() (err error) {
		version, err = s.Store.Swap(ctx, key, data, old)
		return err
	}
	if around := s.aroundSwap; around != nil {
		s.aroundSwap = nil
		err = around(swap)
	} else {
		err = swap()
	}
	return version, err
}

func (s *faultyStore) Delete(ctx context.Context, keys ...string) error {
	if s.failDeletes {
		return errBroken
	}
	return s.Store.Delete(ctx, keys...)
}

func (s *faultyStore) Resolve(url string) (objstore.Store, string, error) {
	_, key, err := s.Store.Resolve(url)
	return s, key, err
}

// fixture is one topic's table in a local catalog. Its methods fail the test on an error.
type fixture struct {
	*Catalogs
	t     *testing.T
	store *faultyStore
	table Table
	ids   parquet.FieldIDs
}

func newEmptyFixture(t *testing.T) *fixture {
	store, err := fs.Open(t.TempDir())
	check(t, err)
	f := &fixture{t: t, store: &faultyStore{Store: store}, table: Table{Catalog: config.LocalCatalog, Name: "shop.eu.orders", Topic: [16]byte{1}}}
	f.Catalogs = f.broker(f.store)
	return f
}

func newFixture(t *testing.T) *fixture {
	f := newEmptyFixture(t)
	f.ensure(config.Daily)
	return f
}

func (f *fixture) broker(store objstore.Store) *Catalogs {
	return Open(nil, store, slog.New(slog.NewTextHandler(f.t.Output(), nil)))
}

// outlastQueries is for tests in a synctest bubble, where it takes no time.
func outlastQueries() { time.Sleep(2 * snapshotGrace) }

func (f *fixture) ensure(g config.Granularity) {
	f.t.Helper()
	var err error
	f.ids, err = f.Ensure(f.t.Context(), f.table, g)
	check(f.t, err)
}

// file stores a stand-in for a data file, whose last offset is that of a transaction marker and so has no row.
func (f *fixture) file(partition int32, base, end int64) DataFile {
	key := fmt.Sprintf("iceberg/%d-%d-%d", partition, base, end)
	check(f.t, f.store.Create(f.t.Context(), key, func(w io.Writer) error {
		_, err := io.WriteString(w, key)
		return err
	}))
	rows := end - base - 1
	column := func(path string, t parquet.Type, least, most int64) parquet.ColumnStats {
		return parquet.ColumnStats{Path: path, FieldID: f.ids[path], Type: t, Bytes: 9, Values: rows, Bounded: true, Min: least, Max: most}
	}
	return DataFile{Key: key, Partition: partition, Granularity: config.Daily, IngestedMs: ingested.UnixMilli(), Description: parquet.Description{
		File: layout.File{BaseOffset: base, EndOffset: end, Size: int64(len(key))},
		Rows: rows,
		Columns: []parquet.ColumnStats{
			column(partitionColumn, parquet.Int, int64(partition), int64(partition)),
			column(offsetColumn, parquet.Long, base, end-2),
		},
	}}
}

func (f *fixture) append(files ...DataFile) {
	f.t.Helper()
	check(f.t, f.Append(f.t.Context(), f.table, files))
}

func (f *fixture) trim(deleteRows bool, starts ...int64) {
	f.t.Helper()
	byPartition := map[int32]int64{}
	for partition, start := range starts {
		byPartition[int32(partition)] = start
	}
	check(f.t, f.Trim(f.t.Context(), f.table, byPartition, deleteRows))
}

func (f *fixture) load() *state {
	f.t.Helper()
	current, err := f.local.load(f.t.Context(), strings.Split(f.table.Name, "."))
	check(f.t, err)
	return current
}

// alter commits as another engine would.
func (f *fixture) alter(updates ...table.Update) {
	f.t.Helper()
	_, err := f.local.commit(f.t.Context(), f.load(), nil, updates)
	check(f.t, err)
}

func (f *fixture) manifests(snapshot *table.Snapshot) []iceberg.ManifestFile {
	f.t.Helper()
	manifests, err := f.files.manifests(f.t.Context(), snapshot.ManifestList)
	check(f.t, err)
	return manifests
}

func (f *fixture) dataFiles(manifests ...iceberg.ManifestFile) (files []iceberg.DataFile) {
	f.t.Helper()
	for _, manifest := range manifests {
		entries, err := f.files.liveEntries(f.t.Context(), manifest)
		check(f.t, err)
		for _, entry := range entries {
			files = append(files, entry.DataFile())
		}
	}
	return files
}

// listed names the data files of a ref, in order and with any repeats.
func (f *fixture) listed(ref string) string {
	f.t.Helper()
	var names []string
	for _, file := range f.dataFiles(f.manifests(f.load().SnapshotByName(ref))...) {
		names = append(names, strings.TrimPrefix(file.FilePath(), f.store.URL("iceberg/")))
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (f *fixture) keys(prefix string) (keys []string) {
	f.t.Helper()
	for key, err := range f.store.List(f.t.Context(), prefix) {
		check(f.t, err)
		keys = append(keys, strings.TrimPrefix(key, prefix))
	}
	slices.Sort(keys)
	return keys
}

func (f *fixture) stored() string { return strings.Join(f.keys("iceberg/"), " ") }

// audit reads every snapshot in full, and checks that the store holds what they reach and nothing else.
func (f *fixture) audit() {
	f.t.Helper()
	current := f.load()
	reached := map[string]bool{f.store.URL(pointersPrefix + f.table.Name): true}
	for _, url := range current.metadataURLs() {
		reached[url] = true
	}
	for _, snapshot := range current.Snapshots() {
		reached[snapshot.ManifestList] = true
		for _, manifest := range f.manifests(&snapshot) {
			if reached[manifest.FilePath()] {
				continue
			}
			reached[manifest.FilePath()] = true
			for _, file := range f.dataFiles(manifest) {
				reached[file.FilePath()] = true
			}
		}
	}
	for _, key := range f.keys("") {
		if !reached[f.store.URL(key)] {
			f.t.Fatalf("%s has leaked", key)
		}
		delete(reached, f.store.URL(key))
	}
	if len(reached) > 0 {
		f.t.Fatalf("in use, but deleted: %v", slices.Sorted(maps.Keys(reached)))
	}
}
