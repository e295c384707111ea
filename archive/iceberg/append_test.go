package iceberg

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/config"
)

func TestAppendAddsEachFileOnce(t *testing.T) {
	f := newFixture(t)
	a, b, c := f.file(0, 0, 10), f.file(1, 5, 8), f.file(0, 10, 20)
	f.append(a, b, DataFile{Partition: 2})
	before := f.load().metadataURL
	f.append(b, a)
	expect(t, "metadata after a repeat", f.load().metadataURL, before)
	f.append(c, a, c)

	expect(t, "main", f.listed(table.MainBranch), "0-0-10 0-10-20 1-5-8")
	expect(t, "pin", f.listed(pinTag), "0-0-10 0-10-20 1-5-8")
	current := f.load()
	expect(t, "offset of partition 0", current.Properties()["penstock.archived.offset.0"], "20")
	expect(t, "records", summaryOf(current.CurrentSnapshot())["total-records"], "20")
	f.audit()

	expectError(t, f.Append(t.Context(), f.table, []DataFile{f.file(0, 15, 30)}), "already has up to 20")
}

func TestFilesCarryStatistics(t *testing.T) {
	f := newFixture(t)
	f.append(f.file(3, 100, 200))
	file := f.dataFiles(f.manifests(f.load().CurrentSnapshot())...)[0]
	bound := func(bounds map[int][]byte, path string, of iceberg.Type) string {
		value, err := iceberg.LiteralFromBytes(of, bounds[f.ids[path]])
		check(t, err)
		return value.String()
	}
	expect(t, "partition", bound(file.LowerBoundValues(), partitionColumn, iceberg.PrimitiveTypes.Int32), "3")
	expect(t, "least offset", bound(file.LowerBoundValues(), offsetColumn, iceberg.PrimitiveTypes.Int64), "100")
	expect(t, "greatest offset", bound(file.UpperBoundValues(), offsetColumn, iceberg.PrimitiveTypes.Int64), "198")
	expect(t, "values", file.ValueCounts()[f.ids[offsetColumn]], 99)
	expect(t, "bytes", file.ColumnSizes()[f.ids[offsetColumn]], 9)
}

func TestLostAnswerDoesNotCommitTwice(t *testing.T) {
	// A store that retries a swap reports its own first try as a conflict.
	for _, reported := range []error{errBroken, objstore.ErrConflict} {
		f := newFixture(t)
		f.append(f.file(0, 0, 10))
		f.store.aroundSwap = func(swap func() error) error { return errors.Join(swap(), reported) }
		f.append(f.file(0, 10, 20))
		expect(t, "main", f.listed(table.MainBranch), "0-0-10 0-10-20")
		f.audit()
	}
}

func TestCommitThatLandsLateFindsItsFiles(t *testing.T) {
	f := newFixture(t)
	ctx, giveUp := context.WithCancel(t.Context())
	var late func() error
	key := pointersPrefix + f.table.Name
	f.store.aroundSwap = func(func() error) error {
		giveUp()
		old := f.load()
		for _, name := range f.keys(tablesPrefix) {
			if url := f.store.URL(tablesPrefix + name); strings.HasSuffix(url, ".json") && url != old.metadataURL {
				late = func() error {
					_, err := f.store.Swap(t.Context(), key, []byte(url), old.pointer)
					return err
				}
			}
		}
		return errBroken
	}
	file := f.file(0, 0, 10)
	expectError(t, f.Append(ctx, f.table, []DataFile{file}), "context canceled")
	check(t, late())
	f.append(file)
	expect(t, "main", f.listed(table.MainBranch), "0-0-10")
	f.audit()
}

func TestLoserOfARaceCommitsOnlyWhatIsLeft(t *testing.T) {
	f := newFixture(t)
	shared, own := f.file(0, 0, 10), f.file(1, 0, 10)
	f.store.aroundSwap = func(swap func() error) error {
		return errors.Join(f.broker(f.store.Store).Append(t.Context(), f.table, []DataFile{shared}), swap())
	}
	f.append(shared, own)
	expect(t, "main", f.listed(table.MainBranch), "0-0-10 1-0-10")
	f.audit()
}

func TestConcurrentBrokers(t *testing.T) {
	const brokers, commits = 4, 12
	f := newEmptyFixture(t)
	var creators, committers errgroup.Group
	for range brokers {
		creators.Go(func() error {
			_, err := f.broker(f.store.Store).Ensure(t.Context(), f.table, config.Daily)
			return err
		})
	}
	check(t, creators.Wait())
	f.ensure(config.Daily)

	var files [brokers][]DataFile
	for i := range int64(brokers * commits) {
		files[i%brokers] = append(files[i%brokers], f.file(int32(i%brokers), i*10, i*10+10))
	}
	for i := range brokers {
		broker := f.broker(f.store.Store)
		committers.Go(func() error {
			for j := range commits {
				// Each file is offered by two brokers.
				if err := broker.Append(t.Context(), f.table, []DataFile{files[i][j], files[(i+1)%brokers][j]}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(t, committers.Wait())
	expect(t, "main", f.listed(table.MainBranch), f.stored())
	expect(t, "pin", f.listed(pinTag), f.stored())
	expect(t, "files", len(f.keys("iceberg/")), brokers*commits)
}
