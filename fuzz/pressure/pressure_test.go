package pressure

import (
	"context"
	"crypto/tls"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/tools/wire"
)

const (
	capBytes = 1 << 30

	ordinaryTopic, backlogTopic = "ordinary", "backlog"
	// backlogPartitions makes each Metadata answer large.
	backlogPartitions = 1000

	patience = 5 * time.Minute
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startCapped has the budget that a broker takes from a cgroup of capBytes. A test cannot make one, so the kernel's limit
// on private memory stands in: the broker dies if it passes that.
func startCapped(t *testing.T, security servers.Security) *servers.Process {
	t.Helper()
	broker, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{
		Dir: t.TempDir(), Shards: 2, Security: security, Config: fmt.Sprintf("limits: {memory_bytes: %d}", capBytes/2),
	})
	must(t, err)
	t.Cleanup(func() { must(t, broker.Stop()) })
	must(t, unix.Prlimit(broker.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: capBytes, Max: capBytes}, nil))
	return broker
}

// ordinary is a client with the usual settings, which reads back what it writes.
type ordinary struct {
	*kgo.Client
	written int
}

func newOrdinary(ctx context.Context, t *testing.T, addr string) *ordinary {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.ConsumeTopics(ordinaryTopic), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(t, err)
	t.Cleanup(client.Close)
	for topic, partitions := range map[string]int32{ordinaryTopic: 1, backlogTopic: backlogPartitions} {
		_, err := kadm.NewClient(client).CreateTopic(ctx, partitions, 1, nil, topic)
		must(t, err)
	}
	for range 40 {
		must(t, client.ProduceSync(ctx, &kgo.Record{Topic: backlogTopic, Value: make([]byte, 500<<10)}).FirstErr())
	}
	return &ordinary{Client: client}
}

// roundTrip alternates between a small record and one that needs a large buffer.
func (o *ordinary) roundTrip(ctx context.Context, t *testing.T) time.Duration {
	t.Helper()
	began, key := time.Now(), fmt.Sprint(o.written)
	must(t, o.ProduceSync(ctx, &kgo.Record{Topic: ordinaryTopic, Key: []byte(key), Value: make([]byte, 100+o.written%2*(200<<10))}).FirstErr())
	fetches := o.PollRecords(ctx, 1)
	must(t, fetches.Err())
	if r := fetches.Records()[0]; string(r.Key) != key || r.Offset != int64(o.written) {
		t.Fatalf("record %d came back as %s, at offset %d", o.written, r.Key, r.Offset)
	}
	o.written++
	return time.Since(began)
}

func TestAnOrdinaryClientIsServedUnderAMemoryCap(t *testing.T) {
	broker := startCapped(t, servers.Security{})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	client, crowd := newOrdinary(ctx, t, broker.Addr), newCrowd(t, broker.Addr)

	// Each kind stays while the later ones arrive.
	for _, kind := range nuisances(t) {
		arrived, before, slowest := crowd.add(kind), client.written, time.Duration(0)
		for settled := time.Now().Add(time.Second); len(arrived) == 0 || time.Now().Before(settled) || client.written < before+10; time.Sleep(10 * time.Millisecond) {
			if err := broker.Running(); err != nil {
				t.Fatalf("%s: %v", kind.name, err)
			}
			slowest = max(slowest, client.roundTrip(ctx, t))
		}
		must(t, <-arrived)
		anonymousBytes, err := machine.AnonymousBytes(broker.PID())
		must(t, err)
		t.Logf("%d %s: %d round trips, the slowest %v; %d MiB",
			kind.count, kind.name, client.written-before, slowest.Round(time.Millisecond), anonymousBytes>>20)
	}
}

func TestIdleTLSConnectionsFitUnderAMemoryCap(t *testing.T) {
	ca, err := servers.WriteCertificates(t.TempDir())
	must(t, err)
	settings, err := ca.ClientConfig()
	must(t, err)
	settings.CurvePreferences = []tls.CurveID{tls.X25519} // the quickest
	broker := startCapped(t, servers.Security{TLS: &ca})
	conns := make([]*wire.Conn, 5000)
	for i := range conns {
		conns[i], err = wire.DialTLS(broker.Addr, settings)
		must(t, err)
		t.Cleanup(func() { must(t, conns[i].Close()) })
	}
	for _, conn := range conns {
		_, err := conn.Do(new(kmsg.ApiVersionsRequest))
		must(t, err)
	}
	anonymousBytes, err := machine.AnonymousBytes(broker.PID())
	must(t, err)
	t.Logf("%d connections: %d MiB", len(conns), anonymousBytes>>20)
}
