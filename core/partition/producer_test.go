package partition_test

import (
	"errors"
	"flag"
	"math"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/partition"
)

// TestMain fixes the property tests' seed. -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const recordTimeMs = 77

func newBatch(id int64, epoch int16, sequence int32, count int) batch.Batch {
	records := make([]batch.Record, count)
	records[0].TimestampMs = recordTimeMs
	return batch.Append(nil, batch.Producer{ID: id, Epoch: epoch, BaseSequence: sequence}, batch.None, records)
}

// leader drives a State as a shard does.
type leader struct {
	*partition.State
	epoch     int32
	endOffset int64
	nowMs     int64
}

func newLeader() *leader { return &leader{State: partition.New()} }

// answer is what a producer is told.
type answer struct {
	offset    int64
	duplicate bool
	code      *kerr.Error
}

func appendedAt(offset int64) answer  { return answer{offset: offset} }
func duplicateOf(offset int64) answer { return answer{offset: offset, duplicate: true} }

var (
	outOfOrder = answer{code: kerr.OutOfOrderSequenceNumber}
	fenced     = answer{code: kerr.InvalidProducerEpoch}
)

func (l *leader) produce(b batch.Batch) answer {
	original, duplicate, err := l.Check(b)
	if err != nil {
		refusal := answer{code: kerr.UnknownServerError}
		errors.As(err, &refusal.code)
		return refusal
	}
	if duplicate {
		return duplicateOf(original.BaseOffset)
	}
	l.append(b)
	return appendedAt(b.BaseOffset())
}

func (l *leader) append(b batch.Batch) {
	b.SetBaseOffset(l.endOffset)
	b.SetLeaderEpoch(l.epoch)
	l.Apply(b, l.nowMs)
	l.endOffset = b.NextOffset()
}

func (l *leader) want(t *testing.T, b batch.Batch, want answer) {
	t.Helper()
	if got := l.produce(b); got != want {
		t.Fatalf("producer %d, epoch %d, sequence %d: got %+v, want %+v",
			b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), got, want)
	}
}

func TestSequenceRules(t *testing.T) {
	type step struct {
		epoch    int16
		sequence int32
		count    int
		want     answer
	}
	tests := map[string][]step{
		"a repeat gets its original offset, and a gap is refused": {
			{0, 0, 5, appendedAt(0)}, {0, 5, 5, appendedAt(5)}, {0, 0, 5, duplicateOf(0)}, {0, 20, 1, outOfOrder},
			{0, 10, 1, appendedAt(10)},
		},
		"an overlap is no repeat": {{0, 0, 5, appendedAt(0)}, {0, 0, 4, outOfOrder}, {0, 1, 4, outOfOrder}, {0, 0, 6, outOfOrder}},
		"only five batches are remembered": {
			{0, 0, 1, appendedAt(0)}, {0, 1, 1, appendedAt(1)}, {0, 2, 1, appendedAt(2)}, {0, 3, 1, appendedAt(3)},
			{0, 4, 1, appendedAt(4)}, {0, 0, 1, duplicateOf(0)}, {0, 5, 1, appendedAt(5)}, {0, 0, 1, outOfOrder},
			{0, 1, 1, duplicateOf(1)},
		},
		"an unknown producer begins anywhere": {{3, 7, 1, appendedAt(0)}, {3, 9, 1, outOfOrder}, {3, 8, 1, appendedAt(1)}},
		"a new epoch begins at 0 and fences the old": {
			{1, 0, 2, appendedAt(0)}, {1, 2, 2, appendedAt(2)}, {2, 4, 1, outOfOrder}, {2, 0, 2, appendedAt(4)},
			{1, 2, 2, fenced}, {1, 4, 1, fenced}, {2, 0, 2, duplicateOf(4)}, {2, 2, 2, appendedAt(6)},
		},
		"sequences wrap between batches": {{0, math.MaxInt32 - 1, 2, appendedAt(0)}, {0, 1, 1, outOfOrder}, {0, 0, 1, appendedAt(2)}},
		"sequences wrap inside a batch": {
			{0, math.MaxInt32, 3, appendedAt(0)}, {0, 0, 1, outOfOrder}, {0, 2, 1, appendedAt(3)}, {0, math.MaxInt32, 3, duplicateOf(0)},
		},
		"epoch -1 has no order": {{-2, 0, 1, fenced}, {-1, 4, 1, appendedAt(0)}, {-1, 9, 1, appendedAt(1)}, {-1, 4, 1, duplicateOf(0)}},
	}
	for name, steps := range tests {
		t.Run(name, func(t *testing.T) {
			l := newLeader()
			for _, s := range steps {
				l.want(t, newBatch(0, s.epoch, s.sequence, s.count), s.want)
			}
		})
	}
}

