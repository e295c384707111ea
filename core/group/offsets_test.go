package group

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

func TestCommitIsFetchedBackAtEveryVersion(t *testing.T) {
	for version := int16(2); version <= 10; version++ {
		w := newWorld(t)
		req := commitRequest(orders, 3, 42)
		req.Version = version
		req.Topics[0].Partitions[0].LeaderEpoch, req.Topics[0].Partitions[0].Metadata = 7, new("note")
		wantCode(t, w.commit(req), nil)
		epoch := 7
		if version < 6 {
			epoch = -1
		}
		w.wantOffsets(fmt.Sprintf(`orders-3 42 %d "note" 0`, epoch))
		wantEqual(t, w.fetch(10, nil), []string{fmt.Sprintf(`id1-3 42 %d "note" 0`, epoch)})
	}
}

func TestMissingOffsetIsMinusOneWithEmptyMetadata(t *testing.T) {
	w := newWorld(t)
	w.wantOffsets()
	w.commit(commitRequest(orders, 0, 5))
	topics := []kmsg.OffsetFetchRequestGroupTopic{
		{Topic: "nowhere", TopicID: [16]byte{9}, Partitions: []int32{0}},
		{Topic: orders.Name, TopicID: orders.ID, Partitions: []int32{99, 0}},
	}
	wantEqual(t, w.fetch(1, topics), []string{`nowhere-0 -1 -1 "" 0`, `orders-99 -1 -1 "" 0`, `orders-0 5 -1 "" 0`})
	wantEqual(t, w.fetch(10, topics), []string{`id1-99 -1 -1 "" 0`, `id1-0 5 -1 "" 0`, `id9-0 -1 -1 "" 100`})
	wantEqual(t, w.fetch(9, topics[:0]), nil)
}

func TestCommitAndFetchWaitForDurability(t *testing.T) {
	w := newWorld(t)
	w.log.held = true
	committed := call(w, w.c.OffsetCommit, commitRequest(orders, 0, 5))
	committed.wantWaiting()
	w.wantOffsets()
	wantEqual(t, len(w.log.waiting), 2)
	w.log.release(nil)
	wantCode(t, committed.get().Topics[0].Partitions[0].ErrorCode, nil)
}

func TestRefusedCommitChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.commit(commitRequest(orders, 0, 5))
	w.log.appendErr = kerr.CoordinatorNotAvailable
	wantCode(t, w.commit(commitRequest(orders, 0, 6)), kerr.CoordinatorNotAvailable)
	w.log.appendErr = nil
	w.commit(commitRequest(orders, 1, 7))
	w.wantOffsets(`orders-0 5 -1 "" 0`, `orders-1 7 -1 "" 0`)
}

func TestCommitsAroundARebalance(t *testing.T) {
	w := newWorld(t)
	a, b := w.consumer("a"), w.consumer("b")
	w.settle(a)
	wantCode(t, a.commit(1, 10), nil)
	wantCode(t, a.commit(2, 99), kerr.IllegalGeneration)
	wantCode(t, a.commit(-1, 99), kerr.IllegalGeneration)
	wantCode(t, w.commit(commitRequest(orders, 0, 99)), kerr.UnknownMemberID)

	b.join()
	wantCode(t, a.commit(1, 11), nil) // on revoking its partitions
	a.join()
	wantCode(t, a.commit(1, 99), kerr.IllegalGeneration)
	wantCode(t, a.commit(2, 99), kerr.RebalanceInProgress)
	w.wantOffsets(`orders-0 11 -1 "" 0`)

	a.leave()
	b.leave()
	wantCode(t, a.commit(3, 99), kerr.UnknownMemberID)
	wantCode(t, w.commit(commitRequest(orders, 0, 0)), nil)
}

func TestCommitToAMissingGroupNeedsNoGeneration(t *testing.T) {
	w := newWorld(t)
	req := commitRequest(orders, 0, 1)
	req.Generation = 0
	wantCode(t, w.commit(req), kerr.GroupIDNotFound)
	req.Version = 8
	wantCode(t, w.commit(req), kerr.IllegalGeneration)
	req.Generation, req.Group = -1, ""
	wantCode(t, w.commit(req), nil)
	req.Group = strings.Repeat("x", maxStringBytes+1)
	wantCode(t, w.commit(req), kerr.InvalidGroupID)
}

