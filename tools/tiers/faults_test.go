package tiers

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/archive/objstore"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

const promptly = "bufstream.archive.idle.max.ms=1"

// outage is a broker that reaches its store through a proxy, and the way in which that is to fail.
type outage struct {
	*testing.T
	broker  *Broker
	proxy   *servers.Proxy
	failure servers.Outcome
}

func TestOutages(t *testing.T) {
	t.Parallel()
	minio := servers.MinIO(t)
	for name, test := range map[string]func(outage){
		"StoreFailsWhileRunning":     storeFailsWhileRunning,
		"StoreFailsAtStart":          storeFailsAtStart,
		"BuiltInCatalogFails":        builtInCatalogFails,
		"DeletionWaitsForTheStore":   deletionWaitsForTheStore,
		"DeletionFindsUncommitted":   deletionFindsUncommittedFiles,
		"OutsideCatalogNeverAnswers": outsideCatalogNeverAnswers,
	} {
		for how, failure := range map[string]servers.Outcome{"refusing": servers.Refuse, "hanging": servers.Hang} {
			parallel(t, name+"/"+how, func(t *testing.T) {
				store := minio
				store.Durable.Root += "/" + name + "/" + how
				route, proxy := store.Proxied(t)
				catalogs := fmt.Sprintf("iceberg.catalogs: [{name: outside, rest: {url: %q}}]", proxy.URL+"/catalog")
				test(outage{t, start(t, Options{Store: &store, Route: &route, More: catalogs}), proxy, failure})
			})
		}
	}
}

// fail makes the requests fail whose path has some text in it. The channel is closed when the first has come.
func (o outage) fail(text string) <-chan struct{} {
	met := make(chan struct{})
	meet := sync.OnceFunc(func() { close(met) })
	o.proxy.Intercept(func(r *http.Request, _ func() int) servers.Outcome {
		if !strings.Contains(r.URL.Path, text) {
			return servers.Deliver
		}
		meet()
		return o.failure
	})
	return met
}

func (o outage) await(met <-chan struct{}) {
	o.Helper()
	select {
	case <-met:
	case <-time.After(Patience):
		o.Fatalf("no such request came\n%s", o.broker.LogTail())
	}
}

// expectStorageError asks for an offset until the broker says that it cannot be had now, and accepts nothing else.
func (t *Topic) expectStorageError(offset int64) {
	t.tb.Helper()
	t.Await(func() error {
		records, _, _, err := t.fetch(0, offset, readCommitted)
		t.Must(require(len(records) == 0 && (err == nil || errors.Is(err, kerr.KafkaStorageError)), "got %d records and %v", len(records), err))
		return require(err != nil, "the fetch waits, and gets no error")
	})
	_, err := t.offsets(0)
	t.Must(require(errors.Is(err, kerr.KafkaStorageError), "a search by time got %v", err))
}

func (o outage) archivedTopics() (topics []*Topic) {
	for _, kind := range kinds {
		topic := create(o.T, o.broker, 1, kind, promptly)
		topic.Produce(10)
		topic.archive()
		topics = append(topics, topic)
	}
	return topics
}

// rideOut starts while the store fails, and ends when all has caught up.
func (o outage) rideOut(topics []*Topic) {
	for _, topic := range topics {
		topic.Produce(10)
		topic.Transactor("only").Produce(5).Abort()
		topic.Produce(10)
		topic.Await(func() error { return require(topic.Status().UnexportedBytes > 0, "nothing waits to be exported") })
	}
	for _, topic := range topics {
		topic.expectStorageError(0)
		topic.verifyFrom([]int64{10})
		topic.Must(topic.checkOffsets(earliest, []int64{0}))
		topic.Must(topic.checkOffsets(earliestLocal, []int64{10}))
	}
	first := topics[0]
	first.awaitMetric("archive_unexported_bytes", 1, math.MaxInt64)
	first.awaitMetric("archive_lag_bytes", 1, math.MaxInt64)
	if o.failure == servers.Refuse { // giving up on a request that hangs takes minutes
		first.awaitError("503")
		first.awaitMetric("archive_failing_topics", 1, math.MaxInt64)
		first.awaitMetric("archive_failures_total", 1, math.MaxInt64)
	}

	o.proxy.Intercept(nil)
	for _, topic := range topics {
		topic.AwaitArchived()
		topic.AwaitPruned()
		topic.Verify()
	}
	last := topics[len(topics)-1]
	last.Must(last.checkTable(last.Committed()))
	first.awaitMetric("archive_unexported_bytes", 0, 0)
	first.awaitMetric("archive_failing_topics", 0, 0)
}

