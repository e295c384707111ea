package broker_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/wire"
	"github.com/penstock-io/penstock/wal/vfs"
)

func TestConnectionsBeyondALimitAreClosed(t *testing.T) {
	for name, limit := range map[string]func(*config.Config){
		"in all":      func(cfg *config.Config) { cfg.Limits.Connections = 2 },
		"per address": func(cfg *config.Config) { cfg.Limits.ConnectionsPerAddress = 2 },
	} {
		t.Run(name, func(t *testing.T) {
			addr := startWith(t, vfs.OS, limit).KafkaAddr()
			for range 2 {
				ask[kmsg.Response](t, connect(t, addr), allTopics)
			}
			mustBeHungUp(t, connect(t, addr))
		})
	}
}

func TestAFetchBeyondTheSessionsIsServedWithoutOne(t *testing.T) {
	addr := startWith(t, vfs.OS, func(cfg *config.Config) { cfg.Limits.FetchSessions = 1 }).KafkaAddr()
	first, second, opening, closing := connect(t, addr), connect(t, addr), fetch(0, 0, 0), fetch(0, 0, 0)
	opening.SessionEpoch = 0
	if closing.SessionID = ask[*kmsg.FetchResponse](t, first, opening).SessionID; closing.SessionID == 0 {
		t.Fatal("the first fetch got no session")
	}
	if resp := ask[*kmsg.FetchResponse](t, second, opening); resp.SessionID != 0 || resp.ErrorCode != 0 || len(resp.Topics) != 1 {
		t.Fatalf("the second fetch got %+v", resp)
	}
	ask[kmsg.Response](t, first, closing)
	if ask[*kmsg.FetchResponse](t, second, opening).SessionID == 0 {
		t.Error("a closed session was not given to the next client")
	}
}

const smallestBudget = 256 << 20

// limited is a broker with a topic of 4 partitions, whose log and limits a test can see and change.
type limited struct {
	t      *testing.T
	config config.Config
	broker *broker.Broker
	conn   *wire.Conn

	mu  sync.Mutex
	log bytes.Buffer
}

func startLimited(t *testing.T, limits config.Limits) *limited {
	t.Helper()
	l := &limited{t: t, config: config.Default()}
	l.config.DataDir, l.config.Shards.Count, l.config.Kafka.GroupInitialRebalanceDelayMs = t.TempDir(), 1, 0
	l.config.Kafka.ListenAddr, l.config.Admin.ListenAddr, l.config.HTTPAddr = "127.0.0.1:0", "127.0.0.1:0", ""
	l.restart(limits)
	t.Cleanup(func() { must(t, l.broker.Close()) })
	l.want(l.create(topic, 4, false), nil)
	return l
}

func (l *limited) restart(limits config.Limits) {
	if l.broker != nil {
		must(l.t, l.broker.Close())
	}
	limits.RequestBytes = l.config.Limits.RequestBytes
	l.config.Limits = limits
	b, err := broker.Start(l.config, broker.Options{FS: vfs.OS, Logger: slog.New(slog.NewTextHandler(l, nil))})
	must(l.t, err)
	l.broker, l.conn = b, connect(l.t, b.KafkaAddr())
}

func (l *limited) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(line)
}

func (l *limited) wantLogged(text string) {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !strings.Contains(l.log.String(), text) {
		l.t.Errorf("the log lacks %q:\n%s", text, &l.log)
	}
}

func (l *limited) want(code int16, want error) {
	l.t.Helper()
	if got := kerr.ErrorForCode(code); !errors.Is(got, want) {
		l.t.Fatalf("got %v, want %v", got, want)
	}
}

func (l *limited) create(name string, partitions int32, dryRun bool) int16 {
	return ask[*kmsg.CreateTopicsResponse](l.t, l.conn, &kmsg.CreateTopicsRequest{Version: 4, ValidateOnly: dryRun, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: partitions, ReplicationFactor: 1},
	}}).Topics[0].ErrorCode
}

// coordinated repeats a request until its coordinator has loaded. The kind is 0 for groups and 1 for transactions.
func (l *limited) coordinated(kind int8, request func() int16) int16 {
	for {
		ask[kmsg.Response](l.t, l.conn, &kmsg.FindCoordinatorRequest{Version: 2, CoordinatorKey: "any", CoordinatorType: kind})
		if code := request(); code < kerr.CoordinatorLoadInProgress.Code || code > kerr.NotCoordinator.Code {
			return code
		}
	}
}

