package group

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAssignmentIsHandedOutOnlyOnceDurable(t *testing.T) {
	w := newWorld(t)
	leader, early, late := w.consumer("a"), w.consumer("b"), w.consumer("c")
	w.gather(leader, early, late)
	w.log.held = true
	order := []*consumer{early, leader, late}
	var answers []*syncAnswer
	for _, m := range order {
		answers = append(answers, m.sync())
	}
	for _, a := range answers {
		a.wantWaiting()
	}
	w.log.release(nil)
	for i, m := range order {
		want := &kmsg.SyncGroupResponse{Version: 5, ProtocolType: new("consumer"), Protocol: new("range"), MemberAssignment: []byte("for " + m.id)}
		wantEqual(t, answers[i].get(), want)
	}
}

func TestMemberLeftOutOfTheAssignmentLosesItsOldOne(t *testing.T) {
	w := newWorld(t)
	a, b := w.consumer("a"), w.consumer("b")
	w.settle(a, b)
	w.gather(a, b)
	req := a.syncRequest()
	req.GroupAssignment[1].MemberID = "stranger"
	call(w, w.c.SyncGroup, req)
	wantEqual(t, string(b.sync().get().MemberAssignment), "")
}

func TestBadSyncsAreRefused(t *testing.T) {
	tests := map[string]struct {
		spoil func(*kmsg.SyncGroupRequest)
		want  *kerr.Error
	}{
		"no protocol, before the group id": {func(r *kmsg.SyncGroupRequest) { r.Protocol, r.Group = nil, "" }, kerr.InconsistentGroupProtocol},
		"no group id":                      {func(r *kmsg.SyncGroupRequest) { r.Group = "" }, kerr.InvalidGroupID},
		"missing group":                    {func(r *kmsg.SyncGroupRequest) { r.Group = "other" }, kerr.UnknownMemberID},
		"member before generation":         {func(r *kmsg.SyncGroupRequest) { r.MemberID, r.Generation = "m", 7 }, kerr.UnknownMemberID},
		"generation before protocol":       {func(r *kmsg.SyncGroupRequest) { r.Generation, r.Protocol = 7, new("x") }, kerr.IllegalGeneration},
		"other protocol":                   {func(r *kmsg.SyncGroupRequest) { r.Protocol = new("x") }, kerr.InconsistentGroupProtocol},
		"other protocol type":              {func(r *kmsg.SyncGroupRequest) { r.ProtocolType = new("x") }, kerr.InconsistentGroupProtocol},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.consumer("a")
			w.gather(a)
			req := a.syncRequest()
			test.spoil(req)
			wantEqual(t, call(w, w.c.SyncGroup, req).get(), &kmsg.SyncGroupResponse{Version: 5, ErrorCode: test.want.Code, MemberAssignment: []byte{}})
		})
	}
}

func TestHeartbeatTellsAMemberWhereItStands(t *testing.T) {
	w := newWorld(t)
	a := w.consumer("a")
	w.gather(a)
	wantCode(t, a.heartbeat(), nil)
	heartbeat := func(group, member string, generation int32) int16 {
		return call(w, w.c.Heartbeat, &kmsg.HeartbeatRequest{Group: group, MemberID: member, Generation: generation}).get().ErrorCode
	}
	wantCode(t, heartbeat("", a.id, 1), kerr.InvalidGroupID)
	wantCode(t, heartbeat("other", a.id, 1), kerr.UnknownMemberID)
	wantCode(t, heartbeat(testGroup, "m", 2), kerr.UnknownMemberID)
	wantCode(t, heartbeat(testGroup, a.id, 2), kerr.IllegalGeneration)
	w.consumer("b").join()
	wantCode(t, a.heartbeat(), kerr.RebalanceInProgress)
}

func TestSilentMemberIsEvictedWhenItsSessionEnds(t *testing.T) {
	w := newWorld(t)
	silent, b := w.consumer("a"), w.consumer("b")
	w.settle(silent, b)
	w.advanceAlive(sessionTimeout-time.Millisecond, b)
	wantCode(t, b.heartbeat(), nil)
	w.advance(time.Millisecond)
	wantCode(t, b.heartbeat(), kerr.RebalanceInProgress)
	wantCode(t, silent.heartbeat(), kerr.UnknownMemberID)
	wantEqual(t, b.join().get().LeaderID, b.id)
}

func TestMemberThatDoesNotRejoinIsEvictedAtTheRebalanceTimeout(t *testing.T) {
	for version, timeout := range map[int16]time.Duration{0: sessionTimeout, 1: rebalanceTimeout} {
		w := newWorld(t)
		a, busy := w.consumer("a"), w.consumer("busy")
		a.joinVersion, busy.joinVersion = version, version
		w.settle(a, busy)
		a.join()
		w.advanceAlive(timeout-time.Millisecond, busy)
		a.joined.wantWaiting() // a parked member needs no heartbeats
		w.advance(time.Millisecond)
		wantEqual(t, len(a.joined.get().Members), 1)
		wantCode(t, busy.heartbeat(), kerr.UnknownMemberID)
	}
}

