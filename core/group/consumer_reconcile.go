package group

import (
	"maps"
	"slices"
	"time"
)

// report is what a member says that it owns.
type report struct {
	given      bool // if not, it may own anything that it was ever assigned
	partitions []partition
}

func (r report) mayOwnAnyOf(h holdings) bool {
	return len(h) > 0 && (!r.given || slices.ContainsFunc(r.partitions, h.has))
}

func (r report) ownsOnly(h holdings) bool {
	return r.given && !slices.ContainsFunc(r.partitions, func(p partition) bool { return !h.has(p) })
}

func (g *consumerGroup) isReconciled(m *consumerMember) bool {
	return m.state == memberStable && m.epoch == g.targetEpoch
}

// reconcile moves m as far towards the latest target as is safe. No partition is assigned to one
// member until its previous owner has reported that it let go, or has been removed.
func (g *consumerGroup) reconcile(now time.Time, m *consumerMember, owned report, resubscribed bool) (reassigned bool, err error) {
	if err := g.refreshTarget(now); err != nil || g.isReconciled(m) {
		return false, err
	}
	var next progress
	switch {
	case !owned.mayOwnAnyOf(m.revoking):
		next = g.advance(m, owned)
	case resubscribed:
		next = g.revokeUnsubscribed(m)
	default:
		return false, nil
	}
	if next.equal(&m.progress) {
		return false, nil
	}
	reassigned = !maps.Equal(next.assigned, m.assigned)
	g.records(now).progress(m.id, &next)
	if err := g.c.writeStaged(); err != nil {
		return false, err
	}
	if m.state == memberRevoking {
		g.startRebalanceTimer(now, m)
	} else {
		g.c.timers.Stop(&m.rebalance)
	}
	return reassigned, nil
}

// advance is the next step of a member that has finished any earlier revocation. It gives up what
// it must before it gains anything.
func (g *consumerGroup) advance(m *consumerMember, owned report) progress {
	kept, lost := make(holdings, len(m.target)), maps.Clone(m.assigned)
	for _, p := range m.target {
		if since, held := m.assigned[p]; held {
			kept[p] = since
			delete(lost, p)
		}
	}
	if owned.mayOwnAnyOf(lost) {
		return progress{epoch: m.epoch, previousEpoch: m.epoch, state: memberRevoking, assigned: kept, revoking: lost}
	}

	next := progress{epoch: g.targetEpoch, previousEpoch: m.epoch, state: memberStable, assigned: kept}
	for _, p := range m.target {
		switch {
		case kept.has(p):
		case g.ownedByAnother(m, p):
			next.state = memberUnreleased
		default:
			next.assigned[p] = g.targetEpoch
		}
	}
	return next
}

func (g *consumerGroup) ownedByAnother(m *consumerMember, p partition) bool {
	owner := g.owners[p]
	return owner != nil && owner != m
}

// revokeUnsubscribed adds to a revocation under way, so that a member is never told that it has
// partitions of a topic that it has just dropped.
func (g *consumerGroup) revokeUnsubscribed(m *consumerMember) progress {
	next, names := m.progress, g.topicsOf(m)
	next.assigned, next.revoking = maps.Clone(m.assigned), maps.Clone(m.revoking)
	for p, since := range m.assigned {
		topic, exists := g.c.topics.ByID(p.Topic)
		if _, subscribed := slices.BinarySearch(names, topic.Name); !exists || !subscribed {
			delete(next.assigned, p)
			next.revoking[p] = since
		}
	}
	return next
}