func (l *limited) commit(group, metadata string) int16 {
	return l.coordinated(0, func() int16 {
		return ask[*kmsg.OffsetCommitResponse](l.t, l.conn, &kmsg.OffsetCommitRequest{Version: 7, Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1, Metadata: &metadata}}},
		}}).Topics[0].Partitions[0].ErrorCode
	})
}

func (l *limited) join(group string, metadataBytes int) int16 {
	return l.coordinated(0, func() int16 {
		return ask[*kmsg.JoinGroupResponse](l.t, l.conn, &kmsg.JoinGroupRequest{
			Version: 3, Group: group, SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 600_000, ProtocolType: "any",
			Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "any", Metadata: make([]byte, metadataBytes)}},
		}).ErrorCode
	})
}

func (l *limited) initID(id string) int16 {
	return l.coordinated(1, func() int16 {
		return ask[*kmsg.InitProducerIDResponse](l.t, l.conn, &kmsg.InitProducerIDRequest{Version: 1, TransactionalID: &id, TransactionTimeoutMillis: 60_000}).ErrorCode
	})
}

func (l *limited) send(partition int32, records []byte) kmsg.ProduceResponseTopicPartition {
	req := produce(1, 0, partition)
	req.Topics[0].Partitions[0].Records = records
	return ask[*kmsg.ProduceResponse](l.t, l.conn, req).Topics[0].Partitions[0]
}

// consume has a stock client join a group, read a record and commit. It returns the first error that the client shows.
func (l *limited) consume(group string) error {
	l.want(l.send(0, firstBatchOf(-1)).ErrorCode, nil)
	consumer, err := kgo.NewClient(kgo.SeedBrokers(l.broker.KafkaAddr()), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic),
		kgo.DisableAutoCommit(), kgo.FetchMaxWait(50*time.Millisecond))
	must(l.t, err)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(l.t.Context(), time.Minute)
	defer cancel()
	if err := consumer.PollFetches(ctx).Err(); err != nil {
		return err
	}
	return consumer.CommitUncommittedOffsets(ctx)
}

func firstBatchOf(producerID int64) []byte {
	return batch.Append(nil, batch.Producer{ID: producerID}, batch.None, []batch.Record{{TimestampMs: 4e11}})
}

func (l *limited) producers(partition int32) int {
	return len(ask[*kmsg.DescribeProducersResponse](l.t, l.conn, &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{
		{Topic: topic, Partitions: []int32{partition}},
	}}).Topics[0].Partitions[0].ActiveProducers)
}

func TestPartitionsStopAtTheLimitButCoordinatorsStart(t *testing.T) {
	l := startLimited(t, config.Limits{Partitions: 6})
	l.want(l.create("large", 3, true), kerr.PolicyViolation)
	l.want(l.create("large", 3, false), kerr.PolicyViolation)
	l.wantLogged("limit=limits.partitions")
	l.want(l.create("fits", 2, false), nil)
	grow := &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: 5}}}
	l.want(ask[*kmsg.CreatePartitionsResponse](t, l.conn, grow).Topics[0].ErrorCode, kerr.PolicyViolation)

	l.restart(config.Limits{Partitions: 1})
	l.want(l.send(3, firstBatchOf(-1)).ErrorCode, nil)
	l.want(l.commit("group", ""), nil)
}

func TestGroupsStopAtTheLimit(t *testing.T) {
	l := startLimited(t, config.Limits{Groups: 2})
	l.want(l.commit("first", ""), nil)
	l.want(l.commit("second", ""), nil)
	l.want(l.commit("third", ""), kerr.PolicyViolation)
	l.wantLogged("limit=limits.groups")
	if err := l.consume("third"); !errors.Is(err, kerr.PolicyViolation) {
		t.Errorf("a consumer of one group too many shows %v", err)
	}
	l.want(ask[*kmsg.DeleteGroupsResponse](t, l.conn, &kmsg.DeleteGroupsRequest{Groups: []string{"second"}}).Groups[0].ErrorCode, nil)
	l.want(l.commit("third", ""), nil)

	l.restart(config.Limits{Groups: 1})
	must(t, l.consume("first"))
	l.want(l.commit("third", ""), nil)
	l.want(l.commit("second", ""), kerr.PolicyViolation)
}

