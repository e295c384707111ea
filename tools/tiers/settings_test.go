package tiers

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

// noise returns 1000 bytes that no codec shrinks.
func (t *Topic) noise() []byte {
	value := make([]byte, 1000)
	for i := range value {
		value[i] = byte(t.random.Uint32())
	}
	return value
}

// fill sends batches of one record, and about 1070 bytes, to a partition.
func (t *Topic) fill(partition int32, batches int) {
	t.tb.Helper()
	for range batches {
		t.produce([]*kgo.Record{{Partition: partition, Value: t.noise()}})
	}
}

func (t *Topic) awaitLag(offsets int64) {
	t.tb.Helper()
	t.Await(func() error {
		s := t.Status()
		return require(s.LagOffsets == offsets, "want a lag of %d offsets: %+v", offsets, s)
	})
}

// archives returns the files of the topic's kind.
func (t *Topic) archives() []string {
	t.tb.Helper()
	if t.transcoded {
		return t.ParquetFiles()
	}
	return t.Segments()
}

func TestAnArchiveEndsWhenItIsIdleOrOld(t *testing.T) {
	withEachArchive(t, func(t *testing.T, b *Broker, kind config.ArchiveKind) {
		topic := create(t, b, 1, kind)
		topic.Produce(10)
		awaitChecks(t, b)
		topic.Must(count("archives", topic.archives(), 0))

		topic.Must(topic.Alter("bufstream.archive.idle.max.ms=100"))
		topic.AwaitArchived()
		topic.Produce(10) // starts the next
		topic.AwaitArchived()
		topic.Must(count("archives", topic.archives(), 2))

		topic.Must(topic.Alter("bufstream.archive.idle.max.ms=3600000", "bufstream.archive.complete.delay.max.ms=100"))
		topic.Await(func() error {
			topic.Produce(1)
			return require(len(topic.archives()) > 2, "no archive ends while records keep coming")
		})
		topic.AwaitPruned()
		topic.Verify()
	})
}

func TestAnArchiveEndsAtMaxBytes(t *testing.T) {
	withEachArchive(t, func(t *testing.T, b *Broker, kind config.ArchiveKind) {
		topic := create(t, b, 1, kind, "bufstream.archive.max.bytes=3500")
		topic.fill(0, 10)
		topic.awaitLag(1)
		topic.Must(count("archives of three batches", topic.archives(), 3))
		topic.Verify()
	})
}

func TestAnArchiveTakesAsManySegmentsAsFit(t *testing.T) {
	t.Parallel()
	topic := create(t, start(t, Options{Store: new(servers.SharedDir(t)), More: "storage.wal.rotation.max_bytes: 1500"}), 1,
		config.Parquet, "bufstream.archive.max.bytes=4500")
	topic.fill(0, 4)
	topic.awaitOffsets(earliestLocal, []int64{3}) // so the archive is made from their copies
	topic.Must(count("archives", topic.ParquetFiles(), 0))
	topic.fill(0, 6)
	topic.awaitLag(2)
	files := topic.ParquetFiles()
	topic.Must(count("archives", files, 2))
	topic.Must(Compare("the first archive", topic.Rows(files[:1]), topic.Committed()[:4]))
	topic.Verify()
}

func TestAnArchiveStartsAtMinBytes(t *testing.T) {
	withEachArchive(t, func(t *testing.T, b *Broker, kind config.ArchiveKind) {
		topic := create(t, b, 1, kind, "bufstream.archive.min.bytes=2500", "bufstream.archive.idle.max.ms=1")
		topic.fill(0, 2)
		awaitChecks(t, b)
		topic.Must(count("archives", topic.archives(), 0))
		topic.fill(0, 1)
		topic.AwaitArchived()
		topic.Must(count("archives", topic.archives(), 1))
	})
}

func TestMinBytesOfMinusOneStopsArchives(t *testing.T) {
	withEachArchive(t, func(t *testing.T, b *Broker, kind config.ArchiveKind) {
		topic := create(t, b, 1, kind, "bufstream.archive.min.bytes=-1", "bufstream.archive.idle.max.ms=1", "bufstream.archive.max.bytes=1500")
		topic.fill(0, 3)
		topic.Must(mentions(topic.Flush(), "409"))
		awaitChecks(t, b)
		topic.Must(count("objects", append(topic.Segments(), topic.ParquetFiles()...), 0))
		topic.Must(topic.Alter("bufstream.archive.min.bytes=0"))
		topic.AwaitArchived()
		topic.AwaitPruned()
		topic.Verify()
	})
}

func TestIntakeBecomesAnArchiveWhenTheKindChangesToFlat(t *testing.T) {
	t.Parallel()
	topic := create(t, shared, 1, config.Parquet)
	producer := topic.Transactor("only").Produce(5)
	topic.archive() // exports, but can archive nothing
	topic.awaitLag(5)
	topic.Must(topic.Alter(Kind(config.Flat, topic.Name)...))
	topic.AwaitArchived()
	producer.Commit()
	topic.Verify()
}