func storeFailsWhileRunning(o outage) {
	topics := o.archivedTopics()
	o.fail("")
	o.rideOut(topics)
}

func storeFailsAtStart(o outage) {
	topics := o.archivedTopics()
	met := o.fail("")
	topics[0].Produce(1) // so that the broker stops in the middle of an export
	o.await(met)
	topics[0].Must(o.broker.Restart(o.Context()))
	o.rideOut(topics)
}

// Segments are still exported and pruned, but retention and DeleteRecords may not take what the table lacks.
func builtInCatalogFails(o outage) {
	topic := create(o.T, o.broker, 1, config.Iceberg, promptly)
	topic.Produce(10)
	topic.archive()
	met := o.fail("/tables/")
	topic.Produce(10)
	topic.Transactor("only").Produce(5).Abort()
	topic.Produce(10)
	o.await(met)
	topic.AwaitPruned()
	topic.Verify()
	topic.awaitLag(26)

	topic.Must(topic.Alter("retention.ms=1"))
	topic.awaitOffsets(earliest, []int64{10})
	awaitChecks(o.T, o.broker)
	topic.verifyFrom([]int64{10})
	topic.deleteRecords(topic.ends[0])
	awaitChecks(o.T, o.broker)

	o.proxy.Intercept(nil)
	topic.AwaitArchived()
	topic.Must(topic.checkTable(topic.Committed()))
	topic.awaitCount("segments", topic.Segments, 0)
}

// No archive is begun for a table that cannot be made, so the topic may be given another.
func outsideCatalogNeverAnswers(o outage) {
	o.fail("/catalog/")
	topic := create(o.T, o.broker, 1, config.Iceberg, promptly, "bufstream.archive.iceberg.catalog=outside")
	met := o.fail("/catalog/")
	topic.Produce(10)
	o.await(met)
	topic.AwaitPruned()
	topic.Verify()
	topic.awaitMetric("archive_lag_bytes", 1, math.MaxInt64)
	topic.Must(topic.Alter("bufstream.archive.iceberg.catalog=local"))
	o.failure = servers.Refuse
	o.fail("/catalog/")
	topic.AwaitArchived()
	topic.Must(topic.checkTable(topic.Committed()))
}

func deletionWaitsForTheStore(o outage) {
	topic := create(o.T, o.broker, 2, config.Parquet)
	topic.Produce(10)
	topic.archive()
	met := o.fail(topic.ID)
	topic.delete()
	o.await(met)
	topic.Must(o.broker.Stop())
	o.proxy.Intercept(nil)
	topic.Must(o.broker.Restart(o.Context()))
	topic.awaitCount("objects", func() []string { return append(topic.keys("log/"), topic.ParquetFiles()...) }, 0)
}

func deletionFindsUncommittedFiles(o outage) {
	topic := create(o.T, o.broker, 1, config.Iceberg, promptly, followRetention)
	met := o.fail(".avro")
	topic.Produce(10)
	o.await(met)
	topic.Must(count("Parquet files", topic.ParquetFiles(), 1))
	topic.delete()
	topic.Must(o.broker.Stop())
	o.proxy.Intercept(nil)
	topic.Must(o.broker.Restart(o.Context()))
	topic.awaitCount("objects", func() []string { return append(topic.keys("log/"), topic.ParquetFiles()...) }, 0)
}

