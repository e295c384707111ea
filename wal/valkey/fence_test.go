package valkey

import (
	"errors"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/wal"
)

func standalone(tb testing.TB) (*servers.ValkeySet, *broker) {
	tb.Helper()
	set := servers.Valkey(tb, servers.ValkeyOptions{})
	return set, newBroker(tb, optionsFor(set.Addrs()...))
}

func TestNextOwnerReadsWhatEveryEpochWroteFromOffsetZero(t *testing.T) {
	t.Parallel()
	_, b := standalone(t)
	_, tail := b.fence(0, 0)
	wantTail(t, tail, 0, 0, -1, true)
	for _, epoch := range []int32{0, 1, 5} {
		w := b.own(0, epoch)
		w.write(3)
		b.onShard(w.Close)
	}
	s, tail := b.fence(0, 6)
	wantTail(t, tail, 0, 90, 5, false)
	for from := int64(0); from <= 90; from += 5 {
		wantScan(t, s, from, batchesOf(from/10*10, 90, 0))
	}
}

func TestFenceShutsOutAnOwnerThatWrites(t *testing.T) {
	t.Parallel()
	_, b := standalone(t)
	old := b.own(0, 1)
	old.write(2)
	_, tail := b.fence(0, 2)
	wantTail(t, tail, 0, 20, 1, false)
	old.send(1, 0)
	old.awaitLost(ErrFenced)
	if got := old.ConfirmedOffset(); got != 20 {
		t.Fatalf("the old owner confirmed up to %d", got)
	}
	wantRetriable(t, old.refusal(true))

	_, _, err := b.Fence(t.Context(), testID(0), 1)
	if fenced, ok := errors.AsType[*FencedError](err); !ok || fenced.Epoch != 2 {
		t.Fatalf("fencing with the old epoch: %v", err)
	}
	_, tail = b.fence(0, 2)
	wantTail(t, tail, 0, 20, 1, false)
}

func TestIdleOwnersNoticeAFenceAmongManyStreams(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	writers := make([]*writer, 2000)
	var group errgroup.Group
	for i := range writers {
		group.Go(func() error {
			s, _, err := b.Fence(t.Context(), testID(i), 1)
			if err == nil {
				err = s.Begin(t.Context(), false, 0, 0, nil)
			}
			if err == nil {
				writers[i] = b.attach(s)
			}
			return err
		})
	}
	check(t, group.Wait())
	if about, err := set.Text(t.Context(), set.Primary(), "INFO", "clients"); err != nil || info(about).number("connected_clients") > 8 {
		t.Fatalf("too many connections: %s, %v", about, err)
	}
	eventually(t, "a sweep", func() bool { return !slices.ContainsFunc(writers, func(w *writer) bool { return !w.swept.Load() }) })
	b.fence(1234, 2)
	writers[1234].awaitLost(ErrFenced)
	writers[1235].write(1)
}

func TestTheSameIDFromAnotherWriterIsNotAConfirmation(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	w := b.own(0, 1)
	w.write(1)
	do(t, set, set.Primary(), "XADD", w.keys.stream, "1-25", "1", "foreign")
	w.send(1, 0)
	w.awaitLost(ErrGone)
	if got := w.ConfirmedOffset(); got != 10 {
		t.Fatalf("confirmed up to %d", got)
	}
}

func TestOffsetsBeyondTheFloatsOfLuaStayExact(t *testing.T) {
	t.Parallel()
	_, b := standalone(t)
	const from = 1<<60 + 1
	s, _ := b.fence(0, 1)
	check(t, s.Begin(t.Context(), false, from, from+20, logOf(from, from+20, 0)))
	s, tail := b.fence(0, 2)
	wantTail(t, tail, from, from+20, 1, false)
	wantScan(t, s, from+11, batchesOf(from+10, from+20, 0))
}

