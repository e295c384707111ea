package valkey

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/penstock-io/penstock/tools/servers"
)

var errNoMetadata = errors.New("the metadata store is down")

func replicated(tb testing.TB, replicas int) *servers.ValkeySet {
	tb.Helper()
	return servers.Valkey(tb, servers.ValkeyOptions{Replicas: replicas})
}

func TestWriteIsConfirmedOnlyOnceAReplicaHasIt(t *testing.T) {
	t.Parallel()
	set := replicated(t, 1)
	o := waitingFor(1, set.Addrs()...)
	o.Config.WaitTimeout = 100 * time.Millisecond
	b := newBroker(t, o)
	w := b.own(0, 1)
	w.write(1)
	w.answerOwner(errNoMetadata)

	detach(t, set, set.Processes[1])
	w.send(1, 0)
	w.awaitStalls(2)
	// The entry is on the primary. A WAIT on a new connection would pass at once.
	do(t, set, set.Primary(), "CLIENT", "KILL", "TYPE", "NORMAL")
	w.awaitStalls(3)
	if got, err := w.Read(t.Context(), 10, 20, 1<<20); w.ConfirmedOffset() != 10 || got != nil {
		t.Fatalf("confirmed up to %d, and read %d bytes, %v", w.ConfirmedOffset(), len(got), err)
	}
	wantRetriable(t, w.refusal(true))
	_, _, err := b.Fence(t.Context(), testID(1), 1)
	wantErr(t, err, errUnreplicated)

	reattach(t, set, set.Processes[1])
	w.awaitConfirmed()
	check(t, w.refusal(false))
	if got := do(t, set, set.Processes[1], "XLEN", w.keys.stream); got != 2 || w.asked.Load() != 0 {
		t.Fatalf("the replica has %d entries, and the owner was asked %d times", got, w.asked.Load())
	}
}

func TestAckPolicyConfirmsWithoutReplicasButNotPastAFence(t *testing.T) {
	t.Parallel()
	set := servers.Valkey(t, servers.ValkeyOptions{})
	o := waitingFor(1, set.Addrs()...)
	o.Config.WaitTimeout, o.Config.AckOnWaitTimeout = time.Millisecond, true
	b := newBroker(t, o)
	w := b.own(0, 1)
	before := b.metrics.waitTimeouts.Load()
	w.write(3)
	if got := b.metrics.waitTimeouts.Load() - before; got != 3 {
		t.Fatalf("counted %d timeouts", got)
	}
	b.fence(0, 2)
	w.send(1, 0)
	w.awaitLost(ErrFenced)
	if got := w.ConfirmedOffset(); got != 30 {
		t.Fatalf("confirmed up to %d", got)
	}
}

func TestWriteThatLandsLateIsStoredOnceAndNeedsNoMetadata(t *testing.T) {
	t.Parallel()
	set := servers.Valkey(t, servers.ValkeyOptions{})
	relay := relayTo(t, set.Primary().Addr)
	b := newBroker(t, optionsFor(relay.Addr))
	w := b.own(0, 1)
	w.write(1)
	w.answerOwner(errNoMetadata)

	relay.Cut(servers.CutBlackHole)
	w.send(1, 0)
	w.send(2, 0)
	w.awaitStalls(1)
	eventually(t, "the buffer to be down", b.Down)
	relay.Mend()
	w.awaitConfirmed()
	if b.Down() || w.asked.Load() != 0 {
		t.Fatalf("down: %v, and the owner was asked %d times", b.Down(), w.asked.Load())
	}
	s, tail := b.fence(0, 2)
	wantTail(t, tail, 0, 40, 1, false)
	wantScan(t, s, 0, batchesOf(0, 40, 0))
}

func TestOwnerCarriesOnAfterAFailoverOnceItIsConfirmed(t *testing.T) {
	t.Parallel()
	for name, addrs := range map[string]func(*servers.ValkeySet) []string{
		"one name":   (*servers.ValkeySet).Addrs,
		"every node": (*servers.ValkeySet).NodeAddrs,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			set := replicated(t, 2)
			b := newBroker(t, waitingFor(1, addrs(set)...))
			busy, idle, deposed := b.own(0, 1), b.own(1, 1), b.own(2, 1)
			busy.write(2)
			idle.write(2)
			old := *idle.checked.Load()
			busy.answerOwner(errNoMetadata)
			deposed.answerOwner(fmt.Errorf("it has moved: %w", ErrFenced))

			check(t, set.Failover(t.Context()))
			busy.send(1, 0)
			eventually(t, "the owner to be asked again", func() bool { return busy.asked.Load() > 1 })
			if got := busy.ConfirmedOffset(); got != 20 {
				t.Fatalf("confirmed up to %d without knowing that it is the owner", got)
			}
			busy.answerOwner(nil)
			busy.awaitConfirmed()
			deposed.awaitLost(ErrFenced)

			// Only its writer's check makes a stream trustworthy again.
			idle.awaitChecked(old)
			_, tail := b.fence(1, 2)
			wantTail(t, tail, 0, 20, 1, false)
			_, tail = b.fence(2, 2)
			wantTail(t, tail, 0, 0, 1, true)
		})
	}
}

