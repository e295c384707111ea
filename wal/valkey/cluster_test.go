package valkey

import (
	"testing"

	"github.com/penstock-io/penstock/tools/servers"
)

// ownOn owns the next partition, counting from first, whose stream is on p.
func (b *broker) ownOn(p *servers.Process, first int) *writer {
	b.tb.Helper()
	for partition := first; ; partition++ {
		slot := keysOf(testPrefix, testID(partition)).slot
		eventually(b.tb, "a route", func() bool { return b.routes.primary(slot) != nil })
		if b.routes.primary(slot).addr == p.Addr {
			return b.own(partition, 1)
		}
	}
}

func TestClusterFailoverStallsOnlyItsOwnShard(t *testing.T) {
	t.Parallel()
	set := servers.Valkey(t, servers.ValkeyOptions{ClusterShards: 2, Replicas: 1, Config: "cluster-node-timeout 15000"})
	o := waitingFor(1, set.Addrs()[2]) // it finds the others
	b := newBroker(t, o)
	hit, orphan, spared := b.ownOn(set.Processes[0], 0), b.ownOn(set.Processes[0], 100), b.ownOn(set.Processes[2], 0)
	hit.write(2)
	orphan.write(2)
	b.onShard(orphan.Close)

	check(t, set.Primary().Pause())
	hit.send(1, 0)
	spared.write(5)
	if got := hit.ConfirmedOffset(); got != 20 {
		t.Fatalf("confirmed up to %d on a stopped node", got)
	}
	check(t, set.Failover(t.Context()))
	hit.awaitConfirmed()
	spared.write(1)
	if hit.asked.Load() == 0 || spared.asked.Load() != 0 {
		t.Fatalf("the owners were asked %d and %d times", hit.asked.Load(), spared.asked.Load())
	}
	for w, end := range map[*writer]int64{hit: 30, orphan: 20, spared: 60} {
		s, tail := b.fence(int(w.id.Partition), 2)
		wantTail(t, tail, 0, end, 1, false)
		wantScan(t, s, 0, batchesOf(0, end, 0))
	}
}

func TestSlotMigrationLosesNothing(t *testing.T) {
	t.Parallel()
	set := servers.Valkey(t, servers.ValkeyOptions{ClusterShards: 2})
	from, to := set.Processes[0], set.Processes[1]
	b := newBroker(t, optionsFor(set.Addrs()...))
	busy, idle := b.ownOn(from, 0), b.ownOn(from, 100)
	idOf := func(p *servers.Process) string {
		id, err := set.Text(t.Context(), p, "CLUSTER", "MYID")
		check(t, err)
		return id
	}
	host, port := splitAddr(t, to.Addr)
	for _, w := range []*writer{busy, idle} {
		w.write(2)
		old, slot := *w.checked.Load(), decimal(int64(w.keys.slot))
		do(t, set, to, "CLUSTER", "SETSLOT", slot, "IMPORTING", idOf(from))
		do(t, set, from, "CLUSTER", "SETSLOT", slot, "MIGRATING", idOf(to))
		for _, key := range []string{w.keys.stream, w.keys.record} {
			do(t, set, from, "MIGRATE", host, port, key, "0", "5000")
			if w == busy {
				w.send(1, 0)
				w.awaitStalls(1)
			}
		}
		do(t, set, to, "CLUSTER", "SETSLOT", slot, "NODE", idOf(to))
		do(t, set, from, "CLUSTER", "SETSLOT", slot, "NODE", idOf(to))
		w.awaitChecked(old)
		w.awaitConfirmed()
		s, tail := b.fence(int(w.id.Partition), 2)
		wantTail(t, tail, 0, w.endOffset, 1, false)
		wantScan(t, s, 0, batchesOf(0, w.endOffset, 0))
	}
}
