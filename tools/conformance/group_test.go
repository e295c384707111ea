package conformance

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// minSessionMs is the shortest session that Kafka allows by default.
const minSessionMs = 6000

func TestFindCoordinatorNamesTheBrokerAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		groups := []string{c.newGroup(), c.newGroup()}
		c.atEachVersion(kmsg.FindCoordinator, 0, func(c *client, version int16) {
			r := do[*kmsg.FindCoordinatorResponse](c, at(version, findCoordinatorRequest(groups...)))
			found, asked := r.Coordinators, groups
			if version < 4 {
				found = []kmsg.FindCoordinatorResponseCoordinator{{Key: groups[0], NodeID: r.NodeID, Host: r.Host, Port: r.Port, ErrorCode: r.ErrorCode}}
				asked = groups[:1]
			}
			equal(c, "answers", len(found), len(asked))
			for i, f := range found {
				c.wantOK("FindCoordinator", f.ErrorCode)
				equal(c, "coordinator", fmt.Sprintf("%s: %d at %s:%d", f.Key, f.NodeID, f.Host, f.Port), fmt.Sprintf("%s: %d at %s", asked[i], nodeID, c.broker.Addr))
			}
		})
	})
}

func TestMemberIDIsRequiredOnlyFromJoinGroupVersionFour(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.JoinGroup, 0, func(c *client, version int16) {
			req := at(version, joinRequest(identity{group: c.newGroup()}, "a", "range"))
			joined := do[*kmsg.JoinGroupResponse](c, req)
			if version >= 4 {
				c.wantCode("JoinGroup with no member id", joined.ErrorCode, kerr.MemberIDRequired)
				equal(c, "generation", joined.Generation, -1)
				req.MemberID = joined.MemberID
				joined = do[*kmsg.JoinGroupResponse](c, req)
				equal(c, "member id", joined.MemberID, req.MemberID)
			}
			c.wantOK("JoinGroup", joined.ErrorCode)
			equal(c, "generation", joined.Generation, 1)
			equal(c, "protocol", text(joined.Protocol), "range")
			equal(c, "has the protocol type", text(joined.ProtocolType) == protocolType, version >= 7)
			equal(c, "leader", joined.LeaderID, joined.MemberID)
			equal(c, "member listed", only(c, joined.Members).MemberID, joined.MemberID)
			equal(c, "roster", roster(joined), []string{"a/range"})
		})
	})
}

func TestSyncHeartbeatAndLeaveWorkAtEveryVersion(t *testing.T) {
	onEachBroker(t, func(c *client) {
		joined := func(c *client) *member {
			m := c.newMember(c.newGroup(), "a")
			m.join()
			return m
		}
		c.atEachVersion(kmsg.SyncGroup, 0, func(c *client, version int16) {
			m := joined(c)
			m.send(at(version, m.syncRequest(m)))
			m.finishSync()
		})
		c.atEachVersion(kmsg.Heartbeat, 0, func(c *client, version int16) {
			m := joined(c)
			m.sync(m)
			c.wantOK("Heartbeat", do[*kmsg.HeartbeatResponse](c, at(version, heartbeatRequest(m.identity))).ErrorCode)
		})
		c.atEachVersion(kmsg.LeaveGroup, 0, func(c *client, version int16) {
			m := joined(c)
			c.wantOK("LeaveGroup", do[*kmsg.LeaveGroupResponse](c, at(version, leaveRequest(m.identity))).ErrorCode)
			c.wantCode("Heartbeat after leaving", c.heartbeat(m.identity), kerr.UnknownMemberID)
		})
	})
}

func TestOnlyTheLeaderSeesTheRosterAndFollowersWaitForItsAssignment(t *testing.T) {
	onEachBroker(t, func(c *client) {
		group := c.newGroup()
		leader, follower := c.newMember(group, "a"), c.newMember(group, "\x00\xff not a subscription")
		follower.offer.Version = 1 // as kafka-go joins
		stabilise(leader)
		admit(follower, leader)
		equal(c, "generations", []int32{leader.generation, follower.generation}, []int32{2, 2})
		equal(c, "leader named to the follower", follower.joined.LeaderID, leader.memberID)
		equal(c, "the leader's roster", roster(leader.joined), []string{follower.label + "/range", "a/range"})
		equal(c, "the follower's roster", roster(follower.joined), nil)

		follower.send(follower.syncRequest())
		follower.wantSilence()
		leader.sync(leader, follower)
		follower.finishSync()
		c.wantOK("Heartbeat", c.heartbeat(follower.identity))
	})
}

