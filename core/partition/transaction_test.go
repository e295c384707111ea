package partition_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/partition"
)

const markerTimeMs = 88

func transactional(id int64, epoch int16, sequence int32) batch.Batch {
	producer := batch.Producer{ID: id, Epoch: epoch, BaseSequence: sequence, Transactional: true}
	return batch.Append(nil, producer, batch.None, []batch.Record{{TimestampMs: recordTimeMs}})
}

func marker(id int64, epoch int16, commit bool) batch.Batch {
	return batch.AppendMarker(nil, batch.Marker{ProducerID: id, ProducerEpoch: epoch, Commit: commit, CoordinatorEpoch: 5}, markerTimeMs)
}

// emptied is b as compaction leaves it when none of its records survive, but for the checksum.
func emptied(b batch.Batch) batch.Batch {
	const lengthAt, countAt = 8, 57
	binary.BigEndian.PutUint32(b[lengthAt:], batch.HeaderSize-lengthAt-4)
	binary.BigEndian.PutUint32(b[countAt:], 0)
	return b[:batch.HeaderSize]
}

func (l *leader) wantStable(t *testing.T, highWatermark, want int64) {
	t.Helper()
	if got := l.StableOffset(highWatermark); got != want {
		t.Fatalf("at high watermark %d the stable offset is %d, want %d", highWatermark, got, want)
	}
}

func (l *leader) wantAborted(t *testing.T, from, to int64, want ...partition.Aborted) {
	t.Helper()
	if got := l.AppendAborted(nil, from, to); !slices.Equal(got, want) {
		t.Fatalf("aborted in [%d, %d): got %v, want %v", from, to, got, want)
	}
}

func (l *leader) reload(t *testing.T) {
	t.Helper()
	snapshot := l.Snapshot(nil)
	l.State = partition.New()
	if err := l.Restore(snapshot); err != nil {
		t.Fatal(err)
	}
}

func TestStableOffsetWaitsUntilTheMarkerIsVisible(t *testing.T) {
	l := newLeader()
	l.append(newBatch(-1, -1, -1, 5))
	l.want(t, transactional(1, 0, 0), appendedAt(5))
	l.append(newBatch(-1, -1, -1, 4))
	l.wantStable(t, 3, 3)
	l.wantStable(t, 10, 5)
	l.reload(t)
	l.wantStable(t, 10, 5)
	l.append(marker(1, 0, true))
	l.wantStable(t, 10, 5)
	l.wantStable(t, 11, 11)
	l.wantAborted(t, 0, 11)
}

func TestStableOffsetNeverFallsWhenNobodyAsksForLong(t *testing.T) {
	l := newLeader()
	for epoch := range int16(5000) {
		l.append(transactional(1, epoch, 0))
		l.append(marker(1, epoch+1, true))
	}
	previous := int64(0)
	for highWatermark := range l.endOffset {
		stable := l.StableOffset(highWatermark)
		if stable < previous || stable > highWatermark-highWatermark%2 {
			t.Fatalf("at high watermark %d the stable offset went from %d to %d", highWatermark, previous, stable)
		}
		previous = stable
	}
	l.wantStable(t, l.endOffset, l.endOffset)
}

func TestAbortedListHasWholeTransactionsInOrder(t *testing.T) {
	l := newLeader()
	for _, b := range []batch.Batch{
		transactional(1, 0, 0), transactional(2, 0, 0), marker(2, 0, false), transactional(2, 0, 1),
		marker(2, 0, true), marker(1, 0, false), marker(1, 0, false), marker(3, 0, false),
	} {
		l.append(b)
	}
	long, short := partition.Aborted{ProducerID: 1, LastOffset: 5}, partition.Aborted{ProducerID: 2, FirstOffset: 1, LastOffset: 2}
	l.wantAborted(t, 0, 8, long, short)
	l.wantAborted(t, 0, 1, long)
	l.wantAborted(t, 2, 3, long, short)
	l.wantAborted(t, 3, 4, long)
	l.wantAborted(t, 3, 3)
	l.wantAborted(t, 6, 8)

	l.Expire(0, 3)
	l.wantAborted(t, 0, 8, long)
	l.ForgetAborted(func(a partition.Aborted) bool { return a == long })
	l.wantAborted(t, 0, 8)
}

