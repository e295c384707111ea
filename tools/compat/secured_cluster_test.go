package compat

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/compat/secured"
	"github.com/penstock-io/penstock/tools/servers"
)

func TestUsersRulesAndListenersSpanACluster(t *testing.T) {
	t.Parallel()
	ca, err := servers.WriteCertificates(t.TempDir())
	noError(t, err)
	inside, outside := startSecuredCluster(t, ca)
	as := func(user, password, addr string, opts ...kgo.Opt) *kgo.Client {
		return secured.Login{Addr: addr, CAFile: ca.CAFile, Mechanism: secured.Scram256, User: user, Secret: password}.Client(t, opts...)
	}
	// Administration goes to the controller, which is the first broker.
	root := kadm.NewClient(as(servers.Superuser, secured.RootPassword, inside[1]))
	untilNoError(t, func(ctx context.Context) error {
		cluster, err := root.BrokerMetadata(ctx)
		if err == nil && len(cluster.Brokers) < len(inside) {
			return fmt.Errorf("only these brokers have joined: %v", cluster.Brokers.NodeIDs())
		}
		return err
	})
	topic := newTopic(t, root, "shared", int32(len(inside)))

	awaitAlice := func(want error) {
		t.Helper()
		for _, listener := range []map[int32]string{inside, outside} {
			for _, addr := range listener {
				alice := as(secured.Alice, secured.Password, addr).SeedBrokers()[0]
				untilNoError(t, func(ctx context.Context) error { return checkMetadata(ctx, alice, topic, listener, want) })
			}
		}
	}
	secured.AddAlice(t, root)
	awaitAlice(kerr.TopicAuthorizationFailed)
	secured.Allow(t, root, secured.Alice)
	awaitAlice(nil)

	// A transaction over every broker's partitions makes the brokers call each other.
	alice := as(secured.Alice, secured.Password, outside[3], kgo.TransactionalID("spanning"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	noError(t, alice.BeginTransaction())
	for i := range int32(len(inside)) {
		noError(t, alice.ProduceSync(bounded(t), &kgo.Record{Topic: topic, Partition: i, Value: fmt.Append(nil, i)}).FirstErr())
	}
	noError(t, alice.EndTransaction(bounded(t), kgo.TryCommit))
	readNumbers(t, as(secured.Alice, secured.Password, inside[2], kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())), len(inside))
}

// startSecuredCluster returns the advertised addresses of two listeners, by node id.
func startSecuredCluster(t *testing.T, ca servers.Certificates) (inside, outside map[int32]string) {
	t.Helper()
	servers.Need(t, servers.InstallCluster(t.Context()), "etcd, Valkey and MinIO are installed from conda-forge: put micromamba on the PATH")
	cluster, err := servers.StartCluster(t.Context(), servers.ClusterOptions{
		Dir: t.TempDir(), Shards: 1, Security: servers.Security{TLS: &ca, RootPassword: secured.RootPassword},
	})
	noError(t, err)
	t.Cleanup(func() { noError(t, cluster.Kill()) })

	inside, outside = map[int32]string{}, map[int32]string{}
	for id := int32(1); id <= 3; id++ {
		addr, err := servers.ReserveAddr()
		noError(t, err)
		outside[id] = strings.Replace(addr, "127.0.0.1", "localhost", 1)
		cluster.Options.Config = fmt.Sprintf("kafka.listeners: [{name: outside, listen_addr: %q, advertised_addr: %q, tls: {cert_file: %q, key_file: %q}}]\n",
			addr, outside[id], ca.CertFile, ca.KeyFile)
		broker, err := cluster.AddBroker(t.Context())
		noError(t, err)
		inside[id] = broker.Addr
	}
	return inside, outside
}

// checkMetadata asks one broker. A topic that may be seen must have a partition on each.
func checkMetadata(ctx context.Context, broker *kgo.Broker, topic string, wantAddrs map[int32]string, wantErr error) error {
	resp, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(ctx, broker)
	if err != nil {
		return err
	}
	addrs, leaders := map[int32]string{}, map[int32]bool{}
	for _, b := range resp.Brokers {
		addrs[b.NodeID] = net.JoinHostPort(b.Host, fmt.Sprint(b.Port))
	}
	for _, p := range resp.Topics[0].Partitions {
		leaders[p.Leader] = true
	}
	switch got := kerr.ErrorForCode(resp.Topics[0].ErrorCode); {
	case !maps.Equal(addrs, wantAddrs):
		return fmt.Errorf("the brokers are %v, want %v", addrs, wantAddrs)
	case !errors.Is(got, wantErr):
		return errors.Join(errors.New("the topic's error is not the one wanted"), got, wantErr)
	case got == nil && len(leaders) != len(addrs):
		return fmt.Errorf("the leaders are %v, want every broker", leaders)
	}
	return nil
}
