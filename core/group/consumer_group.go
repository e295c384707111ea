package group

import (
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/timers"
)

// firstGroupEpoch is that of a new group, and above joinEpoch, so that a member can be told it.
const firstGroupEpoch = 1

// consumerGroup is a group on the ConsumerGroupHeartbeat protocol, in which the broker assigns the
// partitions and nobody waits at a barrier. A change passes through three epochs:
//
//  1. The group's epoch rises when members, subscriptions or topics change.
//  2. The next heartbeat computes a target assignment, and the target epoch catches up.
//  3. Each member's epoch catches up once it has given up what is no longer in its target.
//
// Each step is a batch of its own and leaves a valid group, so a write may fail between any two.
// Apart from timers and caches, the group changes only by applying its records.
type consumerGroup struct {
	c  *Coordinator
	id string

	epoch         int32
	targetEpoch   int32
	topicsHash    int64  // of the subscribed topics, when the epoch was last raised
	topicsVersion uint64 // the Coordinator's, when topicsHash was last found to be right
	members       map[string]*consumerMember
	lastRights    Rights // of the last heartbeat; see view

	// These follow from the members.
	byInstanceID   map[string]*consumerMember
	owners         map[partition]*consumerMember // of what is assigned or being revoked
	subscriptions  subscriptions
	assignorVotes  tally
	supporters     tally // of the classic members' protocols
	classicMembers int
}

// ensureConsumerGroup returns the group, which is empty if it is new.
func (c *Coordinator) ensureConsumerGroup(id string) *consumerGroup {
	g := c.consumerGroups[id]
	if g == nil {
		c.dropClassicGroup(id) // compaction can put offsets, which make one, before the group's records
		g = &consumerGroup{
			c:             c,
			id:            id,
			epoch:         firstGroupEpoch,
			targetEpoch:   firstGroupEpoch,
			members:       make(map[string]*consumerMember),
			byInstanceID:  make(map[string]*consumerMember),
			owners:        make(map[partition]*consumerMember),
			subscriptions: subscriptions{names: make(tally), patterns: make(map[string]*pattern)},
			assignorVotes: make(tally),
			supporters:    make(tally),
		}
		c.consumerGroups[id] = g
	}
	return g
}

func (g *consumerGroup) size() int { return len(g.members) }

func (g *consumerGroup) isEmpty() bool { return len(g.members) == 0 }

// orderedMembers puts static members first, by instance id, so that a restart does not move them.
func (g *consumerGroup) orderedMembers() []*consumerMember {
	members := slices.AppendSeq(make([]*consumerMember, 0, len(g.members)), maps.Values(g.members))
	slices.SortFunc(members, func(a, b *consumerMember) int {
		switch {
		case a.instanceID != nil && b.instanceID != nil:
			return strings.Compare(*a.instanceID, *b.instanceID)
		case a.instanceID != nil:
			return -1
		case b.instanceID != nil:
			return 1
		}
		return strings.Compare(a.id, b.id)
	})
	return members
}