func TestMemberLeftOutOfTheAssignmentGetsAnEmptyOne(t *testing.T) {
	onEachBroker(t, func(c *client) {
		m := c.newMember(c.newGroup(), "a")
		m.join()
		synced := do[*kmsg.SyncGroupResponse](c, m.syncRequest())
		c.wantOK("SyncGroup", synced.ErrorCode)
		equal(c, "assignment", synced.MemberAssignment, []byte{})
	})
}

func TestProtocolIsVotedAmongThoseThatAllMembersSupport(t *testing.T) {
	onEachBroker(t, func(c *client) {
		group := c.newGroup()
		leader := c.newMember(group, "a", "range", "sticky", "roundrobin")
		stabilise(leader, c.newMember(group, "b", "custom", "roundrobin", "sticky", "range"), c.newMember(group, "c", "custom", "roundrobin", "range"))
		equal(c, "protocol", text(leader.joined.Protocol), "roundrobin")
		equal(c, "roster", roster(leader.joined), []string{"a/roundrobin", "b/roundrobin", "c/roundrobin"})
	})
}

func TestInvalidJoinIsRefusedAndDisturbsNobody(t *testing.T) {
	onEachBroker(t, func(c *client) {
		m := c.newMember(c.newGroup(), "a")
		stabilise(m)
		for _, bad := range []struct {
			name string
			edit func(*kmsg.JoinGroupRequest)
			want *kerr.Error
		}{
			{"no group", func(req *kmsg.JoinGroupRequest) { req.Group = "" }, kerr.InvalidGroupID},
			{"short session", func(req *kmsg.JoinGroupRequest) { req.SessionTimeoutMillis = minSessionMs - 1 }, kerr.InvalidSessionTimeout},
			{"long session", func(req *kmsg.JoinGroupRequest) { req.SessionTimeoutMillis = 1_800_001 }, kerr.InvalidSessionTimeout},
			{"invented member id", func(req *kmsg.JoinGroupRequest) { req.MemberID = "invented" }, kerr.UnknownMemberID},
			{"other protocol type", func(req *kmsg.JoinGroupRequest) { req.ProtocolType = "consumer" }, kerr.InconsistentGroupProtocol},
			{"no common protocol", func(req *kmsg.JoinGroupRequest) { req.Protocols[0].Name = "sticky" }, kerr.InconsistentGroupProtocol},
			{"no protocols", func(req *kmsg.JoinGroupRequest) { req.Protocols = nil }, kerr.InconsistentGroupProtocol},
		} {
			c.run(bad.name, func(c *client) {
				req := joinRequest(identity{group: m.group}, "b", "range")
				bad.edit(req)
				c.wantCode("JoinGroup", do[*kmsg.JoinGroupResponse](c, req).ErrorCode, bad.want)
				c.wantOK("Heartbeat of the member", c.heartbeat(m.identity))
			})
		}
	})
}

func TestWrongGenerationOrMemberIsRefused(t *testing.T) {
	onEachBroker(t, func(c *client) {
		m := c.newMember(c.newGroup(), "a")
		stabilise(m)
		for who, wanted := range map[identity]*kerr.Error{
			{group: m.group, memberID: m.memberID, generation: m.generation + 1}:  kerr.IllegalGeneration,
			{group: m.group, memberID: "invented", generation: m.generation}:      kerr.UnknownMemberID,
			{group: c.newGroup(), memberID: m.memberID, generation: m.generation}: kerr.UnknownMemberID,
		} {
			c.wantCode("Heartbeat", c.heartbeat(who), wanted)
			c.wantCode("SyncGroup", do[*kmsg.SyncGroupResponse](c, syncRequest(who, "range")).ErrorCode, wanted)
		}
		c.wantCode("SyncGroup with another protocol", do[*kmsg.SyncGroupResponse](c, syncRequest(m.identity, "sticky")).ErrorCode, kerr.InconsistentGroupProtocol)
		c.wantCode("LeaveGroup of a stranger", c.leave(identity{group: m.group, memberID: "invented"}), kerr.UnknownMemberID)
	})
}

