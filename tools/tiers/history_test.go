package tiers

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

// What else ListOffsets takes in place of a time.
const (
	maxTimestamp     = -3
	latestStored     = -5
	earliestUnstored = -6
)

// afterMarkers is a skew that keeps a search for a record's time from finding a marker.
const afterMarkers = 30 * time.Minute

func TestConsumersGetWhatWasProduced(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) servers.ObjectStore{
		"local": nil, "directory": servers.SharedDir, "s3": servers.MinIO, "gcs": servers.FakeGCS, "azblob": servers.Azurite,
	} {
		parallel(t, name, func(t *testing.T) {
			var opts Options
			if open != nil {
				opts.Store = new(open(t))
			}
			b := start(t, opts)
			var histories []history
			for _, kind := range kinds {
				histories = append(histories, history{Topic: create(t, b, 2, kind), kind: kind, stored: open != nil || kind != config.Flat})
			}
			for i := range histories {
				histories[i].write()
				histories[i].check()
			}
			histories[0].Must(b.Restart(t.Context()))
			for _, h := range histories {
				h.check()
				h.conclude()
			}
		})
	}
}

// history is a topic with records in every tier, and transactions across their boundaries.
type history struct {
	*Topic
	kind   config.ArchiveKind
	stored bool // else local segments are its archives

	storedEnds  []int64
	left, right *Transactor
}

// write leaves an archive, a segment in which a transaction is open, and an active segment.
func (h *history) write() {
	h.skew = afterMarkers
	h.left, h.right = h.Transactor("left"), h.Transactor("right")
	for range codecs {
		h.Produce(30)
	}
	h.left.Produce(5)
	h.right.Produce(5).Commit()
	h.left.Produce(5).Abort()
	h.left.Produce(5).Commit()
	h.right.Produce(5).Abort()
	h.Must(h.Flush())
	h.storedEnds = slices.Clone(h.ends)

	h.Produce(10)
	h.right.Produce(5).Abort()
	h.right.Produce(5)
	h.left.Produce(5)
	h.Produce(10)
	h.Must(h.Flush())
	if h.broker.durable {
		h.storedEnds = slices.Clone(h.ends)
	}
	h.left.Abort()
	h.left.Produce(5).Commit()
	h.Produce(10)
}

func (h *history) check() {
	if h.stored {
		h.awaitOffsets(earliestLocal, h.storedEnds)
	}
	h.Verify()
	h.verifyFrom([]int64{45, 163}) // inside a batch, and inside a transaction
	h.checkConsumer()
	h.checkTimes()
	h.Must(h.checkOffsets(earliest, []int64{0, 0}))
	h.Must(h.checkOffsets(latest, h.ends))
	if h.kind != config.Flat {
		h.Must(Compare("the rows of the Parquet files", h.Rows(h.ParquetFiles()), h.Committed()))
	}
	if h.kind == config.Iceberg {
		h.Must(h.checkTable(h.Committed()))
	}
}

// conclude commits the open transaction, and sends everything to the store.
func (h *history) conclude() {
	h.right.Commit()
	h.right.Produce(5).Abort()
	h.Must(h.Flush())
	h.AwaitArchived()
	if !h.stored {
		h.check()
		h.Must(h.checkOffsets(earliestLocal, []int64{0, 0}))
		h.Must(h.checkOffsets(latestStored, []int64{-1, -1}))
		h.Must(h.checkOffsets(earliestUnstored, []int64{-1, -1}))
		return
	}
	h.storedEnds = h.ends
	h.check()
	h.Must(h.checkOffsets(latestStored, []int64{h.ends[0] - 1, h.ends[1] - 1}))
	h.Must(h.checkOffsets(earliestUnstored, h.ends))
	if h.kind != config.Flat { // history is stored once, and without what was aborted
		h.awaitCount("segments", h.Segments, 0)
		h.Must(Compare("read_uncommitted", h.read([]int64{0, 0}, readUncommitted), h.Committed()))
	}
}

