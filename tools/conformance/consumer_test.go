package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOnlyHeartbeatVersionZeroLetsTheBrokerChooseTheMemberID(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, m := c.createTopic(2), c.newConsumer(c.newGroup())
		m.memberID = ""
		c.wantCode("version 1", m.tryBeat(m.joinRequest(topic)).ErrorCode, kerr.InvalidRequest)
		equal(c, "heartbeat interval", m.beat(at(0, m.joinRequest(topic))).HeartbeatIntervalMillis, 5000)
		reconcile(slots(2, topic), m)
	})
}

func TestPartitionMovesOnlyAfterItsOwnerReleasesIt(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(4)
		owner := c.soleConsumer(topic, 4)
		newcomer, oldEpoch := c.newConsumer(owner.group), owner.generation
		newcomer.beat(newcomer.joinRequest(topic))
		eventually(c, "partitions left to the owner", owner.hold, 2)
		for range 2 {
			owner.hold()
			owner.beat(owner.request())
			equal(c, "the owner's epoch while it holds on", owner.generation, oldEpoch)
			equal(c, "the newcomer's partitions meanwhile", newcomer.hold(), 0)
		}
		equal(c, "state", c.describeConsumerGroup(owner.group).State, "Reconciling")

		owner.obey()
		equal(c, "the owner's epoch has risen", owner.generation > oldEpoch, true)
		equal(c, "the newcomer's partitions", newcomer.hold(), 2)
		equal(c, "the newcomer's epoch", newcomer.generation, owner.generation)
		reconcile(slots(4, topic), owner, newcomer)
	})
}

func TestAssignmentFollowsTopicsAsTheyAppearGrowAndGo(t *testing.T) {
	onEachBroker(t, func(c *client) {
		early, late, m := c.createTopic(1), missingTopic(), c.newConsumer(c.newGroup())
		m.beat(m.joinRequest(early, late))
		reconcile(slots(1, early), m)
		late = c.createNamedTopic(late.name, 2)
		reconcile(sortSlots(append(slots(1, early), slots(2, late)...)), m)
		c.grow(early, 2)
		reconcile(slots(2, early, late), m)
		c.deleteTopic(early)
		reconcile(slots(2, late), m)
	})
}

func TestNullFieldsAndAReorderedSubscriptionChangeNothing(t *testing.T) {
	onEachBroker(t, func(c *client) {
		first, second, m := c.createTopic(1), c.createTopic(1), c.newConsumer(c.newGroup())
		m.beat(m.joinRequest(first, second))
		reconcile(slots(1, first, second), m)
		before, reordered := c.describeConsumerGroup(m.group).Epoch, m.request()
		reordered.SubscribedTopicNames = names(second, first)
		for _, req := range []*kmsg.ConsumerGroupHeartbeatRequest{m.request(), reordered} {
			equal(c, "assignment in the answer", m.beat(req).Assignment, nil)
			equal(c, "member and group epochs", []int32{m.generation, c.describeConsumerGroup(m.group).Epoch}, []int32{before, before})
		}

		emptied := m.request()
		emptied.SubscribedTopicNames = names()
		m.beat(emptied)
		reconcile(nil, m)
	})
}

func TestHeartbeatWithAWrongEpochIsFencedUnlessItMissedOnlyTheLastAnswer(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(2)
		m := c.soleConsumer(topic, 2)
		stale, other := *m, c.newConsumer(m.group)
		other.beat(other.joinRequest(topic))
		reconcile(slots(2, topic), m, other)

		future, stranger := *m, *m
		future.generation++
		stranger.memberID = "stranger"
		c.wantCode("a future epoch", m.tryBeat(future.request()).ErrorCode, kerr.FencedMemberEpoch)
		c.wantCode("an unknown member", m.tryBeat(stranger.request()).ErrorCode, kerr.UnknownMemberID)
		c.wantCode("the last epoch, with what it gave up", m.tryBeat(claiming(stale.owned, stale.request())).ErrorCode, kerr.FencedMemberEpoch)
		equal(c, "the last epoch, with what it still has", stale.beat(claiming(m.owned, stale.request())).MemberEpoch, m.generation)
	})
}