func TestFailoverToAReplicaThatLagsIsNoticed(t *testing.T) {
	t.Parallel()
	set := replicated(t, 2)
	b := newBroker(t, waitingFor(1, set.Addrs()...))
	shortened, ousted, lagging := b.own(0, 1), b.own(1, 1), set.Processes[2]
	shortened.write(1)
	eventually(t, "the replica", func() bool { return do(t, set, lagging, "XLEN", shortened.keys.stream) == 1 })
	detach(t, set, lagging)
	shortened.write(1)

	// A fence that is rolled back before its victim has seen it.
	rival := newBroker(t, waitingFor(1, set.Primary().Addr))
	ousted.answerOwner(ErrFenced)
	rival.fence(1, 2)

	check(t, set.Primary().Kill())
	check(t, set.Promote(t.Context(), lagging))
	ousted.send(1, 0)
	shortened.awaitLost(ErrGone)
	ousted.awaitLost(ErrFenced)
	if got := ousted.ConfirmedOffset(); got != 0 {
		t.Fatalf("the ousted owner confirmed up to %d", got)
	}
	for range 2 {
		_, tail := b.fence(0, 2)
		wantTail(t, tail, 0, 10, 1, true)
	}
}

func TestFailoverAndBackOnOneConnectionIsNoticed(t *testing.T) {
	t.Parallel()
	set := replicated(t, 1)
	first, second := set.Processes[0], set.Processes[1]
	b := newBroker(t, optionsFor(first.Addr))
	w := b.own(0, 1)
	w.write(1)
	eventually(t, "the replica", func() bool { return do(t, set, second, "XLEN", w.keys.stream) == 1 })
	detach(t, set, second)
	w.write(1)
	check(t, set.Promote(t.Context(), second))
	reattach(t, set, second)
	check(t, set.Promote(t.Context(), first))
	w.send(1, 0)
	w.awaitLost(ErrGone)
	if got := w.ConfirmedOffset(); got != 20 {
		t.Fatalf("confirmed up to %d", got)
	}
}

func TestPromotedReplicaIsTrustedOnlyIfEveryWriteWaitedForIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		replicas, wait int
		ack, doubted   bool
	}{
		{replicas: 1, wait: 1},
		{replicas: 2, wait: 1, doubted: true},
		{replicas: 1, wait: 0, doubted: true},
		{replicas: 1, wait: 1, ack: true, doubted: true},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			t.Parallel()
			set := replicated(t, c.replicas)
			o := waitingFor(c.wait, set.Addrs()...)
			o.Config.AckOnWaitTimeout = c.ack
			dead := newBroker(t, o)
			w := dead.own(0, 1)
			w.write(2)
			dead.Close()
			eventually(t, "the replica", func() bool { return do(t, set, set.Processes[1], "XLEN", w.keys.stream) == 2 })
			check(t, set.Failover(t.Context()))
			_, tail := newBroker(t, o).fence(0, 2)
			wantTail(t, tail, 0, 20, 1, c.doubted)
		})
	}
}

func TestRestartFromAnOldSnapshotIsDoubted(t *testing.T) {
	t.Parallel()
	set := replicated(t, 1)
	dead := newBroker(t, waitingFor(1, set.Addrs()...))
	w := dead.own(0, 1)
	w.write(1)
	do(t, set, set.Primary(), "SAVE")
	w.write(1)
	dead.Close()
	check(t, set.Primary().Kill())
	check(t, set.Primary().Restart(t.Context()))
	_, tail := newBroker(t, optionsFor(set.Addrs()...)).fence(0, 2)
	wantTail(t, tail, 0, 10, 1, true)
}

func TestIdleOwnerNoticesAnEmptyRestartAndRefills(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	w := b.own(0, 1)
	w.write(2)
	check(t, set.RestartEmpty(t.Context()))
	w.awaitLost(ErrGone)

	s, tail := b.fence(0, 2)
	wantTail(t, tail, 0, 0, -1, true)
	check(t, s.Begin(t.Context(), false, 0, 20, logOf(0, 20, 0)))
	b.attach(s).write(1)
	s, tail = b.fence(0, 3)
	wantTail(t, tail, 0, 30, 2, false)
	wantScan(t, s, 0, batchesOf(0, 30, 0))
	if do(t, set, set.Primary(), "EXISTS", stampKey(testPrefix)) != 1 {
		t.Fatal("the stamp was not written again")
	}
}

func TestFirstReplicaAttachingLeavesNoDoubt(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	live, orphan := b.own(0, 1), b.own(1, 1)
	live.answerOwner(errNoMetadata)
	orphan.write(1)
	b.onShard(orphan.Close)
	fenced, _ := b.fence(2, 1)
	old := *live.checked.Load()

	other := servers.Valkey(t, servers.ValkeyOptions{})
	host, port := splitAddr(t, set.Primary().Addr)
	do(t, other, other.Primary(), "REPLICAOF", host, port)
	live.awaitChecked(old)
	live.write(1)
	check(t, fenced.Begin(t.Context(), false, 0, 0, nil))
	_, tail := b.fence(1, 2)
	wantTail(t, tail, 0, 10, 1, false)
	if live.asked.Load() != 0 {
		t.Fatal("the owner was asked")
	}
}

func TestFenceIsNoticedWhileTheOwnerCannotBeAsked(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	w := b.own(0, 1)
	w.answerOwner(errNoMetadata)
	check(t, set.RestartEmpty(t.Context()))
	w.awaitStalls(1)
	b.fence(0, 2)
	w.awaitLost(ErrFenced)
}

func TestShardIsBehindUntilItsStreamsAreConfirmedOrStalled(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	w := b.own(0, 1)
	behind := func() (behind bool) {
		b.onShard(func() { behind = b.sink.Behind() })
		return behind
	}
	check(t, set.Primary().Pause())
	b.onShard(func() {
		for ; !b.sink.Behind(); w.endOffset += 10 {
			w.Append(batchAt(w.endOffset, 100<<10), testTimeMs)
		}
	})
	w.awaitStalls(1)
	if behind() {
		t.Fatal("a stalled stream holds back the others")
	}
	check(t, set.Primary().Resume())
	w.awaitConfirmed()
	b.onShard(func() {
		if got := b.sink.unconfirmedBytes; got != 0 {
			t.Errorf("%d bytes count as unconfirmed", got)
		}
	})
}
