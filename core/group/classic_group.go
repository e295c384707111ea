package group

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/timers"
)

// phase is where a classic group stands in the rebalance cycle:
//
//	empty ──▶ preparing ──▶ completing ──▶ stable
//	  ▲        │  ▲  ▲          │            │
//	  └────────┘  │  └──────────┘            │
//	              └──────────────────────────┘
//
// Only empty and stable are written to the log. After a crash in between, the group starts from
// its last record and rebalances again.
type phase int8

const (
	phaseEmpty      phase = iota // no members; offsets may remain
	phasePreparing               // collecting JoinGroup requests
	phaseCompleting              // waiting for the leader's SyncGroup
	phaseStable                  // the assignment is in the log
)

// classicGroup is a group on the JoinGroup and SyncGroup protocol, or one with only offsets.
type classicGroup struct {
	c  *Coordinator
	id string

	phase        phase
	generation   int32
	protocolType string
	protocol     *string        // nil while there is no generation with members
	leader       *classicMember // nil if and only if there are no members
	recordedMs   int64          // when the group last became empty or stable
	unbalanced   bool           // its record says that the assignments in it are not final

	members      []*classicMember
	byID         map[string]*classicMember
	byInstanceID map[string]*classicMember
	pending      map[string]*timers.Timer // ids handed out with MEMBER_ID_REQUIRED and not yet used
	supporters   tally                    // how many members offer each protocol
	parkedJoins  int
	// subscriptions is the members' metadata when the generation began; nil before the first.
	subscriptions [][]byte

	phaseTimer timers.Timer // ends the preparing phase; after that, evicts members that do not sync
	delay      initialDelay
}

// ensureClassicGroup returns the group, which is empty if it is new. It does not keep id.
func (c *Coordinator) ensureClassicGroup(id string) *classicGroup {
	g := c.classicGroups[id]
	if g == nil {
		g = &classicGroup{
			c:            c,
			id:           strings.Clone(id),
			byID:         make(map[string]*classicMember),
			byInstanceID: make(map[string]*classicMember),
			pending:      make(map[string]*timers.Timer),
			supporters:   make(tally),
		}
		g.phaseTimer.Fire = g.phaseTimedOut
		c.classicGroups[g.id] = g
	}
	return g
}

// dropClassicGroup forgets the group, if there is one. Members that wait are told to join again.
func (c *Coordinator) dropClassicGroup(id string) {
	g := c.classicGroups[id]
	if g == nil {
		return
	}
	for _, m := range g.members {
		g.refuseParked(m, m.id, kerr.RebalanceInProgress.Code)
		c.timers.Stop(&m.session)
	}
	for pendingID := range g.pending {
		g.removePending(pendingID)
	}
	c.timers.Stop(&g.phaseTimer)
	delete(c.classicGroups, id)
}

func (g *classicGroup) size() int { return len(g.members) }

func (g *classicGroup) isEmpty() bool { return g.phase == phaseEmpty }

// findMember returns the member that a request names, or the error code for that request.
func (g *classicGroup) findMember(id string, instanceID *string) (*classicMember, int16) {
	m := g.byID[id]
	if instanceID != nil {
		m = g.byInstanceID[*instanceID]
	}
	switch {
	case m == nil:
		return nil, kerr.UnknownMemberID.Code
	case m.id != id:
		return nil, kerr.FencedInstanceID.Code
	}
	return m, 0
}

// findCurrentMember is findMember for a request that must belong to the present generation.
func (g *classicGroup) findCurrentMember(id string, instanceID *string, generation int32) (*classicMember, int16) {
	m, code := g.findMember(id, instanceID)
	if code == 0 && generation != g.generation {
		return nil, kerr.IllegalGeneration.Code
	}
	return m, code
}

func (g *classicGroup) addMember(id string, instanceID *string, client Client) *classicMember {
	m := &classicMember{id: id, instanceID: instanceID, client: client, index: len(g.members)}
	m.session.Fire = func(now time.Time) { g.sessionTimedOut(now, m) }
	g.members = append(g.members, m)
	g.byID[id] = m
	if instanceID != nil {
		g.byInstanceID[*instanceID] = m
	}
	if g.leader == nil {
		g.leader = m
	}
	return m
}

// removeMember takes m out of the group. The caller sees to the rebalance.
func (g *classicGroup) removeMember(m *classicMember) {
	g.refuseParked(m, "", kerr.UnknownMemberID.Code)
	g.c.timers.Stop(&m.session)
	g.setTerms(m, terms{})
	delete(g.byID, m.id)
	if m.instanceID != nil {
		delete(g.byInstanceID, *m.instanceID)
	}

	last := len(g.members) - 1
	g.members[m.index] = g.members[last]
	g.members[m.index].index = m.index
	g.members[last] = nil
	g.members = g.members[:last]

	if g.leader == m {
		g.leader = nil
		if len(g.members) > 0 {
			g.leader = g.members[0]
		}
	}
}

// removeMembers removes those that match, and reports whether there were any.
func (g *classicGroup) removeMembers(matches func(*classicMember) bool) bool {
	before := len(g.members)
	for i := before - 1; i >= 0; i-- { // backwards, since removal fills the gap from the end
		if m := g.members[i]; matches(m) {
			g.removeMember(m)
		}
	}
	return len(g.members) < before
}

func (g *classicGroup) renameMember(m *classicMember, id string) {
	delete(g.byID, m.id)
	m.id = id
	g.byID[id] = m
}

func (g *classicGroup) setTerms(m *classicMember, t terms) {
	g.supporters.addProtocols(m.protocols, -1)
	m.terms = t
	g.supporters.addProtocols(m.protocols, +1)
}

// refuseParked answers whatever m has waiting with an error. A JoinGroup's answer carries memberID.
func (g *classicGroup) refuseParked(m *classicMember, memberID string, code int16) {
	if m.join.parked() {
		g.unparkJoin(m).refuse(memberID, code)
	}
	if m.sync.parked() {
		m.unparkSync().refuse(code)
	}
}

// addPending reserves a member id for a client that is expected to come back with it.
func (g *classicGroup) addPending(id string, deadline time.Time) {
	expiry := &timers.Timer{Fire: func(now time.Time) {
		g.removePending(id)
		g.completeJoinIfReady(now)
	}}
	g.pending[id] = expiry
	g.c.timers.Set(expiry, deadline)
}

// removePending reports whether id was pending.
func (g *classicGroup) removePending(id string) bool {
	expiry, found := g.pending[id]
	if found {
		g.c.timers.Stop(expiry)
		delete(g.pending, id)
	}
	return found
}

func (g *classicGroup) renewSession(now time.Time, m *classicMember) {
	g.c.timers.Set(&m.session, now.Add(milliseconds(m.sessionTimeoutMs)))
}

// sessionTimedOut evicts m unless it is waiting for the group, when it cannot send heartbeats.
// A new member gets no such grace: its client may have given up and joined again under another id.
func (g *classicGroup) sessionTimedOut(now time.Time, m *classicMember) {
	if m.isNew || (!m.join.parked() && !m.sync.parked()) {
		g.removeMember(m)
		g.rebalance(now)
	}
}

func (g *classicGroup) resume(now time.Time) {
	g.settleSubscriptions()
	for _, m := range g.members {
		g.renewSession(now, m)
	}
	if g.unbalanced || len(g.members) > g.c.config.MaxGroupSize {
		g.rebalance(now)
	}
}

func (g *classicGroup) leaderID() string {
	if g.leader == nil {
		return ""
	}
	return g.leader.id
}
