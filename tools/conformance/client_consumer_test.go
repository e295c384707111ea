package conformance

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Member epochs with a special meaning.
const (
	leavingEpoch       = -1
	staticLeavingEpoch = -2
)

// consumer plays one member of a KIP-848 group, whose generation is its member epoch.
type consumer struct {
	*client
	identity
	assigned []slot // what it was last told
	owned    []slot // what it reports
}

func (c *client) newConsumer(group string) *consumer {
	return &consumer{client: c, identity: identity{group: group, memberID: uniqueName()}}
}

// request has every optional field null, which means unchanged.
func (m *consumer) request() *kmsg.ConsumerGroupHeartbeatRequest {
	req := at(1, kmsg.NewPtrConsumerGroupHeartbeatRequest())
	req.Group, req.MemberID, req.MemberEpoch, req.InstanceID = m.group, m.memberID, m.generation, m.instanceID
	return req
}

func (m *consumer) joinRequest(topics ...topic) *kmsg.ConsumerGroupHeartbeatRequest {
	req := claiming(nil, m.request())
	req.MemberEpoch, req.RebalanceTimeoutMillis, req.SubscribedTopicNames = 0, foreverMs, names(topics...)
	return req
}

func names(topics ...topic) []string {
	all := []string{}
	for _, t := range topics {
		all = append(all, t.name)
	}
	return all
}

func claiming(owned []slot, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatRequest {
	req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	for i, s := range owned {
		if i == 0 || s.topicID != owned[i-1].topicID {
			req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: s.topicID})
		}
		last := &req.Topics[len(req.Topics)-1]
		last.Partitions = append(last.Partitions, s.partition)
	}
	return req
}

func (m *consumer) tryBeat(req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	m.Helper()
	return do[*kmsg.ConsumerGroupHeartbeatResponse](m.client, req)
}

// beat notes the answer's epoch and assignment, but neither takes nor releases a partition.
func (m *consumer) beat(req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	m.Helper()
	response := m.tryBeat(req)
	m.wantOK("ConsumerGroupHeartbeat: "+text(response.ErrorMessage), response.ErrorCode)
	m.memberID, m.generation = text(response.MemberID), response.MemberEpoch
	if response.Assignment != nil {
		m.assigned = nil
		for _, t := range response.Assignment.Topics {
			for _, partition := range t.Partitions {
				m.assigned = append(m.assigned, slot{t.TopicID, partition})
			}
		}
		sortSlots(m.assigned)
	}
	return response
}

// hold reports what the member owns, and returns how many partitions it is assigned.
func (m *consumer) hold() int {
	m.Helper()
	m.beat(claiming(m.owned, m.request()))
	return len(m.assigned)
}

// obey takes and releases partitions as the member was last told.
func (m *consumer) obey() int {
	m.Helper()
	m.owned = m.assigned
	return m.hold()
}

func (m *consumer) leaveAt(epoch int32) {
	m.Helper()
	m.generation = epoch
	equal(m.client, "epoch after leaving", m.beat(m.request()).MemberEpoch, epoch)
}

// reconcile has the members obey until the group is stable and they own want
// between them. No partition may ever be assigned while another member owns it.
func reconcile(want []slot, members ...*consumer) {
	c := members[0].client
	c.Helper()
	eventually(c, "partitions of a stable group", func() (all []slot) {
		for _, m := range members {
			m.obey()
			for _, other := range members {
				if other != m && slices.ContainsFunc(m.assigned, func(s slot) bool { return slices.Contains(other.owned, s) }) {
					c.Fatalf("%s is assigned %v while %s owns %v", m.memberID, m.assigned, other.memberID, other.owned)
				}
			}
			all = append(all, m.owned...)
		}
		unsettled := func(m *consumer) bool { return !slices.Equal(m.owned, m.assigned) }
		if slices.ContainsFunc(members, unsettled) || c.describeConsumerGroup(members[0].group).State != "Stable" {
			return []slot{{partition: -1}}
		}
		return sortSlots(all)
	}, want)
}

// soleConsumer returns the only member of a new group, once it owns all of a topic.
func (c *client) soleConsumer(t topic, partitions int32) *consumer {
	c.Helper()
	m := c.newConsumer(c.newGroup())
	m.beat(m.joinRequest(t))
	reconcile(slots(partitions, t), m)
	return m
}

// slots lists the first partitions of each topic.
func slots(partitions int32, topics ...topic) (all []slot) {
	for _, t := range topics {
		for partition := range partitions {
			all = append(all, slot{t.id, partition})
		}
	}
	return sortSlots(all)
}

func sortSlots(all []slot) []slot {
	slices.SortFunc(all, func(a, b slot) int {
		return cmp.Or(bytes.Compare(a.topicID[:], b.topicID[:]), cmp.Compare(a.partition, b.partition))
	})
	return all
}

func (c *client) describeConsumerGroup(group string) kmsg.ConsumerGroupDescribeResponseGroup {
	c.Helper()
	return only(c, do[*kmsg.ConsumerGroupDescribeResponse](c, &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{group}}).Groups)
}
