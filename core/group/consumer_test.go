package group

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// pair is a settled group in which a has orders 0 and 1, and b has 2 and 3. Both are at epoch 3.
func (w *world) pair() (a, b *peer) {
	a, b = w.peer("a", "orders"), w.peer("b", "orders")
	w.converge(a, b)
	return a, b
}

func TestPartitionMovesOnlyAfterItsOwnerLetsGo(t *testing.T) {
	w := newWorld(t)
	a, b := w.peer("a", "orders"), w.peer("b", "orders")
	wantEqual(t, a.beat().HeartbeatIntervalMillis, 5000)
	wantEqual(t, a.epoch, 2)
	w.wantConsuming(a, "orders[0 1 2 3]")
	w.wantGroups("g consumer Stable")

	b.beat()
	wantEqual(t, b.epoch, 3)
	a.beat()
	wantEqual(t, w.show(a.granted), "orders[0 1]")
	a.beat()                 // it reports that it still has all four
	w.beat(a.bareRequest(2)) // and null means no change
	b.beat()
	wantEqual(t, a.epoch, 2)
	w.wantConsuming(b, "")
	w.wantGroups("g consumer Reconciling")

	a.act()
	b.beat()
	wantEqual(t, a.epoch, 3)
	w.wantConsuming(b, "orders[2 3]")
	w.wantGroups("g consumer Stable")

	a.leave()
	w.wantGroups("g consumer Assigning")
	b.beat()
	w.wantConsuming(b, "orders[0 1 2 3]")
	b.leave()
	w.wantGroups("g consumer Empty")
	w.wantIdle()
}

func TestHeartbeatThatChangesNothingWritesNothing(t *testing.T) {
	w := newWorld(t)
	a := w.peer("a", "orders", "payments")
	a.beat()
	written := len(w.log.batches)
	wantEqual(t, a.beat().Assignment, nil)
	a.subscribe("payments", "orders", "payments")
	wantEqual(t, len(a.beat().Assignment.Topics), 2) // a full request gets a full answer
	w.setTopic(Topic{ID: [16]byte{3}, Name: "other", Partitions: 1})
	a.beat()
	wantEqual(t, len(w.log.batches), written)
}

func TestHeartbeatWaitsForTheLog(t *testing.T) {
	w := newWorld(t)
	w.log.held = true
	joined := call(w, w.c.ConsumerGroupHeartbeat, w.peer("a", "orders").request())
	joined.wantWaiting()
	w.log.release(kerr.NotCoordinator)
	wantCode(t, joined.get().ErrorCode, kerr.NotCoordinator)
	wantEqual(t, joined.get().Assignment, nil)
}

func TestBadHeartbeatsAreRefusedAndChangeNothing(t *testing.T) {
	type change func(*beatRequest)
	for want, changes := range map[*kerr.Error][]change{
		kerr.InvalidRequest: {
			func(r *beatRequest) { r.MemberID = "" },
			func(r *beatRequest) { r.MemberID = strings.Repeat("m", maxStringBytes+1) },
			func(r *beatRequest) { r.Group = " " },
			func(r *beatRequest) { r.InstanceID = new("") },
			func(r *beatRequest) { r.RackID = new("") },
			func(r *beatRequest) { r.RebalanceTimeoutMillis = -1 },
			func(r *beatRequest) { r.Topics = nil },
			func(r *beatRequest) { r.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: orders.ID}} },
			func(r *beatRequest) { r.SubscribedTopicNames = nil },
			func(r *beatRequest) { r.MemberEpoch = -2 },
			func(r *beatRequest) { r.MemberEpoch = -3 },
		},
		kerr.UnsupportedAssignor: {func(r *beatRequest) { r.ServerAssignor = new("sticky") }},
		kerr.InvalidRegularExpression: {
			func(r *beatRequest) { r.MemberID, r.SubscribedTopicRegex = "a", new("a)(b") },
			func(r *beatRequest) { r.MemberID, r.MemberEpoch, r.SubscribedTopicRegex = "a", 3, new("(?=a)") },
		},
		kerr.GroupIDNotFound:     {func(r *beatRequest) { r.Group, r.MemberEpoch = "other", 1 }},
		kerr.GroupMaxSizeReached: {func(*beatRequest) {}},
		kerr.UnknownMemberID:     {func(r *beatRequest) { r.MemberEpoch = 3 }, func(r *beatRequest) { r.MemberEpoch = -1 }},
		kerr.FencedMemberEpoch: {
			func(r *beatRequest) { r.MemberID, r.MemberEpoch = "a", 4 },
			func(r *beatRequest) { r.MemberID, r.MemberEpoch = "a", 1 },
		},
	} {
		for i, change := range changes {
			t.Run(fmt.Sprint(want.Message, i), func(t *testing.T) {
				w := newWorldWith(t, func(c *Config) { c.MaxGroupSize = 2 })
				w.pair()
				written, req := len(w.log.batches), w.peer("c", "orders").request()
				change(req)
				wantCode(t, w.beat(req).ErrorCode, want)
				wantEqual(t, len(w.log.batches), written)
			})
		}
	}
}