func TestDuplicateDescribesTheStoredBatch(t *testing.T) {
	l := newLeader()
	l.endOffset = 40
	l.want(t, newBatch(1, 0, 0, 3), appendedAt(40))
	retry := newBatch(1, 0, 0, 3)
	retry.SetLogAppendTime(99)
	got, duplicate, err := l.Check(retry)
	if want := (partition.Duplicate{BaseOffset: 40, NextOffset: 43, TimestampMs: recordTimeMs}); got != want || !duplicate || err != nil {
		t.Errorf("got %+v, %t, %v; want %+v", got, duplicate, err, want)
	}
}

func TestPlainBatchesAreNeverDuplicates(t *testing.T) {
	l := newLeader()
	l.want(t, newBatch(-1, -1, -1, 1), appendedAt(0))
	l.want(t, newBatch(-1, -1, -1, 1), appendedAt(1))
}

func TestCheckedButUnappliedBatchLeavesNoTrace(t *testing.T) {
	l := newLeader()
	l.want(t, newBatch(1, 0, 0, 1), appendedAt(0))
	if _, _, err := l.Check(newBatch(1, 1, 0, 1)); err != nil {
		t.Fatal(err)
	}
	l.want(t, newBatch(2, 0, 0, 1), appendedAt(1))
	l.want(t, newBatch(1, 0, 1, 1), appendedAt(2))
}

func TestProducersExpireByBrokerTime(t *testing.T) {
	const producers = 100
	for _, idleSince := range []int64{0, 1, 50, 99, producers} {
		l := newLeader()
		for i := range int64(producers) {
			l.nowMs = 1000 + i*37%producers
			l.want(t, newBatch(i, 0, 0, 1), appendedAt(i))
		}
		l.Expire(1000+idleSince, 0)
		for i := range int64(producers) {
			want := duplicateOf(i)
			if i*37%producers < idleSince {
				want = appendedAt(l.endOffset)
			}
			l.want(t, newBatch(i, 0, 0, 1), want)
		}
	}
}

func TestProducersAreBounded(t *testing.T) {
	l := newLeader()
	for id := range int64(partition.MaxProducers) {
		l.produce(newBatch(id, 0, 0, 1))
	}
	l.want(t, newBatch(0, 0, 1, 1), appendedAt(l.endOffset))
	l.want(t, newBatch(1, 0, 0, 1), duplicateOf(1))
	l.want(t, newBatch(partition.MaxProducers, 0, 0, 1), appendedAt(l.endOffset))

	const lastForgotten = partition.MaxProducers / 4
	l.want(t, newBatch(0, 0, 0, 1), duplicateOf(0))
	l.want(t, newBatch(lastForgotten+1, 0, 0, 1), duplicateOf(lastForgotten+1))
	l.want(t, newBatch(lastForgotten, 0, 0, 1), appendedAt(l.endOffset))
}

// cycle returns batches that can be produced in turn for ever: their sequences go once round the int32s, and
// there are too many for any to be taken for a repeat. Only their headers are true.
func cycle(id int64) (batches [8]batch.Batch) {
	const lastOffsetDeltaAt = 23
	for i := range batches {
		batches[i] = newBatch(id, 0, int32(i)<<28, 1)
		copy(batches[i][lastOffsetDeltaAt:], []byte{0x0f, 0xff, 0xff, 0xff})
	}
	return batches
}

func TestKnownProducersAllocateNothing(t *testing.T) {
	l, cycles, turn := newLeader(), [][8]batch.Batch{cycle(1), cycle(2)}, 0
	allocs := testing.AllocsPerRun(100, func() {
		for _, batches := range cycles {
			offset := l.endOffset
			l.want(t, batches[turn%8], appendedAt(offset))
			l.want(t, batches[turn%8], duplicateOf(offset))
		}
		turn++
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want none", allocs)
	}
}

func BenchmarkCheckAndApply(b *testing.B) {
	const partitions, producers = 256, 100
	var (
		leaders [partitions]*leader
		cycles  [producers][8]batch.Batch
	)
	for i := range leaders {
		leaders[i] = newLeader()
	}
	for id := range cycles {
		cycles[id] = cycle(int64(id))
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		got := leaders[i%partitions].produce(cycles[i/partitions%producers][i/partitions/producers%8])
		if got.code != nil || got.duplicate {
			b.Fatalf("batch %d got %+v", i, got)
		}
	}
}