func TestCommitCountsAsAHeartbeat(t *testing.T) {
	w := newWorld(t)
	a := w.consumer("a")
	w.settle(a)
	for offset := range int64(3) {
		w.advance(sessionTimeout - time.Second)
		wantCode(t, a.commit(1, offset), nil)
	}
}

func TestMetadataLimitCountsUTF16Units(t *testing.T) {
	w := newWorld(t)
	for metadata, want := range map[string]*kerr.Error{
		strings.Repeat("x", 4096): nil,
		strings.Repeat("x", 4097): kerr.OffsetMetadataTooLarge,
		strings.Repeat("é", 4096): nil,
		strings.Repeat("𝄞", 2049): kerr.OffsetMetadataTooLarge,
	} {
		req := commitRequest(orders, 0, 1)
		req.Topics[0].Partitions[0].Metadata = &metadata
		wantCode(t, w.commit(req), want)
	}
}

func TestMissingPartitionsAreRefusedFirstAndAlone(t *testing.T) {
	w := newWorld(t)
	req := commitRequest(orders, 0, 1)
	req.Topics = append(req.Topics, commitRequest(payments, 1, 2).Topics[0], commitRequest(Topic{Name: "nowhere", ID: [16]byte{9}}, 0, 3).Topics[0])
	req.Topics[1].Partitions = append(req.Topics[1].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: 2})
	outcome := func() (text string) {
		for _, topic := range call(w, w.c.OffsetCommit, req).get().Topics {
			text += fmt.Sprintf("[%s%d", topic.Topic, topic.TopicID[0])
			for _, p := range topic.Partitions {
				text += fmt.Sprintf(" %d:%d", p.Partition, p.ErrorCode)
			}
			text += "]"
		}
		return text
	}
	wantEqual(t, outcome(), "[payments0 2:3 1:0][nowhere0 0:3][orders0 0:0]")
	w.wantOffsets(`orders-0 1 -1 "" 0`, `payments-1 2 -1 "" 0`)
	req.Version, req.Generation = 10, 5
	wantEqual(t, outcome(), "[2 2:3 1:25][9 0:100][1 0:25]")
}

func TestOffsetsGoWithTheirTopic(t *testing.T) {
	recreated := Topic{ID: [16]byte{3}, Name: orders.Name, Partitions: 4}
	tests := map[string]func(*world){
		"deleted":              func(w *world) { delete(w.topics, orders.Name); w.c.TopicsChanged(w.now) },
		"recreated":            func(w *world) { w.topics[orders.Name] = recreated; w.c.TopicsChanged(w.now) },
		"recreated while down": func(w *world) { w.topics[orders.Name] = recreated; w.restart() },
		"recreated on a full disk": func(w *world) {
			w.topics[orders.Name], w.log.appendErr = recreated, kerr.CoordinatorNotAvailable
			w.c.TopicsChanged(w.now)
			w.wantOffsets(`payments-0 20 -1 "" 0`)
			wantEqual(w.t, w.fetch(9, []kmsg.OffsetFetchRequestGroupTopic{{Topic: orders.Name, Partitions: []int32{0}}}), []string{`orders-0 -1 -1 "" 0`})
			w.log.appendErr = nil
			w.advance(writeRetryDelay)
		},
	}
	for name, change := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.commit(commitRequest(orders, 0, 10))
			w.commit(commitRequest(payments, 0, 20))
			change(w)
			w.wantOffsets(`payments-0 20 -1 "" 0`)
			records := w.records()
			wantEqual(t, records[2:], []batch.Record{{Key: records[0].Key}})
			w.wantIdle()
		})
	}
}

func TestCommitToARecreatedTopicOutlivesTheSweep(t *testing.T) {
	w := newWorld(t)
	w.commit(commitRequest(orders, 0, 10))
	w.commit(commitRequest(orders, 1, 10))
	w.topics[orders.Name] = Topic{ID: [16]byte{3}, Name: orders.Name, Partitions: 4}
	w.commit(commitRequest(orders, 1, 5))
	w.c.TopicsChanged(w.now)
	w.wantOffsets(`orders-1 5 -1 "" 0`)
}