func TestCommitInAnOldEpochIsStaleForAPartitionThatHasMoved(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(2)
		m := c.soleConsumer(topic, 2)
		old, other := m.identity, c.newConsumer(m.group)
		other.beat(other.joinRequest(topic))
		reconcile(slots(2, topic), m, other)
		kept, moved := only(c, m.owned).partition, only(c, other.owned).partition

		c.wantOK("the current epoch", c.commit(at(9, commitRequest(m.identity, topic, kept, 1))))
		c.wantOK("an old epoch, for a partition that it kept", c.commit(at(9, commitRequest(old, topic, kept, 2))))
		c.wantCode("an old epoch", c.commit(at(9, commitRequest(old, topic, moved, 3))), kerr.StaleMemberEpoch)
		c.wantCode("a version that predates epochs", c.commit(at(8, commitRequest(m.identity, topic, kept, 4))), kerr.UnsupportedVersion)
		c.wantCode("an outsider", c.commit(at(9, commitRequest(outsider(m.group), topic, kept, 5))), kerr.UnknownMemberID)
		equal(c, "committed", []int64{c.committedOffset(m.group, topic, kept), c.committedOffset(m.group, topic, moved)}, []int64{2, -1})
	})
}

func TestInvalidConsumerJoinIsRefused(t *testing.T) {
	type request = kmsg.ConsumerGroupHeartbeatRequest
	onEachBroker(t, func(c *client) {
		topic, group := c.createTopic(1), c.newGroup()
		for name, bad := range map[string]struct {
			edit   func(*request)
			wanted *kerr.Error
		}{
			"claims partitions":    {func(r *request) { claiming(slots(1, topic), r) }, kerr.InvalidRequest},
			"null partitions":      {func(r *request) { r.Topics = nil }, kerr.InvalidRequest},
			"no subscription":      {func(r *request) { r.SubscribedTopicNames = nil }, kerr.InvalidRequest},
			"no rebalance timeout": {func(r *request) { r.RebalanceTimeoutMillis = -1 }, kerr.InvalidRequest},
			"no group":             {func(r *request) { r.Group = "" }, kerr.InvalidRequest},
			"unknown assignor":     {func(r *request) { r.ServerAssignor = kmsg.StringPtr("sticky") }, kerr.UnsupportedAssignor},
			"bad pattern":          {func(r *request) { r.SubscribedTopicRegex = kmsg.StringPtr("(") }, kerr.InvalidRegularExpression},
		} {
			m := c.newConsumer(group)
			req := m.joinRequest(topic)
			bad.edit(req)
			c.wantCode(name, m.tryBeat(req).ErrorCode, bad.wanted)
		}
		equal(c, "members", len(c.describeConsumerGroup(group).Members), 0)
	})
}

func TestUniformAssignorBalancesAllPartitionsAndRangeKeepsEqualNumbersTogether(t *testing.T) {
	onEachBroker(t, func(c *client) {
		first, second := c.createTopic(3), c.createTopic(3)
		for assignor, want := range map[string][]int{"uniform": {3, 3}, "range": {2, 4}} {
			group := c.newGroup()
			a, b := c.newConsumer(group), c.newConsumer(group)
			for _, m := range []*consumer{a, b} {
				req := m.joinRequest(first, second)
				req.ServerAssignor = &assignor
				m.beat(req)
			}
			reconcile(slots(3, first, second), a, b)
			equal(c, "shares under "+assignor, []int{min(len(a.owned), len(b.owned)), max(len(a.owned), len(b.owned))}, want)
			equal(c, "assignor", c.describeConsumerGroup(group).AssignorName, assignor)
			for _, s := range a.owned {
				if assignor == "range" && (!slices.Contains(a.owned, slot{first.id, s.partition}) || !slices.Contains(a.owned, slot{second.id, s.partition})) {
					c.Fatalf("partition %d of the two topics is split: %v", s.partition, a.owned)
				}
			}
		}
	})
}

func TestPatternSubscribesToTheTopicsThatItMatchesWhole(t *testing.T) {
	onEachBroker(t, func(c *client) {
		stem, m := uniqueName(), c.newConsumer(c.newGroup())
		matching := c.createNamedTopic(stem+"-a", 2)
		c.createNamedTopic(stem+"-ab", 2)
		req := m.joinRequest()
		req.SubscribedTopicRegex = kmsg.StringPtr(stem + "-.")
		m.beat(req)
		reconcile(slots(2, matching), m)
	})
}

func TestPartitionsOfAConsumerThatLeavesOrWillNotReleaseThemGoToTheOthers(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, group := c.createTopic(2), c.newGroup()
		stubborn, leaver, last := c.newConsumer(group), c.newConsumer(group), c.newConsumer(group)
		req := stubborn.joinRequest(topic)
		req.RebalanceTimeoutMillis = 200
		stubborn.beat(req)
		reconcile(slots(2, topic), stubborn)
		leaver.beat(leaver.joinRequest(topic))
		eventually(c, "error for one that holds on", func() int16 {
			return stubborn.tryBeat(claiming(stubborn.owned, stubborn.request())).ErrorCode
		}, kerr.UnknownMemberID.Code)
		reconcile(slots(2, topic), leaver)

		last.beat(last.joinRequest(topic))
		leaver.leaveAt(leavingEpoch)
		reconcile(slots(2, topic), last)
	})
}