func TestGranularityNamesTheDirectories(t *testing.T) {
	t.Parallel()
	for _, kind := range kinds[1:] {
		parallel(t, string(kind), func(t *testing.T) {
			topic := create(t, shared, 1, kind)
			for _, step := range []struct {
				granularity string
				levels      int
			}{{"", 3}, {"HOURLY", 4}, {"MONTHLY", 2}, {"DAILY", 3}} {
				if step.granularity != "" {
					topic.Must(topic.Alter("bufstream.archive.parquet.granularity=" + step.granularity))
				}
				directory := func() string {
					now := time.Now().UTC()
					all := strings.Fields(fmt.Sprintf("year=%d month=%d day=%d hour=%d", now.Year(), now.Month(), now.Day(), now.Hour()))
					return strings.Join(all[:step.levels], "/")
				}
				before, baseOffset := directory(), topic.ends[0]
				topic.Produce(5)
				name := regexp.MustCompile(fmt.Sprintf(`/%s/(%s|%s)/0-%020d-%020d\.parquet$`, topic.ID, before, directory(), baseOffset, topic.ends[0]))
				topic.archive()
				topic.Must(require(slices.ContainsFunc(topic.ParquetFiles(), name.MatchString), "no %s in %q", name, topic.ParquetFiles()))
			}
			topic.Verify()
			if kind == config.Iceberg {
				topic.Must(topic.checkTable(topic.Committed()))
			}
		})
	}
}

func (t *Topic) checkCommits(want int) error {
	t.tb.Helper()
	table, commits := t.table(), 0
	for snapshot := table.CurrentSnapshot(); snapshot != nil; snapshot = table.SnapshotByID(*snapshot.ParentSnapshotID) {
		if commits++; snapshot.ParentSnapshotID == nil {
			break
		}
	}
	return require(commits == want, "the table has had %d commits, want %d", commits, want)
}

func TestAFlushIsOneCommit(t *testing.T) {
	inBothModes(t, func(t *testing.T, b *Broker) {
		topic := create(t, b, 12, config.Iceberg)
		for flushes := 1; flushes <= 2; flushes++ {
			topic.Produce(3)
			topic.Must(topic.Flush())
			topic.Must(topic.Flush()) // with nothing to do
			topic.Must(topic.checkCommits(flushes))
			topic.Must(topic.checkTable(topic.Committed()))
		}
	})
}

// Partition 0 falls idle while partition 1 keeps getting records.
func TestFetchSyncArchivesPartitionsInStep(t *testing.T) {
	inBothModes(t, func(t *testing.T, b *Broker) {
		for _, inStep := range []bool{true, false} {
			parallel(t, fmt.Sprint(inStep), func(t *testing.T) {
				const idle = 3 * time.Second
				topic := create(t, b, 2, config.Iceberg,
					fmt.Sprint("bufstream.archive.fetch.sync=", inStep), fmt.Sprint("bufstream.archive.idle.max.ms=", idle.Milliseconds()))
				topic.Produce(1)
				last, longestPause := time.Now(), time.Duration(0)
				topic.Await(func() error {
					before := last
					last = time.Now()
					topic.fill(1, 1)
					longestPause = max(longestPause, time.Since(before))
					return require(topic.list(earliestLocal)[0] == 1 && len(topic.keys("iceberg/")) > 0 && len(topic.TableFiles()) > 0, "partition 0 is not archived")
				})
				switch files := topic.TableFiles(); {
				case longestPause >= idle: // this machine is so busy that partition 1 fell idle too
				case inStep:
					topic.Must(count("files", files, 2))
					topic.Must(topic.checkCommits(1))
				default:
					topic.Must(count("files", files, 1))
				}
			})
		}
	})
}

func TestATableBelongsToOneTopicID(t *testing.T) {
	t.Parallel()
	owner, other := create(t, shared, 1, config.Iceberg), create(t, shared, 1, config.Flat)
	sameTable := Kind(config.Iceberg, owner.Name)
	other.Must(mentions(other.Alter(sameTable...), "belongs to topic "+owner.Name))
	owner.Produce(5)
	owner.archive()
	owner.delete()

	other.Must(mentions(other.Alter(sameTable...), "taken"))
	answer, err := shared.Admin.CreateTopic(t.Context(), 1, 1, byName(sameTable), owner.Name)
	other.Must(errors.Join(require(errors.Is(err, kerr.InvalidConfig), "got %v", err), mentions(errors.New(answer.ErrMessage), "taken")))

	again := shared.Create(t, owner.Name, 1, config.Iceberg, "bufstream.archive.iceberg.table=lake.second_"+owner.Name)
	again.Produce(3)
	again.archive()
	again.Verify()
	owner.Must(owner.checkTable(owner.Committed()))
}
