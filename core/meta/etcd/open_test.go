package etcd

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/meta/metatest"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestContract(t *testing.T) {
	cfg := at(steadySession, servers.Etcd(t).Addr)
	metatest.Run(t, func(t *testing.T) metatest.Opener {
		return func() (meta.Store, error) { return tryOpen(t.Context(), t, cfg, t.Name(), metatest.NodeID, newCluster) }
	})
}

func TestPrefixesDoNotSeeEachOther(t *testing.T) {
	cfg := at(steadySession, servers.Etcd(t).Addr)
	var brokers []*broker
	for i, prefix := range []string{"/a", "/ab", "/a/topics", "/a/members", "a"} {
		b, err := tryOpen(t.Context(), t, cfg, prefix, 1, newCluster)
		check(t, err)
		check(t, b.Announce(t.Context(), meta.Member{}))
		b.put(metatest.Topics(i + 1)[i])
		brokers = append(brokers, b)
	}
	for _, b := range brokers {
		if s := b.current(); len(s.Topics) != 1 || len(s.Members) != 1 {
			t.Errorf("%s has %+v", b.keys.root, s)
		}
	}
	if _, err := tryOpen(t.Context(), t, cfg, "/a//topics", 1, newCluster); err == nil || !strings.Contains(err.Error(), "slashes") {
		t.Errorf("a prefix inside another's keys: %v", err)
	}
}

func largeImage(clusterID string, topics int) func() (meta.Image, error) {
	return func() (meta.Image, error) {
		all := metatest.Topics(topics + 1)
		return meta.Image{
			ClusterID: clusterID, Topics: all[1:], Deleted: all[:1], NextProducerID: 4000,
			Defaults: map[meta.Scope]map[string]string{meta.AllBrokers: {"retention.ms": "5"}},
			Entries:  meta.NewEntries(map[string]string{"of/" + clusterID: "1"}),
		}, nil
	}
}

func expectImage(t *testing.T, b *broker, found func() (meta.Image, error)) {
	t.Helper()
	image, err := found()
	check(t, err)
	got, want := b.Snapshot(), image.Snapshot()
	want.Members, want.PeerToken = got.Members, got.PeerToken
	if !reflect.DeepEqual(got, want) || len(got.PeerToken) < 20 {
		t.Errorf("cluster %s with %d topics, want %s with %d", got.ClusterID, len(got.Topics), want.ClusterID, len(want.Topics))
	}
}

func TestOneOfRacingFoundersWinsWhole(t *testing.T) {
	cfg := at(steadySession, servers.Etcd(t).Addr)
	images := map[string]func() (meta.Image, error){"0": largeImage("0", 8000), "1": largeImage("1", 9000), "2": largeImage("2", 10_000)}
	brokers, errs := make([]*broker, len(images)), make([]error, len(images))
	var group sync.WaitGroup
	for i := range brokers {
		group.Go(func() { brokers[i], errs[i] = tryOpen(t.Context(), t, cfg, prefix, int32(i), images[fmt.Sprint(i)]) })
	}
	group.Wait()
	check(t, errors.Join(errs...))
	for _, b := range brokers {
		expectImage(t, b, images[brokers[0].Snapshot().ClusterID])
	}
	if first, err := brokers[0].ReserveProducerIDs(t.Context(), 1); first != 4000 || err != nil {
		t.Errorf("the first producer id is %d, %v", first, err)
	}
}

func TestOnlyTheSameClusterResumesAFoundingThatCrashed(t *testing.T) {
	addr := servers.Etcd(t).Addr
	k := keys{prefix + "//"}
	_, err := operator(t, addr).Txn(t.Context()).Then(
		clientv3.OpPut(k.of(foundingKey), `{"cluster_id":"mine","node_id":4}`),
		k.setEntry("removed since", "1"),
		k.putTopic(liveTag, &meta.Topic{ID: meta.TopicID{9}, Name: "deleted since", Partitions: make([]meta.Partition, 1)}),
	).Commit()
	check(t, err)
	_, err = tryOpen(t.Context(), t, at(time.Second, addr), prefix, 1, newCluster)
	if !errors.Is(err, ErrHalfFounded) || !strings.Contains(err.Error(), "node 4") {
		t.Errorf("a new cluster: %v", err)
	}
	b, err := tryOpen(t.Context(), t, at(time.Second, addr), prefix, 4, largeImage("mine", 5))
	check(t, err)
	expectImage(t, b, largeImage("mine", 5))
}

