package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/penstock-io/penstock/tools/servers"
)

func TestPublishesReachTheirOwnersInAClusterWithTLSAndLogins(t *testing.T) {
	t.Parallel()
	const password, records = "correct horse", 30
	servers.Need(t, servers.InstallCluster(t.Context()), "a cluster needs etcd and Valkey")
	ca, err := servers.WriteCertificates(t.TempDir())
	must(t, err)
	cluster, err := servers.StartCluster(t.Context(), servers.ClusterOptions{
		Dir: t.TempDir(), Brokers: 2, Shards: 1, Store: new(servers.SharedDir(t)), Config: "topics: {carts: {ordering: {}}}\n",
		Security: servers.Security{TLS: &ca, RootPassword: password},
	})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Kill()) })
	trust, err := ca.ClientConfig()
	must(t, err)
	root := kadm.NewClient(kafkaSide(cluster.Brokers[0].Addr).connect(t,
		kgo.DialTLSConfig(trust), kgo.SASL(scram.Auth{User: servers.Superuser, Pass: password}.AsSha256Mechanism())))
	_, err = root.CreateTopic(t.Context(), partitions, -1, nil, "carts")
	must(t, err)

	var lines strings.Builder
	for key := range records {
		fmt.Fprintf(&lines, "{\"key\":\"%d\",\"value\":1}\n", key)
	}
	// Each partition has one owner, so one of the two forwards to it.
	client, next := &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}, map[int32]int64{}
	for _, broker := range cluster.Brokers {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost,
			"https://"+broker.HTTPAddr+"/v1/publish/carts/batch?format=envelope", strings.NewReader(lines.String()))
		must(t, err)
		req.SetBasicAuth(servers.Superuser, password)
		resp, err := client.Do(req)
		must(t, err)
		var a answer
		must(t, json.NewDecoder(resp.Body).Decode(&a))
		must(t, resp.Body.Close())
		if a.Status != "ok" || len(a.Results) != records {
			t.Fatalf("got %+v", a)
		}
		for _, result := range a.Results {
			next[result.Metadata.Partition] = max(next[result.Metadata.Partition], *result.Metadata.Offset+1)
		}
	}
	if total := next[0] + next[1] + next[2]; total != 2*records {
		t.Errorf("the partitions end at %v", next)
	}
}