// checkConsumer reads as an application does.
func (t *Topic) checkConsumer() {
	t.tb.Helper()
	consumer, err := t.broker.newClient(kgo.ConsumeTopics(t.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(pollInterval))
	t.Must(err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(t.tb.Context(), Patience)
	defer cancel()
	var got []string
	want := t.Committed()
	for len(got) < len(want) {
		fetches := consumer.PollFetches(ctx)
		t.Must(fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { got = append(got, describe(r)) })
	}
	slices.SortStableFunc(got, func(a, b string) int { return strings.Compare(a[:2], b[:2]) }) // by partition
	t.Must(Compare("a consumer's records", got, want))
}

// checkTimes looks for each time that is greater than all before it, among the records that a consumer can get.
func (t *Topic) checkTimes() {
	t.tb.Helper()
	served := t.read(make([]int64, len(t.sent)), readUncommitted)
	for partition, all := range t.sent {
		expect := func(query, want int64) {
			got := t.list(query)[partition]
			t.Must(require(got == want, "ListOffsets %d gives offset %d in partition %d, want %d", query, got, partition, want))
		}
		greatestMs, greatestAt := int64(0), int64(-1)
		for _, s := range all {
			if ms := s.Timestamp.UnixMilli(); ms > greatestMs && slices.Contains(served, describe(s.Record)) {
				expect(greatestMs+1, s.Offset)
				expect(ms, s.Offset)
				greatestMs, greatestAt = ms, s.Offset
			}
		}
		expect(greatestMs+1, -1)
		expect(maxTimestamp, greatestAt)
	}
}

func TestTimesAreFoundOnBothSidesOfEachBoundary(t *testing.T) {
	withEachArchive(t, func(t *testing.T, b *Broker, kind config.ArchiveKind) {
		topic := create(t, b, 1, kind)
		var ms int64
		for round := range 3 {
			records := topic.invent(5)
			for _, r := range records {
				ms += 10
				r.Timestamp = time.Now().Add(time.Duration(ms) * time.Millisecond)
			}
			if topic.produce(records); round < 2 {
				topic.archive()
			}
			topic.checkTimes()
		}
	})
}

func TestATopicWhoseKindChangesReadsAcrossAllItsArchives(t *testing.T) {
	inBothModes(t, func(t *testing.T, b *Broker) {
		topic := create(t, b, 2, config.Flat)
		topic.skew = afterMarkers
		producer := topic.Transactor("only")
		for _, kind := range []config.ArchiveKind{config.Flat, config.Parquet, config.Flat, config.Iceberg, config.Parquet} {
			topic.Must(topic.Alter(Kind(kind, topic.Name)...))
			before, files := slices.Clone(topic.ends), topic.ParquetFiles()
			producer.Produce(3).Abort()
			producer.Produce(3).Commit()
			topic.Produce(10)
			topic.Must(topic.Flush())
			added := slices.DeleteFunc(topic.ParquetFiles(), func(key string) bool { return slices.Contains(files, key) })
			switch {
			case kind == config.Flat:
				topic.Must(count("new Parquet files", added, 0))
			case b == shared:
				topic.Must(Compare("the new rows", topic.Rows(added), topic.committedFrom(before)))
			default: // what was FLAT is in no store yet
				topic.Must(Compare("the rows", topic.Rows(topic.ParquetFiles()), topic.Committed()))
			}
			topic.Verify()
		}
		topic.AwaitPruned()
		topic.Verify()
		topic.checkConsumer()
		topic.checkTimes()
	})
}

// Consumers hear of the abort from the segment, and never meet its marker, which Parquet leaves out.
func TestATransactionMayBeginInASegmentAndEndInParquet(t *testing.T) {
	t.Parallel()
	topic := create(t, shared, 1, config.Flat)
	producer := topic.Transactor("only").Produce(5)
	topic.archive()
	topic.Must(topic.Alter(Kind(config.Parquet, topic.Name)...))
	producer.Produce(5).Abort()
	producer.Produce(5).Commit()
	topic.archive()
	producer.Produce(5).Commit()
	topic.Verify()
	topic.archive()
	topic.Verify()
	topic.checkConsumer()
}

func TestAnArchiveOfOnlyAbortedRecordsHasNoFile(t *testing.T) {
	t.Parallel()
	topic := create(t, shared, 1, config.Iceberg)
	topic.Transactor("only").Produce(5).Abort()
	topic.Must(topic.Flush())
	topic.Must(count("Parquet files", topic.ParquetFiles(), 0))
	topic.Produce(5)
	topic.archive()
	topic.Verify()
	topic.Must(topic.checkTable(topic.Committed()))
}

func TestStatusSaysWhereHistoryGoes(t *testing.T) {
	withEachArchive(t, func(t *testing.T, b *Broker, kind config.ArchiveKind) {
		topic := create(t, b, 2, kind)
		topic.Produce(10)
		s := topic.Status()
		topic.Must(require(s.Kind == kind && s.LagOffsets == 20 && s.LagBytes > 0 && s.LagBytes == s.LocalBytes && s.StoredBytes == 0, "%+v", s))
		topic.archive()
		for _, key := range topic.archives() {
			topic.Must(require(strings.HasPrefix(b.Store.URL(key), s.Path), "%s is not below %s", key, s.Path))
		}
		s = topic.Status()
		topic.Must(require(s.LagOffsets == 0 && s.LagBytes == 0 && s.LocalBytes == 0 && s.StoredBytes > 0, "%+v", s))
		topic.Await(topic.CheckNoOrphan)
	})
}
