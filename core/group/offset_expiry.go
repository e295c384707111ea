package group

import (
	"maps"
	"slices"
	"time"

	"github.com/penstock-io/penstock/core/timers"
)

const (
	// walkBudget is the work of one Tick in a walk over all groups, in tombstones written.
	walkBudget = 512
	// visitCost is the price of looking at a group, a member or a topic, in the same unit.
	visitCost = 2
	// looksPerTombstone is how many offsets that stay cost as much as one that goes.
	looksPerTombstone = 16
	walkPause         = time.Millisecond
)

// expiryPass is a walk over all groups that removes old offsets, and then groups with nothing left.
// It proceeds a little at each Tick, so it holds only names, which it looks up afresh.
type expiryPass struct {
	timer  timers.Timer
	groups []string // still to do, the first perhaps begun
	topics []string // still to do in the first group; empty if that has not been begun
}

func (c *Coordinator) continueExpiry(now time.Time) {
	pass := &c.expiry
	if len(pass.groups) == 0 {
		pass.groups = c.groupIDs()
		c.beginSweep(now)
	}
	var err error
	for budget := walkBudget; budget > 0 && len(pass.groups) > 0 && err == nil; {
		budget, err = c.expireFirstGroup(now, budget)
	}
	wait := walkPause
	if err != nil || len(pass.groups) == 0 { // what the log refused is left to the next pass
		pass.groups, pass.topics, wait = nil, nil, c.config.OffsetCheckInterval
	}
	c.timers.Set(&pass.timer, now.Add(wait))
}

// expireFirstGroup returns what is left of the budget.
func (c *Coordinator) expireFirstGroup(now time.Time, budget int) (int, error) {
	pass := &c.expiry
	id := pass.groups[0]
	g := c.group(id)
	budget -= visitCost
	if g == nil {
		pass.groups, pass.topics = pass.groups[1:], nil
		return budget, nil
	}

	if len(pass.topics) == 0 {
		pass.topics = slices.Collect(maps.Keys(c.offsets.byGroup[id]))
	}
	sinceMs, expires := g.retention()
	subscribed := g.subscription()
	expired := func(o committedOffset) bool { return now.UnixMilli() >= o.expiryMs(sinceMs, c.config.OffsetRetention) }
	for ; len(pass.topics) > 0 && budget > 0; pass.topics = pass.topics[1:] {
		if topic := pass.topics[0]; expires && !subscribed(topic) {
			left, err := c.stageTombstonesWhere(now, id, topic, budget, expired)
			if err == nil {
				err = c.writeStaged()
			}
			if left == 0 || err != nil { // the topic may have more
				return 0, err
			}
			budget = left - len(c.offsets.byGroup[id][topic])/looksPerTombstone
		}
		budget -= visitCost
	}
	if len(pass.topics) == 0 {
		pass.groups = pass.groups[1:]
		defer c.trimClaim(id)
		if g.isEmpty() && c.offsets.byGroup[id] == nil && c.pending.byGroup[id] == nil {
			g.stageTombstones(now)
		}
	}
	return budget - g.size()*visitCost, c.writeStaged()
}

// stageTombstonesWhere stages up to budget tombstones for a group's doomed offsets in a topic, and
// returns what is left of it. It spares a key with a pending offset, which the tombstone would take too.
func (c *Coordinator) stageTombstonesWhere(now time.Time, group, topic string, budget int, doomed func(committedOffset) bool) (int, error) {
	for partition, offset := range c.offsets.byGroup[group][topic] {
		key := offsetKey{group, topic, partition}
		if !doomed(offset) || c.pending.has(key) {
			continue
		}
		if err := c.stageOffsetTombstone(now, key); err != nil {
			return budget, err
		}
		if budget--; budget == 0 {
			break
		}
	}
	return budget, nil
}

func (o *committedOffset) expiryMs(sinceMs int64, retention time.Duration) int64 {
	switch {
	case o.expireMs != noExpiry:
		return o.expireMs
	case sinceMs > 0:
		return sinceMs + retention.Milliseconds()
	}
	return o.commitMs + retention.Milliseconds()
}

// retention keeps all offsets of a group with members, unless they are consumers whose topics are
// settled. Once the members have left, it counts from then.
func (g *classicGroup) retention() (sinceMs int64, expires bool) {
	switch {
	case g.protocolType == "": // it has never had a member
		return 0, true
	case g.phase == phaseEmpty:
		return g.recordedMs, true
	}
	return 0, g.phase == phaseStable && g.protocolType == consumerProtocolType
}

func (g *consumerGroup) retention() (sinceMs int64, expires bool) { return 0, true }