func TestVersionZeroIsGivenAMemberID(t *testing.T) {
	w := newWorld(t)
	req := w.peer("", "orders").request()
	req.Version = 0
	wantEqual(t, len(*w.beat(req).MemberID), 22)
}

func TestPreviousEpochIsAcceptedOnlyFromAMemberThatHasLetGo(t *testing.T) {
	w := newWorld(t)
	a, _ := w.pair()
	wantCode(t, w.beat(a.bareRequest(2)).ErrorCode, kerr.FencedMemberEpoch)
	a.epoch = 2
	wantEqual(t, a.beat().MemberEpoch, 3)
	a.epoch, a.owned[partition{Topic: orders.ID, Index: 3}] = 2, 0
	wantCode(t, a.beat().ErrorCode, kerr.FencedMemberEpoch)
	a.beat() // it joins again, and finds its place kept
	w.wantConsuming(a, "orders[0 1]")
}

func TestSilentMemberIsRemovedEvenIfTheLogFailsAtFirst(t *testing.T) {
	w := newWorld(t)
	a, b := w.pair()
	w.log.appendErr = kerr.CoordinatorNotAvailable
	w.advancePlaying(w.config.ConsumerSessionTimeout+time.Second, a.act)
	w.wantConsuming(a, "orders[0 1]")
	w.log.appendErr = nil
	w.advancePlaying(2*time.Second, a.act)
	w.wantConsuming(a, "orders[0 1 2 3]")
	wantCode(t, b.beat().ErrorCode, kerr.UnknownMemberID)
}

func TestMemberThatNeverLetsGoIsRemoved(t *testing.T) {
	for _, restart := range []bool{false, true} {
		w := newWorld(t)
		a, b := w.peer("a", "orders"), w.peer("b", "orders")
		a.beat()
		b.beat()
		a.beat()
		if restart {
			w.restart()
		}
		w.advancePlaying(rebalanceTimeout, func() { wantCode(t, a.beat().ErrorCode, nil); b.beat() })
		wantCode(t, a.beat().ErrorCode, kerr.UnknownMemberID)
		b.beat()
		w.wantConsuming(b, "orders[0 1 2 3]")
	}
}

func TestUnsubscribingAddsToARevocationUnderWay(t *testing.T) {
	w := newWorld(t)
	a, b := w.peer("a", "orders", "payments"), w.peer("b", "payments")
	a.beat()
	b.beat()
	a.beat()
	wantEqual(t, w.show(a.granted), "orders[0 1 2 3]")
	a.subscribe("payments")
	a.beat()
	wantEqual(t, w.show(a.granted), "")
	w.converge(a, b)
	wantEqual(t, []int{len(a.owned), len(b.owned)}, []int{1, 1})
}