func TestSequencesAcrossTransactions(t *testing.T) {
	l := newLeader()
	l.want(t, transactional(1, 0, 0), appendedAt(0))
	l.want(t, newBatch(1, 0, 1, 1), answer{code: kerr.InvalidTxnState})
	if !l.InTransaction(1, 0) || l.InTransaction(1, 1) || l.InTransaction(2, 0) {
		t.Error("the transaction is not open at exactly its producer and epoch")
	}

	l.append(marker(1, 0, true))
	if l.InTransaction(1, 0) {
		t.Error("the transaction outlived its marker")
	}
	l.want(t, transactional(1, 0, 0), duplicateOf(0))
	l.want(t, transactional(1, 0, 1), appendedAt(2))

	l.append(marker(1, 1, true))
	l.want(t, transactional(1, 0, 1), fenced)
	l.want(t, transactional(1, 1, 2), outOfOrder)
	l.want(t, transactional(1, 1, 0), appendedAt(4))
}

func TestFirstBatchOfATransaction(t *testing.T) {
	for _, test := range []struct {
		id       int64
		epoch    int16
		sequence int32
		v2       bool
		want     error
	}{
		{1, 3, 0, false, kerr.InvalidProducerEpoch}, {1, 3, -1, true, kerr.InvalidProducerEpoch}, {1, 4, 0, true, nil},
		{2, 0, 7, false, nil}, {2, 0, 7, true, kerr.OutOfOrderSequenceNumber}, {2, 0, 0, true, nil},
	} {
		l := newLeader()
		l.append(marker(1, 4, false))
		err := l.NoteAttempt(test.id, test.epoch, test.sequence, test.v2, 0)
		if err == nil {
			_, _, err = l.Check(transactional(test.id, test.epoch, test.sequence))
		}
		if !errors.Is(err, test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestABatchCannotOvertakeOneThatTheCoordinatorTurnedDown(t *testing.T) {
	l := newLeader()
	for _, sequence := range []int32{5, 6} {
		if err := l.NoteAttempt(1, 0, sequence, false, 0); err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := l.Check(transactional(1, 0, 6)); !errors.Is(err, kerr.OutOfOrderSequenceNumber) {
		t.Errorf("the later batch got %v", err)
	}
	for _, sequence := range []int32{5, 6} {
		if got := l.produce(transactional(1, 0, sequence)); got.code != nil {
			t.Errorf("in order, sequence %d got %v", sequence, got.code)
		}
	}
}

func TestStaleMarkersAreRefused(t *testing.T) {
	l := newLeader()
	l.append(marker(1, 4, true))
	l.append(marker(2, 4, true))
	l.append(transactional(2, 4, 0))
	l.append(transactional(3, math.MaxInt16, 0))
	for name, test := range map[string]struct {
		id               int64
		epoch            int16
		coordinatorEpoch int32
		v2               bool
		want             error
	}{
		"an unknown producer":             {9, 0, 0, true, nil},
		"a repeat":                        {1, 4, 5, true, nil},
		"an old epoch":                    {1, 3, 5, false, kerr.InvalidProducerEpoch},
		"an old coordinator":              {1, 4, 4, false, kerr.TransactionCoordinatorFenced},
		"the transaction's epoch":         {2, 4, 5, false, nil},
		"a repeat into the next one":      {2, 4, 5, true, kerr.InvalidProducerEpoch},
		"the epoch after":                 {2, 5, 6, true, nil},
		"an epoch that has nothing after": {3, math.MaxInt16, 0, true, nil},
	} {
		m := batch.Marker{ProducerID: test.id, ProducerEpoch: test.epoch, CoordinatorEpoch: test.coordinatorEpoch}
		if err := l.CheckMarker(m, test.v2); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestProducersAreDescribed(t *testing.T) {
	l := newLeader()
	l.append(transactional(3, 0, 0))
	l.append(marker(3, 1, true))
	l.append(transactional(2, 6, -1))
	l.append(newBatch(1, 0, 10, 3))
	want := []partition.ProducerInfo{
		{ID: 1, LastSequence: 12, LastTimestampMs: recordTimeMs, CoordinatorEpoch: -1, TransactionStart: -1, LastOffset: 5, LastDataOffset: 5},
		{ID: 2, Epoch: 6, LastSequence: -1, LastTimestampMs: recordTimeMs, CoordinatorEpoch: -1, TransactionStart: 2, LastOffset: 2, LastDataOffset: 2},
		{ID: 3, Epoch: 1, LastSequence: -1, LastTimestampMs: markerTimeMs, CoordinatorEpoch: 5, TransactionStart: -1, LastOffset: 1, LastDataOffset: -1},
	}
	l.reload(t)
	if got := l.Producers(); !slices.Equal(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestOpenTransactionIsNeverForgotten(t *testing.T) {
	l := newLeader()
	l.append(transactional(0, 0, 0))
	for id := range int64(partition.MaxProducers + 1) {
		l.append(newBatch(id+1, 0, 0, 1))
	}
	if got, want := len(l.Producers()), partition.MaxProducers*3/4+2; got != want {
		t.Errorf("%d producers after the eviction, want %d", got, want)
	}
	l.Expire(math.MaxInt64, l.endOffset)
	if len(l.Producers()) != 1 || !l.InTransaction(0, 0) {
		t.Errorf("left are %+v", l.Producers())
	}
}

func TestCompactedLogOpensNoTransaction(t *testing.T) {
	l := newLeader()
	l.append(emptied(transactional(1, 2, 7)))
	l.append(transactional(2, 0, 0))
	l.endOffset += 10
	l.append(emptied(marker(2, 1, true)))
	l.wantStable(t, l.endOffset, l.endOffset)
	l.wantAborted(t, 0, l.endOffset)
	l.want(t, transactional(1, 2, 8), appendedAt(l.endOffset))
	l.want(t, transactional(2, 0, 1), fenced)
}

func TestTransactionsAllocateNothing(t *testing.T) {
	l, data, commit := newLeader(), transactional(1, 0, -1), marker(1, 0, true)
	l.append(data)
	l.append(marker(1, 0, false))
	aborted := make([]partition.Aborted, 0, 1)
	allocs := testing.AllocsPerRun(100, func() {
		l.append(data)
		l.append(commit)
		aborted = l.AppendAborted(aborted[:0], 0, l.StableOffset(l.endOffset))
	})
	if allocs != 0 || len(aborted) != 1 {
		t.Errorf("%v allocations and %v aborted, want none and one", allocs, aborted)
	}
}

// The model is a plain list of every transaction, which each question reads in full.
func TestTransactionsMatchAModel(t *testing.T) {
	type modelled struct {
		partition.Aborted // LastOffset is MaxInt64 while it is open
		listed            bool
	}
	rapid.Check(t, func(t *rapid.T) {
		l, open := newLeader(), map[int64]*modelled{}
		var all []*modelled
		var highWatermark int64
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				for range 8 {
					id := rapid.Int64Range(0, 5).Draw(t, "id")
					if open[id] == nil {
						open[id] = &modelled{Aborted: partition.Aborted{ProducerID: id, FirstOffset: l.endOffset, LastOffset: math.MaxInt64}}
						all = append(all, open[id])
						l.append(transactional(id, 0, -1))
						continue
					}
					open[id].LastOffset, open[id].listed = l.endOffset, rapid.Bool().Draw(t, "abort")
					l.append(marker(id, 0, !open[id].listed))
					delete(open, id)
				}
			},
			"commit": func(t *rapid.T) { highWatermark = rapid.Int64Range(highWatermark, l.endOffset).Draw(t, "offset") },
			"forget": func(t *rapid.T) {
				remainder := rapid.Int64Range(0, 9).Draw(t, "remainder")
				l.ForgetAborted(func(a partition.Aborted) bool { return a.LastOffset%10 == remainder })
				for _, m := range all {
					m.listed = m.listed && m.LastOffset%10 != remainder
				}
			},
			"restart": func(t *rapid.T) {
				snapshot := l.Snapshot(nil)
				if err := l.Restore(snapshot); err != nil || !bytes.Equal(l.Snapshot(nil), snapshot) {
					t.Fatalf("the snapshot does not restore: %v", err)
				}
				highWatermark = l.endOffset
			},
			"": func(t *rapid.T) {
				from := rapid.Int64Range(0, l.endOffset).Draw(t, "from")
				to := rapid.Int64Range(from+1, l.endOffset+1).Draw(t, "to")
				stable, aborted := highWatermark, []partition.Aborted(nil)
				for _, m := range all {
					if m.LastOffset >= highWatermark {
						stable = min(stable, m.FirstOffset)
					}
					if m.listed && m.FirstOffset < to && m.LastOffset >= from {
						aborted = append(aborted, m.Aborted)
					}
				}
				if got := l.StableOffset(highWatermark); got != stable {
					t.Fatalf("the stable offset is %d, want %d", got, stable)
				}
				if got := l.AppendAborted(nil, from, to); !slices.Equal(got, aborted) {
					t.Fatalf("got %v, want %v", got, aborted)
				}
			},
		})
	})
}
