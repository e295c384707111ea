package broker_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/wal/vfs"
)

const manyPartitions = 128

// withClient runs use with a client that retries what a broker refuses while its coordinators load.
func withClient(t *testing.T, b *broker.Broker, use func(context.Context, *kgo.Client), options ...kgo.Opt) {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.KafkaAddr()), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	use(ctx, client)
}

func commitAt(t *testing.T, b *broker.Broker, group string, partition int32, offset int64) {
	t.Helper()
	withClient(t, b, func(ctx context.Context, client *kgo.Client) {
		var offsets kadm.Offsets
		offsets.AddOffset(topic, partition, offset, -1)
		must(t, kadm.NewClient(client).CommitAllOffsets(ctx, group, offsets))
	})
}

func committedAt(t *testing.T, b *broker.Broker, group string, partition int32) (offset int64) {
	t.Helper()
	withClient(t, b, func(ctx context.Context, client *kgo.Client) {
		fetched, err := kadm.NewClient(client).FetchOffsets(ctx, group)
		must(t, err)
		offset = fetched[topic][partition].At
	})
	return offset
}

// writeRound gives every partition a plain record, an aborted one and a committed one, and returns the values to be read.
func writeRound(t *testing.T, b *broker.Broker, round int) (visible []string) {
	t.Helper()
	write := func(ctx context.Context, client *kgo.Client, kind string) string {
		value := fmt.Sprint(kind, round)
		records := make([]*kgo.Record, manyPartitions)
		for i := range records {
			records[i] = &kgo.Record{Topic: topic, Partition: int32(i), Key: fmt.Append(nil, i), Value: []byte(value)}
		}
		must(t, client.ProduceSync(ctx, records...).FirstErr())
		return value
	}
	withClient(t, b, func(ctx context.Context, client *kgo.Client) { visible = append(visible, write(ctx, client, "plain")) })
	withClient(t, b, func(ctx context.Context, client *kgo.Client) {
		must(t, client.BeginTransaction())
		write(ctx, client, "aborted")
		must(t, client.EndTransaction(ctx, kgo.TryAbort))
		must(t, client.BeginTransaction())
		visible = append(visible, write(ctx, client, "committed"))
		must(t, client.EndTransaction(ctx, kgo.TryCommit))
	}, kgo.TransactionalID("writer"), kgo.TransactionTimeout(5*time.Minute))
	return visible
}

func expectInEveryPartition(t *testing.T, b *broker.Broker, want []string) {
	t.Helper()
	var got [manyPartitions][]string
	withClient(t, b, func(ctx context.Context, client *kgo.Client) {
		for count := 0; count < manyPartitions*len(want); {
			fetches := client.PollFetches(ctx)
			must(t, fetches.Err())
			for _, r := range fetches.Records() {
				if string(r.Key) != fmt.Sprint(r.Partition) {
					t.Fatalf("partition %d has a record of partition %s", r.Partition, r.Key)
				}
				got[r.Partition], count = append(got[r.Partition], string(r.Value)), count+1
			}
		}
	}, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond))
	for partition, values := range got {
		if !slices.Equal(values, want) {
			t.Fatalf("partition %d has %q, want %q", partition, values, want)
		}
	}
}

func TestManyShardsServeEverythingAndTheirNumberMayChange(t *testing.T) {
	const groups = 8
	dataDir := t.TempDir()
	var written []string
	for round, shards := range []int{64, 3, 64} {
		b := startWith(t, vfs.OS, func(cfg *config.Config) { cfg.DataDir, cfg.Shards.Count = dataDir, shards })
		if round == 0 {
			withClient(t, b, func(ctx context.Context, client *kgo.Client) {
				_, err := kadm.NewClient(client).CreateTopic(ctx, manyPartitions, 1, nil, topic)
				must(t, err)
			})
		}
		written = append(written, writeRound(t, b, round)...)
		expectInEveryPartition(t, b, written)
		for i := range int32(groups) {
			group := fmt.Sprint("group-", i)
			if got := committedAt(t, b, group, i); got != int64(round) {
				t.Errorf("with %d shards %s is at %d, want %d", shards, group, got, round)
			}
			commitAt(t, b, group, i, int64(round+1))
		}
		if metric(t, b, fmt.Sprintf(`penstock_appended_records_total{shard="%d"}`, shards-1)) == 0 {
			t.Errorf("the last of %d shards has appended nothing", shards)
		}
		must(t, b.Close())
	}
}
