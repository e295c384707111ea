package group

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const testRetention = 100 * time.Second

func (w *world) expireQuickly() *world {
	w.config.OffsetRetention, w.config.OffsetCheckInterval = testRetention, time.Second
	w.restart()
	return w
}

func TestOffsetsOfAGroupWithoutMembersExpireOneByOne(t *testing.T) {
	w := newWorld(t).expireQuickly()
	w.commit(commitRequest(orders, 0, 1))
	brief := commitRequest(orders, 2, 1)
	brief.Version, brief.RetentionTimeMillis = 2, 5000
	w.commit(brief)
	w.advance(testRetention - time.Second)
	w.commit(commitRequest(orders, 1, 1))
	w.wantOffsets(`orders-0 1 -1 "" 0`, `orders-1 1 -1 "" 0`)
	w.advance(time.Second)
	w.wantOffsets(`orders-1 1 -1 "" 0`)
	w.advance(testRetention)
	w.wantGroups()
	wantEqual(t, len(w.compacted()), 0)
}

func TestOnlyUnsubscribedOffsetsExpireWhileThereAreMembers(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *world, p player) {
		w.expireQuickly()
		w.commit(commitRequest(orders, 0, 1))
		w.commit(commitRequest(payments, 0, 1))
		w.converge(p)
		w.advancePlaying(2*testRetention, p.act)
		w.wantOffsets(`orders-0 1 -1 "" 0`)

		p.leave()
		if _, classic := p.(*veteran); classic { // only a classic group counts from when it became empty
			w.restart()
			w.advance(testRetention - time.Second)
			w.wantOffsets(`orders-0 1 -1 "" 0`)
		}
		w.advance(time.Second)
		w.wantGroups()
		wantEqual(t, len(w.compacted()), 0)
	})
}

func TestExpirySparesPendingOffsetsAndTheirGroup(t *testing.T) {
	w := newWorld(t).expireQuickly()
	w.commit(commitRequest(orders, 0, 1))
	w.commit(commitRequest(orders, 1, 1))
	w.txnCommit(txnCommitRequest(1, 0, 2))
	other := txnCommitRequest(1, 0, 2)
	other.Group = "only-pending"
	w.txnCommit(other)
	w.advance(2 * testRetention)
	w.wantGroups("g classic Empty", "only-pending classic Empty")
	w.endTxn(1, false)
	w.wantOffsets(`orders-0 1 -1 "" 0`)
	w.advance(time.Second)
	w.wantGroups()
}

func TestExpiryIsSpreadOverTicksAndSurvivesAFailedWrite(t *testing.T) {
	w := newWorld(t).expireQuickly()
	const groups, topics = 1000, 600
	for i := range groups {
		w.commitFor(fmt.Sprint(i), orders, 0)
	}
	for i := range topics {
		topic := Topic{ID: [16]byte{3, byte(i), byte(i >> 8)}, Name: fmt.Sprint("t", i), Partitions: 1}
		w.topics[topic.Name] = topic
		w.commitFor("wide", topic, 0)
	}
	w.log.appendErr = kerr.CoordinatorNotAvailable
	w.advance(testRetention + time.Second)
	wantEqual(t, len(w.c.classicGroups), groups+1)

	w.log.appendErr = nil
	for ticks := 0; len(w.c.classicGroups) > 0; ticks++ {
		written := len(w.log.batches)
		w.now = w.c.Deadline()
		w.c.Tick(w.now)
		if written = len(w.log.batches) - written; written > walkBudget/visitCost || ticks > 20 {
			t.Fatalf("tick %d wrote %d batches", ticks, written)
		}
	}
	wantEqual(t, w.c.offsets, newOffsetStore())
}
