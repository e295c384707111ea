package group

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

func TestGroupSurvivesARestartWithoutARebalance(t *testing.T) {
	w := newWorld(t)
	a, b := w.consumer("a"), w.static("b")
	w.settle(a, b)
	a.commit(1, 10)
	w.now = w.now.Add(time.Hour)
	w.restart()

	w.advanceAlive(2*rebalanceTimeout, a, b)
	wantCode(t, a.heartbeat(), nil)
	w.syncAll(a, b)
	w.wantOffsets(`orders-0 10 -1 "" 0`)
	wantCode(t, b.commit(1, 11), nil)
}

func TestMemberThatDiedDuringARestartIsEvicted(t *testing.T) {
	w := newWorld(t)
	a := w.consumer("a")
	w.settle(a, w.consumer("dead"))
	w.restart()
	w.advanceAlive(sessionTimeout, a)
	wantCode(t, a.heartbeat(), kerr.RebalanceInProgress)
}

func TestRecordsAreInKafkasFormats(t *testing.T) {
	w := newWorld(t)
	a := w.static("a")
	w.settle(a)
	a.commit(1, 10)
	groupKey := (&kmsg.GroupMetadataKey{Version: 2, Group: testGroup}).AppendTo(nil)
	nowMs := w.now.UnixMilli()
	stable := kmsg.GroupMetadataValue{
		Version: 3, ProtocolType: "consumer", Generation: 1, Protocol: new("range"), Leader: &a.id, CurrentStateTimestamp: nowMs,
		Members: []kmsg.GroupMetadataValueMember{{
			MemberID: a.id, InstanceID: new("a"), ClientID: "app", ClientHost: "/127.0.0.1",
			RebalanceTimeoutMillis: 60_000, SessionTimeoutMillis: 10_000, Subscription: []byte("a/range"), Assignment: []byte("for " + a.id),
		}},
	}
	wantEqual(t, w.records(), []batch.Record{
		{Key: groupKey, Value: (&kmsg.GroupMetadataValue{Version: 3, CurrentStateTimestamp: nowMs}).AppendTo(nil)},
		{Key: groupKey, Value: stable.AppendTo(nil)},
		{
			Key:   (&kmsg.OffsetCommitKey{Version: 1, Group: testGroup, Topic: orders.Name}).AppendTo(nil),
			Value: (&kmsg.OffsetCommitValue{Version: 4, Offset: 10, LeaderEpoch: -1, CommitTimestamp: nowMs, TopicID: orders.ID}).AppendTo(nil),
		},
	})
}

func TestCommitWithItsOwnRetentionKeepsThatAndTheTopicID(t *testing.T) {
	w := newWorld(t)
	req := commitRequest(orders, 0, 10)
	req.Version, req.RetentionTimeMillis = 2, 5000
	w.commit(req)
	w.restart()
	nowMs := w.now.UnixMilli()
	wantEqual(t, w.c.offsets.byGroup[testGroup][orders.Name][0], committedOffset{offset: 10, leaderEpoch: -1, topicID: orders.ID, commitMs: nowMs, expireMs: nowMs + 5000})
}

func batchOf(key, value []byte) batch.Batch {
	return batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{{Key: key, Value: value}})
}

func TestReplayReadsOldOffsetsAndGroupTombstones(t *testing.T) {
	w := newWorld(t)
	a := w.consumer("a")
	w.settle(a)
	key := kmsg.OffsetCommitKey{Group: testGroup, Topic: orders.Name}
	value := kmsg.OffsetCommitValue{Version: 1, Offset: 10, Metadata: "old"}
	w.log.batches = append(w.log.batches, batchOf(w.records()[0].Key, nil), batchOf(key.AppendTo(nil), value.AppendTo(nil)))
	w.restart()
	wantCode(t, a.heartbeat(), kerr.UnknownMemberID)
	w.wantOffsets(`orders-0 10 -1 "old" 0`)
}

