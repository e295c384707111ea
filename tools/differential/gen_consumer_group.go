package differential

import (
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The epochs with which a member comes and goes.
const (
	joinEpoch        = 0
	leaveEpoch       = -1
	staticLeaveEpoch = -2
)

func (s *sequence) consumerGroupHeartbeat() kmsg.Request {
	g := s.someGroup()
	members := g.speaking(false)
	req := &kmsg.ConsumerGroupHeartbeatRequest{Version: s.version(kmsg.ConsumerGroupHeartbeat), Group: s.groupIDForMember(g), RebalanceTimeoutMillis: -1}
	if len(members) == 0 && !s.slips() || len(g.members) < maxMembers && s.oneIn(8) {
		s.joinConsumerGroup(req)
		return req
	}
	who := s.posing(g, members)
	req.MemberID, req.MemberEpoch, req.InstanceID = who.id, who.generation, pick(s, who.instanceID, who.instanceID, nil)
	switch s.IntN(20) {
	case 0, 1:
		if req.MemberEpoch = mostly[int32](s, leaveEpoch, staticLeaveEpoch, -3); req.InstanceID != nil && s.oneIn(2) {
			req.MemberEpoch = staticLeaveEpoch
		}
	case 2:
		s.joinConsumerGroup(req)
		req.MemberID, req.InstanceID = who.id, who.instanceID
	case 3, 4:
		req.SubscribedTopicNames = s.someTopicNames()
	case 5:
		req.ServerAssignor, req.RackID = s.someAssignor(), mostly(s, pick(s, nil, new("rack")), new(""))
	case 6, 7, 8:
		// Nothing has changed, or it has yet to give up its partitions.
	default:
		req.Topics = append([]kmsg.ConsumerGroupHeartbeatRequestTopic{}, who.assigned...)
		if s.slips() {
			for _, t := range s.someTargets(2) {
				req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.id, Partitions: t.indexes})
			}
		}
	}
	return req
}

func (s *sequence) someAssignor() *string {
	return mostly(s, s.assignor, new("range"), new("uniform"), nil, new("odd"), new(""))
}

func (s *sequence) joinConsumerGroup(req *kmsg.ConsumerGroupHeartbeatRequest) {
	req.MemberEpoch, req.MemberID = joinEpoch, mostly(s, pick(s, "ann", "bob", "cy", "di"), "", " ")
	req.InstanceID = mostly(s, pick(s, nil, nil, s.someInstanceID()), new(""))
	req.RebalanceTimeoutMillis, req.ServerAssignor = mostly[int32](s, memberTimeoutMs, -1), s.someAssignor()
	req.SubscribedTopicNames = mostly(s, s.someTopicNames(), nil)
	req.Topics = mostly(s, []kmsg.ConsumerGroupHeartbeatRequestTopic{}, nil,
		[]kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: s.topics[0].id, Partitions: []int32{0}}})
	if s.slips() {
		req.SubscribedTopicRegex = new(pick(s, "(", "", regexp.QuoteMeta(s.prefix)+"[ab]"))
	}
}

func (s *sequence) learnConsumer(req *kmsg.ConsumerGroupHeartbeatRequest, resp *kmsg.ConsumerGroupHeartbeatResponse) {
	g := s.groupBy(req.Group)
	switch {
	case resp.ErrorCode == kerr.UnknownMemberID.Code && req.InstanceID == nil, resp.ErrorCode == 0 && resp.MemberEpoch < 0:
		g.dismiss(req.MemberID, nil)
	case resp.ErrorCode == 0 && resp.MemberID != nil:
		m := g.admit(*resp.MemberID, req.InstanceID)
		if m.classic, m.generation = false, resp.MemberEpoch; resp.Assignment == nil {
			return
		}
		m.assigned = nil
		for _, t := range resp.Assignment.Topics {
			m.assigned = append(m.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic(t))
		}
	}
}

func (s *sequence) consumerGroupDescribe() kmsg.Request {
	return &kmsg.ConsumerGroupDescribeRequest{
		Version: s.version(kmsg.ConsumerGroupDescribe), Groups: s.someGroupIDs(), IncludeAuthorizedOperations: s.oneIn(2),
	}
}
