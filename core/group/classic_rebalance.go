package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// minLeaderWait keeps a group of absent static members with no rebalance timeout from spinning.
const minLeaderWait = 100 * time.Millisecond

// initialDelay holds back the first rebalance of an empty group while members keep arriving, so
// that an application's start costs one rebalance and not one for each member.
type initialDelay struct {
	active        bool
	memberArrived bool          // since the delay was last extended
	remaining     time.Duration // how much further it may be extended
}

// rebalance responds to a change of members: it starts a rebalance, or advances the one under way.
func (g *classicGroup) rebalance(now time.Time) {
	if g.phase != phasePreparing {
		g.prepare(now)
	}
	g.completeJoinIfReady(now)
}

func (g *classicGroup) prepare(now time.Time) {
	wait := g.rebalanceTimeout()
	switch g.phase {
	case phaseEmpty:
		delay := g.c.config.InitialRebalanceDelay
		g.delay = initialDelay{active: true, remaining: max(wait-delay, 0)}
		wait = delay
	case phaseCompleting:
		g.refuseSyncs(now, kerr.RebalanceInProgress.Code)
	}
	g.phase = phasePreparing
	g.c.timers.Set(&g.phaseTimer, now.Add(wait))
}

func (g *classicGroup) rebalanceTimeout() time.Duration {
	var longestMs int32
	for _, m := range g.members {
		longestMs = max(longestMs, m.rebalanceTimeoutMs)
	}
	return milliseconds(longestMs)
}

func (g *classicGroup) phaseTimedOut(now time.Time) {
	switch {
	case g.phase != phasePreparing:
		if g.removeMembers(func(m *classicMember) bool { return m.mustSync }) {
			g.rebalance(now)
		}
	case g.delay.active && g.delay.memberArrived && g.delay.remaining > 0:
		extension := min(g.c.config.InitialRebalanceDelay, g.delay.remaining)
		g.delay = initialDelay{active: true, remaining: g.delay.remaining - extension}
		g.c.timers.Set(&g.phaseTimer, now.Add(extension))
	default:
		g.completeJoin(now)
	}
}

func (g *classicGroup) completeJoinIfReady(now time.Time) {
	if g.phase == phasePreparing && !g.delay.active && g.parkedJoins == len(g.members) && len(g.pending) == 0 {
		g.completeJoin(now)
	}
}

// completeJoin ends the preparing phase with those who have joined. Static members that have not
// keep their place until their sessions end.
func (g *classicGroup) completeJoin(now time.Time) {
	g.delay = initialDelay{}
	g.removeMembers(func(m *classicMember) bool { return !m.join.parked() && m.instanceID == nil })
	switch {
	case len(g.members) == 0:
		g.becomeEmpty(now)
	case g.parkedJoins == 0: // nobody is here to lead
		g.c.timers.Set(&g.phaseTimer, now.Add(max(g.rebalanceTimeout(), minLeaderWait)))
	default:
		g.startGeneration(now)
	}
}

func (g *classicGroup) becomeEmpty(now time.Time) {
	g.c.timers.Stop(&g.phaseTimer)
	g.generation++
	g.protocol = nil
	g.settleSubscriptions()
	value := g.recordValue(now)
	if err := g.c.writeClassicGroup(now, g.id, &value); err != nil {
		// The members are gone whether or not the log says so. If a restart brings them back, they
		// only time out again.
		g.restore(&value)
	}
}

func (g *classicGroup) startGeneration(now time.Time) {
	if !g.leader.join.parked() {
		g.leader = g.members[slices.IndexFunc(g.members, func(m *classicMember) bool { return m.join.parked() })]
	}
	g.generation++
	g.protocol = new(g.vote())
	g.settleSubscriptions()
	g.phase = phaseCompleting
	g.c.timers.Set(&g.phaseTimer, now.Add(g.rebalanceTimeout()))
	for _, m := range g.members {
		m.isNew, m.mustSync = false, true
		g.renewSession(now, m)
		if m.join.parked() {
			g.unparkJoin(m).send(g.joinResponse(m))
		}
	}
}

// vote picks the group's protocol. Each member votes for its favourite among those that everyone
// supports; JoinGroup admits nobody who would leave none. A tie goes to the first in name order.
func (g *classicGroup) vote() string {
	votes := make(tally)
	for _, m := range g.members {
		favourite, _ := g.supporters.firstShared(m.protocols, len(g.members))
		votes[favourite]++
	}
	return votes.winner()
}
