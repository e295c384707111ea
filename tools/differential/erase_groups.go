package differential

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type consumerGroup = kmsg.ConsumerGroupDescribeResponseGroup

// groupChange is a consumer group around a request that may have changed it. Each
// description is nil where there is no consumer group of that id.
type groupChange struct {
	before    *consumerGroup // on the reference
	want, got *consumerGroup
	tied      bool // before or after, as many members ask for each assignor
}

func (g groupChange) compare() *mismatch {
	return compareValues(" changes its group", reflect.ValueOf(g.want), reflect.ValueOf(g.got))
}

// watchGroup describes the group that x may have changed. Two brokers can come to
// differ there long before their answers do, and in too many ways to tell why.
func (s *sequence) watchGroup(x *exchange) {
	var id string
	switch req := x.req.(type) {
	case *kmsg.ConsumerGroupHeartbeatRequest:
		id = req.Group
	case *kmsg.JoinGroupRequest:
		id = req.Group
	case *kmsg.LeaveGroupRequest:
		id = req.Group
	default:
		return
	}
	x.group = groupChange{before: s.consumerGroups[id], want: s.describeOn(s.sides[0], id), got: s.describeOn(s.sides[1], id)}
	if s.consumerGroups[id] = x.group.want; x.group.want != nil {
		s.groupBy(id).leader = ""
	}
	x.group.tied = s.countVotes(id, x)
}

// countVotes follows the assignor that each member asks for, which no answer shows.
func (s *sequence) countVotes(id string, x *exchange) (tied bool) {
	isTie := func() bool {
		count := make(map[string]int)
		for assignor := range maps.Values(s.votes[id]) {
			count[assignor]++
		}
		return count["range"] > 0 && count["range"] == count["uniform"]
	}
	tied = isTie()
	votes := make(map[string]string)
	req, _ := x.req.(*kmsg.ConsumerGroupHeartbeatRequest)
	resp, _ := x.want.resp.(*kmsg.ConsumerGroupHeartbeatResponse)
	for _, m := range all[kmsg.ConsumerGroupDescribeResponseGroupMember](x.group.want) {
		instanceID := *cmp.Or(m.InstanceID, &m.MemberID)
		vote := cmp.Or(s.votes[id][instanceID], s.votes[id][m.MemberID])
		if resp != nil && resp.MemberEpoch > 0 && *resp.MemberID == m.MemberID && req.ServerAssignor != nil {
			vote = *req.ServerAssignor
		}
		votes[instanceID] = vote
	}
	s.votes[id] = votes
	return tied || isTie()
}

func (s *sequence) describeOn(side *side, id string) *consumerGroup {
	req := &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{id}}
	resp, err := demand[*kmsg.ConsumerGroupDescribeResponse](side.conn, req)
	if err != nil {
		return nil // a broken connection shows at the next step
	}
	s.canonicalise(side, req, resp)
	return &resp.Groups[0]
}

// mayBeCarriedOver is true of a classic member, and of a static one, which may have replaced it.
func mayBeCarriedOver(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
	const classicMember = 0
	return m.MemberType == classicMember || m.InstanceID != nil
}

// eraseMigration is about a group that changes protocol while partitions are on
// the move, or by a static member's return.
func eraseMigration(s *sequence, x *exchange) bool {
	switch g := x.group; {
	case x.want.resp == nil || x.got.resp == nil || !slices.Equal(errorCodes(x.want.resp), errorCodes(x.got.resp)):
		return false
	case g.want != nil && g.got != nil:
		upgraded := g.before == nil && s.everClassic[g.want.Group] && slices.ContainsFunc(g.want.Members, mayBeCarriedOver)
		return eraseWhole(x, upgraded && len(g.want.Members) == len(g.got.Members) && g.compare() != nil)
	case g.got == nil && g.before != nil && len(g.before.Members) > 0:
		return eraseWhole(x, x.key() == kmsg.JoinGroup || g.want == nil && g.before.State != "Stable")
	}
	return false
}

// eraseStrayJoin is about a refused JoinGroup, for which Kafka drops an empty consumer group.
func eraseStrayJoin(_ *sequence, x *exchange) bool {
	g := x.group
	return g.got != nil && len(g.got.Members) == 0 && x.key() == kmsg.JoinGroup && hasCode(x.want.resp, kerr.UnknownMemberID)
}

