package etcd

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/metatest"
	"github.com/penstock-io/penstock/tools/servers"
)

const (
	prefix = "/penstock"
	// steadySession keeps a loaded machine from causing lapses and reconnects in tests that want none.
	steadySession = time.Minute
	briefSession  = 2 * time.Second
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	began := time.Now()
	for !holds() {
		if time.Since(began) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
	t.Logf("%s after %v", what, time.Since(began).Round(time.Millisecond))
}

func at(session time.Duration, addrs ...string) config.Cluster {
	cfg := config.Cluster{SessionTimeout: session}
	for _, addr := range addrs {
		cfg.EtcdEndpoints = append(cfg.EtcdEndpoints, "http://"+addr)
	}
	return cfg
}

func newCluster() (meta.Image, error) { return meta.Image{ClusterID: meta.NewClusterID()}, nil }

// broker is a Store and what it has logged.
type broker struct {
	*Store
	t *testing.T

	logMu sync.Mutex
	log   bytes.Buffer
}

func (b *broker) Write(p []byte) (int, error) {
	b.logMu.Lock()
	defer b.logMu.Unlock()
	_, _ = b.t.Output().Write(p)
	return b.log.Write(p)
}

func (b *broker) logged(text string) bool {
	b.logMu.Lock()
	defer b.logMu.Unlock()
	return strings.Contains(b.log.String(), text)
}

func tryOpen(ctx context.Context, t *testing.T, cfg config.Cluster, prefix string, nodeID int32, found func() (meta.Image, error)) (_ *broker, err error) {
	b := &broker{t: t}
	if b.Store, err = Open(ctx, cfg, prefix, nodeID, found, slog.New(slog.NewTextHandler(b, nil)).With("node", nodeID)); err == nil {
		t.Cleanup(func() { check(t, b.Close()) })
	}
	return b, err
}

func open(t *testing.T, cfg config.Cluster, nodeID int32) *broker {
	t.Helper()
	b, err := tryOpen(t.Context(), t, cfg, prefix, nodeID, newCluster)
	check(t, err)
	return b
}

func join(t *testing.T, cfg config.Cluster, nodeID int32, addr string) *broker {
	t.Helper()
	b := open(t, cfg, nodeID)
	check(t, b.Announce(t.Context(), meta.Member{KafkaAddr: addr}))
	return b
}

func (b *broker) put(topics ...*meta.Topic) *meta.Snapshot {
	b.t.Helper()
	snapshot, err := metatest.Apply(b.t.Context(), b, meta.Change{Put: topics})
	check(b.t, err)
	return snapshot
}

// current returns the metadata after a round trip to etcd.
func (b *broker) current() *meta.Snapshot {
	b.t.Helper()
	return b.put()
}

func (b *broker) addrOf(nodeID int32) string { return b.Snapshot().Members[nodeID].KafkaAddr }

func relay(t *testing.T, target string) *servers.Relay {
	t.Helper()
	r, err := servers.StartRelay(target)
	check(t, err)
	t.Cleanup(r.Close)
	return r
}

// operator is a client that goes behind the stores' backs.
func operator(t *testing.T, addr string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{addr}, Logger: zap.NewNop()})
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func revision(t *testing.T, client *clientv3.Client) int64 {
	t.Helper()
	response, err := client.Get(t.Context(), "anything")
	check(t, err)
	return response.Header.Revision
}