func TestAssignmentFollowsTheTopics(t *testing.T) {
	w := newWorld(t)
	a := w.peer("a", "late")
	w.converge(a)
	for _, step := range []struct {
		topic Topic
		want  string
	}{
		{Topic{ID: [16]byte{3}, Name: "late", Partitions: 1}, "late[0]"},
		{Topic{ID: [16]byte{3}, Name: "late", Partitions: 2}, "late[0 1]"},
		{Topic{ID: [16]byte{4}, Name: "late", Partitions: 2}, "late[0 1]"},
	} {
		w.setTopic(step.topic)
		w.converge(a)
		w.wantConsuming(a, step.want)
		wantEqual(t, len(a.owned), int(step.topic.Partitions))
	}
	delete(w.topics, "late") // while the broker is down
	w.restart()
	w.converge(a)
	wantEqual(t, len(a.owned), 0)
	wantEqual(t, a.epoch, 6)
}

func TestRegexMatchesWholeNames(t *testing.T) {
	w := newWorld(t)
	a := w.peer("a", "payments")
	a.regex = new("ord|orders-.*|rders")
	a.beat()
	w.wantConsuming(a, "payments[0 1]")
	w.setTopic(Topic{ID: [16]byte{3}, Name: "orders-eu", Partitions: 1})
	a.beat()
	w.wantConsuming(a, "payments[0 1] orders-eu[0]")
	w.wantReplayable()

	a.regex, a.mustRestate = new(""), true
	w.converge(a)
	w.wantConsuming(a, "payments[0 1]")
	wantEqual(t, len(w.c.consumerGroups[testGroup].subscriptions.patterns), 0)
}

func TestGroupUsesTheAssignorThatMostAskFor(t *testing.T) {
	w := newWorld(t)
	a, b := w.peer("a", "orders", "payments"), w.peer("b", "orders", "payments")
	w.converge(a, b)
	w.wantConsuming(a, "orders[0 1 2]")
	b.assignor, b.mustRestate = new("range"), true
	w.converge(a, b)
	w.wantConsuming(a, "orders[0 1] payments[0]")
	w.wantConsuming(b, "orders[2 3] payments[1]")
}

func TestStaticPeerComesBackToItsPartitions(t *testing.T) {
	w := newWorld(t)
	a, b, successor := w.peer("a", "orders"), w.staticPeer("b", "i", "orders"), w.staticPeer("b2", "i", "orders")
	w.converge(a, b)
	had := w.show(b.owned)
	wantCode(t, successor.beat().ErrorCode, kerr.UnreleasedInstanceID)

	b.leave()
	w.restart()
	w.advancePlaying(w.config.ConsumerSessionTimeout-time.Second, a.act)
	wantCode(t, w.beat(w.staticPeer("a", "i", "orders").request()).ErrorCode, kerr.FencedInstanceID)
	successor.beat()
	w.wantConsuming(successor, had)
	wantEqual(t, []int32{a.beat().MemberEpoch, successor.epoch}, []int32{3, 3})
	wantCode(t, w.beat(b.bareRequest(3)).ErrorCode, kerr.FencedInstanceID)
	w.wantReplayable()

	successor.leave()
	w.advancePlaying(w.config.ConsumerSessionTimeout+time.Second, a.act)
	w.wantConsuming(a, "orders[0 1 2 3]")
}

func TestAdministratorRemovesAStaticPeer(t *testing.T) {
	w := newWorld(t)
	w.converge(w.staticPeer("a", "i", "orders"))
	req := &kmsg.LeaveGroupRequest{Version: 5, Group: testGroup, Members: []kmsg.LeaveGroupRequestMember{
		{MemberID: "x", InstanceID: new("i")}, {InstanceID: new("j")}, {InstanceID: new("i")}, {MemberID: "a"},
	}}
	for i, m := range call(w, w.c.LeaveGroup, req).get().Members {
		wantCode(t, m.ErrorCode, []*kerr.Error{kerr.FencedInstanceID, kerr.UnknownMemberID, nil, nil}[i])
	}
	w.wantGroups("g consumer Empty")
}

