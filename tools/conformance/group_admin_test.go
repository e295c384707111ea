package conformance

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/wire"
)

const loopbackHost = "/127.0.0.1"

func (c *client) describeGroup(version int16, group string) kmsg.DescribeGroupsResponseGroup {
	c.Helper()
	return only(c, do[*kmsg.DescribeGroupsResponse](c, &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{group}}).Groups)
}

// listGroups spells those of the given groups that are listed as "type state protocol-type".
func (c *client) listGroups(req *kmsg.ListGroupsRequest, groups ...string) map[string]string {
	c.Helper()
	listed := map[string]string{}
	c.wantOK("ListGroups", c.settled(func() int16 {
		response := do[*kmsg.ListGroupsResponse](c, req)
		for _, g := range response.Groups {
			if slices.Contains(groups, g.Group) {
				listed[g.Group] = g.GroupType + " " + g.GroupState + " " + g.ProtocolType
			}
		}
		return response.ErrorCode
	}))
	return listed
}

func (c *client) deleteGroup(group string) int16 {
	c.Helper()
	return only(c, do[*kmsg.DeleteGroupsResponse](c, &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{group}}).Groups).ErrorCode
}

// deleteOffset returns the group's error or, if it has none, the partition's.
func (c *client) deleteOffset(group string, t topic, partition int32) int16 {
	c.Helper()
	response := do[*kmsg.OffsetDeleteResponse](c, &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: t.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}}},
	}})
	if response.ErrorCode != 0 {
		return response.ErrorCode
	}
	return only(c, only(c, response.Topics).Partitions).ErrorCode
}

// offsetsOnlyGroup returns a group that has never had a member, with offset 7 on each partition.
func (c *client) offsetsOnlyGroup(t topic, partitions int32) string {
	c.Helper()
	group := c.newGroup()
	for partition := range partitions {
		c.wantOK("OffsetCommit", c.commit(commitRequest(outsider(group), t, partition, 7)))
	}
	return group
}

func TestListGroupsShowsEveryKindAndFiltersByStateAndType(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, classic := c.createTopic(1), c.newGroup()
		simple, modern := c.offsetsOnlyGroup(topic, 1), c.soleConsumer(topic, 1).group
		stabilise(c.newMember(classic, "a"))
		all := map[string]string{simple: "classic Empty ", classic: "classic Stable connect", modern: "consumer Stable consumer"}
		list := func(req *kmsg.ListGroupsRequest) map[string]string { return c.listGroups(req, simple, classic, modern) }

		equal(c, "all", list(&kmsg.ListGroupsRequest{Version: 5}), all)
		equal(c, "by state", list(&kmsg.ListGroupsRequest{Version: 5, StatesFilter: []string{"EMPTY"}}), map[string]string{simple: all[simple]})
		equal(c, "by type", list(&kmsg.ListGroupsRequest{Version: 5, TypesFilter: []string{"Consumer"}}), map[string]string{modern: all[modern]})
		c.atEachVersion(kmsg.ListGroups, 0, func(c *client, version int16) {
			equal(c, "groups", len(c.listGroups(&kmsg.ListGroupsRequest{Version: version}, simple, classic, modern)), 3)
		})
	})
}

func TestDescribeGroupsShowsTheProtocolAndItsMetadataOnlyWhileStable(t *testing.T) {
	onEachBroker(t, func(c *client) {
		group := c.newGroup()
		m := c.newStaticMember(group, "a")
		stabilise(m)
		c.atEachVersion(kmsg.DescribeGroups, 0, func(c *client, version int16) {
			want := kmsg.DescribeGroupsResponseGroupMember{
				MemberID: m.memberID, ClientID: wire.ClientID, ClientHost: loopbackHost, ProtocolMetadata: []byte("a/range"), MemberAssignment: []byte("a"),
			}
			if version >= 4 {
				want.InstanceID = m.instanceID
			}
			got := c.describeGroup(version, group)
			equal(c, "group", []string{got.Group, got.State, got.ProtocolType, got.Protocol}, []string{group, "Stable", protocolType, "range"})
			equal(c, "member", only(c, got.Members), want)
		})

		m.join()
		got := c.describeGroup(5, group)
		equal(c, "state and protocol", []string{got.State, got.Protocol}, []string{"CompletingRebalance", ""})
		rejoined := only(c, got.Members)
		equal(c, "metadata and assignment", []string{string(rejoined.ProtocolMetadata), string(rejoined.MemberAssignment)}, []string{"", "a"})
	})
}

// Admin clients try one API and then the other.
func TestGroupThatIsUnknownOrOfTheOtherKindIsDeadOrNotFound(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic, unknown := c.createTopic(1), c.newGroup()
		for _, group := range []string{unknown, c.soleConsumer(topic, 1).group} {
			old := c.describeGroup(5, group)
			c.wantOK("DescribeGroups v5", old.ErrorCode)
			equal(c, "state", old.State, "Dead")
			c.wantCode("DescribeGroups v6", c.describeGroup(6, group).ErrorCode, kerr.GroupIDNotFound)
		}
		for _, group := range []string{unknown, c.offsetsOnlyGroup(topic, 1)} {
			c.wantCode("ConsumerGroupDescribe", c.describeConsumerGroup(group).ErrorCode, kerr.GroupIDNotFound)
		}
	})
}

