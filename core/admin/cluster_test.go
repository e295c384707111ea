package admin

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/auth/guard/guardtest"
	"github.com/penstock-io/penstock/core/cluster"
)

// echoCluster has nothing offline, and answers AcceptLoss with its arguments.
type echoCluster struct{}

func (echoCluster) Status() cluster.Status { return cluster.Status{NodeID: 3} }

func (echoCluster) AcceptLoss(_ context.Context, topic string, partition int32) ([]cluster.Offline, error) {
	refusals := map[string]error{"absent": kerr.UnknownTopicOrPartition, "stuck": errors.New("etcd is down")}
	return []cluster.Offline{{Topic: topic, Partition: partition}}, refusals[topic]
}

func TestClusterRoutes(t *testing.T) {
	server := listen(t, ClusterAPI(echoCluster{}))
	expect(t, server, "GET", "/cluster/status", 200, `"offline":[]`)
	expect(t, server, "GET", "/cluster/accept-loss?all=true", 405, "")
	expect(t, server, "POST", "/cluster/accept-loss?topic=a&partition=0", 200, `"topic":"a","partition":0`)
	expect(t, server, "POST", "/cluster/accept-loss?topic=absent", 404, "UNKNOWN_TOPIC")
	expect(t, server, "POST", "/cluster/accept-loss?topic=stuck", 503, "etcd is down")

	client := NewClient(server.Addr(), Access{})
	if status, err := client.ClusterStatus(t.Context()); err != nil || status.NodeID != 3 {
		t.Errorf("%+v, %v", status, err)
	}
	for _, s := range []Selection{{"", AllPartitions}, {"a.b", AllPartitions}, {"a.b", 7}} {
		got, err := client.AcceptLoss(t.Context(), s)
		if err != nil || !slices.Equal(got, []cluster.Offline{{Topic: s.Topic, Partition: s.Partition}}) {
			t.Errorf("%+v: %+v, %v", s, got, err)
		}
	}
}

func TestASlipNeverWidensALoss(t *testing.T) {
	server := listen(t, ClusterAPI(echoCluster{}))
	for _, query := range []string{
		"", "topic=", "partition=1", "all=false", "all=true&topic=a", "all=true&partition=1", "topic=a&partiton=1", "topic=a&partition=",
		"topic=a&partition=-1", "topic=a&partition=4294967295", "topic=a&topic=b", "topic=a;partition=1", "topic=a&partition=%",
	} {
		expect(t, server, "POST", "/cluster/accept-loss?"+query, 400, "the query must be")
	}
}

func TestOnlyTheListenersOwnPagesMayAcceptALoss(t *testing.T) {
	for origin, want := range map[string]int{"http://broker": http.StatusOK, "http://elsewhere": http.StatusForbidden} {
		req, answer := httptest.NewRequestWithContext(t.Context(), "POST", "http://broker/cluster/accept-loss?all=true", nil), httptest.NewRecorder()
		req.Header.Set("Origin", origin)
		if guardtest.Handler(t, ClusterAPI(echoCluster{})).ServeHTTP(answer, req); answer.Code != want {
			t.Errorf("from %s: status %d", origin, answer.Code)
		}
	}
}