func TestAGroupGoesOnWhenOthersHaveTakenAllMemory(t *testing.T) {
	l := startLimited(t, config.Limits{MemoryBytes: smallestBudget})
	must(t, l.consume("modest"))
	groups, takenBytes := 0, 0
	for size := 256 << 10; size > 0; size /= 8 {
		for ; l.join(fmt.Sprint("greedy-", groups), size) == 0; groups++ {
			if takenBytes += size; takenBytes > smallestBudget/16 {
				t.Fatal("groups hold more than their share")
			}
		}
	}
	l.want(l.join("new", 100), kerr.PolicyViolation)
	l.want(l.join("modest", 64<<10), kerr.PolicyViolation)
	l.wantLogged("limit=limits.memory_bytes")
	must(t, l.consume("modest"))
}

func TestTransactionalIDsStopAtTheLimit(t *testing.T) {
	l := startLimited(t, config.Limits{TransactionalIDs: 2})
	l.want(l.initID("first"), nil)
	l.want(l.initID("second"), nil)
	l.want(l.initID("third"), kerr.PolicyViolation)
	l.wantLogged("limit=limits.transactional_ids")

	l.restart(config.Limits{TransactionalIDs: 1})
	l.want(l.initID("first"), nil)
	l.want(l.initID("second"), nil)
	l.want(l.initID("third"), kerr.PolicyViolation)
}

func TestAPartitionForgetsItsOldestProducers(t *testing.T) {
	l := startLimited(t, config.Limits{ProducersPerPartition: 8})
	for id := range int64(9) {
		l.want(l.send(0, firstBatchOf(id)).ErrorCode, nil)
	}
	l.wantLogged("limit=limits.producers_per_partition")
	if kept, forgotten := l.send(0, firstBatchOf(2)), l.send(0, firstBatchOf(1)); kept.BaseOffset != 2 || forgotten.BaseOffset != 9 {
		t.Errorf("repeats got the offsets %d and %d, want 2 and 9", kept.BaseOffset, forgotten.BaseOffset)
	}
}

func TestAFloodOfProducersCostsOtherPartitionsNone(t *testing.T) {
	const share, flooded = smallestBudget / 16 / 256, 3
	l := startLimited(t, config.Limits{MemoryBytes: smallestBudget})
	for id := range int64(100) {
		l.want(l.send(flooded, firstBatchOf(id)).ErrorCode, nil)
	}
	flood := produce(1, 0)
	for id := range int64(share + 1000) {
		flood.Topics[0].Partitions = append(flood.Topics[0].Partitions,
			kmsg.ProduceRequestTopicPartition{Partition: int32(id % flooded), Records: firstBatchOf(id)})
		if len(flood.Topics[0].Partitions) == flooded {
			flood.Acks = 0
			must(t, l.conn.WriteRaw(frame(flood)))
			flood = produce(1, 0)
		}
	}
	if total := l.producers(0) + l.producers(1) + l.producers(2); total > share || total < share/2 {
		t.Errorf("%d producers are remembered, with room for %d", total, share)
	}
	if quiet := l.producers(flooded); quiet != 100 {
		t.Errorf("the quiet partition remembers %d of its 100 producers", quiet)
	}
	l.wantLogged("limit=limits.memory_bytes")
}

func TestALowerDecompressionLimitLeavesStoredBatchesReadable(t *testing.T) {
	for _, codec := range []batch.Codec{batch.Gzip, batch.Snappy, batch.LZ4, batch.Zstd} {
		sized := func(valueBytes int) []byte {
			return batch.Append(nil, batch.NoProducer, codec, []batch.Record{{TimestampMs: 4e11}, {TimestampMs: 5e11, Value: make([]byte, valueBytes)}})
		}
		l := startLimited(t, config.Limits{})
		l.want(l.send(0, sized(2<<20)).ErrorCode, nil)

		l.restart(config.Limits{DecompressedBytes: 1 << 20})
		l.want(l.send(0, sized(2<<20)).ErrorCode, kerr.MessageTooLarge)
		l.wantLogged("limit=limits.decompressed_bytes")
		l.want(l.send(1, sized(1<<20-100)).ErrorCode, nil)
		found := ask[*kmsg.ListOffsetsResponse](t, l.conn, &kmsg.ListOffsetsRequest{Version: 1, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: 5e11}}},
		}}).Topics[0].Partitions[0]
		if found.ErrorCode != 0 || found.Offset != 1 {
			t.Errorf("%v: a search inside the stored batch gives %+v", codec, found)
		}
	}
}

func TestARequestLimitThatDoesNotFitIsLogged(t *testing.T) {
	l := startLimited(t, config.Limits{})
	l.config.Limits.RequestBytes = 50 << 20
	l.restart(config.Limits{MemoryBytes: smallestBudget})
	l.wantLogged(fmt.Sprint("request_bytes=", smallestBudget/4/5*2))
}
