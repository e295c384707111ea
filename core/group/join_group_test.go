package group

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOnlyTheLeaderLearnsTheMembers(t *testing.T) {
	w := newWorld(t)
	a, b := w.consumer("a"), w.static("b")
	w.gather(a, b)
	wantEqual(t, b.generation(), 1)

	want := &kmsg.JoinGroupResponse{Version: 9, Generation: 1, ProtocolType: new("consumer"), Protocol: new("range"), LeaderID: a.id, MemberID: b.id}
	wantEqual(t, b.joined.get(), want)
	want.MemberID = a.id
	want.Members = []kmsg.JoinGroupResponseMember{
		{MemberID: a.id, ProtocolMetadata: []byte("a/range")},
		{MemberID: b.id, InstanceID: new("b"), ProtocolMetadata: []byte("b/range")},
	}
	wantEqual(t, a.joined.get(), want)
	wantEqual(t, []string{a.id[:4], b.id[:2]}, []string{"app-", "b-"})
}

func TestMemberIDIsRequiredOfDynamicMembersFromVersion4(t *testing.T) {
	for version := range int16(10) {
		w := newWorld(t)
		m := w.consumer("a")
		m.joinVersion = version
		first := call(w, w.c.JoinGroup, m.joinRequest())
		w.advance(0)
		want := &kmsg.JoinGroupResponse{Version: version, ErrorCode: kerr.MemberIDRequired.Code, Generation: -1, MemberID: first.get().MemberID}
		switch {
		case version < 4:
			wantEqual(t, first.get().Generation, 1)
			continue
		case version < 7:
			want.Protocol = new("")
		}
		wantEqual(t, first.get(), want)
		m.id = want.MemberID
		w.settle(m)
	}
}

func TestBadJoinsAreRefused(t *testing.T) {
	long := strings.Repeat("x", maxStringBytes+1)
	tests := map[string]struct {
		spoil func(*kmsg.JoinGroupRequest)
		want  *kerr.Error
	}{
		"no group id, before the timeout": {func(r *kmsg.JoinGroupRequest) { r.Group, r.SessionTimeoutMillis = "", 0 }, kerr.InvalidGroupID},
		"short session":                   {func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 5999 }, kerr.InvalidSessionTimeout},
		"long session":                    {func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1_800_001 }, kerr.InvalidSessionTimeout},
		"member of a missing group":       {func(r *kmsg.JoinGroupRequest) { r.Group, r.MemberID = "other", "m" }, kerr.UnknownMemberID},
		"unknown member":                  {func(r *kmsg.JoinGroupRequest) { r.MemberID = "m" }, kerr.UnknownMemberID},
		"protocol before member":          {func(r *kmsg.JoinGroupRequest) { r.MemberID, r.ProtocolType = "m", "connect" }, kerr.InconsistentGroupProtocol},
		"no protocol in common":           {func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "sticky" }, kerr.InconsistentGroupProtocol},
		"first with no protocol type":     {func(r *kmsg.JoinGroupRequest) { r.Group, r.ProtocolType = "other", "" }, kerr.InconsistentGroupProtocol},
		"first with no protocols":         {func(r *kmsg.JoinGroupRequest) { r.Group, r.Protocols = "other", nil }, kerr.InconsistentGroupProtocol},
		"group id too long to store":      {func(r *kmsg.JoinGroupRequest) { r.Group = long }, kerr.InvalidGroupID},
		"instance id too long to store":   {func(r *kmsg.JoinGroupRequest) { r.InstanceID = new(long[:maxMemberIDPrefixBytes+1]) }, kerr.InvalidRequest},
		"protocol too long to store":      {func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = long }, kerr.InvalidRequest},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			a := w.consumer("a")
			w.settle(a)
			req := w.consumer("b").joinRequest()
			test.spoil(req)
			want := &kmsg.JoinGroupResponse{Version: 9, ErrorCode: test.want.Code, Generation: -1, MemberID: req.MemberID}
			wantEqual(t, call(w, w.c.JoinGroup, req).get(), want)
			wantCode(t, a.heartbeat(), nil)
		})
	}
}

func TestLongestInstanceIDSurvivesARestart(t *testing.T) {
	w := newWorld(t)
	m := w.static(strings.Repeat("x", maxMemberIDPrefixBytes))
	w.settle(m)
	w.restart()
	wantCode(t, m.heartbeat(), nil)
}

