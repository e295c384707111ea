package partition_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/partition"
)

func varints(numbers ...int64) (out []byte) {
	for _, n := range numbers {
		out = binary.AppendVarint(out, n)
	}
	return out
}

// Snapshots are on disk: if this test must change, so must their version.
func TestSnapshotFormat(t *testing.T) {
	l := newLeader()
	l.epoch, l.nowMs = 4, 1000
	l.produce(newBatch(9, 2, 30, 3))
	l.produce(newBatch(8, 0, 0, 1))
	l.produce(newBatch(9, 2, 33, 2))
	l.produce(transactional(7, 0, 0))
	l.append(marker(7, 1, false))
	l.produce(transactional(7, 1, 0))
	l.BeginEpoch(5, l.endOffset)
	want := append([]byte("prefix"), varints(
		1,
		2, 4, 0, 5, 9,
		3,
		7, 1, 1000, 8, recordTimeMs, 8, 5, 1, 0, 0, 8, recordTimeMs,
		8, 0, 1000, 3, recordTimeMs, -1, -1, 1, 0, 0, 3, recordTimeMs,
		9, 2, 1000, 5, recordTimeMs, -1, -1, 2, 33, 1, 4, recordTimeMs, 30, 2, 0, recordTimeMs,
		1, 7, 7, 1,
	)...)
	if got := l.Snapshot([]byte("prefix")); !bytes.Equal(got, want) {
		t.Errorf("got %x\nwant %x", got, want)
	}
}

func TestBadSnapshotLeavesStateAlone(t *testing.T) {
	l := threeEpochs()
	l.produce(newBatch(1, 0, 0, 1))
	good := l.Snapshot(nil)
	if err := l.Restore(varints(2, 0, 0)); !errors.Is(err, partition.ErrNewerSnapshot) {
		t.Errorf("version 2: %v", err)
	}
	corrupt := [][]byte{
		varints(0, 0, 0, 0),             // no such version
		varints(1, 0, 0, 0, 0),          // a byte too many
		varints(1, -1, 0, 0),            // a negative count
		varints(1, 0, math.MaxInt32),    // a count far above the bytes
		varints(1, 2, 5, 0, 4, 9, 0, 0), // falling epochs
		append(varints(1, 0, 1, 7, 0, 0, 0, 0, -1, -1, 6), make([]byte, 25)...), // six batches
		varints(1, 0, 1, 7, math.MaxInt16+1, 0, 0, 0, -1, -1, 0, 0),             // an epoch out of range
		varints(1, 0, 1, 7, 0, 0, 3, 0, 4, -1, 0, 0),                            // a transaction that starts after its last batch
		varints(1, 0, 2, 7, 0, 0, 0, 0, -1, -1, 0, 7, 0, 0, 0, 0, -1, -1, 0, 0), // one producer twice
		varints(1, 0, 0, 2, 7, 5, 1, 8, 0, 2),                                   // two aborted transactions from one offset
		varints(1, 0, 0, 1, 7, 5, 0),                                            // a marker at its transaction's first offset
	}
	for size := range good {
		corrupt = append(corrupt, good[:size])
	}
	for _, snapshot := range corrupt {
		if err := l.Restore(snapshot); !errors.Is(err, partition.ErrCorruptSnapshot) {
			t.Errorf("snapshot %x: %v", snapshot, err)
		}
	}
	if !bytes.Equal(l.Snapshot(nil), good) {
		t.Error("a refused snapshot changed the state")
	}
}

// A leader that keeps restarting from its last snapshot and the batches since must answer like one that never does.
func TestRecoveredStateAnswersAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, restarting := newLeader(), newLeader()
		snapshot, tail := restarting.Snapshot(nil), []batch.Batch(nil)
		t.Repeat(map[string]func(*rapid.T){
			"produce": func(t *rapid.T) {
				for range 5 {
					b := newBatch(rapid.Int64Range(-1, 3).Draw(t, "id"), rapid.Int16Range(0, 2).Draw(t, "epoch"),
						rapid.Int32Range(0, 8).Draw(t, "sequence"), rapid.IntRange(1, 2).Draw(t, "count"))
					got, want := restarting.produce(b), steady.produce(b)
					if got != want {
						t.Fatalf("got %+v, want %+v", got, want)
					}
					if got.code == nil && !got.duplicate {
						tail = append(tail, b)
					}
				}
			},
			"snapshot": func(*rapid.T) { snapshot, tail = restarting.Snapshot(nil), nil },
			"restart": func(t *rapid.T) {
				restarting.State = partition.New()
				if err := restarting.Restore(snapshot); err != nil {
					t.Fatal(err)
				}
				for _, b := range tail {
					restarting.Apply(b, restarting.nowMs)
				}
				for _, l := range []*leader{steady, restarting} {
					l.epoch++
					l.BeginEpoch(l.epoch, l.endOffset)
				}
			},
			"": func(t *rapid.T) {
				if got, want := restarting.Snapshot(nil), steady.Snapshot(nil); !bytes.Equal(got, want) {
					t.Fatalf("got %x\nwant %x", got, want)
				}
			},
		})
	})
}