func TestFoundIsAskedOnlyForANewCluster(t *testing.T) {
	addr := servers.Etcd(t).Addr
	cfg, refusal := at(steadySession, addr), fmt.Errorf("the store: %w", context.DeadlineExceeded)
	refuse := func() (meta.Image, error) { return meta.Image{}, refusal }
	if _, err := tryOpen(t.Context(), t, cfg, prefix, 1, refuse); !errors.Is(err, refusal) || revision(t, operator(t, addr)) != 1 {
		t.Errorf("got %v, or something was written", err)
	}
	open(t, cfg, 1)
	_, err := tryOpen(t.Context(), t, cfg, prefix, 2, refuse)
	check(t, err)
}

func TestUnreadableMetadataIsRefused(t *testing.T) {
	addr := servers.Etcd(t).Addr
	check(t, open(t, at(steadySession, addr), 1).Close())
	for _, c := range []struct {
		key, value string
		want       error
	}{
		{topicKeys + strings.Repeat("01", 16), "live {", ErrCorrupt},
		{clusterKey, `{"format":2}`, ErrNewerFormat},
	} {
		_, err := operator(t, addr).Put(t.Context(), prefix+"//"+c.key, c.value)
		check(t, err)
		if _, err := tryOpen(t.Context(), t, at(steadySession, addr), prefix, 1, newCluster); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

func TestOpenSaysWhyItGaveUp(t *testing.T) {
	addr, err := servers.ReserveAddr()
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	_, err = tryOpen(ctx, t, at(steadySession, addr), prefix, 1, newCluster)
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "connection refused") {
		t.Errorf("got %v", err)
	}
}

func TestTLSAndLogin(t *testing.T) {
	certificates, err := servers.WriteCertificates(t.TempDir())
	check(t, err)
	stranger, err := servers.WriteCertificates(t.TempDir())
	check(t, err)
	const password = "hunter2-secret"
	server := servers.EtcdCluster(t, 1, servers.EtcdOptions{
		TLS: &certificates, Username: "penstock", Password: password, Prefix: prefix + "/",
		Flags: []string{"--auth-token", "jwt,sign-method=ES256,ttl=2s,priv-key=" + certificates.KeyFile},
	})[0]
	good := config.Cluster{
		EtcdEndpoints: []string{"https://" + server.Addr}, Username: "penstock", Password: password, SessionTimeout: 12 * time.Second,
		TLS: config.TLSClient{CAFile: certificates.CAFile, CertFile: certificates.CertFile, KeyFile: certificates.KeyFile},
	}
	for want, spoil := range map[string]func(cfg *config.Cluster, prefix *string){
		"authentication failed": func(cfg *config.Cluster, _ *string) { cfg.Password += "x" },
		"unknown authority":     func(cfg *config.Cluster, _ *string) { cfg.TLS.CAFile = stranger.CAFile },
		"certificate required":  func(cfg *config.Cluster, _ *string) { cfg.TLS.CertFile, cfg.TLS.KeyFile = "", "" },
		"permission denied":     func(_ *config.Cluster, prefix *string) { *prefix = "/other" },
	} {
		cfg, prefix := good, prefix
		spoil(&cfg, &prefix)
		b, err := tryOpen(t.Context(), t, cfg, prefix, 1, newCluster)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) || b.logged(password) {
			t.Errorf("got %v, want %q and no password", err, want)
		}
	}

	b := join(t, good, 1, "one")
	b.put(metatest.Topics(1)...)
	expired := time.Now().Add(3 * time.Second)
	eventually(t, "the lease is renewed after the first token has expired", func() bool {
		_, now, _ := b.observe()
		return now.renewedAt.After(expired)
	})
	_, err = b.Update(t.Context(), metatest.RaiseEpoch("topic-0"))
	check(t, err)
	if b.logged("cannot") || !b.Connected() {
		t.Error("an expired token broke the connection")
	}
}
