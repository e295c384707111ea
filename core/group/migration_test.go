package group

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func wantShares(t *testing.T, players []player, want ...int) {
	t.Helper()
	shares := make([]int, len(players))
	for i, p := range players {
		shares[i] = len(p.consuming())
	}
	wantEqual(t, shares, want)
}

func TestLiveGroupMovesToTheNewProtocolAndBack(t *testing.T) {
	for _, cooperative := range []bool{false, true} {
		w := newWorld(t)
		wantCode(t, w.commit(commitRequest(orders, 0, 7)), nil)
		veteran := func() player {
			v := w.veteran("orders", "payments")
			v.cooperative = cooperative
			return v
		}
		players := []player{veteran(), veteran()}
		w.converge(players...)
		for i, step := range []struct {
			successor player
			want      string
		}{
			{w.peer("a", "orders", "payments"), "g consumer Stable"},
			{w.peer("b", "orders", "payments"), "g consumer Stable"},
			{veteran(), "g consumer Stable"},
			{veteran(), "g classic Stable"},
		} {
			w.converge(players[0], players[1], step.successor)
			players[i%2].leave()
			players[i%2] = step.successor
			w.converge(players...)
			w.wantGroups(step.want)
			wantShares(t, players, 3, 3)
			w.wantOffsets(`orders-0 7 -1 "" 0`)
			w.wantReplayable()
		}
	}
}

func TestStaticMemberChangesProtocolWithoutDisturbingTheOthers(t *testing.T) {
	w := newWorld(t)
	other, old, back := w.veteran("orders"), w.veteran("orders"), w.veteran("orders")
	old.instanceID, back.instanceID = new("i"), new("i")
	w.converge(other, old)
	had := w.show(old.owned)

	upgraded := w.staticPeer("a", "i", "orders")
	upgraded.beat()
	w.wantConsuming(upgraded, had)
	w.wantGroups("g consumer Stable")
	wantCode(t, other.heartbeat(), nil)
	wantCode(t, old.heartbeat(), kerr.FencedInstanceID)

	upgraded.leave()
	back.act()
	back.act()
	w.wantConsuming(back, had)
	w.wantGroups("g classic Stable")
	wantCode(t, other.heartbeat(), nil)
}

func TestClassicSuccessorKeepsAStaticMembersAssignor(t *testing.T) {
	w := newWorld(t)
	voter, other, successor := w.staticPeer("a", "i", "orders"), w.peer("b", "orders"), w.veteran("orders")
	w.converge(voter, other)
	vote := voter.request()
	vote.ServerAssignor = new("range")
	wantCode(t, w.beat(vote).ErrorCode, nil)
	g := w.c.consumerGroups["g"]
	epoch := g.epoch

	successor.instanceID = new("i")
	successor.act()
	wantEqual(t, g.byInstanceID["i"].isClassic(), true)
	wantEqual(t, electAssignor(g.assignorVotes), "range")
	wantEqual(t, g.epoch, epoch)
	w.wantReplayable()
}

func TestUpgradeAnswersThoseWhoWait(t *testing.T) {
	w := newWorld(t)
	settled, late, a := w.veteran("orders"), w.veteran("orders"), w.peer("a", "orders")
	w.converge(settled)
	late.act()
	late.act()
	late.joined.wantWaiting()
	a.beat()
	wantCode(t, late.joined.get().ErrorCode, kerr.RebalanceInProgress)
	w.wantConsuming(a, "")
	w.converge(settled, late, a)
	wantEqual(t, len(w.owners([]player{settled, late, a})), 4)
}

func TestUpgradeBetweenCooperativeRoundsWaitsForTheOldOwner(t *testing.T) {
	w := newWorld(t)
	first, second, a := w.veteran("orders"), w.veteran("orders"), w.peer("a", "orders")
	first.cooperative = true
	w.converge(first)
	second.act()
	second.act()
	first.act()
	first.act()
	w.wantGroups("g classic Stable") // with two partitions unassigned, which first has yet to hear
	a.beat()
	w.wantConsuming(first, "orders[0 1 2 3]")
	w.wantConsuming(a, "")
	w.converge(first, second, a)
	wantEqual(t, len(a.owned), 1)
}