// newMemberID has the form of Kafka's ids.
func newMemberID() string {
	id := uuid.New()
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// findMember returns the member that a request names.
func (g *consumerGroup) findMember(id string, instanceID *string) (*consumerMember, error) {
	m := g.members[id]
	if instanceID != nil {
		m = g.byInstanceID[*instanceID]
	}
	switch {
	case m == nil:
		return nil, errcode.Newf(kerr.UnknownMemberID, "Member %s is not a member of group %s.", id, g.id)
	case m.id != id:
		return nil, errcode.Newf(kerr.FencedInstanceID, "Instance id %s now belongs to member %s.", *instanceID, m.id)
	}
	return m, nil
}

// findPlace returns the member that a joining client already is or takes over from, or else nil.
func (g *consumerGroup) findPlace(id string, instanceID *string) (*consumerMember, error) {
	m := g.members[id]
	if instanceID != nil && g.byInstanceID[*instanceID] != nil {
		if m != nil && m != g.byInstanceID[*instanceID] {
			return nil, errcode.Newf(kerr.FencedInstanceID, "Instance id %s belongs to a member other than %s.", *instanceID, id)
		}
		m = g.byInstanceID[*instanceID]
	}
	if m == nil && len(g.members) >= g.c.config.MaxGroupSize {
		return nil, g.c.groupIsFull()
	}
	return m, nil
}

func (c *Coordinator) groupIsFull() error {
	return errcode.Newf(kerr.GroupMaxSizeReached, "The group already has the most members allowed, %d.", c.config.MaxGroupSize)
}

// update records a member's profile if it has changed, and renews its session. The member is new if
// place is nil. If place has another id, the member takes over its partitions.
func (g *consumerGroup) update(now time.Time, id string, place *consumerMember, p *profile) (*consumerMember, error) {
	b, old := g.records(now), &profile{}
	if place != nil {
		old = &place.profile
	}
	changed := place == nil || place.id != id || !p.equal(old)
	if changed {
		if err := g.c.makeRoom(g.id, g.profileGrowthBytes(id, place, p)); err != nil {
			return nil, err
		}
	}
	switch {
	case place != nil && place.id != id:
		inherited := place.progress
		inherited.epoch, inherited.previousEpoch = joinEpoch, joinEpoch
		b.removeMember(place.id)
		b.profile(id, p)
		b.target(id, place.target)
		b.progress(id, &inherited)
	case changed:
		b.profile(id, p)
	}
	rebalances := !p.sameSubscription(old) || g.changesAssignor(old.assignor, p.assignor)
	if rebalances {
		b.epoch(g.epoch+1, g.topicsHash)
	}
	if err := g.c.writeStaged(); err != nil {
		return nil, err
	}
	m := g.members[id]
	g.renewSession(now, m)
	if rebalances {
		g.noteTopics(now)
	}
	return m, nil
}

// remove takes distinct members out of the group. The others get their partitions from the next
// target, or, if they are all classic, from a rebalance of the classic group that they become.
func (g *consumerGroup) remove(now time.Time, leaving ...*consumerMember) error {
	staying, classicStaying := len(g.members)-len(leaving), g.classicMembers
	for _, m := range leaving {
		if m.isClassic() {
			classicStaying--
		}
	}
	if staying > 0 && classicStaying == staying {
		return g.downgrade(now, leaving)
	}
	b := g.records(now)
	for _, m := range leaving {
		b.removeMember(m.id)
	}
	if staying > 0 {
		b.epoch(g.epoch+1, g.topicsHash)
	} else {
		b.epoch(g.epoch+1, hashTopics(nil))
		b.targetEpoch(g.epoch + 1)
	}
	if err := g.c.writeStaged(); err != nil {
		return err
	}
	g.noteTopics(now)
	return nil
}

func (g *consumerGroup) renewSession(now time.Time, m *consumerMember) {
	timeout := g.c.config.ConsumerSessionTimeout
	if m.isClassic() {
		timeout = milliseconds(m.sessionTimeoutMs)
	}
	g.c.timers.Set(&m.session, now.Add(timeout))
}

func (g *consumerGroup) startRebalanceTimer(now time.Time, m *consumerMember) {
	g.c.timers.Set(&m.rebalance, now.Add(milliseconds(m.rebalanceTimeoutMs)))
}

func (g *consumerGroup) resume(now time.Time) {
	for _, m := range g.members {
		g.renewSession(now, m)
		if m.state == memberRevoking && m.epoch != awayEpoch {
			g.startRebalanceTimer(now, m)
		}
	}
}

func (g *consumerGroup) ensureMember(id string) *consumerMember {
	m := g.members[id]
	if m == nil {
		m = &consumerMember{id: id}
		for _, t := range []*timers.Timer{&m.session, &m.rebalance} {
			t.Fire = func(now time.Time) {
				if g.remove(now, m) != nil {
					g.c.timers.Set(t, now.Add(writeRetryDelay))
				}
			}
		}
		g.members[id] = m
	}
	return m
}

func (g *consumerGroup) dropMember(m *consumerMember) {
	g.c.timers.Stop(&m.session)
	g.c.timers.Stop(&m.rebalance)
	g.setProfile(m, &profile{})
	g.setProgress(m, &progress{})
	delete(g.members, m.id)
}

// setProfile and setProgress free only what is still m's in the indexes. In a partly compacted log,
// the record in which m let go may be missing from before the one in which another took over.
func (g *consumerGroup) setProfile(m *consumerMember, p *profile) {
	if m.instanceID != nil && g.byInstanceID[*m.instanceID] == m {
		delete(g.byInstanceID, *m.instanceID)
	}
	if p.instanceID != nil {
		g.byInstanceID[*p.instanceID] = m
	}
	g.count(p, +1) // first, so that a pattern that stays is not compiled again
	g.count(&m.profile, -1)
	if m.regex != p.regex {
		m.view = view{}
	}
	m.profile = *p
	g.shareTopics(m)
}

// shareTopics gives m another member's list of topics if that is equal, as nearly all are. Each
// assignment compares all members' lists, and shared ones compare at once.
func (g *consumerGroup) shareTopics(m *consumerMember) {
	for _, other := range g.members {
		if other == m {
			continue
		}
		if slices.Equal(m.topics, other.topics) {
			m.topics = other.topics
		}
		return
	}
}

func (g *consumerGroup) count(p *profile, change int) {
	g.subscriptions.count(p, change)
	g.supporters.addProtocols(p.protocols, change)
	if p.assignor != "" {
		g.assignorVotes.add(p.assignor, change)
	}
	if p.isClassic() {
		g.classicMembers += change
	}
}

func (g *consumerGroup) setProgress(m *consumerMember, p *progress) {
	for _, held := range []holdings{m.assigned, m.revoking} {
		for each := range held {
			if g.owners[each] == m {
				delete(g.owners, each)
			}
		}
	}
	m.progress = *p
	if len(g.owners) == 0 { // a first member takes everything, and growing step by step is slow
		g.owners = make(map[partition]*consumerMember, len(p.assigned))
	}
	for _, held := range []holdings{m.assigned, m.revoking} {
		for each := range held {
			g.owners[each] = m
		}
	}
}
