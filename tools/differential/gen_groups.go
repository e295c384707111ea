package differential

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	maxMembers = 3
	// memberTimeoutMs, for sessions and rebalances, outlasts any sequence.
	memberTimeoutMs = 600_000
)

// group is a group id, and who is thought to be in the group.
type group struct {
	id      string
	members []*member
	former  []*member
	leader  string   // of the latest classic generation
	roster  []string // as its leader was told
}

// member is a group's member, of either protocol.
type member struct {
	id         string
	instanceID *string
	generation int32 // or epoch

	classic  bool
	join     *kmsg.JoinGroupRequest // its latest
	protocol *string
	phase    phase

	assigned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

// someGroup favours one, so that it gets crowded.
func (s *sequence) someGroup() *group { return s.groups[s.IntN(4)/3] }

func (s *sequence) groupBy(id string) *group {
	if i := slices.IndexFunc(s.groups, func(g *group) bool { return g.id == id }); i >= 0 {
		return s.groups[i]
	}
	return new(group)
}

// groupID names g. The empty id can have offsets, and all sequences would share them.
func (s *sequence) groupID(g *group) string {
	if isSolo(s.number) && s.oneIn(4) {
		return ""
	}
	return mostly(s, g.id, s.prefix+"other")
}

// groupIDForMember is groupID for requests that refuse the empty id.
func (s *sequence) groupIDForMember(g *group) string { return mostly(s, g.id, "", s.prefix+"other") }

func (s *sequence) someGroupIDs() []string {
	return some(s, 3, s.groupID(s.groups[0]), s.groupID(s.groups[1]), s.prefix+"never")
}

func (g *group) memberBy(id string) *member {
	if i := slices.IndexFunc(g.members, func(m *member) bool { return m.id == id }); i >= 0 {
		return g.members[i]
	}
	return nil
}

func (g *group) speaking(classic bool) []*member {
	return slices.DeleteFunc(slices.Clone(g.members), func(m *member) bool { return m.classic != classic })
}

// admit returns the member with the given id, who replaces any other of its instance.
func (g *group) admit(id string, instanceID *string) *member {
	if m := g.memberBy(id); m != nil {
		return m
	}
	g.dismiss("", instanceID)
	m := &member{id: id, instanceID: instanceID}
	g.members = append(g.members, m)
	return m
}

// dismiss forgets whoever has the id, or with no id whoever has the instance id.
func (g *group) dismiss(id string, instanceID *string) {
	g.members = slices.DeleteFunc(g.members, func(m *member) bool {
		gone := m.id == id || id == "" && instanceID != nil && m.instanceID != nil && *m.instanceID == *instanceID
		if gone {
			g.former = append(g.former, m)
		}
		return gone
	})
}

func (s *sequence) someInstanceID() *string { return new(pick(s, "one", "two")) }

// posing returns who a request from one of candidates claims to be.
func (s *sequence) posing(g *group, candidates []*member) member {
	if len(candidates) == 0 || s.slips() {
		candidates = slices.Concat(g.members, g.former, []*member{{id: madeUpMemberID, generation: 1}, {generation: -1}})
	}
	who := *pick(s, candidates...)
	who.generation = mostly(s, who.generation, who.generation-1, who.generation+1, -1, 0)
	who.instanceID = mostly(s, who.instanceID, nil, s.someInstanceID())
	return who
}

// committer is a member, or a tool that acts from outside.
func (s *sequence) committer(g *group) member {
	if len(g.members) == 0 && !s.slips() || s.oneIn(6) {
		return member{generation: -1}
	}
	return s.posing(g, g.members)
}

func (s *sequence) someOffset(index int32) kmsg.OffsetCommitRequestTopicPartition {
	const maxMetadataBytes = 4096
	return kmsg.OffsetCommitRequestTopicPartition{
		Partition: index, Offset: mostly(s, s.Int64N(100), -1, -5), LeaderEpoch: pick[int32](s, noEpoch, 0, 3, -2),
		Metadata: mostly(s, pick(s, nil, new(""), new("note")), new(strings.Repeat("m", maxMetadataBytes+s.IntN(2)))),
	}
}

func (s *sequence) offsetCommit() kmsg.Request {
	g := s.someGroup()
	who := s.committer(g)
	req := &kmsg.OffsetCommitRequest{
		Version: s.version(kmsg.OffsetCommit), Group: s.groupID(g), RetentionTimeMillis: pick[int64](s, -1, 86_400_000),
		MemberID: who.id, InstanceID: who.instanceID, Generation: who.generation,
	}
	for _, t := range s.someTargets(3) {
		asked := kmsg.OffsetCommitRequestTopic{Topic: t.name, TopicID: t.id}
		for _, index := range t.indexes {
			asked.Partitions = append(asked.Partitions, s.someOffset(index))
		}
		req.Topics = append(req.Topics, asked)
	}
	return req
}

func (s *sequence) offsetFetch() kmsg.Request {
	req := &kmsg.OffsetFetchRequest{Version: s.version(kmsg.OffsetFetch), RequireStable: s.oneIn(2), Group: s.groupID(s.someGroup())}
	if req.Version < 2 || !s.oneIn(3) {
		req.Topics = []kmsg.OffsetFetchRequestTopic{}
		for _, t := range s.someTargets(3) {
			req.Topics = append(req.Topics, kmsg.OffsetFetchRequestTopic{Topic: t.name, Partitions: t.indexes})
		}
	}
	for _, id := range s.someGroupIDs() {
		asked := kmsg.OffsetFetchRequestGroup{Group: id, MemberEpoch: -1}
		if who := s.committer(s.groupBy(id)); who.id != "" || s.slips() {
			asked.MemberID, asked.MemberEpoch = &who.id, who.generation
		}
		if !s.oneIn(3) {
			asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
			for _, t := range s.someTargets(3) {
				asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.name, TopicID: t.id, Partitions: t.indexes})
			}
		}
		req.Groups = append(req.Groups, asked)
	}
	return req
}

func (s *sequence) offsetDelete() kmsg.Request {
	req := &kmsg.OffsetDeleteRequest{Group: s.groupID(s.someGroup())}
	for _, t := range s.someTargets(2) {
		asked := kmsg.OffsetDeleteRequestTopic{Topic: t.name}
		for _, index := range t.indexes {
			asked.Partitions = append(asked.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: index})
		}
		req.Topics = append(req.Topics, asked)
	}
	return req
}

func (s *sequence) describeGroups() kmsg.Request {
	return &kmsg.DescribeGroupsRequest{Version: s.version(kmsg.DescribeGroups), Groups: s.someGroupIDs(), IncludeAuthorizedOperations: s.oneIn(2)}
}

func (s *sequence) deleteGroups() kmsg.Request {
	return &kmsg.DeleteGroupsRequest{Version: s.version(kmsg.DeleteGroups), Groups: s.someGroupIDs()}
}

func (s *sequence) listGroups() kmsg.Request {
	req := &kmsg.ListGroupsRequest{Version: s.version(kmsg.ListGroups)}
	if s.oneIn(2) {
		req.StatesFilter = some(s, 4, "Empty", "Stable", " stable ", "PreparingRebalance", "COMPLETINGREBALANCE", "Assigning", "Reconciling", "Dead", "Nothing")
	}
	if s.oneIn(2) {
		req.TypesFilter = some(s, 2, "classic", "Consumer", "share", "nothing")
	}
	return req
}