func TestDowngradeRebalancesEvenAcrossARestart(t *testing.T) {
	w := newWorld(t)
	v, a := w.veteran("orders"), w.peer("a", "orders")
	w.converge(a, v)
	a.leave()
	w.restart()
	w.wantGroups("g classic PreparingRebalance")
	w.converge(v)
	w.wantConsuming(v, "orders[0 1 2 3]")
	w.restart()
	w.wantGroups("g classic Stable")
}

func TestEmptyGroupTakesEitherProtocol(t *testing.T) {
	w := newWorld(t)
	w.commit(commitRequest(orders, 0, 7))
	for i, p := range []player{w.peer("a", "orders"), w.veteran("orders"), w.peer("b", "orders")} {
		w.converge(p)
		w.wantConsuming(p, "orders[0 1 2 3]")
		p.leave()
		w.wantReplayable()
		w.wantGroups([]string{"g consumer Empty", "g classic Empty"}[i%2])
		w.wantIdle()
	}
	w.wantOffsets(`orders-0 7 -1 "" 0`)
}

func TestGroupThatTheBrokerCannotReadIsNotUpgraded(t *testing.T) {
	for name, spoil := range map[string]func(*classicGroup){
		"protocol type": func(g *classicGroup) { g.protocolType = "connect" },
		"subscription":  func(g *classicGroup) { g.members[0].protocols[0].metadata = []byte{0} },
		"assignment":    func(g *classicGroup) { g.members[0].assignment = []byte{0} },
		"user data": func(g *classicGroup) {
			g.members[0].assignment = (&kmsg.ConsumerMemberAssignment{UserData: []byte("tasks")}).AppendTo(nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.converge(w.veteran("orders"))
			spoil(w.c.classicGroups[testGroup])
			wantCode(t, w.peer("a", "orders").beat().ErrorCode, kerr.GroupIDNotFound)
			w.wantGroups("g classic Stable")
		})
	}
}

func TestConsumerGroupChecksClassicRequests(t *testing.T) {
	w := newWorld(t)
	a, v := w.peer("a", "orders"), w.veteran("orders")
	w.converge(a, v)
	join := func(want *kerr.Error, change func(*kmsg.JoinGroupRequest)) {
		t.Helper()
		req := v.joinRequest()
		change(req)
		wantCode(t, call(w, w.c.JoinGroup, req).get().ErrorCode, want)
	}
	join(kerr.InconsistentGroupProtocol, func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" })
	join(kerr.InconsistentGroupProtocol, func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "other" })
	join(kerr.InconsistentGroupProtocol, func(r *kmsg.JoinGroupRequest) { r.Protocols = nil })
	join(kerr.InconsistentGroupProtocol, func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Metadata = nil })
	join(kerr.UnknownMemberID, func(r *kmsg.JoinGroupRequest) { r.InstanceID = new("i") })

	v.sync(&kmsg.JoinGroupResponse{ProtocolType: new(consumerProtocolType), Protocol: new("other")})
	wantCode(t, v.synced.get().ErrorCode, kerr.InconsistentGroupProtocol)
	req := commitRequest(orders, 0, 1)
	req.Version, req.MemberID, req.Generation = 2, v.id, v.generation
	wantCode(t, w.commit(req), nil)
	req.Generation++
	wantCode(t, w.commit(req), kerr.IllegalGeneration)
	v.generation++
	wantCode(t, v.heartbeat(), kerr.IllegalGeneration)
	v.id, v.generation = a.id, a.epoch
	wantCode(t, v.heartbeat(), kerr.UnknownMemberID)
}

func TestClassicMemberThatIgnoresARebalanceIsRemoved(t *testing.T) {
	w := newWorld(t)
	v, a := w.veteran("orders"), w.peer("a", "orders")
	w.converge(v)
	w.advancePlaying(rebalanceTimeout, func() { a.act(); wantCode(t, v.heartbeat(), kerr.RebalanceInProgress) })
	wantCode(t, v.heartbeat(), kerr.UnknownMemberID)
	w.advancePlaying(time.Second, a.act)
	w.wantConsuming(a, "orders[0 1 2 3]")
}