func TestTombstonesAreWrittenInBoundedBatches(t *testing.T) {
	w := newWorld(t)
	for i := range 300 {
		req := commitRequest(orders, 0, 1)
		req.Group = fmt.Sprintf("%01000d", i)
		w.commit(req)
	}
	delete(w.topics, orders.Name)
	w.c.TopicsChanged(w.now)
	w.advance(walkPause)
	wantEqual(t, len(w.log.batches), 303)
	wantEqual(t, w.c.offsets, newOffsetStore())
}

// discardLog keeps the log's own work out of measurements.
type discardLog struct{}

func (discardLog) AppendInTransaction(int64, int16, []batch.Record) error { return nil }

func (discardLog) Append([]batch.Record) error { return nil }
func (discardLog) AfterSafe(done func(error))  { done(nil) }

// steadyCommit returns a function that makes one member's commit of all of a topic's partitions.
func steadyCommit(t testing.TB, partitions int32) func() {
	w := newWorld(t)
	wide := Topic{ID: [16]byte{7}, Name: "wide", Partitions: partitions}
	w.topics[wide.Name] = wide
	a := w.consumer("a")
	w.settle(a)
	w.c.log = discardLog{}

	req := commitRequest(wide, 0, 0)
	req.Generation, req.MemberID, req.Topics[0].Partitions = 1, a.id, nil
	for p := range partitions {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: p, Metadata: &a.id})
	}
	reply := func(resp *kmsg.OffsetCommitResponse) {
		if code := resp.Topics[0].Partitions[0].ErrorCode; code != 0 {
			t.Fatal(kerr.ErrorForCode(code))
		}
	}
	return func() {
		req.Topics[0].Partitions[0].Offset++
		w.c.OffsetCommit(w.now, testClient, req, reply)
	}
}

func TestCommitAllocatesOnlyItsReply(t *testing.T) {
	// The response, its two slices, and the function that waits for the log.
	wantEqual(t, testing.AllocsPerRun(100, steadyCommit(t, 64)), 4)
}

func BenchmarkOffsetCommit(b *testing.B) {
	for _, partitions := range []int32{1, 64} {
		b.Run(fmt.Sprintf("partitions=%d", partitions), func(b *testing.B) {
			commit := steadyCommit(b, partitions)
			b.ReportAllocs()
			for b.Loop() {
				commit()
			}
		})
	}
}

func TestCommitThatWouldMakeAHugeBatchIsRefused(t *testing.T) {
	w := newWorld(t)
	req := commitRequest(orders, 0, 1)
	req.Group = strings.Repeat("g", 32_000)
	req.Topics[0].Partitions = slices.Repeat(req.Topics[0].Partitions, 10_000)
	for _, p := range call(w, w.c.OffsetCommit, req).get().Topics[0].Partitions {
		wantCode(t, p.ErrorCode, kerr.InvalidCommitOffsetSize)
	}
	wantCode(t, w.commit(commitRequest(orders, 0, 1)), nil)
	wantEqual(t, len(w.records()), 1)
}

func TestReplaceableCoordinatorShowsStableOffsetsOnlyOnceItHasWritten(t *testing.T) {
	w := newWorldWith(t, func(c *Config) { c.Replaceable = true })
	w.commit(commitRequest(orders, 0, 5))
	before := w.fetch(9, nil)
	wantEqual(t, len(before), 1)
	w.restart()
	w.wantOffsets(before...)

	w.log.appendErr = kerr.NotCoordinator
	for requireStable, want := range map[bool]*kerr.Error{true: kerr.NotCoordinator, false: nil} {
		asked := &kmsg.OffsetFetchRequestGroup{Group: testGroup, MemberEpoch: -1}
		w.c.OffsetFetch(w.now, 9, requireStable, asked, func(resp kmsg.OffsetFetchResponseGroup) { wantCode(t, resp.ErrorCode, want) })
	}
}