func TestADamagedObjectIsReportedAndNotServed(t *testing.T) {
	t.Parallel()
	store := servers.SharedDir(t)
	b := start(t, Options{Store: &store})
	for _, kind := range kinds {
		topic := create(t, b, 1, kind)
		for range 4 {
			topic.Produce(10)
			topic.archive()
		}
		files := topic.archives()
		path := func(i int) string { return filepath.Join(store.Durable.Root, files[i]) }
		data, err := os.ReadFile(path(0))
		topic.Must(err)
		data[100] ^= 1
		topic.Must(errors.Join(os.WriteFile(path(0), data, 0o600), os.Truncate(path(1), 200), os.Remove(path(2))))
		for _, offset := range []int64{0, 10, 20} {
			topic.expectStorageError(offset)
		}
		topic.verifyFrom([]int64{30})
		topic.awaitMetric("cold_damaged_total", 2, math.MaxInt64)
		for _, key := range files[:3] {
			topic.Must(require(strings.Contains(b.LogTail(), key), "the log does not name %s", key))
		}
	}
}

func TestADamagedOrMissingManifestIsReportedAndNotReplaced(t *testing.T) {
	t.Parallel()
	b := start(t, Options{Store: new(servers.SharedDir(t))})
	topic := create(t, b, 1, config.Flat, promptly)
	topic.Produce(10)
	topic.archive()
	topic.Must(b.Stop())
	key, segments := "log/"+topic.ID+"/0/manifest", topic.Segments()
	good, version, err := b.Store.Get(t.Context(), key)
	topic.Must(err)
	_, err = b.Store.Swap(t.Context(), key, bytes.Replace(good, []byte(`"end":10`), []byte(`"end":11`), 1), version)
	topic.Must(errors.Join(err, b.Restart(t.Context())))

	expectReport := func(text string) {
		topic.Produce(10)
		topic.awaitError(text)
		topic.expectStorageError(0)
		topic.verifyFrom([]int64{10})
		topic.Must(topic.checkOffsets(earliestLocal, []int64{10}))
		topic.Must(Compare("segments", topic.Segments(), segments))
	}
	expectReport("checksum")
	topic.Must(b.Store.Delete(t.Context(), key))
	expectReport("the store does not have them")

	_, err = b.Store.Swap(t.Context(), key, good, objstore.Absent)
	topic.Must(err)
	topic.AwaitPruned()
	topic.Verify()
}

func TestAnotherClustersStoreStopsTheStart(t *testing.T) {
	t.Parallel()
	opts := Options{Store: new(servers.SharedDir(t))}
	start(t, opts)
	second, err := Start(t.Context(), t.TempDir(), opts)
	if err == nil {
		t.Fatal("a second cluster has started", second.Close())
	}
	if err := mentions(err, "belongs to cluster"); err != nil {
		t.Fatal(err)
	}

	older := start(t, Options{})
	err = os.WriteFile(filepath.Join(older.Dir, "penstock.yaml"), []byte(opts.yaml()), 0o600)
	if err := errors.Join(err, mentions(older.Restart(t.Context()), "it is stamped")); err != nil {
		t.Fatal(err)
	}
}

// The mount point remains, and a pool that starts now has never seen more there.
func TestNothingIsWrittenWhereAShareWasMounted(t *testing.T) {
	t.Parallel()
	store, away := servers.SharedDir(t), filepath.Join(t.TempDir(), "share")
	root := store.Durable.Root
	b := start(t, Options{Store: &store})
	topic := create(t, b, 1, config.Parquet)
	topic.Must(topic.Flush()) // the manifest is loaded
	topic.Must(errors.Join(os.Rename(root, away), os.Mkdir(root, 0o750)))
	topic.Produce(10)
	topic.Must(mentions(topic.Flush(), "503"))
	topic.Must(syscall.Rename(away, root)) // which needs root to be empty
	topic.archive()
	topic.Verify()
}

func TestAPoolThatIsStuckDoesNotHoldUpAShutdown(t *testing.T) {
	t.Parallel()
	b := start(t, Options{Store: new(servers.SharedDir(t))})
	topic := create(t, b, 1, config.Flat, promptly)
	topic.Produce(10)
	topic.archive()
	pid, err := b.PoolPID()
	topic.Must(err)
	topic.Must(syscall.Kill(pid, syscall.SIGSTOP))
	topic.Produce(10)
	topic.Await(func() error { return require(topic.Status().UnexportedBytes > 0, "nothing waits to be exported") })
	topic.Must(b.Restart(t.Context()))
	topic.AwaitPruned()
	topic.Verify()
}