// eraseChance is about choices that follow from generated ids, or from their hashes.
// Unless the run presses its luck, it applies wherever there is such a choice, even
// if both brokers chose alike. The steps after it would be taken only now and then.
func eraseChance(s *sequence, x *exchange) bool {
	if g := x.group; g.want != nil && g.got != nil {
		if g.tied && (!s.Lucky || g.compare() != nil) {
			return eraseWhole(x, true)
		}
		generated := func(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
			return m.InstanceID == nil && strings.HasPrefix(m.MemberID, memberStandIn)
		}
		free := g.want.AssignorName == "uniform" || slices.ContainsFunc(g.want.Members, generated)
		wantTargets, wantAll := targetsOf(g.want)
		gotTargets, gotAll := targetsOf(g.got)
		parted := !slices.Equal(wantTargets, gotTargets) || !s.Lucky && len(g.want.Members) > 1
		return eraseWhole(x, free && parted && slices.Equal(wantAll, gotAll))
	}
	want, ok := x.want.resp.(*kmsg.JoinGroupResponse)
	got, _ := x.got.resp.(*kmsg.JoinGroupResponse)
	if !ok || got == nil || want.ErrorCode != 0 || got.ErrorCode != 0 || want.Generation != got.Generation {
		return false
	}
	id := x.req.(*kmsg.JoinGroupRequest).Group
	if last := s.groupBy(id).leader; want.LeaderID == last || got.LeaderID == last {
		return false
	}
	group, err := s.sides[1].describeClassic(id)
	return eraseWhole(x, want.LeaderID != got.LeaderID || !s.Lucky && err == nil && len(group.Members) > 1)
}

// targetsOf lists the partitions of a target assignment, with and without their members.
func targetsOf(g *consumerGroup) (owned, partitions []string) {
	for _, m := range g.Members {
		for _, t := range m.TargetAssignment.TopicPartitions {
			for _, index := range t.Partitions {
				p := render(&kmsg.AssignmentTopicPartition{Topic: t.Topic, Partitions: []int32{index}})
				owned, partitions = append(owned, m.MemberID+p), append(partitions, p)
			}
		}
	}
	slices.Sort(partitions)
	return owned, partitions
}

func eraseRegex(_ *sequence, x *exchange) bool {
	req, ok := x.req.(*kmsg.ConsumerGroupHeartbeatRequest)
	subscribes := ok && req.SubscribedTopicRegex != nil && *req.SubscribedTopicRegex != ""
	return eraseWhole(x, subscribes && succeeded(x.want) && succeeded(x.got))
}

func succeeded(a answer) bool {
	return a.resp != nil && slices.Max(errorCodes(a.resp)) == 0 && !hasCode(a.resp, kerr.UnknownServerError)
}

// supersedes reports whether a member that sends later no longer waits for parked.
func supersedes(later, parked kmsg.Request) bool {
	switch later := later.(type) {
	case *kmsg.JoinGroupRequest:
		join, ok := parked.(*kmsg.JoinGroupRequest)
		return ok && join != later && join.Group == later.Group && later.MemberID != "" && (join.MemberID == later.MemberID || join.MemberID == "")
	case *kmsg.SyncGroupRequest:
		sync, ok := parked.(*kmsg.SyncGroupRequest)
		return ok && sync != later && sync.Group == later.Group && sync.MemberID == later.MemberID
	case *kmsg.LeaveGroupRequest:
		sync, ok := parked.(*kmsg.SyncGroupRequest)
		return ok && sync.Group == later.Group
	}
	return false
}

func eraseSuperseded(_ *sequence, x *exchange) bool {
	return eraseWhole(x, x.superseded && x.want.resp == nil)
}

// eraseMemberCollision is about a member that joins again under another instance id.
func eraseMemberCollision(_ *sequence, x *exchange) bool {
	req, ok := x.req.(*kmsg.ConsumerGroupHeartbeatRequest)
	if !ok || req.MemberEpoch != joinEpoch || req.InstanceID == nil || x.group.before == nil {
		return false
	}
	collides := slices.ContainsFunc(x.group.before.Members, func(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
		return m.MemberID == req.MemberID && (m.InstanceID == nil || *m.InstanceID != *req.InstanceID)
	})
	return eraseWhole(x, collides && succeeded(x.want))
}

// eraseUnrecordedGroup is about a first commit that stores nothing. Kafka makes the
// group, but shows it only after some other write to its coordinator's log. Any
// sequence may make that write, so what Kafka shows just now cannot decide.
func eraseUnrecordedGroup(s *sequence, x *exchange) bool {
	if !hasCode(x.want.resp, kerr.OffsetMetadataTooLarge) || slices.Contains(errorCodes(x.want.resp), 0) {
		return false
	}
	group, err := s.sides[1].describeClassic(reflect.ValueOf(x.req).Elem().FieldByName("Group").String())
	return err == nil && group.State == stateEmpty && group.ProtocolType == ""
}

// eraseEmptySubscription is about a member that subscribes to nothing, and that
// Kafka takes to subscribe to what the others do, or the others to nothing.
func eraseEmptySubscription(_ *sequence, x *exchange) bool {
	g := x.group
	return eraseWhole(x, g.want != nil && len(g.want.Members) > 1 && g.compare() != nil &&
		slices.ContainsFunc(g.want.Members, func(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool { return len(m.SubscribedTopics) == 0 }))
}