func TestDeletedStreamIsNeitherRecreatedByAWriteNorLaunderedByAFence(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	w := b.own(0, 1)
	w.write(1)
	do(t, set, set.Primary(), "DEL", w.keys.stream)
	w.send(1, 0)
	w.awaitLost(ErrGone)
	if do(t, set, set.Primary(), "EXISTS", w.keys.stream) != 0 {
		t.Fatal("the write made the stream again")
	}
	for _, epoch := range []int32{2, 2, 3} {
		_, tail := b.fence(0, epoch)
		wantTail(t, tail, 0, 0, 1, true)
	}
}

func TestRefillIsDoubtedUntilItEnds(t *testing.T) {
	t.Parallel()
	_, b := standalone(t)
	const valueBytes = 60 << 10 // so a batch fills more than half an entry
	broken := errors.New("the disk failed")
	s, _ := b.fence(0, 1)
	wantErr(t, s.Begin(t.Context(), false, 100, 150, func(add func(batch.Batch, int64) error) error {
		return errors.Join(logOf(100, 130, valueBytes)(add), broken)
	}), broken)

	s, tail := b.fence(0, 2)
	wantTail(t, tail, 100, 120, 1, true)
	check(t, s.Begin(t.Context(), true, 120, 150, logOf(120, 150, valueBytes)))
	s, tail = b.fence(0, 3)
	wantTail(t, tail, 100, 150, 2, false)
	wantScan(t, s, 100, batchesOf(100, 150, valueBytes))
	wantErr(t, s.Scan(t.Context(), 99, nil), ErrGone)
}

func TestBeginThatComesAfterALaterOneWipesNothing(t *testing.T) {
	t.Parallel()
	_, b := standalone(t)
	late, _ := b.fence(0, 1)
	b.own(0, 1).write(2)
	if err := late.Begin(t.Context(), false, 0, 0, nil); err == nil {
		t.Fatal("it succeeded")
	}
	_, tail := b.fence(0, 2)
	wantTail(t, tail, 0, 20, 1, false)
	wantErr(t, late.Begin(t.Context(), false, 0, 0, nil), ErrFenced)
}

func TestBeginFailsUnderAnotherHistory(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	s, _ := b.fence(0, 1)
	do(t, set, set.Primary(), "SAVE")
	check(t, set.Primary().Restart(t.Context()))
	wantErr(t, s.Begin(t.Context(), false, 0, 0, nil), errNewHistory)
}

func TestGapIsDoubtedAndNeverReadAcross(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	for partition, deleted := range []string{"1-30", "1-40"} {
		w := b.own(partition, 1)
		w.write(4)
		do(t, set, set.Primary(), "XDEL", w.keys.stream, deleted)
		end := int64(20 + 10*partition)
		if got, err := w.Read(t.Context(), 0, 40, 1<<20); err != nil || !slices.Equal(got, batchesOf(0, end, 0)) {
			t.Fatalf("read %d bytes, %v", len(got), err)
		}
		s, tail := b.fence(partition, 2)
		wantTail(t, tail, 0, end, 1, true)
		wantScan(t, s, 0, batchesOf(0, end, 0))

		check(t, s.Begin(t.Context(), true, end, 40, logOf(end, 40, 0)))
		_, tail = b.fence(partition, 3)
		wantTail(t, tail, end, 40, 2, false)
	}
}

func TestScanChecksEntriesAndToleratesOverlaps(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	value := func(h header, batches []byte) string {
		value := append(make([]byte, headerBytes), batches...)
		h.put(value)
		return string(value)
	}
	flipped := batchesOf(10, 20, 0)
	flipped[len(flipped)-2]++
	for partition, c := range []struct {
		id, format, value string
		want              error
	}{
		{"1-20", "1", value(header{baseOffset: 0, ordinal: 2}, batchesOf(0, 20, 0)), nil},
		{"1-20", "1", value(header{baseOffset: 10, ordinal: 2}, flipped), ErrGone},
		{"1-20", "1", value(header{baseOffset: 10, ordinal: 2}, flipped[:70]), ErrGone},
		{"1-30", "1", value(header{baseOffset: 10, ordinal: 2}, batchesOf(10, 20, 0)), ErrGone},
		{"1-30", "1", value(header{baseOffset: 20, ordinal: 2}, batchesOf(20, 30, 0)), ErrGone},
		{"1-20", "2", "of the future", wal.ErrNewerFormat},
	} {
		w := b.own(partition, 1)
		w.write(1)
		do(t, set, set.Primary(), "XADD", w.keys.stream, c.id, c.format, c.value)
		s, _, err := b.Fence(t.Context(), testID(partition), 2)
		if err == nil {
			err = s.Scan(t.Context(), 0, func(batch.Batch, int64) error { return nil })
		}
		wantErr(t, err, c.want)
		if c.want == nil {
			wantScan(t, s, 0, batchesOf(0, 20, 0))
		}
	}
}

