package monitoring

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/tools/tiers"
)

var metricName = regexp.MustCompile(`\b(?:penstock|process|go)_[a-z][a-z_]*`)

func TestBrokersExportWhatIsUsedAndDocumented(t *testing.T) {
	t.Parallel()
	servers.Need(t, servers.InstallCluster(t.Context()), "a cluster's servers are installed from conda-forge: put micromamba on the PATH")
	exported, ofCluster := page{}, page{}
	worked := t.Run("values", func(t *testing.T) {
		t.Run("single", func(t *testing.T) {
			t.Parallel()
			workSingleBroker(t, exported)
		})
		t.Run("cluster", func(t *testing.T) {
			t.Parallel()
			workCluster(t, ofCluster)
		})
	})
	if !worked {
		return
	}
	maps.Copy(exported, ofCluster)
	exported.lint(t)

	manual := read(t, manualFile)
	for _, name := range slices.Sorted(maps.Keys(exported)) {
		if row := manualRow(exported[name]); strings.HasPrefix(name, "penstock_") && strings.Count(manual, row) != 1 {
			t.Errorf("the manual needs one row:\n%s %s |", row, exported[name].GetHelp())
		}
	}
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	for _, path := range append(pages, alertsFile, "alerts_test.yaml", "dashboard.json") {
		for _, name := range metricName.FindAllString(read(t, path), -1) {
			if ours := strings.HasPrefix(name, "penstock_") || filepath.Ext(path) != ".md"; ours && !exported.has(name) {
				t.Errorf("%s names %s, which no broker exports", path, name)
			}
		}
	}
}

// workSingleBroker takes a broker with a store and a certificate through transactions and an outage of the store.
func workSingleBroker(t *testing.T, seen page) {
	store := servers.SharedDir(t)
	certs, err := servers.WriteCertificates(t.TempDir())
	must(t, err)
	identity, err := tls.LoadX509KeyPair(certs.CertFile, certs.KeyFile)
	must(t, err)
	b, err := tiers.Start(t.Context(), t.TempDir(), tiers.Options{
		Store: &store, More: fmt.Sprintf("tls: {cert_file: %q, key_file: %q}", certs.CertFile, certs.KeyFile),
	})
	must(t, err)
	defer func() { must(t, b.Close()) }()
	addrs := []string{b.AdminAddr}

	topic := b.Create(t, "events", 2, config.Parquet)
	topic.Produce(10)
	seen.await(t, addrs,
		exactly(20, "appended_records_total", ""), some("kafka_produce_duration_seconds"), some("shard_busy_seconds_total"),
		some("wal_commit_duration_seconds"), some("wal_journaled_bytes_total"), some("wal_journal_usage_ratio"), some("wal_log_bytes"),
		exactly(0, "wal_unsynced_bytes", ""), exactly(0, "drive_failed", ""), some("drive_free_bytes"), some("kafka_memory_limit_bytes"),
		exactly(float64(identity.Leaf.NotAfter.Unix()), "certificate_expiry_timestamp_seconds", "tls.cert_file"))

	transactor := topic.Transactor("payments")
	transactor.Produce(1).Commit()
	transactor.Produce(1).Commit()
	transactor.Produce(1).Abort()
	transactor.Produce(1)
	seen.await(t, addrs, exactly(2, "transactions_total", "commit"), exactly(1, "transactions_total", "abort"),
		exactly(1, "open_transactions", ""), figure{"oldest_transaction_seconds", "", 1e-9, 3600})
	transactor.Commit()

	must(t, topic.Flush())
	seen.await(t, addrs, some("archive_exported_bytes_total"), some("archive_pool_jobs_total"), exactly(0, "archive_export_wait_seconds", ""))
	root := store.Durable.Root
	must(t, os.Rename(root, root+".away"))
	topic.Produce(1)
	if topic.Flush() == nil {
		t.Fatal("a flush worked without the store")
	}
	seen.await(t, addrs, some("archive_export_wait_seconds"), some("archive_overdue_seconds"), exactly(1, "archive_failing_topics", ""))
	must(t, errors.Join(os.RemoveAll(root), os.Rename(root+".away", root))) // a write that was under way may have made the root again
	seen.await(t, addrs, exactly(0, "archive_export_wait_seconds", ""), exactly(0, "archive_overdue_seconds", ""), exactly(0, "archive_pool_running_jobs", ""))
}

// workCluster gives a group of one broker a lag in the partitions of two, and provokes the metrics that start with an error.
func workCluster(t *testing.T, seen page) {
	const partitions, records, group = 6, 60, "\"billing\"\n<b>\xff"
	store := servers.SharedDir(t)
	cluster, err := servers.StartCluster(t.Context(), servers.ClusterOptions{Dir: t.TempDir(), Brokers: 2, Shards: 1, Store: &store})
	must(t, err)
	defer func() { must(t, cluster.Kill()) }()
	first, addrs := cluster.Brokers[0], []string{cluster.Brokers[0].AdminAddr, cluster.Brokers[1].AdminAddr}
	seen.await(t, addrs, exactly(4, "brokers", ""), exactly(2, "write_buffer_up", ""), exactly(2, "metadata_connected", ""))

	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(-1))
	must(t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	_, err = admin.CreateTopic(t.Context(), partitions, 1, nil, "events")
	must(t, err)
	var batch []*kgo.Record
	var commits kadm.Offsets
	for i := range int32(records) {
		batch = append(batch, &kgo.Record{Topic: "events", Partition: i % partitions})
		commits.AddOffset("events", i%partitions, 3, -1)
	}
	must(t, client.ProduceSync(t.Context(), batch...).FirstErr())
	committed, err := admin.CommitOffsets(t.Context(), group, commits)
	must(t, errors.Join(err, committed.Error()))

	_, err = client.SeedBrokers()[0].Request(t.Context(), &kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{
		{Topic: "missing", TopicID: [16]byte{1}, Partitions: make([]kmsg.ProduceRequestTopicPartition, 2)},
	}})
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+first.HTTPAddr+"/v1/publish/events", nil)
	must(t, err)
	refusal, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, refusal.Body.Close())

	seen.await(t, addrs, exactly(records-3*partitions, "group_lag_offsets", strings.ToValidUTF8(group, "\uFFFD")),
		exactly(1, "groups", "Empty"), exactly(0, "unmeasured_groups", ""), some("peer_calls_total"), some("write_buffer_written_bytes_total"),
		some("kafka_produce_errors_total"), exactly(1, "http_refusals_total", ""))
	for _, b := range cluster.Brokers {
		if public := scrape(t, b.HTTPAddr); public.has("penstock_group_lag_offsets") || !public.has("penstock_brokers") {
			t.Error("the HTTP listener should show all but the groups")
		}
	}
	watchAFetchWait(t, seen, cluster, addrs)
}

func watchAFetchWait(t *testing.T, seen page, cluster *servers.Cluster, addrs []string) {
	atEnd := map[string]map[int32]kgo.Offset{"events": {0: kgo.NewOffset().AtEnd()}}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.ConsumePartitions(atEnd))
	must(t, err)
	defer consumer.Close()
	seen.await(t, addrs, exactly(1, "waiting_fetches", ""))
	consumer.PurgeTopicsFromClient("events")
	seen.await(t, addrs, exactly(0, "waiting_fetches", ""))
}
