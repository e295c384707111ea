package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// franz-go before JoinGroup 9 recognises a static leader by this prefix.
func TestStaticMemberJoinsAtOnceWithAnIDThatStartsWithItsInstanceID(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.JoinGroup, 5, func(c *client, version int16) {
			m := c.newStaticMember(c.newGroup(), "instance")
			m.offer.Version = version
			m.join()
			if !strings.HasPrefix(m.memberID, "instance-") {
				c.Fatalf("the member id is %q", m.memberID)
			}
			equal(c, "instance id in the roster", text(only(c, m.joined.Members).InstanceID), "instance")
		})
	})
}

// staticPair returns the leader and the follower of a stable group.
func staticPair(c *client) (leader, follower *member) {
	c.Helper()
	group := c.newGroup()
	leader, follower = c.newStaticMember(group, "a"), c.newStaticMember(group, "b")
	stabilise(leader, follower)
	return leader, follower
}

// rejoinAs starts a new process in the place of old, and checks that it gets a
// new member id and the old assignment without troubling peer.
func rejoinAs(old, peer *member, version int16) *member {
	c := peer.client
	c.Helper()
	m := c.newStaticMember(old.group, old.label)
	m.offer.Version = version
	m.join()
	equal(c, "kept its member id", m.memberID == old.memberID, false)
	equal(c, "generation", m.generation, old.generation)
	m.sync()
	c.wantOK("Heartbeat of the restarted member", c.heartbeat(m.identity))
	c.wantOK("Heartbeat of its peer", c.heartbeat(peer.identity))
	return m
}

func TestStaticFollowerRestartsWithoutARebalance(t *testing.T) {
	onEachBroker(t, func(c *client) {
		leader, follower := staticPair(c)
		equal(c, "leader", rejoinAs(follower, leader, 9).joined.LeaderID, leader.memberID)
	})
}

func TestStaticLeaderRestartsWithoutARebalanceOrANewAssignment(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.JoinGroup, 5, func(c *client, version int16) {
			leader, follower := staticPair(c)
			restarted := rejoinAs(leader, follower, version)
			if version >= 9 {
				equal(c, "leads, skipping assignment", restarted.leads() && restarted.joined.SkipAssignment, true)
				equal(c, "roster", roster(restarted.joined), []string{"a/range", "b/range"})
			} else {
				// It cannot be told to skip assignment, so it is not told that it leads.
				equal(c, "leader", restarted.joined.LeaderID, leader.memberID)
				equal(c, "roster", roster(restarted.joined), nil)
			}
		})
	})
}

func TestReplacedStaticMemberIsFenced(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		old, peer := staticPair(c)
		successor := rejoinAs(old, peer, 9)
		for api, code := range map[kmsg.Key]int16{
			kmsg.Heartbeat:    c.heartbeat(old.identity),
			kmsg.JoinGroup:    do[*kmsg.JoinGroupResponse](c, old.joinRequest()).ErrorCode,
			kmsg.SyncGroup:    do[*kmsg.SyncGroupResponse](c, old.syncRequest()).ErrorCode,
			kmsg.OffsetCommit: c.commit(commitRequest(old.identity, topic, 0, 1)),
			kmsg.LeaveGroup:   c.leave(old.identity),
		} {
			c.wantCode(fmt.Sprint(api.Name(), " of the old member"), code, kerr.FencedInstanceID)
		}
		c.wantOK("Heartbeat of its successor", c.heartbeat(successor.identity))
	})
}

func TestStaticMemberIsRemovedByItsInstanceIDAlone(t *testing.T) {
	onEachBroker(t, func(c *client) {
		leader, follower := staticPair(c)
		c.wantOK("LeaveGroup", c.leave(identity{group: follower.group, instanceID: follower.instanceID}))
		// Fencing would be fatal to the client; this error makes it join anew.
		c.wantCode("Heartbeat of the member removed", c.heartbeat(follower.identity), kerr.UnknownMemberID)
		wantToCarryOnAlone(leader)
	})
}
