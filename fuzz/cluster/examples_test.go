package cluster

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/penstock-io/penstock/tools/servers"
)

// exampleStorage is the keys of "storage" that a development machine and a production broker have in common.
const exampleStorage = `storage:
  local_wal_root: "./data/wal"
  metadata_prefix: "/example"
  local_retention:
    time_minutes: 2880
    size_mb: 20480
    check_interval_minutes: 5
  wal:
    rotation:
      max_bytes: 536870912
`

const exampleBuffer = `
  write_buffer:
    backend: valkey
    endpoints:
      - "%s"
    wait_replicas: %d
    wait_timeout_ms: %d
    on_wait_timeout: fail
    max_cached_closed_segments: %d
`

func (r *rig) startExample(config string) {
	r.t.Helper()
	broker, err := servers.StartPenstock(r.t.Context(), servers.PenstockOptions{Dir: filepath.Join(r.Options.Dir, "broker"), Config: config})
	r.must(err)
	r.Brokers = append(r.Brokers, broker)
}

func TestAStandaloneBrokerInLocalModeRecoversItsWALFromValkey(t *testing.T) {
	t.Parallel()
	r := newRig(t, servers.ClusterOptions{NoEtcd: true, Store: &servers.ObjectStore{}}, nil)
	r.startExample(exampleStorage + "  mode: local\n" + fmt.Sprintf(exampleBuffer, r.Valkey.Endpoints()[0], 0, 100, 5))
	l := r.startLoad(nil)
	l.awaitOperations(200)
	r.loseWAL(0)
	l.resumes("the loss of the WAL")
	l.check()
}

func TestAProductionBrokerRunsOnAValkeyClusterAndS3(t *testing.T) {
	t.Parallel()
	r := newRig(t, servers.ClusterOptions{NoEtcd: true, ValkeyShards: 3, ValkeyReplicas: 1}, nil)
	endpoints := strings.Join(r.Valkey.Endpoints()[:3], "\"\n      - \"")
	r.startExample(exampleStorage + r.Store.YAML() + fmt.Sprintf(exampleBuffer, endpoints, 1, 200, 10))
	l := r.startLoad(nil)
	r.flush(loadTopic, 0)
	l.awaitOperations(200)

	r.must(r.Valkey.Failover(t.Context()))
	l.resumes("a failover in a Valkey cluster")
	r.loseWAL(0)
	l.resumes("the loss of the WAL")
	l.check()
}