func TestStaticConsumerGetsItsPartitionsBackOnlyAfterItHasLeft(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, group := c.createTopic(2), c.newGroup()
		static, successor, other := c.newConsumer(group), c.newConsumer(group), c.newConsumer(group)
		static.instanceID, successor.instanceID = kmsg.StringPtr("instance"), kmsg.StringPtr("instance")
		static.beat(static.joinRequest(topic))
		other.beat(other.joinRequest(topic))
		reconcile(slots(2, topic), static, other)
		c.wantCode("before it has left", successor.tryBeat(successor.joinRequest(topic)).ErrorCode, kerr.UnreleasedInstanceID)

		epoch := static.generation
		static.leaveAt(staticLeavingEpoch)
		equal(c, "the other's partitions meanwhile", other.hold(), 1)
		successor.beat(successor.joinRequest(topic))
		equal(c, "partitions", successor.assigned, static.owned)
		equal(c, "epoch", successor.generation, epoch)
	})
}

// classicConsumer has a classic member subscribe to a topic as real consumers do.
func classicConsumer(m *member, t topic) *member {
	subscription := kmsg.ConsumerMemberMetadata{Version: 1, Topics: names(t)}
	m.offer.ProtocolType, m.offer.Protocols[0].Metadata = "consumer", subscription.AppendTo(nil)
	return m
}

// syncConsumer has a leader assign itself partitions, and returns what the member is given.
func (m *member) syncConsumer(t topic, partitions ...int32) []int32 {
	m.Helper()
	req := m.syncRequest()
	req.ProtocolType = &m.offer.ProtocolType
	if m.leads() {
		own := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: t.name, Partitions: partitions}}}
		req.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.memberID, MemberAssignment: own.AppendTo(nil)}}
	}
	response := do[*kmsg.SyncGroupResponse](m.client, req)
	m.wantOK("SyncGroup", response.ErrorCode)
	var given kmsg.ConsumerMemberAssignment
	m.must(given.ReadFrom(response.MemberAssignment))
	return only(m.client, given.Topics).Partitions
}

func TestLiveClassicGroupMovesToTheNewProtocolOneMemberAtATime(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, group := c.createTopic(2), c.newGroup()
		classic, modern := classicConsumer(c.newMember(group, "a"), topic), c.newConsumer(group)
		classic.join()
		classic.syncConsumer(topic, 0, 1)
		c.wantOK("OffsetCommit", c.commit(commitRequest(classic.identity, topic, 0, 7)))

		modern.beat(modern.joinRequest(topic))
		eventually(c, "Heartbeat error of the classic member", func() int16 {
			equal(c, "partitions before it releases any", modern.hold(), 0)
			return classic.heartbeat(classic.identity)
		}, kerr.RebalanceInProgress.Code)
		classic.join() // owning nothing, as an eager consumer does
		kept := only(c, classic.syncConsumer(topic))
		eventually(c, "partitions of the new member", modern.obey, 1)
		equal(c, "its partition", only(c, modern.assigned).partition, 1-kept)

		c.wantOK("LeaveGroup", c.leave(classic.identity))
		reconcile(slots(2, topic), modern)
		equal(c, "committed", c.committedOffset(group, topic, 0), 7)
	})
}

func TestGroupOfAnotherProtocolTypeAdmitsNoConsumer(t *testing.T) {
	onEachBroker(t, func(c *client) {
		group := c.newGroup()
		worker, m := c.newMember(group, "a"), c.newConsumer(group)
		stabilise(worker)
		c.wantCode("ConsumerGroupHeartbeat", m.tryBeat(m.joinRequest(c.createTopic(1))).ErrorCode, kerr.GroupIDNotFound)
		c.wantOK("Heartbeat", c.heartbeat(worker.identity))
	})
}

func consumerGroupsSurvive(c *client) func(*client) {
	topic := c.createTopic(2)
	owner := c.soleConsumer(topic, 2)
	newcomer := c.newConsumer(owner.group)
	newcomer.beat(newcomer.joinRequest(topic))
	eventually(c, "partitions left to the owner", owner.hold, 1)
	return func(c *client) {
		c.awaitCoordinator(owner.group)
		owner.client, newcomer.client = c, c
		equal(c, "the newcomer's partitions before the owner releases any", newcomer.hold(), 0)
		reconcile(slots(2, topic), owner, newcomer)
		equal(c, "the newcomer's partitions", len(newcomer.owned), 1)
	}
}
