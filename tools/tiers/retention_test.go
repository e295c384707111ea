package tiers

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

const followRetention = "penstock.iceberg.follow.retention=true"

func TestLocalRetentionByTimeCountsFromArrival(t *testing.T) {
	t.Parallel()
	const age = 3 * time.Second
	b := start(t, Options{Store: new(servers.SharedDir(t)), LocalRetention: fmt.Sprint("time_minutes: ", age.Minutes())})
	topic, began := create(t, b, 1, config.Flat), time.Now()
	topic.Produce(10) // their own times are older
	topic.Must(topic.Flush())
	topic.Produce(10)
	topic.awaitOffsets(earliestLocal, []int64{10})
	// The time of arrival is rounded down to the second.
	topic.Must(require(time.Since(began) >= age-time.Second, "pruned after %v", time.Since(began)))
	topic.Must(count("segments", topic.Segments(), 1))
	topic.Verify()
}

func TestLocalRetentionBySizePrunesTheBrokersOldestFirst(t *testing.T) {
	t.Parallel()
	b := start(t, Options{Store: new(servers.SharedDir(t)), LocalRetention: "size_mb: 0.005"}) // four batches
	older, newer := create(t, b, 1, config.Flat), create(t, b, 1, config.Flat)
	for _, topic := range []*Topic{older, older, newer, newer, newer} {
		topic.fill(0, 1)
		topic.Must(topic.Flush())
	}
	older.awaitOffsets(earliestLocal, []int64{1})
	newer.Must(newer.checkOffsets(earliestLocal, []int64{0}))

	newer.fill(0, 10) // over the limit, but the only copy
	older.AwaitPruned()
	newer.awaitOffsets(earliestLocal, []int64{3})
	older.Verify()
	newer.Verify()
}

// threeArchives returns a topic with offsets 0 to 6 in the store, two in each archive, and one more on the disk.
func threeArchives(t *testing.T, b *Broker, kind config.ArchiveKind, settings ...string) *Topic {
	t.Helper()
	topic := create(t, b, 1, kind, settings...)
	for _, age := range []time.Duration{3 * time.Hour, time.Hour, 0} {
		records := topic.invent(2)
		for _, r := range records {
			r.Value, r.Timestamp = topic.noise(), time.Now().Add(-age)
		}
		topic.produce(records)
		topic.archive()
	}
	topic.fill(0, 1)
	return topic
}

// expectStart waits for the topic to start at an offset, and for its files to follow unless they are a table's.
func (t *Topic) expectStart(kind config.ArchiveKind, start int64, files int) {
	t.tb.Helper()
	t.awaitOffsets(earliest, []int64{start})
	_, _, _, err := t.fetch(0, start-1, readUncommitted)
	t.Must(require(errors.Is(err, kerr.OffsetOutOfRange), "a fetch below the start got %v", err))
	t.verifyFrom([]int64{start})
	if start < t.ends[0] {
		t.Must(t.checkOffsets(0, []int64{start}))
	}
	if kind != config.Iceberg {
		t.awaitCount("archives", t.archives, files)
	}
}

func TestRetentionAndDeleteRecordsReachTheStore(t *testing.T) {
	withEachArchive(t, func(t *testing.T, b *Broker, kind config.ArchiveKind) {
		topic := threeArchives(t, b, kind)
		topic.deleteRecords(1)
		topic.expectStart(kind, 1, 3)
		topic.Must(topic.Alter(fmt.Sprint("retention.ms=", (2 * time.Hour).Milliseconds())))
		topic.expectStart(kind, 2, 2)
		topic.Must(topic.Alter("retention.bytes=2500"))
		topic.expectStart(kind, 4, 1)
		topic.deleteRecords(7)
		topic.expectStart(kind, 7, 0)
		if kind == config.Iceberg {
			topic.Must(topic.Flush())
			topic.Await(func() error { return require(topic.Status().StoredBytes == 0, "consumers still have files") })
			topic.Must(topic.checkTable(topic.Committed()))
		}
		topic.fill(0, 1)
		topic.archive()
		topic.expectStart(kind, 7, 1)
	})
}

func TestATableMayFollowRetention(t *testing.T) {
	inBothModes(t, func(t *testing.T, b *Broker) {
		topic := threeArchives(t, b, config.Iceberg)
		all := topic.Committed()
		topic.deleteRecords(2)
		topic.Must(topic.Flush())
		topic.Must(topic.checkTable(all))

		topic.Must(topic.Alter(followRetention)) // also for what was deleted before
		topic.Await(func() error { return topic.checkTable(all[2:]) })
		topic.deleteRecords(5) // only whole files go
		topic.Await(func() error { return topic.checkTable(all[4:]) })
		topic.verifyFrom([]int64{5})
		topic.Must(topic.Alter("retention.ms=1"))
		topic.Await(func() error { return topic.checkTable(nil) })
	})
}

func TestRetentionWaitsForTheTable(t *testing.T) {
	inBothModes(t, func(t *testing.T, b *Broker) {
		topic := create(t, b, 2, config.Iceberg, "retention.ms=1", "bufstream.archive.min.bytes=1000000")
		for range 3 {
			topic.Produce(10)
		}
		topic.awaitOffsets(earliest, topic.ends)
		topic.Must(topic.checkTable(topic.Committed()))
	})
}

