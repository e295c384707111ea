package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

// The values of MemberType in ConsumerGroupDescribe.
const (
	classicMemberType  = 0
	consumerMemberType = 1
)

// DescribeGroup serves one group of a DescribeGroups request of version 0 to 6. Any id but that of
// a classic group is Dead, which is an error only from version 6.
func (c *Coordinator) DescribeGroup(_ time.Time, version int16, id string, reply func(kmsg.DescribeGroupsResponseGroup)) {
	resp := kmsg.NewDescribeGroupsResponseGroup()
	resp.Group, resp.State = id, stateDead
	if g := c.classicGroups[id]; g != nil {
		g.describe(&resp)
	} else if version >= 6 {
		err := c.notFound(id, "classic")
		resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
	}
	c.log.AfterSafe(func(err error) {
		if err != nil {
			resp = kmsg.NewDescribeGroupsResponseGroup()
			resp.Group, resp.ErrorCode = id, errcode.Of(err)
		}
		reply(resp)
	})
}

// describe shows the protocol and its metadata only once they are settled, but always the last
// assignments.
func (g *classicGroup) describe(resp *kmsg.DescribeGroupsResponseGroup) {
	resp.State, resp.ProtocolType = g.state(), g.protocolType
	if g.phase == phaseStable {
		resp.Protocol = *g.protocol
	}
	resp.Members = slices.Grow(resp.Members, len(g.members))
	for _, m := range g.members {
		member := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.client.ID, ClientHost: m.client.Host, MemberAssignment: m.assignment,
		}
		if g.phase == phaseStable {
			member.ProtocolMetadata, _ = m.metadataFor(*g.protocol)
		}
		resp.Members = append(resp.Members, member)
	}
}

// DescribeConsumerGroup serves one group of a ConsumerGroupDescribe request of version 0 or 1,
// which get the same answer.
func (c *Coordinator) DescribeConsumerGroup(_ time.Time, _ int16, id string, reply func(kmsg.ConsumerGroupDescribeResponseGroup)) {
	resp := kmsg.NewConsumerGroupDescribeResponseGroup()
	var refusal error
	switch g := c.consumerGroups[id]; {
	case id == "":
		refusal = kerr.InvalidGroupID
	case g == nil:
		refusal = c.notFound(id, "consumer")
	default:
		g.describe(&resp)
	}
	c.replyWhenSafe(refusal, func(err error) {
		if err != nil {
			resp = kmsg.NewConsumerGroupDescribeResponseGroup()
			resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
		}
		resp.Group = id
		reply(resp)
	})
}

func (g *consumerGroup) describe(resp *kmsg.ConsumerGroupDescribeResponseGroup) {
	resp.State, resp.Epoch, resp.AssignmentEpoch, resp.AssignorName = g.state(), g.epoch, g.targetEpoch, electAssignor(g.assignorVotes)
	resp.Members = slices.Grow(resp.Members, len(g.members))
	for _, m := range g.orderedMembers() {
		target := g.c.named(m.target)
		owned := target
		if !m.ownsExactly(m.target) {
			owned = g.c.named(m.owned())
		}
		member := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: m.id, InstanceID: m.instanceID, RackID: m.rackID, MemberEpoch: m.epoch, MemberType: consumerMemberType,
			ClientID: m.client.ID, ClientHost: m.client.Host,
			SubscribedTopics: m.topics, SubscribedTopicRegex: new(m.regex),
			Assignment:       kmsg.Assignment{TopicPartitions: owned},
			TargetAssignment: kmsg.Assignment{TopicPartitions: target},
		}
		if m.isClassic() {
			member.MemberType = classicMemberType
		}
		resp.Members = append(resp.Members, member)
	}
}

// named groups sorted partitions by topic, and leaves out topics that no longer exist.
func (c *Coordinator) named(partitions []partition) []kmsg.AssignmentTopicPartition {
	runs := byTopic(partitions)
	named := slices.Grow([]kmsg.AssignmentTopicPartition(nil), len(runs))
	for _, run := range runs {
		if topic, found := c.topics.ByID(run.topic); found {
			named = append(named, kmsg.AssignmentTopicPartition{TopicID: topic.ID, Topic: topic.Name, Partitions: run.indexes})
		}
	}
	return named
}

// notFound is the error for an id that no group of the given type has.
func (c *Coordinator) notFound(id, groupType string) error {
	if c.group(id) != nil {
		return errcode.Newf(kerr.GroupIDNotFound, "Group %s is not a %s group.", id, groupType)
	}
	return errcode.Newf(kerr.GroupIDNotFound, "Group %s not found.", id)
}
