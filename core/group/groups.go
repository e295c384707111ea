package group

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// anyGroup is a classicGroup or a consumerGroup. Both serve the classic protocol's requests, since
// a consumerGroup has classic members while an application moves from one protocol to the other.
type anyGroup interface {
	join(now time.Time, j *joiner)
	sync(now time.Time, req *kmsg.SyncGroupRequest, to syncReply)
	heartbeat(now time.Time, req *kmsg.HeartbeatRequest) int16
	// leave removes the members, and sets the error code of each.
	leave(now time.Time, members []kmsg.LeaveGroupResponseMember) error

	// admitCommit returns the error code for a commit from a sender that may not make it.
	admitCommit(now time.Time, req *kmsg.OffsetCommitRequest, transactional bool) int16
	// subscription returns a test for the topics that members consume, or for all we know may.
	subscription() func(topic string) bool
	// retention reports whether offsets can expire now, and from when their age counts. A sinceMs
	// that is not positive means from their commit.
	retention() (sinceMs int64, expires bool)

	size() int
	membersBytes() int
	isEmpty() bool
	listing() kmsg.ListGroupsResponseGroup
	// stageTombstones stages the removal of the group, but not of its offsets.
	stageTombstones(now time.Time)
	// resume starts the timers of a group that was just built from its records.
	resume(now time.Time)
}

// group returns nil if there is none. An id is never in both maps.
func (c *Coordinator) group(id string) anyGroup {
	if g := c.classicGroups[id]; g != nil {
		return g
	}
	if g := c.consumerGroups[id]; g != nil {
		return g
	}
	return nil
}

func (c *Coordinator) allGroups() iter.Seq2[string, anyGroup] {
	return func(yield func(string, anyGroup) bool) {
		for id, g := range c.classicGroups {
			if !yield(id, g) {
				return
			}
		}
		for id, g := range c.consumerGroups {
			if !yield(id, g) {
				return
			}
		}
	}
}

// groupIDs is for a walk that takes several Ticks.
func (c *Coordinator) groupIDs() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(c.classicGroups)), maps.Keys(c.consumerGroups))
}

// ensureGroup makes a group for offsets that have none. Such a group has no record of its own.
func (c *Coordinator) ensureGroup(id string) {
	if c.group(id) == nil {
		c.ensureClassicGroup(id)
	}
}
