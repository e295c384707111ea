package group

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var wide = Topic{ID: [16]byte{3}, Name: "wide", Partitions: 3*walkBudget + 1}

// commitWide gives each group an offset in every partition of the wide topic.
func (w *world) commitWide(groups ...string) {
	w.topics[wide.Name] = wide
	req := commitRequest(wide, 0, 1)
	for index := range wide.Partitions - 1 {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index + 1})
	}
	for _, req.Group = range groups {
		wantCode(w.t, w.commit(req), nil)
	}
}

// written counts the records that step appends.
func (w *world) written(step func()) int {
	before := len(w.log.batches)
	step()
	return len(w.recordsOf(w.log.batches[before:]...))
}

// tickUntil fails if one Tick writes more than mostRecords.
func (w *world) tickUntil(mostRecords int, done func() bool) {
	w.t.Helper()
	for ticks := 0; !done(); ticks++ {
		w.now = w.c.Deadline()
		if records := w.written(func() { w.c.Tick(w.now) }); records > mostRecords || ticks > 1000 {
			w.t.Fatalf("tick %d wrote %d records", ticks, records)
		}
	}
}

func TestADeletedTopicsOffsetsGoOverManyTicks(t *testing.T) {
	w := newWorld(t)
	w.commitWide(testGroup, "second", "third")
	w.commit(commitRequest(orders, 0, 7))

	delete(w.topics, wide.Name)
	wantEqual(t, w.written(func() { w.c.TopicsChanged(w.now) }), walkBudget)
	w.wantOffsets(`orders-0 7 -1 "" 0`)

	// What is committed for a new topic of that name in the middle of the sweep stays.
	reborn := Topic{ID: [16]byte{4}, Name: wide.Name, Partitions: 1}
	w.topics[wide.Name] = reborn
	w.commit(commitRequest(reborn, 0, 9))
	w.tickUntil(walkBudget, func() bool { return !w.c.sweep.timer.Running() })
	wantEqual(t, len(w.compacted()), 2)
	w.wantOffsets(`orders-0 7 -1 "" 0`, `wide-0 9 -1 "" 0`)
}

func TestAWideTopicsOffsetsExpireOverManyTicks(t *testing.T) {
	w := newWorld(t).expireQuickly()
	w.commitWide(testGroup)
	w.tickUntil(walkBudget, func() bool { return len(w.c.classicGroups) == 0 })
	wantEqual(t, len(w.compacted()), 0)
}

func TestMembersThatFallSilentTogetherAreRemovedOverManyTicks(t *testing.T) {
	const members, recordsEach = 5 * timeoutsPerTick, 5
	w := newWorld(t)
	for i := range members {
		wantCode(t, w.beat(w.peer(fmt.Sprint(i), orders.Name).request()).ErrorCode, nil)
	}
	began := w.now
	w.tickUntil(timeoutsPerTick*recordsEach, w.c.consumerGroups[testGroup].isEmpty)
	wantEqual(t, w.now.Sub(began), 45*time.Second)
}

func TestEveryDistinctClassicSubscriptionCounts(t *testing.T) {
	g := classicGroup{protocolType: consumerProtocolType}
	for _, topics := range [][]string{{"a"}, {"a"}, {"a", "b"}, {}, {"c"}} {
		g.subscriptions = append(g.subscriptions, (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil))
	}
	subscribed := g.subscription()
	wantEqual(t, []bool{subscribed("a"), subscribed("b"), subscribed("c"), subscribed("d")}, []bool{true, true, true, false})
}
