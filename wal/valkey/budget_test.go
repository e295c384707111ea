package valkey

import (
	"errors"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/tools/servers"
)

// A batch of these values weighs a little over 100 KiB.
const largeValueBytes = 10 << 10

func (w *writer) writeLarge(entries int) {
	w.broker.tb.Helper()
	for range entries {
		w.send(1, largeValueBytes)
		w.awaitConfirmed()
	}
}

func awaitLength(t *testing.T, set *servers.ValkeySet, w *writer, entries int64) {
	t.Helper()
	eventually(t, "a trim to "+decimal(entries)+" entries", func() bool { return do(t, set, set.Primary(), "XLEN", w.keys.stream) == entries })
}

func (w *writer) awaitRelease(offset int64) {
	w.broker.tb.Helper()
	w.release(offset)
	eventually(w.broker.tb, "the release to be located", func() bool {
		w.buffer.budget.mu.Lock()
		defer w.buffer.budget.mu.Unlock()
		return w.ledger.located == offset
	})
}

func uncached(tb testing.TB) (*servers.ValkeySet, *broker) {
	tb.Helper()
	set := servers.Valkey(tb, servers.ValkeyOptions{})
	o := optionsFor(set.Addrs()...)
	o.Config.MaxCachedClosedSegments = 0
	return set, newBroker(tb, o)
}

func TestTrimKeepsTheEntryThatStraddlesARelease(t *testing.T) {
	t.Parallel()
	set, b := uncached(t)
	w := b.own(0, 1)
	w.write(1)
	b.onShard(w.Close)
	w = b.own(0, 4) // so that the cut lies in another epoch than the first entry
	w.write(1)
	w.send(3, 0)
	w.awaitConfirmed()
	w.write(1)

	w.release(30)
	awaitLength(t, set, w, 2)
	if got, err := w.Read(t.Context(), 35, 60, 1<<20); err != nil || !slices.Equal(got, batchesOf(30, 60, 0)) {
		t.Fatalf("read %d bytes, %v", len(got), err)
	}
	if got, err := w.Read(t.Context(), 19, 60, 1<<20); got != nil || err != nil {
		t.Fatalf("read %d bytes that were trimmed, %v", len(got), err)
	}
	b.onShard(func() {
		if w.Holds(19) || !w.Holds(20) || !w.Holds(59) || w.Holds(60) {
			t.Error("it does not claim to hold just the offsets from 20 to 60")
		}
	})
	s, tail := b.fence(0, 5)
	wantTail(t, tail, 20, 60, 4, false)
	wantScan(t, s, 30, batchesOf(30, 60, 0))
}

func TestStreamTrimmedToNothingKeepsItsEndAndItsFence(t *testing.T) {
	t.Parallel()
	set, b := uncached(t)
	w := b.own(0, 3)
	w.write(1)
	w.release(30) // beyond what is confirmed
	w.write(2)
	awaitLength(t, set, w, 0)
	b.onShard(w.suspect)
	w.write(1)
	w.release(40)
	awaitLength(t, set, w, 0)

	_, _, err := b.Fence(t.Context(), testID(0), 2)
	wantErr(t, err, ErrFenced)
	_, tail := b.fence(0, 4)
	wantTail(t, tail, 40, 40, 3, false)
}

func TestLongTrimIsDoneInSteps(t *testing.T) {
	t.Parallel()
	set, b := uncached(t)
	w := b.own(0, 1)
	b.onShard(func() {
		for ; w.endOffset < 50_000; w.endOffset += 10 {
			w.Append(batchAt(w.endOffset, 0), w.endOffset*100)
		}
	})
	w.awaitConfirmed()
	s, _ := b.fence(0, 1)
	wantScan(t, s, 0, batchesOf(0, 50_000, 0))
	w.release(49_990)
	awaitLength(t, set, w, 1)
}

func TestFencedOwnerTrimsNothing(t *testing.T) {
	t.Parallel()
	set, b := uncached(t)
	w := b.own(0, 1)
	w.write(2)
	at, err := w.locate(10)
	check(t, err)
	b.fence(0, 2)
	wantErr(t, w.trim(at), ErrFenced)
	awaitLength(t, set, w, 2)
}

func TestTopicKeepsItsNewestReleasesAsACache(t *testing.T) {
	t.Parallel()
	set := servers.Valkey(t, servers.ValkeyOptions{})
	o := optionsFor(set.Addrs()...)
	o.Config.MaxCachedClosedSegments, o.RotationBytes = 2, 250<<10
	b := newBroker(t, o)
	one, two := b.own(0, 1), b.own(1, 1)
	one.writeLarge(5)
	two.writeLarge(2)
	one.awaitRelease(20)
	two.awaitRelease(20)
	if got, err := one.Read(t.Context(), 0, 10, 1); err != nil || !slices.Equal(got, batchesOf(0, 10, largeValueBytes)) {
		t.Fatalf("read %d bytes of the cache, %v", len(got), err)
	}
	one.awaitRelease(40)
	awaitLength(t, set, one, 3)
	awaitLength(t, set, two, 2)
}