func TestVoteIsAmongProtocolsThatAllSupport(t *testing.T) {
	tests := map[string][][]string{
		"sticky":     {{"range", "sticky"}, {"sticky", "range"}, {"sticky", "range"}},
		"roundrobin": {{"sticky", "roundrobin"}, {"sticky", "sticky", "roundrobin"}, {"roundrobin"}},
		"range":      {{"sticky", "range"}, {"range", "sticky"}},
	}
	for want, offers := range tests {
		w := newWorld(t)
		var all []*consumer
		for i, protocols := range offers {
			all = append(all, w.consumer(fmt.Sprint(i), protocols...))
		}
		w.gather(all...)
		wantEqual(t, *all[0].joined.get().Protocol, want)
		wantEqual(t, string(all[0].joined.get().Members[1].ProtocolMetadata), "1/"+want)
	}
}

func TestRejoinRebalancesOnlyForTheLeaderOrNewMetadata(t *testing.T) {
	w := newWorld(t)
	a, b := w.consumer("a", "cooperative-sticky"), w.consumer("b", "cooperative-sticky")
	w.gather(a, b)
	wantEqual(t, len(a.join().get().Members), 2) // the leader missed its answer
	w.syncAll(a, b)
	wantEqual(t, b.join().get().Generation, 1)
	wantCode(t, a.heartbeat(), nil)

	b.name = "b after revoking" // the second round of a cooperative rebalance
	b.join().wantWaiting()
	wantCode(t, a.heartbeat(), kerr.RebalanceInProgress)
	wantEqual(t, string(a.join().get().Members[1].ProtocolMetadata), "b after revoking/cooperative-sticky")
	w.syncAll(a, b)

	a.join().wantWaiting()
	wantEqual(t, b.join().get().Generation, 3)
}

func TestARepeatedRequestSupersedesTheParkedOne(t *testing.T) {
	w := newWorld(t)
	a, b := w.consumer("a"), w.consumer("b")
	w.settle(a, b)
	firstJoin := a.join()
	a.join().wantWaiting()
	wantCode(t, firstJoin.get().ErrorCode, kerr.RebalanceInProgress)
	b.join()
	firstSync := b.sync()
	w.syncAll(b, a)
	wantCode(t, firstSync.get().ErrorCode, kerr.RebalanceInProgress)
}

func TestPendingMemberHoldsTheRebalanceUntilItsSessionEnds(t *testing.T) {
	w := newWorld(t)
	a, late := w.consumer("a"), w.consumer("late")
	w.settle(a)
	late.id = call(w, w.c.JoinGroup, late.joinRequest()).get().MemberID
	wantCode(t, a.heartbeat(), nil)

	a.join()
	w.advance(sessionTimeout - time.Millisecond)
	a.joined.wantWaiting()
	w.advance(time.Millisecond)
	wantEqual(t, a.generation(), 2)
	wantCode(t, late.join().get().ErrorCode, kerr.UnknownMemberID)
}

func TestPendingMembersAreBounded(t *testing.T) {
	w := newWorld(t)
	req := w.consumer("a").joinRequest()
	for range maxPendingMembers {
		w.c.JoinGroup(w.now, testClient, req, func(*kmsg.JoinGroupResponse) {})
	}
	wantCode(t, call(w, w.c.JoinGroup, req).get().ErrorCode, kerr.GroupMaxSizeReached)
	w.advance(sessionTimeout)
	wantCode(t, call(w, w.c.JoinGroup, req).get().ErrorCode, kerr.MemberIDRequired)
}

func TestInitialDelayIsExtendedWhileMembersArrive(t *testing.T) {
	w := newWorldWith(t, func(c *Config) { c.InitialRebalanceDelay = 3 * time.Second })
	a, b := w.consumer("a"), w.consumer("b")
	a.join()
	w.advance(time.Second)
	b.join()
	w.advance(5*time.Second - time.Millisecond)
	a.joined.wantWaiting()
	w.advance(time.Millisecond)
	w.syncAll(a, b)

	w.settle(a, b) // only an empty group waits
	wantEqual(t, a.generation(), 2)
}

func TestInitialDelayEndsAtTheRebalanceTimeout(t *testing.T) {
	w := newWorldWith(t, func(c *Config) { c.InitialRebalanceDelay = 7 * time.Second })
	first := w.consumer("first").join()
	for range rebalanceTimeout / time.Second {
		first.wantWaiting()
		w.consumer("next").join()
		w.advance(time.Second)
	}
	wantEqual(t, len(first.get().Members), 61)
}

func TestFullGroupRefusesNewMembers(t *testing.T) {
	w := newWorldWith(t, func(c *Config) { c.MaxGroupSize = 2 })
	a, b := w.consumer("a"), w.consumer("b")
	w.settle(a, b)
	wantCode(t, w.consumer("c").join().get().ErrorCode, kerr.GroupMaxSizeReached)
	wantCode(t, a.heartbeat(), nil)

	w.config.MaxGroupSize = 1
	w.restart()
	wantCode(t, a.heartbeat(), kerr.RebalanceInProgress)
	b.join()
	wantCode(t, a.join().get().ErrorCode, kerr.GroupMaxSizeReached)
	w.syncAll(b)
}
