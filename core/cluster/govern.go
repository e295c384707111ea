package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/penstock-io/penstock/core/cluster/plan"
	"github.com/penstock-io/penstock/core/meta"
)

const governInterval = 50 * time.Millisecond

// governor keeps this broker's entry in the cluster true and, while it has the lowest id, decides where partitions go.
// If two do that at once they agree or one is refused, so there is no election.
type governor struct {
	*Controller
	// joinedAt is when this broker last found itself a member. The others may then be a moment behind it, as after an
	// outage of etcd, so it takes nothing from them for a session's time.
	joinedAt   time.Time
	aloneSince map[int32]time.Time // since when each broker has lacked a buffer that others reach

	planned      *meta.Snapshot
	plannedRules plan.Rules
}

func (c *Controller) govern() {
	g := governor{Controller: c, aloneSince: map[int32]time.Time{}}
	ticker := time.NewTicker(governInterval)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			if err := g.look(now); err != nil && c.ctx.Err() == nil && !c.noteEviction(err) {
				c.opts.Logger.Warn("cannot update the cluster's metadata", "cause", err)
			}
		case <-c.ctx.Done():
			return
		}
	}
}

func (g *governor) look(now time.Time) error {
	s := g.opts.Store.Snapshot()
	announced, member := s.Members[g.opts.NodeID]
	if !member || !g.opts.Store.Connected() {
		g.joinedAt = time.Time{}
		return nil
	}
	if g.joinedAt.IsZero() {
		g.joinedAt = now
	}
	if g.fenced.Load() { // or the next outage of etcd would find it set
		g.CatchUp()
	}
	if !g.self().Equal(announced) {
		return g.announce()
	}
	rules := plan.Rules{Takeover: g.opts.Buffer != nil, Shunned: g.shunned(s, now)}
	if !g.leads(s) || now.Sub(g.joinedAt) < g.opts.SessionTimeout && !allOwnersLive(s) {
		return nil
	}
	g.removeFromStore(s, now)
	if s == g.planned && maps.Equal(rules.Shunned, g.plannedRules.Shunned) {
		return nil
	}
	if len(plan.Next(s, rules)) == 0 {
		g.planned, g.plannedRules = s, rules
		return nil
	}
	return g.change(func(s *meta.Snapshot) (meta.Change, error) { return meta.Change{Put: plan.Next(s, rules)}, nil })
}

// Evicted gets an error if another process joined with this broker's node id while it was cut off. It must then stop.
func (c *Controller) Evicted() <-chan error { return c.evicted }

func (c *Controller) noteEviction(err error) bool {
	if !errors.Is(err, meta.ErrNodeLive) {
		return false
	}
	select {
	case c.evicted <- err:
	default:
	}
	return true
}

func (c *Controller) self() meta.Member {
	self := c.opts.Self
	self.Draining = c.draining.Load() || !c.placement.works()
	self.BufferDown = c.opts.Buffer != nil && c.opts.Buffer.Down()
	return self
}

// leads passes over the brokers that are leaving, or still recovering their drives, unless all are.
func (c *Controller) leads(s *meta.Snapshot) bool {
	ids := slices.Sorted(maps.Keys(s.Members))
	first := max(slices.IndexFunc(ids, func(id int32) bool { return !s.Members[id].Draining }), 0)
	return ids[first] == c.opts.NodeID
}

func (c *Controller) announce() error {
	ctx, cancel := context.WithTimeout(c.ctx, changeTimeout)
	defer cancel()
	return c.opts.Store.Announce(ctx, c.self())
}

func allOwnersLive(s *meta.Snapshot) bool {
	for _, t := range s.Topics {
		for _, p := range t.Partitions {
			if _, live := s.Members[p.Owner]; !live {
				return false
			}
		}
	}
	return true
}

// shunned returns the brokers that alone cannot reach the buffer. When it fails or returns for all, they say so at
// slightly different times, so it takes a session's time of disagreement.
func (g *governor) shunned(s *meta.Snapshot, now time.Time) map[int32]bool {
	reached := false
	for _, m := range s.Members {
		reached = reached || !m.BufferDown && !m.Draining
	}
	maps.DeleteFunc(g.aloneSince, func(id int32, _ time.Time) bool { return !reached || !s.Members[id].BufferDown })
	shunned := map[int32]bool{}
	for id, m := range s.Members {
		if since, known := g.aloneSince[id]; !known && reached && m.BufferDown {
			g.aloneSince[id] = now
		} else if known && now.Sub(since) > g.opts.SessionTimeout {
			shunned[id] = true
		}
	}
	return shunned
}
