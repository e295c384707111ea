package group

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The states of groups, as clients know them.
const (
	stateEmpty       = "Empty"
	statePreparing   = "PreparingRebalance"
	stateCompleting  = "CompletingRebalance"
	stateAssigning   = "Assigning"
	stateReconciling = "Reconciling"
	stateStable      = "Stable"
	stateDead        = "Dead"
)

// ListGroups serves this Coordinator's share of a request of version 0 to 5, in order of id. The
// reply waits until what it shows is durable, and has no groups if the log is lost.
func (c *Coordinator) ListGroups(_ time.Time, req *kmsg.ListGroupsRequest, reply func([]kmsg.ListGroupsResponseGroup)) {
	states, types := make(filter), make(filter)
	for _, name := range req.StatesFilter {
		states[strings.ToLower(strings.TrimSpace(name))] = true
	}
	for _, name := range req.TypesFilter {
		types[strings.ToLower(name)] = true
	}
	var listed []kmsg.ListGroupsResponseGroup
	for _, g := range c.allGroups() {
		if listing := g.listing(); states.passes(listing.GroupState) && types.passes(listing.GroupType) {
			listed = append(listed, listing)
		}
	}
	slices.SortFunc(listed, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	c.log.AfterSafe(func(err error) {
		if err != nil {
			listed = nil
		}
		reply(listed)
	})
}

// filter is a set of names in lower case. An empty one passes everything.
type filter map[string]bool

func (f filter) passes(name string) bool { return len(f) == 0 || f[strings.ToLower(name)] }

func (g *classicGroup) listing() kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{Group: g.id, ProtocolType: g.protocolType, GroupState: g.state(), GroupType: "classic"}
}

func (g *classicGroup) state() string {
	return [...]string{phaseEmpty: stateEmpty, phasePreparing: statePreparing, phaseCompleting: stateCompleting, phaseStable: stateStable}[g.phase]
}

func (g *consumerGroup) listing() kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{Group: g.id, ProtocolType: consumerProtocolType, GroupState: g.state(), GroupType: "consumer"}
}

func (g *consumerGroup) state() string {
	switch {
	case g.isEmpty():
		return stateEmpty
	case g.epoch > g.targetEpoch:
		return stateAssigning
	}
	for _, m := range g.members {
		if !g.isReconciled(m) {
			return stateReconciling
		}
	}
	return stateStable
}
