package group

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

func txnCommitRequest(producerID int64, partition int32, offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: 5, Group: testGroup, Generation: -1, ProducerID: producerID,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: orders.Name, TopicID: orders.ID,
			Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset, LeaderEpoch: -1}},
		}},
	}
}

// txnCommit returns the first partition's error code.
func (w *world) txnCommit(req *kmsg.TxnOffsetCommitRequest) int16 {
	w.t.Helper()
	return call(w, w.c.TxnOffsetCommit, req).get().Topics[0].Partitions[0].ErrorCode
}

func (w *world) endTxn(producerID int64, commit bool) {
	marker := batch.AppendMarker(nil, batch.Marker{ProducerID: producerID, Commit: commit}, w.now.UnixMilli())
	w.log.batches = append(w.log.batches, marker)
	wantEqual(w.t, w.c.Replay(marker), nil)
}

func TestPendingOffsetIsUnstableUntilItsMarker(t *testing.T) {
	asked := []kmsg.OffsetFetchRequestGroupTopic{{Topic: orders.Name, TopicID: orders.ID, Partitions: []int32{0, 1, 2}}}
	for version := range int16(7) {
		w := newWorld(t)
		w.commit(commitRequest(orders, 0, 5))
		for partition := range int32(2) {
			req := txnCommitRequest(int64(partition), partition, 10)
			req.Version = version
			wantCode(t, w.txnCommit(req), nil)
		}
		w.restart()
		wantEqual(t, w.fetch(10, asked), []string{`id1-0 -1 -1 "" 88`, `id1-1 -1 -1 "" 88`, `id1-2 -1 -1 "" 0`})
		w.wantOffsets(`orders-0 -1 -1 "" 88`)
		w.c.OffsetFetch(w.now, 7, false, &kmsg.OffsetFetchRequestGroup{Group: testGroup}, func(resp kmsg.OffsetFetchResponseGroup) {
			wantEqual(t, resp.Topics[0].Partitions[0].Offset, 5)
		})

		w.endTxn(0, false)
		w.endTxn(1, true)
		w.endTxn(0, true) // a later transaction with no offsets
		w.wantOffsets(`orders-0 5 -1 "" 0`, `orders-1 10 -1 "" 0`)
		wantEqual(t, w.c.pending, newPendingOffsets())
	}
}

func TestLaterRecordWinsWhereverTheMarkersLie(t *testing.T) {
	w := newWorld(t)
	w.txnCommit(txnCommitRequest(1, 0, 1))
	w.commit(commitRequest(orders, 0, 2))
	w.commit(commitRequest(orders, 1, 1))
	w.txnCommit(txnCommitRequest(1, 1, 2))
	w.txnCommit(txnCommitRequest(1, 2, 1))
	w.txnCommit(txnCommitRequest(2, 2, 2))
	w.endTxn(2, true)
	w.endTxn(1, true)
	w.wantOffsets(`orders-0 2 -1 "" 0`, `orders-1 2 -1 "" 0`, `orders-2 2 -1 "" 0`)
	w.wantReplayable()
}

func TestTxnOffsetCommitChecksTheGroup(t *testing.T) {
	w := newWorld(t)
	check := func(want *kerr.Error, change func(*kmsg.TxnOffsetCommitRequest)) {
		t.Helper()
		req := txnCommitRequest(1, 0, 1)
		change(req)
		wantCode(t, w.txnCommit(req), want)
	}
	check(kerr.InvalidGroupID, func(r *kmsg.TxnOffsetCommitRequest) { r.Group = "" })
	check(kerr.IllegalGeneration, func(r *kmsg.TxnOffsetCommitRequest) { r.Generation = 1 })
	check(kerr.GroupIDNotFound, func(r *kmsg.TxnOffsetCommitRequest) { r.Version, r.Generation = 6, 1 })
	check(kerr.UnknownTopicOrPartition, func(r *kmsg.TxnOffsetCommitRequest) { r.Topics[0].Topic = "none" })
	check(kerr.UnknownTopicID, func(r *kmsg.TxnOffsetCommitRequest) { r.Version, r.Topics[0].TopicID[0] = 6, 9 })

	a := w.static("a")
	w.gather(a) // unlike a plain commit, it is accepted before the assignment
	generation := a.generation()
	check(nil, func(*kmsg.TxnOffsetCommitRequest) {})
	check(nil, func(r *kmsg.TxnOffsetCommitRequest) { r.MemberID, r.Generation = a.id, generation })
	check(kerr.IllegalGeneration, func(r *kmsg.TxnOffsetCommitRequest) { r.MemberID = a.id })
	check(kerr.UnknownMemberID, func(r *kmsg.TxnOffsetCommitRequest) { r.Generation = generation })
	check(kerr.FencedInstanceID, func(r *kmsg.TxnOffsetCommitRequest) { r.InstanceID = a.instanceID })
}

func TestTransactionOutlivesTheSweepOfAnEarlierTopic(t *testing.T) {
	w := newWorld(t)
	w.commit(commitRequest(orders, 0, 1))
	w.txnCommit(txnCommitRequest(1, 1, 2))
	w.topics[orders.Name] = Topic{ID: [16]byte{7}, Name: orders.Name, Partitions: 4}
	w.txnCommit(txnCommitRequest(1, 0, 3))
	w.c.TopicsChanged(w.now)
	w.endTxn(1, true)
	w.wantOffsets(`orders-0 3 -1 "" 0`)
	w.advance(w.config.OffsetCheckInterval)
	wantEqual(t, len(w.c.offsets.byGroup[testGroup][orders.Name]), 1)
}

// TestRandomTransactionsFollowLogOrder commits rising offsets, so the latest is also the highest.
func TestRandomTransactionsFollowLogOrder(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w, rng := newWorld(t), rand.New(rand.NewPCG(seed, 0))
			var want [2]int64
			var open [3][2]int64
			for offset := int64(1); offset < 100; offset++ {
				producer, partition := rng.Int64N(3), rng.Int32N(2)
				switch roll := rng.IntN(12); {
				case roll < 2:
					w.commit(commitRequest(orders, partition, offset))
					want[partition] = offset
				case roll < 7:
					w.txnCommit(txnCommitRequest(producer, partition, offset))
					open[producer][partition] = offset
				case roll < 11:
					if w.endTxn(producer, roll < 10); roll < 10 {
						want = [2]int64{max(want[0], open[producer][0]), max(want[1], open[producer][1])}
					}
					open[producer] = [2]int64{}
				default:
					w.deleteOffset(orders.Name, partition)
					want[partition], open[0][partition], open[1][partition], open[2][partition] = 0, 0, 0, 0
				}
				stored := w.c.offsets.byGroup[testGroup][orders.Name]
				wantEqual(t, [2]int64{stored[0].offset, stored[1].offset}, want)
				w.wantReplayable()
			}
		})
	}
}
