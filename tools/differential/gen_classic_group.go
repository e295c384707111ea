package differential

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	consumerProtocolType = "consumer"
	maxParked            = 5
)

// phase is what a classic member must send next.
type phase int

const (
	mustJoin phase = iota
	mustSync
	mayRest
)

// advanceRebalance does what a client would do next.
func (s *sequence) advanceRebalance() kmsg.Request {
	g := s.someGroup()
	waiting, rebalancing := s.parkedIn(g)
	free := slices.DeleteFunc(g.speaking(true), func(m *member) bool { return slices.Contains(waiting, m.id) })
	if len(free) == 0 {
		return s.joinGroup()
	}
	m := pick(s, free...)
	switch {
	case rebalancing || m.phase == mustJoin:
		return s.joinAs(g, s.posing(g, []*member{m}))
	case m.phase == mustSync:
		return s.syncAs(g, s.posing(g, []*member{m}))
	default:
		return s.heartbeatAs(g, s.posing(g, []*member{m}))
	}
}

// parkedIn returns the members of g that wait, and whether some wait to join.
func (s *sequence) parkedIn(g *group) (memberIDs []string, joining bool) {
	for _, call := range s.parked {
		if join, ok := call.req.(*kmsg.JoinGroupRequest); ok && join.Group == g.id {
			memberIDs, joining = append(memberIDs, join.MemberID), true
		} else if sync, ok := call.req.(*kmsg.SyncGroupRequest); ok && sync.Group == g.id {
			memberIDs = append(memberIDs, sync.MemberID)
		}
	}
	return memberIDs, joining
}

func (s *sequence) joinGroup() kmsg.Request {
	g := s.someGroup()
	switch members := g.speaking(true); {
	case len(s.parked) >= maxParked:
		return s.leaveGroup()
	case len(members) > 0 && (len(g.members) >= maxMembers || s.oneIn(2)):
		who := s.posing(g, members)
		if who.instanceID != nil && s.oneIn(2) {
			who.id = "" // a static member restarts
		}
		if s.oneIn(2) {
			who.join = nil // with other protocols
		}
		return s.joinAs(g, who)
	default:
		return s.joinAs(g, member{instanceID: pick(s, nil, nil, s.someInstanceID())})
	}
}

func (s *sequence) joinAs(g *group, who member) kmsg.Request {
	const instancesFrom = 5
	req := &kmsg.JoinGroupRequest{
		Version: s.version(kmsg.JoinGroup), Group: s.groupIDForMember(g), MemberID: who.id, InstanceID: who.instanceID,
		SessionTimeoutMillis: mostly[int32](s, memberTimeoutMs, 5999, 1_800_001, -1), RebalanceTimeoutMillis: memberTimeoutMs,
		ProtocolType: mostly(s, consumerProtocolType, "connect", ""), Reason: pick(s, nil, new("because")),
	}
	if who.instanceID != nil && !s.slips() {
		req.Version = max(req.Version, instancesFrom)
	}
	if who.join != nil && !s.slips() {
		req.Protocols = who.join.Protocols
		return req
	}
	metadata := s.subscription()
	// A tied vote goes by hash order in Kafka and by name in Penstock. For these names that is the same.
	for _, name := range mostly(s, pick(s, []string{"range"}, []string{"range", "roundrobin"}), []string{"roundrobin", "range"}, []string{"odd"}, nil) {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: metadata})
	}
	return req
}

func (s *sequence) subscription() []byte {
	subscribed := kmsg.ConsumerMemberMetadata{Version: int16(s.IntN(4)), Topics: s.someTopicNames(), Generation: -1}
	if s.oneIn(4) {
		for _, t := range s.someTargets(1) {
			subscribed.OwnedPartitions = append(subscribed.OwnedPartitions, kmsg.ConsumerMemberMetadataOwnedPartition{Topic: t.name, Partitions: t.indexes})
		}
	}
	return mostly(s, subscribed.AppendTo(nil), []byte{}, []byte("junk"))
}

func (s *sequence) someTopicNames() []string {
	names := []string{}
	for _, t := range s.someTopics(2) {
		names = append(names, t.name)
	}
	return names
}

