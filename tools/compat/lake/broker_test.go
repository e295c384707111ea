package lake

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

const (
	// Only a broken broker gets near it.
	patience     = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
)

func request(t *testing.T, method, url, body string) []byte {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	check(t, err)
	response, err := (&http.Client{Timeout: patience}).Do(r)
	check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s %s: %s: %s", method, url, response.Status, answer)
	}
	return answer
}

func consumersOutliveMaintenance(l *lake) {
	const topic, table, partitions, perRound = "orders", "shop.orders", 2, 20
	t := l.t
	broker, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Shards: 2, Config: fmt.Sprintf(
		"storage:\n%s  local_retention: {time_minutes: 0, check_interval_minutes: 0.002}\niceberg:\n  catalogs: [{name: lake, rest: {url: %q}}]\n",
		l.minio.YAML(), l.catalogURL)})
	check(t, err)
	defer func() { check(t, broker.Stop()) }()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	check(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	created, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 1, map[string]*string{
		"bufstream.archive.kind": new("ICEBERG"), "bufstream.archive.iceberg.catalog": new("lake"), "bufstream.archive.iceberg.table": new(table),
	}, topic)
	check(t, err)
	data := l.store.URL(fmt.Sprintf("iceberg/%x/", created.ID[:]))

	archiveRound := func(round int64) {
		var records []*kgo.Record
		for partition := range int32(partitions) {
			for offset := round * perRound; offset < (round+1)*perRound; offset++ {
				records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: value(partition, offset)})
			}
		}
		check(t, client.ProduceSync(ctx, records...).FirstErr())
		request(t, http.MethodPost, "http://"+broker.AdminAddr+"/archive/flush/"+topic, "")
	}
	archiveRound(0)
	archiveRound(1)
	ours := l.urls(data)
	if len(ours) < 2*partitions {
		t.Fatalf("two archives of each partition made the files %v", ours)
	}
	l.expect("rows", l.java(table, "rows", "rewrite", "expire"), rows(partitions, 0, 2*perRound))
	l.expect("our files after maintenance", l.urls(data), ours)
	archiveRound(2)
	l.expect("rows after a further commit", l.java(table, "expire", "rows"), rows(partitions, 0, 3*perRound))

	awaitPruned(ctx, t, broker)
	l.expect("consumed", consume(ctx, t, broker, topic, partitions*3*perRound), rows(partitions, 0, 3*perRound))
}

func consume(ctx context.Context, t *testing.T, broker *servers.Process, topic string, count int) (consumed []string) {
	t.Helper()
	consumer, err := kgo.NewClient(kgo.SeedBrokers(broker.Addr), kgo.ConsumeTopics(topic))
	check(t, err)
	defer consumer.Close()
	for len(consumed) < count {
		fetches := consumer.PollFetches(ctx)
		check(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { consumed = append(consumed, row(r.Partition, r.Offset, r.Value)) })
	}
	return consumed
}

func awaitPruned(ctx context.Context, t *testing.T, broker *servers.Process) {
	t.Helper()
	for {
		status := request(t, http.MethodGet, "http://"+broker.AdminAddr+"/archive/status", "")
		var topics []archive.Status
		check(t, json.Unmarshal(status, &topics))
		if !slices.ContainsFunc(topics, func(s archive.Status) bool { return s.Kind == config.Iceberg && s.LocalBytes > 0 }) {
			return
		}
		select {
		case <-ctx.Done():
			t.Fatalf("local segments remain: %s\n%s", status, broker.LogTail())
		case <-time.After(pollInterval):
		}
	}
}