func TestConsumerGroupSurvivesARestartWithoutARebalance(t *testing.T) {
	w := newWorld(t)
	a, b := w.pair()
	w.log.batches = w.compacted()
	w.now = w.now.Add(time.Hour)
	w.restart()
	written := len(w.log.batches)
	w.advancePlaying(2*rebalanceTimeout, func() { a.act(); b.act() })
	wantEqual(t, []int32{a.epoch, b.epoch}, []int32{3, 3})
	wantEqual(t, len(w.log.batches), written)
}

func TestOffsetsAreFencedByMemberEpoch(t *testing.T) {
	w := newWorld(t)
	w.pair()
	for _, c := range []struct {
		member           string
		epoch, partition int32
		plain, txn5      *kerr.Error
	}{
		{"a", 3, 3, nil, nil},
		{"a", 2, 0, nil, nil}, // it has had this one since then
		{"a", 2, 3, kerr.StaleMemberEpoch, kerr.IllegalGeneration},
		{"b", 2, 3, kerr.StaleMemberEpoch, kerr.IllegalGeneration},
		{"a", 4, 0, kerr.StaleMemberEpoch, kerr.IllegalGeneration},
		{"x", 3, 0, kerr.UnknownMemberID, kerr.UnknownMemberID},
		{"", -1, 0, kerr.UnknownMemberID, nil},
	} {
		req, txn := commitRequest(orders, c.partition, 1), txnCommitRequest(1, c.partition, 1)
		req.MemberID, req.Generation, txn.MemberID, txn.Generation = c.member, c.epoch, c.member, c.epoch
		wantCode(t, w.commit(req), c.plain)
		wantCode(t, w.txnCommit(txn), c.txn5)
		if txn.Version = 6; c.txn5 != nil {
			wantCode(t, w.txnCommit(txn), c.plain)
		}
	}
	old := commitRequest(orders, 0, 1)
	old.Version, old.MemberID, old.Generation = 8, "a", 3
	wantCode(t, w.commit(old), kerr.UnsupportedVersion)

	fetch := func(member *string, epoch int32, want *kerr.Error) {
		t.Helper()
		req := &kmsg.OffsetFetchRequestGroup{Group: testGroup, MemberID: member, MemberEpoch: epoch}
		w.c.OffsetFetch(w.now, 9, false, req, func(resp kmsg.OffsetFetchResponseGroup) { wantCode(t, resp.ErrorCode, want) })
	}
	fetch(nil, -1, nil)
	fetch(new("a"), 3, nil)
	fetch(new("a"), 2, kerr.StaleMemberEpoch)
	fetch(new("x"), 3, kerr.UnknownMemberID)
	fetch(nil, 3, kerr.UnknownMemberID)
}

// crowd settles a group of so many peers on one topic, without encoding anything on the wire.
func crowd(w *world, size int) []*beatRequest {
	w.c.log = discardLog{}
	w.setTopic(Topic{ID: [16]byte{9}, Name: "wide", Partitions: 1000})
	requests := make([]*beatRequest, size)
	for i := range requests {
		requests[i] = w.peer(fmt.Sprint(i), "wide").request()
	}
	for range 3 {
		for _, req := range requests {
			w.c.ConsumerGroupHeartbeat(w.now, testClient, req, func(resp *beatResponse) {
				req.MemberEpoch, req.SubscribedTopicNames = resp.MemberEpoch, nil
			})
		}
	}
	w.wantGroups("g consumer Stable")
	return requests
}

func BenchmarkHundredMembersJoin(b *testing.B) {
	for b.Loop() {
		crowd(newWorld(b), 100)
	}
}

func BenchmarkSteadyHeartbeat(b *testing.B) {
	for _, size := range []int{10, 1000} {
		b.Run(fmt.Sprint("members=", size), func(b *testing.B) {
			w := newWorld(b)
			requests := crowd(w, size)
			for i := 0; b.Loop(); i++ {
				w.now = w.now.Add(time.Microsecond)
				w.c.ConsumerGroupHeartbeat(w.now, testClient, requests[i%size], func(*beatResponse) {})
			}
		})
	}
}
