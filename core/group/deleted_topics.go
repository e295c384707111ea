package group

import (
	"time"

	"github.com/penstock-io/penstock/core/timers"
)

// topicSweep is a walk over all groups that removes their offsets in deleted topics, a little at
// each Tick. OffsetFetch does not show such offsets meanwhile.
type topicSweep struct {
	timer  timers.Timer
	gone   map[topicRef]bool
	names  map[string]bool // of those
	groups []string        // still to do, the first perhaps begun
}

// TopicsChanged deletes the offsets of topics that no longer exist, including those whose name a
// new topic has taken. Each consumer group looks at its topics again on its next heartbeat.
func (c *Coordinator) TopicsChanged(now time.Time) {
	c.topicsVersion++
	c.beginSweep(now)
}

// beginSweep replaces any sweep that is under way.
func (c *Coordinator) beginSweep(now time.Time) {
	s := &c.sweep
	s.gone, s.names, s.groups = make(map[topicRef]bool), make(map[string]bool), nil
	for ref := range c.offsets.perTopic {
		if topic, found := c.topics.ByName(ref.name); !found || !ref.is(topic) {
			s.gone[ref], s.names[ref.name] = true, true
		}
	}
	if len(s.gone) > 0 {
		s.groups = c.groupIDs()
	}
	c.continueSweep(now)
}

// continueSweep tries again later if the log refuses the tombstones.
func (c *Coordinator) continueSweep(now time.Time) {
	s := &c.sweep
	left, err := c.stageSweep(now)
	if err == nil {
		err = c.writeStaged()
	}
	switch {
	case err != nil:
		c.timers.Set(&s.timer, now.Add(writeRetryDelay))
	case len(left) > 0:
		s.groups = left
		c.timers.Set(&s.timer, now.Add(walkPause))
	default:
		s.gone, s.names, s.groups = nil, nil, nil
		c.timers.Stop(&s.timer)
	}
}

// stageSweep spends one Tick's budget, and returns the groups that are not done.
func (c *Coordinator) stageSweep(now time.Time) (left []string, err error) {
	s, budget := &c.sweep, walkBudget
	for left = s.groups; len(left) > 0 && budget > 0; left = left[1:] {
		for topic := range c.offsets.byGroup[left[0]] {
			if !s.names[topic] {
				continue
			}
			budget, err = c.stageTombstonesWhere(now, left[0], topic, budget, func(o committedOffset) bool { return s.gone[topicRef{topic, o.topicID}] })
			if budget == 0 || err != nil {
				return left, err
			}
		}
		budget -= visitCost
	}
	return left, nil
}