// A cooperative member asks for the second round by rejoining with new metadata.
func TestFollowerRejoinRebalancesOnlyIfItsMetadataChanged(t *testing.T) {
	onEachBroker(t, func(c *client) {
		group := c.newGroup()
		leader, follower := c.newMember(group, "a"), c.newMember(group, "b")
		stabilise(leader, follower)
		follower.join()
		follower.sync()
		equal(c, "generation after an idle rejoin", follower.generation, 2)
		c.wantOK("Heartbeat of the leader", c.heartbeat(leader.identity))

		follower.offer.Protocols[0].Metadata = []byte("revoked")
		admit(follower, leader)
		equal(c, "generation", follower.generation, 3)
		equal(c, "roster", roster(leader.joined), []string{"a/range", "revoked"})
	})
}

func TestLeaderRejoinAlwaysRebalances(t *testing.T) {
	onEachBroker(t, func(c *client) {
		group := c.newGroup()
		leader, follower := c.newMember(group, "a"), c.newMember(group, "b")
		stabilise(leader, follower)
		admit(leader, follower)
		equal(c, "generation", follower.generation, 3)
	})
}

// wantToCarryOnAlone checks that m is told to rejoin, and then leads a group of one.
func wantToCarryOnAlone(m *member) {
	m.Helper()
	m.awaitHeartbeat(kerr.RebalanceInProgress)
	m.join()
	equal(m.client, "leads", m.leads(), true)
	equal(m.client, "roster", roster(m.joined), []string{m.label + "/range"})
}

func TestFollowerTakesOverFromALeaderThatLeaves(t *testing.T) {
	onEachBroker(t, func(c *client) {
		group := c.newGroup()
		leader, follower := c.newMember(group, "a"), c.newMember(group, "b")
		stabilise(leader, follower)
		c.wantOK("LeaveGroup", c.leave(leader.identity))
		wantToCarryOnAlone(follower)
	})
}

func TestLeaderThatNeverSyncsIsEvicted(t *testing.T) {
	const syncWithinMs = 4000
	onEachBroker(t, func(c *client) {
		group := c.newGroup()
		leader, follower := c.newMember(group, "a"), c.newMember(group, "b")
		stabilise(leader)
		leader.offer.RebalanceTimeoutMillis, follower.offer.RebalanceTimeoutMillis = syncWithinMs, syncWithinMs
		admit(follower, leader)

		follower.send(follower.syncRequest())
		leader.awaitHeartbeat(kerr.UnknownMemberID)
		c.wantCode("the follower's SyncGroup", receive[*kmsg.SyncGroupResponse](follower.client).ErrorCode, kerr.RebalanceInProgress)
		wantToCarryOnAlone(follower)
	})
}

func TestMemberThatDoesNotRejoinIsDroppedAfterTheRebalanceTimeout(t *testing.T) {
	const rejoinWithinMs = 4000
	onEachBroker(t, func(c *client) {
		group := c.newGroup()
		stuck, newcomer := c.newMember(group, "a"), c.newMember(group, "b")
		stuck.offer.RebalanceTimeoutMillis, newcomer.offer.RebalanceTimeoutMillis = rejoinWithinMs, rejoinWithinMs
		stabilise(stuck)
		newcomer.join()
		equal(c, "roster", roster(newcomer.joined), []string{"b/range"})
		c.wantCode("Heartbeat of the member dropped", c.heartbeat(stuck.identity), kerr.UnknownMemberID)
	})
}

func TestSilentMemberIsDroppedWhenItsSessionEndsNotItsConnection(t *testing.T) {
	onEachBroker(t, func(c *client) {
		group := c.newGroup()
		live, silent := c.newMember(group, "a"), c.newMember(group, "b")
		live.offer.SessionTimeoutMillis, silent.offer.SessionTimeoutMillis = minSessionMs, minSessionMs
		stabilise(live, silent)
		lastSeen := time.Now()
		c.wantOK("Heartbeat", silent.heartbeat(silent.identity))
		c.must(silent.conn.Close())

		wantToCarryOnAlone(live)
		if quiet := time.Since(lastSeen); quiet.Milliseconds() < minSessionMs-100 {
			c.Fatalf("dropped after %v, within its session", quiet)
		}
	})
}
