package partition_test

import (
	"testing"

	"github.com/penstock-io/penstock/core/partition"
)

type epochEnd struct {
	epoch int32
	end   int64
}

func wantEnds(t *testing.T, s *partition.State, endOffset int64, want map[int32]epochEnd) {
	t.Helper()
	for asked, want := range want {
		if epoch, end := s.EpochEnd(asked, endOffset); (epochEnd{epoch, end}) != want {
			t.Errorf("EpochEnd(%d) = {%d %d}, want %v", asked, epoch, end, want)
		}
	}
}

func wantEpochs(t *testing.T, s *partition.State, want map[int64]int32) {
	t.Helper()
	for offset, want := range want {
		if got := s.EpochAt(offset); got != want {
			t.Errorf("EpochAt(%d) = %d, want %d", offset, got, want)
		}
	}
}

// threeEpochs holds offsets 0-9 under epoch 1, 10-19 under epoch 3 and 20-29 under epoch 6.
func threeEpochs() *leader {
	l := newLeader()
	for _, l.epoch = range []int32{1, 3, 3, 6} {
		count := 10
		if l.epoch == 3 {
			count = 5
		}
		l.produce(newBatch(-1, -1, -1, count))
	}
	return l
}

func TestEmptyLogEpochs(t *testing.T) {
	s := partition.New()
	wantEnds(t, s, 0, map[int32]epochEnd{-1: {-1, -1}, 0: {-1, -1}})
	wantEpochs(t, s, map[int64]int32{0: -1})
	s.BeginEpoch(0, 0)
	wantEnds(t, s, 0, map[int32]epochEnd{-1: {-1, -1}, 0: {0, 0}, 1: {-1, -1}})
	wantEpochs(t, s, map[int64]int32{0: 0})
}

func TestEpochsAreRebuiltFromBatches(t *testing.T) {
	l := threeEpochs()
	wantEnds(t, l.State, 30, map[int32]epochEnd{-1: {-1, -1}, 0: {0, 0}, 1: {1, 10}, 2: {1, 10}, 3: {3, 20}, 5: {3, 20}, 6: {6, 30}, 7: {-1, -1}})
	wantEpochs(t, l.State, map[int64]int32{-1: -1, 0: 1, 9: 1, 10: 3, 19: 3, 20: 6, 30: 6})
}

func TestEpochWithoutRecordsIsSuperseded(t *testing.T) {
	l := threeEpochs()
	l.BeginEpoch(7, 30)
	l.BeginEpoch(8, 30)
	l.BeginEpoch(8, 35) // a clean restart keeps its epoch
	wantEnds(t, l.State, 35, map[int32]epochEnd{6: {6, 30}, 7: {6, 30}, 8: {8, 35}})
	wantEpochs(t, l.State, map[int64]int32{29: 6, 30: 8})
}

func TestLostTailShortensItsEpoch(t *testing.T) {
	l := threeEpochs()
	l.BeginEpoch(7, 15)
	wantEnds(t, l.State, 40, map[int32]epochEnd{3: {3, 15}, 6: {3, 15}, 7: {7, 40}})
}

func TestEpochsBelowTheLogStartAreDropped(t *testing.T) {
	l := threeEpochs()
	l.Expire(0, 12)
	wantEnds(t, l.State, 30, map[int32]epochEnd{1: {1, 12}, 3: {3, 20}})
	wantEpochs(t, l.State, map[int64]int32{11: -1, 12: 3})
	l.Expire(0, 30)
	wantEnds(t, l.State, 30, map[int32]epochEnd{3: {3, 30}, 6: {6, 30}})
}
