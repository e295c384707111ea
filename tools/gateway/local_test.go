package gateway

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/penstock-io/penstock/tools/servers"
)

func TestWithoutTopicsAnyNameIsATopic(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, "")
	side := kafkaSide(broker.Addr)
	publish(t, broker, 200, "new.topic", "first")
	publish(t, broker, 403, "__consumer_offsets", "v")
	publish(t, broker, 404, "no%20spaces", "v")
	publish(t, broker, 404, "new_topic", "v") // it collides

	_, err := kadm.NewClient(side.connect(t)).DeleteTopic(t.Context(), "new.topic")
	must(t, err)
	publish(t, broker, 200, "new.topic", "second")
	expectValues(t, side.read(t, "new.topic"), "second")

	side.createWith(t, map[string]*string{"cleanup.policy": new("compact")}, "compacted")
	if a := publish(t, broker, 400, "compacted", "v"); !strings.Contains(a.Error.Message, "key") {
		t.Errorf("got %+v", a)
	}

	if !strings.Contains(scrape(t, broker), "\npenstock_http_published_records_total 2\n") {
		t.Error("the metrics do not count two records")
	}
}

func scrape(t *testing.T, p *servers.Process) string {
	t.Helper()
	resp, err := web.Get("http://" + p.HTTPAddr + "/metrics")
	must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(t, err)
	return string(text)
}

func TestLingerLastsUntilTheBatchIsFull(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, "topics: {slow: {linger_ms: 300, batch_size: 1000}, full: {linger_ms: 10000, batch_size: 1000}}")
	began := time.Now()
	publish(t, broker, 200, "slow", "v")
	if took := time.Since(began); took < 300*time.Millisecond {
		t.Errorf("a lone record lingered for %v", took)
	}
	began = time.Now()
	publish(t, broker, 200, "full", strings.Repeat("v", 1000))
	if took := time.Since(began); took >= 10*time.Second {
		t.Errorf("a full batch lingered for %v", took)
	}
}

// Clients never retry here, so a record that is lost, repeated or out of order is the gateway's doing.
func TestOrderSurvivesAStallAndChangesOfOwner(t *testing.T) {
	t.Parallel()
	servers.Need(t, servers.InstallCluster(t.Context()), "a cluster needs etcd and Valkey")
	cluster, err := servers.StartCluster(t.Context(), servers.ClusterOptions{
		Dir: t.TempDir(), Brokers: 3, Shards: 1, Store: new(servers.SharedDir(t)),
		Config: "cluster: {session_timeout_ms: 3000}\nstorage.write_buffer.wait_timeout_ms: 500\ntopics: {carts: {ordering: {}}}\n",
	})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Kill()) })
	gateway := cluster.Brokers[0]
	side := kafkaSide(gateway.Addr)
	side.create(t, "carts")

	var (
		acknowledged [12]atomic.Int64
		done         atomic.Bool
		publishers   sync.WaitGroup
	)
	finish := func() {
		done.Store(true)
		publishers.Wait()
	}
	defer finish()
	for key := range acknowledged {
		publishers.Go(func() {
			for count := &acknowledged[key]; !done.Load(); count.Add(1) {
				if a, err := post(gateway, "/v1/publish/carts", strconv.FormatInt(count.Load(), 10), "X-Partition-Key", fmt.Sprint(key)); a.code != 200 {
					t.Errorf("key %d: %+v, %v", key, a, err)
					return
				}
			}
		})
	}
	awaitProgress := func() {
		for key := range acknowledged {
			for goal := acknowledged[key].Load() + 20; acknowledged[key].Load() < goal && !t.Failed(); {
				time.Sleep(time.Millisecond)
			}
		}
	}
	awaitProgress()
	must(t, cluster.Valkey.Primary().Pause())
	for strings.Contains(scrape(t, gateway), "_stalls_total 0\n") && !t.Failed() {
		time.Sleep(20 * time.Millisecond)
	}
	must(t, cluster.Valkey.Primary().Resume())
	awaitProgress()
	must(t, cluster.Brokers[1].Stop())
	awaitProgress()
	must(t, cluster.Brokers[2].Kill())
	awaitProgress()
	finish()

	counts := expectCounting(t, side, "carts")
	for key := range acknowledged {
		if got, want := counts[fmt.Sprint(key)], acknowledged[key].Load(); int64(got) != want {
			t.Errorf("key %d has %d records, and %d were acknowledged", key, got, want)
		}
	}
}
