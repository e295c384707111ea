package valkey

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/wal"
)

func wantRefused(t *testing.T, o Options, says string) error {
	t.Helper()
	b, err := Open(t.Context(), o)
	if err == nil {
		b.Close()
		t.Fatalf("it opened, and should have said %q", says)
	}
	if !strings.Contains(err.Error(), says) {
		t.Fatalf("%q does not say %q", err, says)
	}
	return err
}

func TestOpenRefusesAnotherClustersPrefix(t *testing.T) {
	t.Parallel()
	set, _ := standalone(t)
	o := optionsFor(set.Addrs()...)
	o.ClusterID = "theirs"
	wantErr(t, wantRefused(t, o, "storage.metadata_prefix"), wal.ErrWrongCluster)
	o.Config.Endpoints[0].DB = 1
	newBroker(t, o).own(0, 1).write(1)
	o.Config.Endpoints = optionsFor(set.Addrs()...).Config.Endpoints
	o.Prefix = "/other"
	newBroker(t, o).own(0, 1).write(1)
}

func TestPolicyThatCouldEvictIsRefusedAtStartAndLater(t *testing.T) {
	t.Parallel()
	set := servers.Valkey(t, servers.ValkeyOptions{Config: "maxmemory-policy allkeys-lru"})
	o := optionsFor(set.Addrs()...)
	_ = wantRefused(t, o, "noeviction")

	do(t, set, set.Primary(), "CONFIG", "SET", "maxmemory-policy", "volatile-lru")
	b := newBroker(t, o)
	w := b.own(0, 1)
	w.write(1)
	do(t, set, set.Primary(), "CONFIG", "SET", "maxmemory-policy", "allkeys-random")
	eventually(t, "the buffer to be down", b.Down)
	w.send(1, 0)
	w.awaitStalls(1)
	do(t, set, set.Primary(), "CONFIG", "SET", "maxmemory-policy", "noeviction")
	w.awaitConfirmed()
}

func TestOpenRefusesUnrelatedPrimaries(t *testing.T) {
	t.Parallel()
	one, two := servers.Valkey(t, servers.ValkeyOptions{}), servers.Valkey(t, servers.ValkeyOptions{})
	_ = wantRefused(t, optionsFor(one.Primary().Addr, two.Primary().Addr), "both primaries")
}

func TestValkeyThatIsAwayAtStartIsCheckedBeforeUse(t *testing.T) {
	t.Parallel()
	set, _ := standalone(t)
	relay := relayTo(t, set.Primary().Addr)
	relay.Cut(servers.CutRefuse)
	o := optionsFor(relay.Addr)
	ours := newBroker(t, o)
	o.ClusterID = "theirs"
	theirs := newBroker(t, o)
	eventually(t, "the buffer to be down", ours.Down)

	relay.Mend()
	ours.own(0, 1).write(1)
	_, _, err := theirs.Fence(t.Context(), testID(0), 9)
	wantErr(t, err, wal.ErrWrongCluster)
	_, tail := ours.fence(0, 2)
	wantTail(t, tail, 0, 10, 1, false)
}

func TestTLSAndPasswordsWorkAndStayOutOfMessages(t *testing.T) {
	t.Parallel()
	const password, wrong = "right-hunter2", "wrong-hunter2"
	set := servers.Valkey(t, servers.ValkeyOptions{TLS: true, Password: password, ClusterShards: 2})
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	check(t, err)
	defer log.Close()
	o := optionsFor(set.Addrs()[0])
	o.Logger = slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	o.Config.Endpoints[0].TLS, o.Config.Password = true, password
	said := wantRefused(t, o, "certificate").Error()

	o.Config.TLS.CAFile, o.Config.Password = set.CAFile, wrong
	said += wantRefused(t, o, "WRONGPASS").Error()
	o.Config.Password = ""
	said += wantRefused(t, o, "NOAUTH").Error()

	// The commands that the documentation lists are enough.
	for _, p := range set.Processes {
		do(t, set, p, strings.Fields("ACL SETUSER penstock on >"+password+" ~"+testPrefix+":* +@stream +@hash +@connection "+
			"+eval +set +exists +unlink +info +wait +cluster|myid +cluster|info +cluster|slots")...)
	}
	o.Config.Username, o.Config.Password = "penstock", password
	b := newBroker(t, o)
	for _, p := range set.Processes {
		b.ownOn(p, 0).write(1)
	}
	logged, err := os.ReadFile(log.Name())
	check(t, err)
	if said += string(logged); strings.Contains(said, "hunter2") {
		t.Fatalf("a password is in %q", said)
	}
}

func TestMetricsCountWhatWasWritten(t *testing.T) {
	t.Parallel()
	_, b := standalone(t)
	b.own(0, 1).write(1)
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(b.Collectors()...)
	families, err := registry.Gather()
	check(t, err)
	got := map[string]float64{}
	for _, f := range families {
		got[f.GetName()] = f.GetMetric()[0].GetCounter().GetValue() + f.GetMetric()[0].GetGauge().GetValue()
	}
	if got["penstock_write_buffer_up"] != 1 || got["penstock_write_buffer_written_bytes_total"] != float64(headerBytes+len(batchAt(0, 0))) {
		t.Fatalf("got %v", got)
	}
}