func TestConsumerGroupDescribeShowsSubscriptionsAndAssignments(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		m := c.soleConsumer(topic, 1)
		got := c.describeConsumerGroup(m.group)
		equal(c, "group", []string{got.Group, got.State, got.AssignorName}, []string{m.group, "Stable", "uniform"})
		equal(c, "epochs", []int32{got.Epoch, got.AssignmentEpoch}, []int32{m.generation, m.generation})
		assignment := kmsg.Assignment{TopicPartitions: []kmsg.AssignmentTopicPartition{{TopicID: topic.id, Topic: topic.name, Partitions: []int32{0}}}}
		equal(c, "member", only(c, got.Members), kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: m.memberID, MemberEpoch: m.generation, ClientID: wire.ClientID, ClientHost: loopbackHost, MemberType: 1,
			SubscribedTopics: names(topic), SubscribedTopicRegex: kmsg.StringPtr(""), Assignment: assignment, TargetAssignment: assignment,
		})
		m.leaveAt(leavingEpoch)
		equal(c, "state", c.describeConsumerGroup(m.group).State, "Empty")
	})
}

func TestOnlyAnEmptyGroupIsDeletedAndItsOffsetsGoWithIt(t *testing.T) {
	onEachBroker(t, func(c *client) {
		topic := c.createTopic(1)
		classic, modern := c.newMember(c.offsetsOnlyGroup(topic, 1), "a"), c.newConsumer(c.offsetsOnlyGroup(topic, 1))
		stabilise(classic)
		modern.beat(modern.joinRequest(topic))
		for group, leave := range map[string]func(){
			classic.group: func() { c.wantOK("LeaveGroup", c.leave(classic.identity)) },
			modern.group:  func() { modern.leaveAt(leavingEpoch) },
		} {
			c.wantCode("with a member", c.deleteGroup(group), kerr.NonEmptyGroup)
			equal(c, "committed", c.committedOffset(group, topic, 0), 7)
			leave()
			c.wantOK("once empty", c.deleteGroup(group))
			c.wantGroupGone(group, topic)
		}
	})
}

func (c *client) wantGroupGone(group string, t topic) {
	c.Helper()
	equal(c, "committed", c.committedOffset(group, t, 0), -1)
	equal(c, "listed", c.listGroups(&kmsg.ListGroupsRequest{}, group), map[string]string{})
	c.wantCode("DeleteGroups", c.deleteGroup(group), kerr.GroupIDNotFound)
}

func TestOffsetDeleteSparesTopicsThatTheGroupSubscribesTo(t *testing.T) {
	onEachBroker(t, func(c *client) {
		former, current := c.createTopic(2), c.createTopic(1)
		classic, modern := classicConsumer(c.newMember(c.offsetsOnlyGroup(former, 2), "a"), current), c.newConsumer(c.offsetsOnlyGroup(former, 2))
		classic.join()
		classic.syncConsumer(current, 0)
		modern.beat(modern.joinRequest(current))
		for _, group := range []string{classic.group, modern.group} {
			c.wantCode("a subscribed topic", c.deleteOffset(group, current, 0), kerr.GroupSubscribedToTopic)
			c.wantCode("an unknown partition", c.deleteOffset(group, former, 2), kerr.UnknownTopicOrPartition)
			c.wantOK("another topic", c.deleteOffset(group, former, 0))
			equal(c, "committed", []int64{c.committedOffset(group, former, 0), c.committedOffset(group, former, 1)}, []int64{-1, 7})
		}

		opaque := c.offsetsOnlyGroup(former, 1)
		stabilise(c.newMember(opaque, "a"))
		c.wantCode("a group whose subscriptions cannot be read", c.deleteOffset(opaque, former, 0), kerr.NonEmptyGroup)
		c.wantCode("an unknown group", c.deleteOffset(c.newGroup(), former, 0), kerr.GroupIDNotFound)
	})
}

func groupDeletionsSurvive(c *client) func(*client) {
	topic := c.createTopic(2)
	deleted, trimmed := c.offsetsOnlyGroup(topic, 2), c.offsetsOnlyGroup(topic, 2)
	c.wantOK("DeleteGroups", c.deleteGroup(deleted))
	c.wantOK("OffsetDelete", c.deleteOffset(trimmed, topic, 0))
	return func(c *client) {
		c.awaitCoordinator(deleted)
		c.wantGroupGone(deleted, topic)
		c.awaitCoordinator(trimmed)
		equal(c, "committed", []int64{c.committedOffset(trimmed, topic, 0), c.committedOffset(trimmed, topic, 1)}, []int64{-1, 7})
	}
}
