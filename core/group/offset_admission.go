package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// firstMemberEpochVersion is where OffsetCommit and OffsetFetch learn of the consumer protocol.
const firstMemberEpochVersion = 9

// admitCommit decides whether the sender may commit for the group. c.resolved is filled in.
func (c *Coordinator) admitCommit(now time.Time, req *kmsg.OffsetCommitRequest, transactional bool) int16 {
	g := c.group(req.Group)
	switch {
	case len(req.Group) > maxStringBytes, transactional && req.Group == "":
		return kerr.InvalidGroupID.Code
	case req.Generation < 0 && (g == nil || g.isEmpty()):
		return 0 // a tool, or a consumer that assigns its own partitions
	case g == nil && req.Version >= firstMemberEpochVersion:
		return kerr.GroupIDNotFound.Code
	case g == nil:
		return kerr.IllegalGeneration.Code
	case transactional && req.Generation < 0 && req.MemberID == "" && req.InstanceID == nil:
		return 0 // a producer that knows only the group's id, and relies on its own epoch for fencing
	}
	return g.admitCommit(now, req, transactional)
}

// admitCommit counts a plain commit as a heartbeat.
func (g *classicGroup) admitCommit(now time.Time, req *kmsg.OffsetCommitRequest, transactional bool) int16 {
	m, code := g.findCurrentMember(req.MemberID, req.InstanceID, req.Generation)
	if code != 0 || transactional {
		return code
	}
	if g.phase == phaseCompleting { // the member knows the new generation but not yet its partitions
		return kerr.RebalanceInProgress.Code
	}
	g.renewSession(now, m)
	return 0
}

// admitCommit accepts an old epoch for partitions that the member has held ever since: a commit
// and the heartbeat that raises the epoch can cross.
func (g *consumerGroup) admitCommit(_ time.Time, req *kmsg.OffsetCommitRequest, transactional bool) int16 {
	m := g.members[req.MemberID]
	switch {
	case m == nil:
		return kerr.UnknownMemberID.Code
	case !transactional && !m.isClassic() && req.Version < firstMemberEpochVersion:
		return kerr.UnsupportedVersion.Code
	case req.Generation == m.epoch:
		return 0
	case req.Generation > m.epoch:
		return m.wrongEpochCode()
	}
	for i, topic := range g.c.resolved {
		for _, p := range req.Topics[i].Partitions {
			tooLarge := p.Metadata != nil && exceedsUTF16Length(*p.Metadata, g.c.config.MaxOffsetMetadataLength) // refused for that instead
			if topic.has(p.Partition) && !tooLarge && !m.heldAt(req.Generation, partition{Topic: topic.ID, Index: p.Partition}) {
				return m.wrongEpochCode()
			}
		}
	}
	return 0
}

// admitFetch checks a sender that says it is a member of a consumer group. Anyone else may read.
func (c *Coordinator) admitFetch(version int16, req *kmsg.OffsetFetchRequestGroup) int16 {
	g := c.consumerGroups[req.Group]
	switch {
	case g == nil, version < firstMemberEpochVersion, req.MemberID == nil && req.MemberEpoch < 0:
		return 0
	case req.MemberID == nil || g.members[*req.MemberID] == nil:
		return kerr.UnknownMemberID.Code
	}
	if m := g.members[*req.MemberID]; m.epoch != req.MemberEpoch {
		return m.wrongEpochCode()
	}
	return 0
}

func (m *consumerMember) wrongEpochCode() int16 {
	if m.isClassic() {
		return kerr.IllegalGeneration.Code
	}
	return kerr.StaleMemberEpoch.Code
}