func TestBudgetDropsTheCacheThenSealsThenRefuses(t *testing.T) {
	t.Parallel()
	set := servers.Valkey(t, servers.ValkeyOptions{})
	o := optionsFor(set.Addrs()...)
	o.Config.MaxBytes = 3 << 20 // 30 large batches
	b := newBroker(t, o)
	cached, large, small := b.own(0, 1), b.own(1, 1), b.own(2, 1)
	for i := range int64(3) {
		cached.writeLarge(6)
		cached.awaitRelease(60 * (i + 1))
	}
	small.writeLarge(1)
	large.writeLarge(7)
	awaitLength(t, set, cached, 12)
	if large.crowdings.Load() != 0 {
		t.Fatal("it was asked to seal before the cache was dropped")
	}
	large.writeLarge(4)
	eventually(t, "a request to seal", func() bool { return large.crowdings.Load() > 0 })
	check(t, large.refusal(false))

	for large.refusal(false) == nil {
		if large.writeLarge(1); large.endOffset > 310 {
			t.Fatal("nothing is refused")
		}
	}
	awaitLength(t, set, cached, 0)
	eventually(t, "the budget to be spent", func() bool {
		if large.refusal(false) == nil {
			large.writeLarge(1)
		}
		return large.endOffset >= 300
	})
	wantRetriable(t, small.refusal(false))
	check(t, small.refusal(true))
	if small.crowdings.Load() != 0 {
		t.Fatal("the small stream was asked to seal")
	}
	large.release(large.endOffset)
	eventually(t, "room", func() bool { return small.refusal(false) == nil })
}

func TestStreamTakenOverCountsTowardTheBudget(t *testing.T) {
	t.Parallel()
	set, dead := standalone(t)
	dead.own(0, 1).writeLarge(12)
	dead.Close()
	o := optionsFor(set.Addrs()...)
	o.Config.MaxBytes = 1 << 20
	w := newBroker(t, o).own(0, 2)
	eventually(t, "a refusal", func() bool { return errors.Is(w.refusal(false), errFull) && w.crowdings.Load() > 0 })
	w.release(110)
	awaitLength(t, set, w, 1)
	check(t, w.refusal(false))
}

func TestFullValkeyPushesBackAndCanStillBeFencedAndTrimmed(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	w := b.own(0, 1)
	w.writeLarge(40)
	do(t, set, set.Primary(), "CONFIG", "SET", "maxmemory", "4mb")
	w.send(1, largeValueBytes)
	w.awaitStalls(1)
	wantRetriable(t, w.refusal(false))
	eventually(t, "a request to seal", func() bool { return w.crowdings.Load() > 0 })

	s, _ := b.fence(1, 1)
	check(t, s.Begin(t.Context(), false, 0, 20, logOf(0, 20, 0)))

	w.release(410)
	w.awaitConfirmed()
	eventually(t, "room", func() bool { return w.refusal(false) == nil })
}

func TestLoadThatIsExportedWhenAskedStaysWithinMaxmemory(t *testing.T) {
	t.Parallel()
	set := servers.Valkey(t, servers.ValkeyOptions{Config: "maxmemory 24mb"})
	o := optionsFor(set.Addrs()...)
	o.RotationBytes = 1 << 30
	b := newBroker(t, o)
	writers := []*writer{b.own(0, 1), b.own(1, 1), b.own(2, 1)}
	for i := range 600 {
		w := writers[i%len(writers)]
		// A pass of the budget may be late on a busy machine, but producers are never refused for long.
		eventually(t, "room", func() bool {
			for _, w := range writers {
				if w.crowdings.Swap(0) > 0 {
					w.release(w.endOffset)
				}
			}
			return w.refusal(false) == nil
		})
		w.writeLarge(1)
	}
	if got := b.metrics.earlySeals.Load(); got == 0 || got > 100 {
		t.Fatalf("%d segments were sealed early", got)
	}
	eventually(t, "a cache", func() bool { return b.metrics.heldBytes.Load() > 4<<20 })
}

func TestLedgerKeepsABoundedNumberOfReleases(t *testing.T) {
	t.Parallel()
	var g budget
	l := newLedger(cut{})
	for i := range int64(1000) {
		g.noteRelease(&l, i+1, cut{offset: i + 1, position: i + 1})
	}
	if len(l.cache) != maxCachedReleases || l.cache[len(l.cache)-1].position != 1000 {
		t.Fatalf("got %+v", l)
	}
}