func TestReplayRefusesWhatItCannotRead(t *testing.T) {
	groupKey := (&kmsg.GroupMetadataKey{Version: 2, Group: testGroup}).AppendTo(nil)
	offsetKey := (&kmsg.OffsetCommitKey{Version: 1, Group: testGroup, Topic: "t"}).AppendTo(nil)
	leaderless := kmsg.GroupMetadataValue{Members: make([]kmsg.GroupMetadataValueMember, 1)}
	for want, b := range map[string]batch.Batch{
		"too short":          batchOf(nil, nil),
		"key type 99":        batchOf([]byte{0, 99}, nil),
		"value version 5":    batchOf(offsetKey, []byte{0, 5}),
		"offset key":         batchOf(offsetKey[:5], nil),
		"group key":          batchOf(groupKey[:3], nil),
		`group "g" in t-0`:   batchOf(offsetKey, []byte{0, 4}),
		"no protocol":        batchOf(groupKey, leaderless.AppendTo(nil)),
		"consumer group key": batchOf([]byte{0, 5, 0, 1, 'g'}, nil),
		"value version 1":    batchOf([]byte{0, 3, 0, 1, 'g'}, []byte{0, 1}),
		"key type 8":         batchOf([]byte{0, 8, 0, 1, 'g', 0, 1, 'a'}, []byte{0, 0, 0}),
		"transactional":      batch.Append(nil, batch.Producer{ID: 1, Transactional: true}, batch.None, []batch.Record{{Key: offsetKey}}),
	} {
		if err := newWorld(t).c.Replay(b); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// TestRandomHistoriesReplayToTheLiveState also checks that every request is answered exactly once.
func TestRandomHistoriesReplayToTheLiveState(t *testing.T) {
	stableChecks := 0
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			h := newHistory(t, seed)
			for range 250 {
				h.step()
				if h.checkReplay() {
					stableChecks++
				}
			}
			h.advance(time.Hour)
			h.wantIdle()
			for _, arrived := range h.answered {
				wantEqual(t, *arrived, true)
			}
		})
	}
	if stableChecks < 100 {
		t.Errorf("only %d checks met a stable group", stableChecks)
	}
}

// history is a world in which a few consumers act at random.
type history struct {
	*world
	rng       *rand.Rand
	consumers []*consumer
	answered  []*bool
}

func newHistory(t *testing.T, seed uint64) *history {
	w := newWorldWith(t, func(c *Config) { c.InitialRebalanceDelay = time.Duration(seed%2) * time.Second })
	consumers := []*consumer{w.consumer("a", "range", "sticky"), w.static("b", "sticky", "range"), w.static("c", "range")}
	return &history{world: w, rng: rand.New(rand.NewPCG(seed, 0)), consumers: consumers}
}

func (h *history) step() {
	m := h.consumers[h.rng.IntN(len(h.consumers))]
	joined := m.joined != nil && m.joined.arrived && m.joined.resp.ErrorCode == 0
	switch roll := h.rng.IntN(20); {
	case roll < 2:
		h.advance(time.Duration(h.rng.IntN(8)) * time.Second)
	case roll == 2:
		m.leave()
	case roll == 3:
		h.topics[orders.Name] = Topic{ID: [16]byte{1, byte(h.rng.IntN(256))}, Name: orders.Name, Partitions: 4}
		h.c.TopicsChanged(h.now)
	case roll == 4:
		h.commit(commitRequest(payments, h.rng.Int32N(2), h.rng.Int64()))
	case roll < 7 || !joined || m.heartbeat() != 0:
		if m.joined != nil && m.joined.arrived && (!joined || roll == 5) {
			m.id = "" // it restarts
		}
		h.answered = append(h.answered, &m.join().arrived)
	case roll < 15:
		h.answered = append(h.answered, &m.sync().arrived)
	default:
		m.commit(m.generation(), h.rng.Int64())
	}
}

// checkReplay loads the log, whole and compacted. It reports whether the group was stable.
func (h *history) checkReplay() bool {
	live := h.c.classicGroups[testGroup]
	for _, batches := range [][]batch.Batch{h.log.batches, h.compacted()} {
		loaded := h.load(batches)
		wantEqual(h.t, loaded.offsets, h.c.offsets)
		if live != nil && (live.phase == phaseStable || live.phase == phaseEmpty) {
			wantEqual(h.t, loaded.classicGroups[testGroup].phase, live.phase)
			wantEqual(h.t, describe(loaded.classicGroups[testGroup]), describe(live))
		}
	}
	return live != nil && live.phase == phaseStable
}
