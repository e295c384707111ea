package group

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRestartedStaticLeaderKeepsItsAssignmentAndFencesItsOldID(t *testing.T) {
	for _, version := range []int16{5, 8, 9} {
		w := newWorld(t)
		old, b := w.static("a"), w.static("b")
		w.settle(old, b)

		restarted := w.static("a")
		restarted.joinVersion = version
		w.log.held = true
		restarted.join().wantWaiting()
		w.log.release(nil)
		wantEqual(t, restarted.generation(), 1)

		resp, leader, members := restarted.joined.get(), old.id, 0
		if version == 9 {
			leader, members = restarted.id, 2
		}
		wantEqual(t, resp.LeaderID, leader)
		wantEqual(t, len(resp.Members), members)
		wantEqual(t, resp.SkipAssignment, version == 9)

		for range 2 {
			wantEqual(t, string(restarted.sync().get().MemberAssignment), "for "+old.id)
			wantCode(t, b.heartbeat(), nil)
			wantCode(t, old.heartbeat(), kerr.FencedInstanceID)
			wantCode(t, old.commit(1, 5), kerr.FencedInstanceID)
			wantCode(t, old.sync().get().ErrorCode, kerr.FencedInstanceID)
			wantCode(t, call(w, w.c.JoinGroup, old.joinRequest()).get().ErrorCode, kerr.FencedInstanceID)
			w.restart()
		}
	}
}

func TestRestartedStaticMemberRebalancesIfTheProtocolWouldChange(t *testing.T) {
	w := newWorld(t)
	a := w.static("a", "sticky", "range")
	w.settle(a, w.static("b", "range"))
	restarted := w.static("b", "sticky", "range")
	restarted.join().wantWaiting()
	wantEqual(t, *a.join().get().Protocol, "sticky")
	w.syncAll(a, restarted)
}

func TestRestartedStaticMemberFencesParkedRequests(t *testing.T) {
	w := newWorld(t)
	a, first, second, third := w.static("a"), w.static("b"), w.static("b"), w.static("b")
	w.gather(a, first)
	parkedSync := first.sync()
	second.join().wantWaiting()
	wantCode(t, parkedSync.get().ErrorCode, kerr.FencedInstanceID)
	wantCode(t, a.sync().get().ErrorCode, kerr.RebalanceInProgress)

	third.join().wantWaiting()
	wantCode(t, second.joined.get().ErrorCode, kerr.FencedInstanceID)
	a.join()
	w.syncAll(a, third)
}

func TestStaticMemberIsNotReplacedIfTheLogRefuses(t *testing.T) {
	w := newWorld(t)
	old := w.static("a")
	w.settle(old)
	w.log.appendErr = kerr.CoordinatorNotAvailable
	wantCode(t, w.static("a").join().get().ErrorCode, kerr.CoordinatorNotAvailable)
	wantCode(t, old.heartbeat(), nil)
}

func TestAbsentStaticMemberKeepsItsPlaceButNotTheLead(t *testing.T) {
	w := newWorld(t)
	a, b := w.static("a"), w.consumer("b")
	w.settle(a, b)
	b.name = "changed"
	b.join()
	w.advanceAlive(rebalanceTimeout, a)
	wantEqual(t, b.joined.get().LeaderID, b.id)
	wantEqual(t, len(b.joined.get().Members), 2)
}

func TestGroupOfAbsentStaticMembersWaitsForOneOfThem(t *testing.T) {
	w := newWorld(t)
	a, b := w.static("a"), w.consumer("b")
	w.settle(a, b)
	b.leave()
	w.advanceAlive(2*rebalanceTimeout+time.Second, a)
	wantEqual(t, a.join().get().Generation, 2)
}

func TestLeaveAnswersForEachMember(t *testing.T) {
	w := newWorld(t)
	a, b, c := w.static("a"), w.static("b"), w.consumer("c")
	w.settle(a, b, c)
	want := []kmsg.LeaveGroupResponseMember{
		{InstanceID: new("a")},
		{MemberID: "stale", InstanceID: new("b"), ErrorCode: kerr.FencedInstanceID.Code},
		{MemberID: b.id, InstanceID: new("nobody"), ErrorCode: kerr.UnknownMemberID.Code},
		{ErrorCode: kerr.UnknownMemberID.Code},
		{MemberID: c.id},
	}
	req := &kmsg.LeaveGroupRequest{Version: 5, Group: testGroup}
	for _, m := range want {
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: m.MemberID, InstanceID: m.InstanceID})
	}
	wantEqual(t, call(w, w.c.LeaveGroup, req).get(), &kmsg.LeaveGroupResponse{Version: 5, Members: want})
	wantEqual(t, len(b.join().get().Members), 1)

	req.Group = "missing"
	for i := range want {
		want[i].ErrorCode = kerr.UnknownMemberID.Code
	}
	wantEqual(t, call(w, w.c.LeaveGroup, req).get(), &kmsg.LeaveGroupResponse{Version: 5, Members: want})
}
