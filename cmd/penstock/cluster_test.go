package main

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/core/cluster"
)

func woundedStatus() cluster.Status {
	return cluster.Status{
		ClusterID: "abc", NodeID: 1, Clustered: true, Buffered: true, Partitions: 1204, Unsettled: 2,
		Brokers: []cluster.BrokerStatus{
			{NodeID: 1, KafkaAddr: "a:9092", AdminAddr: "a:9644", Live: true, Partitions: 1200},
			{NodeID: 2, KafkaAddr: "b:9092", AdminAddr: "b:9644", Live: true, Draining: true, BufferDown: true, Partitions: 1},
			{NodeID: 3, Partitions: 3},
		},
		Offline: []cluster.Offline{
			{Topic: "clicks", Partition: 0, Holder: -1, Reason: "gone\x1b[2J", TailMissing: true},
			{Topic: "orders", Partition: 0, Holder: 3, Reason: "gone", TailMissing: true},
			{Topic: "orders", Partition: 7, Holder: 3, Reason: "gone", TailMissing: true},
		},
	}
}

func TestClusterReport(t *testing.T) {
	status := woundedStatus()
	want := `Cluster abc: on etcd, as broker 1 sees it, with the write buffer.
This broker cannot reach etcd, so what follows may be out of date.

BROKER  STATE                          PARTITIONS  KAFKA   ADMIN
1       live                           1,200       a:9092  a:9644
2       draining, cut off from Valkey  1           b:9092  b:9644
3       gone                           3           -       -

Partitions: 1,204 in all, 2 being opened or moved, 3 offline.

TOPIC   PARTITION  HOLDER  WHY IT IS OFFLINE
clicks  0          -       gone\x1b[2J
orders  0          3       gone
orders  7          3       gone

Start each one's holder again, or see penstock cluster repair --help. If records are gone for good, see penstock cluster accept-loss --help.
`
	if got := clusterReport(status); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	status.Offline = slices.Repeat(status.Offline[1:], 100)
	if got := clusterReport(status); strings.Count(got, "orders") != maxOfflineRows || !strings.Contains(got, "and 180 more") {
		t.Errorf("got\n%s", got)
	}
}

// woundedCluster has partitions that are offline until their loss is accepted.
type woundedCluster struct {
	mu     sync.Mutex
	status cluster.Status
}

func (w *woundedCluster) Status() cluster.Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status
}

func (w *woundedCluster) AcceptLoss(_ context.Context, topic string, partition int32) (accepted []cluster.Offline, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var rest []cluster.Offline
	for _, p := range w.status.Offline {
		if (admin.Selection{Topic: topic, Partition: partition}).Covers(p) {
			accepted = append(accepted, p)
		} else {
			rest = append(rest, p)
		}
	}
	w.status.Offline = rest
	return accepted, nil
}

func TestAcceptLossChangesOnlyWhatIsNamedAndConfirmed(t *testing.T) {
	wounded := &woundedCluster{status: woundedStatus()}
	server, err := admin.Listen(admin.Options{Addr: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}, admin.ClusterAPI(wounded))
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	}()
	for _, test := range []struct {
		args            string
		status, offline int
		want            string
	}{
		{"status --json", 0, 3, `"buffer_down": true`},
		{"accept-loss --yes", 1, 3, "give a topic"},
		{"accept-loss orders --all --yes", 1, 3, "give a topic"},
		{"accept-loss orders 0 7 --yes", 1, 3, "give a topic"},
		{"accept-loss  --yes", 1, 3, `"" cannot be a topic name`},
		{"accept-loss orders  --yes", 1, 3, `"" is not the number of a partition`},
		{"accept-loss orders 7", 1, 3, "OFFLINE\norders  7          3       gone\n\nRecords that"},
		{"accept-loss --all", 1, 3, "add --yes"},
		{"accept-loss orders 1", 1, 3, "nothing was changed"},
		{"accept-loss orders 7 --yes", 0, 2, "1 partition will go on"},
		{"accept-loss orders --yes --json", 0, 1, `"partition": 0`},
		{"accept-loss --all --yes", 0, 0, "clicks"},
		{"accept-loss --all --yes", 1, 0, "nothing was changed"},
	} {
		cmd := command(t, "", strings.Split("cluster "+test.args+" --admin-addr "+server.Addr(), " ")...)
		output, err := cmd.CombinedOutput()
		offline := len(wounded.Status().Offline)
		if cmd.ProcessState.ExitCode() != test.status || offline != test.offline || !strings.Contains(string(output), test.want) {
			t.Errorf("%v, %d offline, %q; want %+v", err, offline, output, test)
		}
	}
}