func (s *sequence) learnJoin(req *kmsg.JoinGroupRequest, resp *kmsg.JoinGroupResponse) {
	g := s.groupBy(req.Group)
	if resp.ErrorCode != 0 && resp.ErrorCode != kerr.MemberIDRequired.Code {
		if resp.ErrorCode == kerr.UnknownMemberID.Code && req.InstanceID == nil {
			g.dismiss(req.MemberID, nil)
		} else if m := g.memberBy(req.MemberID); m != nil {
			m.join = nil
		}
		return
	}
	m := g.admit(resp.MemberID, req.InstanceID)
	if m.classic, m.join, m.phase = true, req, mustJoin; resp.ErrorCode != 0 {
		return
	}
	m.generation, m.protocol, m.phase, g.leader = resp.Generation, resp.Protocol, mustSync, resp.LeaderID
	if len(resp.Members) > 0 {
		g.roster = nil
		for _, listed := range resp.Members {
			g.roster = append(g.roster, listed.MemberID)
		}
	}
}

func (g *group) learnRefusal(memberID string, code int16) {
	if m := g.memberBy(memberID); m != nil && code != 0 {
		m.phase = mustJoin
	}
}

func (s *sequence) syncGroup() kmsg.Request {
	g := s.someGroup()
	return s.syncAs(g, s.posing(g, g.speaking(true)))
}

func (s *sequence) syncAs(g *group, who member) kmsg.Request {
	req := &kmsg.SyncGroupRequest{
		Version: s.version(kmsg.SyncGroup), Group: s.groupIDForMember(g),
		MemberID: who.id, InstanceID: who.instanceID, Generation: who.generation,
		ProtocolType: mostly(s, new(consumerProtocolType), nil, new("connect")), Protocol: mostly(s, who.protocol, nil, new("odd")),
	}
	if who.id != g.leader && !s.slips() {
		return req
	}
	t := pick(s, s.liveTopics()...)
	for i, id := range mostly(s, g.roster, nil, []string{madeUpMemberID, who.id, who.id}) {
		assigned := kmsg.ConsumerMemberAssignment{UserData: mostly(s, nil, fmt.Append(nil, i))}
		if i < len(t.ends) {
			assigned.Topics = []kmsg.ConsumerMemberAssignmentTopic{{Topic: t.name, Partitions: []int32{int32(i)}}}
		}
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: id, MemberAssignment: mostly(s, assigned.AppendTo(nil), []byte{}, []byte("junk")),
		})
	}
	return req
}

func (s *sequence) learnSync(req *kmsg.SyncGroupRequest, resp *kmsg.SyncGroupResponse) {
	g := s.groupBy(req.Group)
	if m := g.memberBy(req.MemberID); m != nil && resp.ErrorCode == 0 {
		m.phase = mayRest
	}
	g.learnRefusal(req.MemberID, resp.ErrorCode)
}

func (s *sequence) heartbeat() kmsg.Request {
	g := s.someGroup()
	return s.heartbeatAs(g, s.posing(g, g.speaking(true)))
}

func (s *sequence) heartbeatAs(g *group, who member) kmsg.Request {
	return &kmsg.HeartbeatRequest{
		Version: s.version(kmsg.Heartbeat), Group: s.groupIDForMember(g),
		MemberID: who.id, InstanceID: who.instanceID, Generation: who.generation,
	}
}

func (s *sequence) learnHeartbeat(req *kmsg.HeartbeatRequest, resp *kmsg.HeartbeatResponse) {
	s.groupBy(req.Group).learnRefusal(req.MemberID, resp.ErrorCode)
}

func (s *sequence) leaveGroup() kmsg.Request {
	g := s.someGroup()
	req := &kmsg.LeaveGroupRequest{Version: s.version(kmsg.LeaveGroup), Group: s.groupIDForMember(g), MemberID: s.posing(g, g.speaking(true)).id}
	for range mostly(s, pick(s, 1, 1, 2), 0) {
		who := s.posing(g, g.members)
		if who.instanceID != nil && s.oneIn(2) {
			who.id = "" // as a tool removes a static member
		}
		req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{MemberID: who.id, InstanceID: who.instanceID, Reason: pick(s, nil, new("done"))})
	}
	return req
}

func (s *sequence) learnLeave(req *kmsg.LeaveGroupRequest, resp *kmsg.LeaveGroupResponse) {
	g := s.groupBy(req.Group)
	if resp.ErrorCode == 0 || resp.ErrorCode == kerr.UnknownMemberID.Code {
		g.dismiss(req.MemberID, nil)
	}
	for _, left := range resp.Members {
		if left.ErrorCode == 0 {
			g.dismiss(left.MemberID, left.InstanceID)
		}
	}
}
