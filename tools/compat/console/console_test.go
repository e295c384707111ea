package console

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/tools/servers"
)

func startBroker(t *testing.T, security servers.Security) *servers.Process {
	t.Helper()
	broker, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Shards: 2, Security: security})
	must(t, err)
	t.Cleanup(func() { must(t, broker.Kill()) })
	return broker
}

func TestEveryViewOfASingleBroker(t *testing.T) {
	broker := startBroker(t, servers.Security{})
	s := newScene(t, kgo.SeedBrokers(broker.Addr))
	var stopTraffic func()
	tour(t, "single", broker, map[string]func(){
		"fill": func() {
			stopTraffic = s.traffic()
			s.orders()
			s.oddities()
			s.crowd()
		},
		"kill": func() {
			stopTraffic()
			must(t, broker.Kill())
		},
		"restart": func() { must(t, broker.Restart(t.Context())) },
	})
}

func TestUsersSeeOnlyWhatTheirRightsAllow(t *testing.T) {
	broker := startBroker(t, servers.Security{RootPassword: password})
	s := newScene(t, kgo.SeedBrokers(broker.Addr), kgo.SASL(scram.Auth{User: servers.Superuser, Pass: password}.AsSha256Mechanism()))
	s.orders()
	s.oddities()
	s.commit("billing", "oddities", 1, 0)
	altered, err := s.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "clerk", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
	must(t, err)
	must(t, altered.Error())
	_, err = s.admin.CreateACLs(t.Context(), kadm.NewACLs().Allow("User:clerk").AllowHosts("*").
		Topics("orders").Groups("billing").Operations(kadm.OpDescribe).ResourcePatternType(kadm.ACLPatternLiteral))
	must(t, err)
	tour(t, "logins", broker, nil)
}

func TestOneBrokerShowsTheWholeClusterAndSaysWhatItCannot(t *testing.T) {
	servers.Need(t, servers.InstallCluster(t.Context()), "etcd, Valkey and MinIO are installed from conda-forge: put micromamba on the PATH")
	cluster, err := servers.StartCluster(t.Context(), servers.ClusterOptions{
		Dir: t.TempDir(), Brokers: 2, Shards: 1, Config: "cluster: {session_timeout_ms: 10000}\nstorage: {local_retention: {time_minutes: 0, check_interval_minutes: 0.005}}\n",
	})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Kill()) })
	s, first := newScene(t, kgo.SeedBrokers(cluster.Addrs()...)), cluster.Brokers[0]
	s.createOrders()
	s.move(kadm.AlterPartitionAssignmentsReq{"orders": {0: {1}, 1: {2}, 2: {1}, 3: {2}}})
	tour(t, "cluster", first, map[string]func(){
		"fill": s.fillOrders,
		"archive": func() {
			_, err := admin.NewClient(first.AdminAddr, admin.Access{}).FlushArchive(t.Context(), "orders")
			must(t, err)
		},
		// Without the buffer, the first broker cannot take the second's partitions over.
		"break": func() {
			must(t, cluster.Valkey.Primary().Kill())
			must(t, cluster.Brokers[1].Kill())
		},
	})
}