func TestEntriesEndAtTheirSizeAndWithTheIngestionSecond(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	w := b.own(0, 1)
	times, sizes := []int64{5000, 5999, 6000, 6001, 6002, 6003}, []int{0, 0, 0, 300 << 10, 60 << 10, 60 << 10}
	b.onShard(func() {
		for i, ms := range times {
			w.Append(batchAt(w.endOffset, sizes[i]), ms)
			w.endOffset += 10
		}
	})
	w.awaitConfirmed()
	if got := do(t, set, set.Primary(), "XLEN", w.keys.stream); got != 5 {
		t.Fatalf("%d entries", got)
	}
	s, _ := b.fence(0, 2)
	var got []int64
	check(t, s.Scan(t.Context(), 0, func(_ batch.Batch, ms int64) error {
		got = append(got, ms)
		return nil
	}))
	if want := []int64{5000, 5000, 6000, 6001, 6002, 6003}; !slices.Equal(got, want) {
		t.Fatalf("got times %v, want %v", got, want)
	}
}

func TestReadGivesWholeConfirmedBatchesWithinItsLimits(t *testing.T) {
	t.Parallel()
	_, b := standalone(t)
	s, _ := b.fence(0, 1)
	check(t, s.Begin(t.Context(), false, 100, 130, logOf(100, 130, 0)))
	w := b.attach(s)
	w.write(2)
	size := len(batchAt(100, 0))
	for _, c := range []struct {
		offset, limit int64
		maxBytes      int
		from, to      int64
	}{
		{115, 1000, 1 << 20, 110, 150},
		{100, 120, 1 << 20, 100, 120},
		{100, 150, 1, 100, 110},
		{120, 150, 2*size + 1, 120, 140},
		{99, 150, 1 << 20, 0, 0},
		{150, 1000, 1 << 20, 0, 0},
	} {
		if got, err := w.Read(t.Context(), c.offset, c.limit, c.maxBytes); err != nil || !slices.Equal(got, batchesOf(c.from, c.to, 0)) {
			t.Errorf("%+v: got %d bytes, %v", c, len(got), err)
		}
	}

	// A later owner's records at the same offsets are not this epoch's to serve.
	next, _ := b.fence(0, 2)
	check(t, next.Begin(t.Context(), false, 100, 150, logOf(100, 150, 1)))
	if got, err := w.Read(t.Context(), 100, 150, 1<<20); got != nil || err != nil {
		t.Fatalf("read %d bytes of the next owner's, %v", len(got), err)
	}
}

func TestRemoveLeavesOnlyTheStampAndNothingExpires(t *testing.T) {
	t.Parallel()
	set, b := standalone(t)
	b.own(0, 1).write(1)
	b.own(1, 1).write(1)
	keyspace, err := set.Text(t.Context(), set.Primary(), "INFO", "keyspace")
	check(t, err)
	if got := info(keyspace).text("db0"); len(got) < 17 || got[:17] != "keys=5,expires=0," {
		t.Fatalf("the keys are %q", got)
	}
	check(t, b.Remove(t.Context(), []wal.ID{testID(0), testID(1), testID(2)}))
	if got := do(t, set, set.Primary(), "DBSIZE"); got != 1 {
		t.Fatalf("%d keys are left", got)
	}
}
