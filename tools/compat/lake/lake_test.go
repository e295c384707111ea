package lake

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/archive/objstore/s3"
	"github.com/penstock-io/penstock/tools/servers"
)

// lake is a store, a catalog and an engine. Its methods fail the test on an error.
type lake struct {
	t          *testing.T
	minio      servers.ObjectStore
	store      objstore.Store
	catalogURL string
	engine     servers.Classpath
}

// TestLake has subtests because the servers take seconds to start.
// newLake has no catalog yet.
func newLake(t *testing.T) *lake {
	t.Helper()
	l := &lake{t: t, minio: servers.MinIO(t)}
	library, err := servers.IcebergClasspath(t.Context())
	servers.Need(t, err, "Iceberg's Java client is installed from Maven Central: put a JDK (17 or later) and mvn on the PATH")
	l.store, err = s3.Open(l.minio.Durable)
	check(t, err)
	l.engine, err = library.Compile(t.Context(), t.TempDir(), "testdata/Engine.java")
	check(t, err)
	return l
}

func TestLake(t *testing.T) {
	shared := *newLake(t)
	shared.catalogURL = servers.RESTCatalog(t, shared.minio)

	for _, test := range []struct {
		name string
		run  func(*lake)
	}{
		{"ConsumersOutliveMaintenance", consumersOutliveMaintenance},
		{"LostAnswers", lostAnswers},
		{"ConcurrentBrokers", concurrentBrokers},
		{"BoundedMetadata", boundedMetadata},
		{"RetentionAfterMaintenance", retentionAfterMaintenance},
		{"CatalogThatNeedsALocation", catalogThatNeedsALocation},
		{"RivalClaims", rivalClaims},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := shared
			l.t = t
			test.run(&l)
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// java returns the lines that the engine prints for commands on a table.
func (l *lake) java(table string, commands ...string) []string {
	l.t.Helper()
	args := slices.Concat([]string{table, "uri=" + l.catalogURL}, l.minio.IcebergProperties(), commands)
	cmd := l.engine.Command(l.t.Context(), "Engine", args...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, append(cmd.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	if err := servers.Run(cmd); err != nil {
		l.t.Fatalf("%v on %s: %v\n%s", commands, table, err, &stderr)
	}
	return strings.Fields(stdout.String())
}

// urls lists the objects below a URL that ends in a slash.
func (l *lake) urls(prefix string) (urls []string) {
	l.t.Helper()
	store, key, err := l.store.Resolve(prefix + "x")
	check(l.t, err)
	for key, err := range store.List(l.t.Context(), strings.TrimSuffix(key, "x")) {
		check(l.t, err)
		urls = append(urls, store.URL(key))
	}
	return urls
}

func value(partition int32, offset int64) []byte {
	return fmt.Appendf(nil, "v%d.%d", partition, offset)
}

func row(partition int32, offset int64, value []byte) string {
	return fmt.Sprintf("%d/%d=%s", partition, offset, value)
}

// rows is what the engine prints for the offsets [from, to) of the first partitions.
func rows(partitions int32, from, to int64) (all []string) {
	for partition := range partitions {
		for offset := from; offset < to; offset++ {
			all = append(all, row(partition, offset, value(partition, offset)))
		}
	}
	return all
}

// expect compares regardless of order.
func (l *lake) expect(what string, got, want []string) {
	l.t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		l.t.Fatalf("%s:\n got %d: %v\nwant %d: %v", what, len(got), got, len(want), want)
	}
}
