// Package trio starts the three brokers that the client suites run against. Only tests import it.
package trio

import (
	"testing"

	"github.com/penstock-io/penstock/tools/servers"
)

const size = 3

// Start runs three brokers until the test ends, with node ids from 1. A write that they acknowledge survives the loss
// of any one process. They are Apache Kafka's if kafka is set.
func Start(t *testing.T, kafka bool) []*servers.Process {
	t.Helper()
	start := startPenstock
	if kafka {
		start = startKafka
	}
	brokers := start(t)
	t.Cleanup(func() {
		for i, broker := range brokers {
			if err := broker.Kill(); err != nil {
				t.Errorf("broker %d: %v", i+1, err)
			} else if t.Failed() {
				t.Logf("the log of broker %d ends:\n%s", i+1, broker.LogTail())
			}
		}
	})
	return brokers
}

func startPenstock(t *testing.T) []*servers.Process {
	t.Helper()
	servers.Need(t, servers.InstallCluster(t.Context()), "etcd, Valkey and MinIO are installed from conda-forge: put micromamba on the PATH")
	cluster, err := servers.StartCluster(t.Context(), servers.ClusterOptions{
		Dir: t.TempDir(), Brokers: size, Shards: 2, ValkeyReplicas: 2, WaitReplicas: 1,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Kill(); err != nil {
			t.Error(err)
		}
	})
	return cluster.Brokers
}

func startKafka(t *testing.T) []*servers.Process {
	t.Helper()
	brokers, err := servers.StartKafkaCluster(t.Context(), servers.KafkaOptions{
		Dir:      t.TempDir(),
		JVMFlags: []string{"-XX:TieredStopAtLevel=1"},
		// After a kill, Kafka waits out the old session.
		Properties: map[string]string{"broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "500"},
	}, size)
	if err != nil {
		t.Fatal(err)
	}
	return brokers
}

// Addrs are the brokers' Kafka listeners.
func Addrs(brokers []*servers.Process) (addrs []string) {
	for _, broker := range brokers {
		addrs = append(addrs, broker.Addr)
	}
	return addrs
}
