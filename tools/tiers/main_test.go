package tiers

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

var kinds = []config.ArchiveKind{config.Flat, config.Parquet, config.Iceberg}

// The brokers of the tests that need none to themselves: one with a shared directory, and one in local mode.
var shared, local *Broker

func TestMain(m *testing.M) {
	if err := runWithBrokers(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithBrokers(m *testing.M) (err error) {
	// The tests mostly wait, so by default more run at once than a small machine has cores.
	if err := flag.Set("test.parallel", "16"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "tiers")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	store := servers.ObjectStore{Durable: config.Durable{Root: filepath.Join(dir, "store")}}
	if shared, err = Start(context.Background(), filepath.Join(dir, "shared"), Options{Store: &store}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shared.Close()) }()
	if local, err = Start(context.Background(), filepath.Join(dir, "local"), Options{}); err != nil {
		return err
	}
	m.Run()
	return local.Close()
}

func start(t *testing.T, opts Options) *Broker {
	t.Helper()
	b, err := Start(t.Context(), t.TempDir(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

var topicCount atomic.Int64

// create gives a topic a name that no other has, also when tests are repeated.
func create(t *testing.T, b *Broker, partitions int32, kind config.ArchiveKind, settings ...string) *Topic {
	t.Helper()
	topic := b.Create(t, fmt.Sprintf("topic%d", topicCount.Add(1)), partitions, kind, settings...)
	topic.random = rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(t.Name()))), 0))
	return topic
}

func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}

func inBothModes(t *testing.T, test func(*testing.T, *Broker)) {
	t.Parallel()
	parallel(t, "shared_fs", func(t *testing.T) { test(t, shared) })
	parallel(t, "local", func(t *testing.T) { test(t, local) })
}

// withEachArchive runs test for each mode and kind that puts something in the store.
func withEachArchive(t *testing.T, test func(*testing.T, *Broker, config.ArchiveKind)) {
	inBothModes(t, func(t *testing.T, b *Broker) {
		for _, kind := range kinds {
			if b != local || kind != config.Flat {
				parallel(t, string(kind), func(t *testing.T) { test(t, b, kind) })
			}
		}
	})
}

// archive moves all records so far to the store, and returns where the partitions end.
func (t *Topic) archive() []int64 {
	t.tb.Helper()
	t.Must(t.Flush())
	t.AwaitPruned()
	return slices.Clone(t.ends)
}

func (t *Topic) list(query int64) []int64 {
	t.tb.Helper()
	offsets, err := t.offsets(query)
	t.Must(err)
	return offsets
}

// deleteRecords deletes below the same offset in every partition, and returns the new starts.
func (t *Topic) deleteRecords(before int64) []int64 {
	t.tb.Helper()
	var offsets kadm.Offsets
	for partition := range int32(len(t.sent)) {
		offsets.AddOffset(t.Name, partition, before, -1)
	}
	answers, err := t.broker.Admin.DeleteRecords(t.tb.Context(), offsets)
	t.Must(errors.Join(err, answers.Error()))
	return slices.Repeat([]int64{before}, len(t.sent))
}

func (t *Topic) delete() {
	t.tb.Helper()
	_, err := t.broker.Admin.DeleteTopic(t.tb.Context(), t.Name)
	t.Must(err)
}

func (t *Topic) checkTable(want []string) error {
	t.tb.Helper()
	return Compare("the table's rows", t.Rows(t.TableFiles()), want)
}

func (t *Topic) awaitCount(what string, keys func() []string, want int) {
	t.tb.Helper()
	t.Await(func() error { return count(what, keys(), want) })
}

func count(what string, keys []string, want int) error {
	return require(len(keys) == want, "want %d %s, got %q", want, what, keys)
}

func require(ok bool, format string, values ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, values...)
}

// mentions requires an error with some text in it.
func mentions(err error, text string) error {
	if err == nil || !strings.Contains(err.Error(), text) {
		return errors.Join(fmt.Errorf("want an error that mentions %q", text), err)
	}
	return nil
}

func (t *Topic) awaitError(text string) {
	t.tb.Helper()
	t.Await(func() error { return mentions(errors.New(t.Status().Error), text) })
}

// awaitMetric waits for one of the broker's metrics to be within bounds.
func (t *Topic) awaitMetric(name string, least, most float64) {
	t.tb.Helper()
	sample := regexp.MustCompile(`(?m)^penstock_` + name + ` (\S+)$`)
	t.Await(func() error {
		page, err := t.broker.call(http.MethodGet, "/metrics")
		t.Must(err)
		match := sample.FindSubmatch(page)
		t.Must(require(match != nil, "there is no metric %s", name))
		value, err := strconv.ParseFloat(string(match[1]), 64)
		t.Must(err)
		return require(least <= value && value <= most, "%s is %v, want %v to %v", name, value, least, most)
	})
}

// awaitChecks returns once the broker has checked its archive limits and its retention, and pruned, from start to
// finish. That is how a test sees that they leave a topic alone.
func awaitChecks(t *testing.T, b *Broker) {
	t.Helper()
	witness := create(t, b, 2, config.Parquet, "bufstream.archive.idle.max.ms=1")
	witness.Produce(1)
	witness.AwaitPruned()
	witness.Must(witness.Alter("retention.ms=1"))
	witness.awaitOffsets(earliest, witness.ends)
}