func TestDeletedRecordsStillReachTheTableAfterARestart(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]*servers.ObjectStore{"local": nil, "shared_fs": new(servers.SharedDir(t))} {
		parallel(t, name, func(t *testing.T) {
			b := start(t, Options{Store: store})
			topic := create(t, b, 2, config.Iceberg)
			topic.Produce(10)
			topic.Transactor("only").Produce(5).Abort()
			topic.Produce(10)
			starts := topic.deleteRecords(topic.ends[0])
			awaitChecks(t, b)
			topic.Must(b.Kill())
			topic.Must(b.Restart(t.Context()))
			awaitChecks(t, b)
			topic.Produce(10)
			topic.archive()
			topic.Must(topic.checkTable(topic.Committed()))
			topic.verifyFrom(starts)
		})
	}
}

func TestDeletedRecordsDoNotReachParquet(t *testing.T) {
	inBothModes(t, func(t *testing.T, b *Broker) {
		topic := create(t, b, 2, config.Parquet)
		topic.Produce(10)
		topic.Produce(10)
		starts := topic.deleteRecords(13)
		topic.archive()
		topic.Must(Compare("the rows", topic.Rows(topic.ParquetFiles()), topic.committedFrom(starts)))
		topic.verifyFrom(starts)
	})
}

func TestDeletingATopicReachesTheStore(t *testing.T) {
	withEachArchive(t, func(t *testing.T, b *Broker, kind config.ArchiveKind) {
		topic := threeArchives(t, b, kind)
		topic.delete()
		topic.awaitCount("objects", func() []string { return append(topic.keys("log/"), topic.keys("parquet/")...) }, 0)
		if kind != config.Iceberg {
			return
		}
		topic.Must(topic.checkTable(topic.Committed()[:6]))

		topic = threeArchives(t, b, kind, followRetention)
		topic.delete()
		topic.awaitCount("objects", func() []string { return append(topic.keys("log/"), topic.ParquetFiles()...) }, 0)
		topic.Must(topic.checkTable(nil))
	})
}

var compacting = []string{"bufstream.archive.kind=FLAT", "cleanup.policy=compact", "min.cleanable.dirty.ratio=0"}

// overwrite gives each key a new value. A key that starts with a minus gets a tombstone.
func (t *Topic) overwrite(keys ...string) {
	t.tb.Helper()
	var records []*kgo.Record
	for _, key := range keys {
		key, deleted := strings.CutPrefix(key, "-")
		if records = append(records, &kgo.Record{Key: []byte(key)}); !deleted {
			records[len(records)-1].Value = t.noise()
		}
	}
	t.produce(records)
}

// awaitCompacted waits until consumers get only some of partition 0's records, whichever tier serves them.
func (t *Topic) awaitCompacted(offsets ...int64) {
	t.tb.Helper()
	var want []string
	for _, s := range t.sent[0] {
		if slices.Contains(offsets, s.Offset) {
			want = append(want, describe(s.Record))
		}
	}
	t.Await(func() error { return Compare("compacted records", t.read([]int64{0}, readCommitted), want) })
	t.Must(t.checkOffsets(earliestLocal, []int64{0}))
	t.Must(t.Flush())
	t.awaitCount("Parquet files", func() []string { return t.keys("parquet/") }, 0)
	if t.broker.durable {
		t.Must(t.Alter("cleanup.policy=delete"))
		t.AwaitPruned()
	}
	t.Must(Compare("compacted records in the end", t.read([]int64{0}, readCommitted), want))
}

func TestCompactionReachesTheStore(t *testing.T) {
	t.Parallel()
	topic := create(t, shared, 1, config.Flat, compacting...)
	for _, keys := range [][]string{{"a", "b", "c"}, {"d", "b"}, {"-a", "c"}, {"b", "e"}} {
		topic.overwrite(keys...)
		topic.Must(topic.Flush())
	}
	topic.awaitCompacted(3, 5, 6, 7, 8)
	stored := topic.Status().StoredBytes
	topic.Must(require(stored > 4000 && stored < 5000, "four values take %d bytes in the store", stored))
	topic.Await(topic.CheckNoOrphan)
}

func TestCompactionThatIsTurnedOnLaterReachesPrunedHistory(t *testing.T) {
	withEachArchive(t, func(t *testing.T, b *Broker, kind config.ArchiveKind) {
		topic := create(t, b, 1, kind)
		topic.overwrite("a", "b", "c")
		topic.archive()
		topic.Transactor("only").Produce(2).Abort() // an archive with no rows
		topic.archive()
		topic.overwrite("d", "b")
		topic.archive()
		before := topic.Committed()
		topic.overwrite("-a", "e")
		topic.Must(topic.Alter(compacting...))
		topic.Must(topic.Flush())
		topic.awaitCompacted(2, 6, 7, 8, 9)
		if kind == config.Iceberg {
			topic.Must(topic.checkTable(before))
		}
	})
}

// The Parquet file ends at the open transaction, inside a segment that is kept and has the aborted records too.
func TestAbortedRecordsStayHiddenWhenTheirSegmentIsBroughtBack(t *testing.T) {
	t.Parallel()
	topic := create(t, shared, 1, config.Parquet)
	producer := topic.Transactor("only")
	producer.Produce(3).Abort()
	topic.Produce(3)
	producer.Produce(3)
	topic.archive()
	topic.Produce(3)
	topic.archive() // pruning again lets the partition forget what it can
	topic.Must(topic.Alter("bufstream.archive.kind=FLAT", "cleanup.policy=compact", "min.compaction.lag.ms=86400000"))
	topic.awaitOffsets(earliestLocal, []int64{0})
	producer.Commit()
	topic.Verify()
}
