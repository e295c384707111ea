package load

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
)

var transactional = Shape{
	Activity: Transact, Partitions: 4, Producers: 1, InFlight: 1, BatchesPerRequest: 2, RecordsPerBatch: 2, ValueBytes: 100,
}

// runOnBroker makes two short runs against Penstock, and verifies them.
func runOnBroker(t *testing.T, shape Shape) (cluster *Cluster, topic *Topic, acknowledged int64) {
	t.Helper()
	cfg := config.Default()
	cfg.DataDir, cfg.Shards.Count = t.TempDir(), 1
	cfg.Kafka.ListenAddr, cfg.Admin.ListenAddr, cfg.HTTPAddr = "127.0.0.1:0", "127.0.0.1:0", ""
	b, err := broker.Start(cfg, broker.Options{Logger: slog.New(slog.DiscardHandler)})
	wantError(t, err, "")
	t.Cleanup(func() { wantError(t, b.Close(), "") })
	cluster, err = Connect(b.KafkaAddr())
	wantError(t, err, "")
	t.Cleanup(cluster.Close)
	topic, err = cluster.CreateTopic(t.Context(), "test", shape, nil)
	wantError(t, err, "")
	for range 2 {
		result, err := Run(t.Context(), topic, Plan{Window: time.Millisecond, MaxBytes: 1 << 30, Sleep: true, Watcher: new(windowCounter)})
		wantError(t, err, "")
		acknowledged += result.Acknowledged
	}
	wantError(t, cluster.Verify(t.Context(), topic), "")
	return cluster, topic, acknowledged
}

func TestReadBackNoticesALostCommit(t *testing.T) {
	cluster, topic, acknowledged := runOnBroker(t, Shape{Activity: Commit, Partitions: 2, Producers: 2})
	if sent := topic.commits[0] + topic.commits[1]; sent != acknowledged || sent < 4 {
		t.Fatalf("sent %d commits and counted %d", sent, acknowledged)
	}
	topic.commits[1]++
	wantError(t, cluster.Verify(t.Context(), topic), "group test-1 committed offset")
}

func TestEachRebalanceIsOneGeneration(t *testing.T) {
	cluster, topic, acknowledged := runOnBroker(t, Shape{Activity: Rebalance, Partitions: 30, Producers: 30})
	if int64(topic.group.generation) != 1+acknowledged || acknowledged < 2 {
		t.Fatalf("generation %d after %d rebalances", topic.group.generation, acknowledged)
	}
	wantError(t, cluster.DeleteTopic(t.Context(), topic), "")
}

func TestAWrongRebalanceFailsTheRun(t *testing.T) {
	topic := topicAt("", Shape{Activity: Rebalance, Partitions: 2, Producers: 2})
	topic.group = group{memberIDs: []string{"a", "b"}, generation: 4}
	b := newRebalancer(newRun(topic, Plan{}))
	round := func(joined kmsg.JoinGroupResponse, assignment []byte) error {
		m := newMember(b, 0)
		m.joined, m.synced.MemberAssignment = joined, assignment
		if err := m.answered(); err != nil {
			return err
		}
		return m.answered()
	}
	wantError(t, round(kmsg.JoinGroupResponse{Generation: 5}, b.assignment(0)), "")
	wantError(t, round(kmsg.JoinGroupResponse{Generation: 4}, b.assignment(0)), "joined generation 4, not 5")
	wantError(t, round(kmsg.JoinGroupResponse{Generation: 5, LeaderID: "a"}, b.assignment(0)), "told of 0 members, not 2")
	wantError(t, round(kmsg.JoinGroupResponse{Generation: 5}, b.assignment(1)), "did not get its assignment")
}

func TestTransactionsAreReadBackWhole(t *testing.T) {
	_, topic, acknowledged := runOnBroker(t, transactional)
	if topic.Written() != 4*acknowledged || acknowledged < 2 {
		t.Fatalf("%d transactions wrote %d records", acknowledged, topic.Written())
	}
}

func TestATransactionResendsOnlyWhatWasRefused(t *testing.T) {
	topic := topicAt("", transactional)
	tx := newTransactor(newRun(topic, Plan{}), 0, topic.Leaders[0].Partitions)
	produce := func(codes ...int16) []kmsg.ProduceRequestTopicPartition {
		req, _ := tx.next()
		sent := slices.Clone(req.(*kmsg.ProduceRequest).Topics[0].Partitions)
		acks := make([]kmsg.ProduceResponseTopicPartition, len(codes))
		for i, code := range codes {
			acks[i].Partition, acks[i].ErrorCode = sent[i].Partition, code
		}
		tx.produced.Topics = []kmsg.ProduceResponseTopic{{Partitions: acks}}
		wantError(t, tx.answered(), "")
		return sent
	}
	first := produce(0, kerr.ConcurrentTransactions.Code)
	if again := produce(0); again[0].Partition != first[1].Partition || topic.Written() != 4 {
		t.Fatalf("resent partition %d, not %d, with %d records written", again[0].Partition, first[1].Partition, topic.Written())
	}
	if req, _ := tx.next(); req != &tx.end {
		t.Fatalf("got %T, want EndTxn", req)
	}
	tx.ended.ProducerID, tx.ended.ProducerEpoch = 9, 1
	wantError(t, tx.answered(), "")
	b := batch.Batch(produce(0, 0)[0].Records)
	if tx.run.acknowledged != 1 || !b.IsTransactional() || b.ProducerID() != 9 || b.ProducerEpoch() != 1 || b.BaseSequence() != 0 {
		t.Fatalf("after %d transactions: producer %d, epoch %d, sequence %d", tx.run.acknowledged, b.ProducerID(), b.ProducerEpoch(), b.BaseSequence())
	}
}

func TestReadBackNoticesAnUncommittedTransaction(t *testing.T) {
	seen := newLedger(topicAt("", transactional))
	aborted := []kmsg.FetchResponseTopicPartitionAbortedTransaction{{FirstOffset: 6}}
	wantError(t, seen.addFetched(0, &kmsg.FetchResponseTopicPartition{AbortedTransactions: aborted}), "offset 6 was committed but is listed as aborted")
	wantError(t, seen.addFetched(0, &kmsg.FetchResponseTopicPartition{}), "nothing to read at offset 0")
}

func TestAnotherClientsRecordsAreCounted(t *testing.T) {
	wantError(t, checkCount([]int64{3, 4}, 7), "")
	wantError(t, checkCount([]int64{3, 3}, 7), "holds 6 records, but 7 were written")
	wantError(t, checkCount([]int64{4, 4}, 7), "holds 8 records, but 7 were written")
}