func TestNewMemberDoesNotWaitForEver(t *testing.T) {
	w := newWorld(t)
	busy := w.consumer("busy")
	w.settle(busy)
	req := w.static("new").joinRequest()
	req.RebalanceTimeoutMillis = int32(time.Hour.Milliseconds())
	joined := call(w, w.c.JoinGroup, req)
	w.advanceAlive(newMemberTimeout-time.Millisecond, busy)
	joined.wantWaiting()
	w.advance(time.Millisecond)
	wantCode(t, joined.get().ErrorCode, kerr.UnknownMemberID)
}

func TestLeaderThatNeverSyncsIsEvicted(t *testing.T) {
	w := newWorld(t)
	leader, b := w.consumer("a"), w.consumer("b")
	w.gather(leader, b)
	parked := b.sync()
	w.advanceAlive(rebalanceTimeout-time.Millisecond, leader)
	parked.wantWaiting()
	w.advance(time.Millisecond)
	wantCode(t, parked.get().ErrorCode, kerr.RebalanceInProgress)
	wantCode(t, leader.heartbeat(), kerr.UnknownMemberID)
	w.settle(b)
}

func TestFollowerThatNeverSyncsIsEvicted(t *testing.T) {
	w := newWorld(t)
	a, b := w.consumer("a"), w.consumer("b")
	w.gather(a, b)
	w.syncAll(a)
	w.advanceAlive(rebalanceTimeout, a, b)
	wantCode(t, a.heartbeat(), kerr.RebalanceInProgress)
	wantCode(t, b.heartbeat(), kerr.UnknownMemberID)
}

func TestLastMemberToLeaveEmptiesTheGroup(t *testing.T) {
	w := newWorld(t)
	a := w.consumer("a")
	w.settle(a)
	wantCode(t, a.leave(), nil)
	wantCode(t, a.leave(), kerr.UnknownMemberID)
	w.wantIdle()

	w.restart()
	req := w.static("worker", "sessioned").joinRequest()
	req.ProtocolType = "connect"
	joined := call(w, w.c.JoinGroup, req)
	w.advance(0)
	wantEqual(t, joined.get().Generation, 3)
	wantEqual(t, *joined.get().ProtocolType, "connect")
}

func TestRefusedAssignmentStartsAnotherRebalance(t *testing.T) {
	w := newWorld(t)
	a, b := w.consumer("a"), w.consumer("b")
	w.gather(a, b)
	parked := b.sync()
	w.log.appendErr = fmt.Errorf("disk full: %w", kerr.CoordinatorNotAvailable)
	wantCode(t, a.sync().get().ErrorCode, kerr.CoordinatorNotAvailable)
	wantCode(t, parked.get().ErrorCode, kerr.CoordinatorNotAvailable)
	w.log.appendErr = nil
	w.settle(a, b)
	wantEqual(t, a.generation(), 2)
}

func TestGroupEmptiesEvenIfTheLogRefuses(t *testing.T) {
	w := newWorld(t)
	w.settle(w.consumer("a"))
	w.log.appendErr = kerr.CoordinatorNotAvailable
	w.advance(sessionTimeout)
	w.log.appendErr = nil
	wantCode(t, w.commit(commitRequest(orders, 0, 1)), nil)
}

func TestLostLogFailsTheRepliesThatWaitForIt(t *testing.T) {
	w := newWorld(t)
	a := w.consumer("a")
	w.gather(a)
	w.log.held = true
	synced := a.sync()
	left := call(w, w.c.LeaveGroup, &kmsg.LeaveGroupRequest{Group: testGroup, MemberID: a.id})
	committed := call(w, w.c.OffsetCommit, commitRequest(orders, 0, 1))
	var fetched kmsg.OffsetFetchResponseGroup
	w.c.OffsetFetch(w.now, 9, false, &kmsg.OffsetFetchRequestGroup{Group: testGroup}, func(r kmsg.OffsetFetchResponseGroup) { fetched = r })

	w.log.release(kerr.NotCoordinator)
	wantCode(t, synced.get().ErrorCode, kerr.NotCoordinator)
	wantCode(t, left.get().ErrorCode, kerr.NotCoordinator)
	wantCode(t, committed.get().Topics[0].Partitions[0].ErrorCode, kerr.NotCoordinator)
	wantEqual(t, fetched, kmsg.OffsetFetchResponseGroup{Group: testGroup, ErrorCode: kerr.NotCoordinator.Code})
}

func TestAbandonAnswersParkedRequests(t *testing.T) {
	w := newWorld(t)
	a, b := w.consumer("a"), w.consumer("b")
	w.gather(a, b)
	synced := b.sync()
	w.c.Abandon(kerr.NotCoordinator)
	wantCode(t, synced.get().ErrorCode, kerr.NotCoordinator)
	wantEqual(t, w.c.Deadline(), time.Time{})

	w.restart()
	joined := w.consumer("c").join()
	w.c.Abandon(errors.New("no Kafka code"))
	wantCode(t, joined.get().ErrorCode, kerr.UnknownServerError)
}
