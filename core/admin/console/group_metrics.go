package console

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/group"
	"github.com/penstock-io/penstock/core/metrics"
)

// The bounds on the groups that get series of their own, since clients make groups up.
const (
	maxLabelledGroups  = 1000
	maxLabelledOffsets = 100_000
	maxLabelRunes      = 200
)

// groupCensus is of the groups that this broker coordinates.
type groupCensus struct {
	byState      map[string]int
	members, lag map[string]int64 // by label
	unmeasured   int
}

// GroupCollectors returns the figures of the groups' page as metrics. Each broker shows the groups that it coordinates.
func (c *Console) GroupCollectors() []prometheus.Collector {
	latest := metrics.NewSurvey(c.takeCensus).Latest // Close waits for its questions, as for any
	return []prometheus.Collector{
		metrics.GaugesBy("state", "groups", "Groups that this broker coordinates.", func() map[string]int { return latest().byState }),
		metrics.GaugesBy("group", "group_members", "Members of the group.", func() map[string]int64 { return latest().members }),
		metrics.GaugesBy("group", "group_lag_offsets", "Offsets from the group's commits to the high watermarks, over all its partitions.",
			func() map[string]int64 { return latest().lag }),
		metrics.Gauge("unmeasured_groups", "Groups whose lag is left out: there are too many, or a partition is not served.",
			func() int { return latest().unmeasured }),
	}
}

func (c *Console) takeCensus() groupCensus {
	census := groupCensus{byState: map[string]int{}, members: map[string]int64{}, lag: map[string]int64{}}
	d, own := c.controller.Directory(), question{Subject: aboutGroupList}
	offsets := d.ByName[cluster.OffsetsTopic]
	if offsets == nil {
		return census
	}
	for i, a := range offsets.Assignments {
		if a.Owner == c.controller.NodeID() {
			own.Hosts = append(own.Hosts, int32(i))
		}
	}
	all := c.askSelf(c.ctx, own).Summaries
	for _, s := range all {
		census.byState[s.State]++
	}
	census.unmeasured = len(all)
	ids := labelledGroups(all)
	details := c.details(c.ctx, d, ids, false)
	ends := c.endsOf(details)
	for i, detail := range details {
		var lag amount
		for _, p := range detail.Positions {
			if f, exists := ends[place{p.Topic, p.Partition}]; exists {
				lag.addLag(p.Offset, f)
			}
		}
		if detail.Found && lag.Unknown == 0 {
			label := fmt.Sprintf("%.*s", maxLabelRunes, metrics.Text(ids[i]))
			census.members[label] += int64(detail.Summary.Members)
			census.lag[label] += lag.Sum
			census.unmeasured--
		}
	}
	return census
}

// labelledGroups prefers those with members. The choice does not depend on lag, so that series last.
func labelledGroups(all []group.Summary) (ids []string) {
	slices.SortFunc(all, func(a, b group.Summary) int {
		return cmp.Or(cmp.Compare(min(b.Members, 1), min(a.Members, 1)), cmp.Compare(a.ID, b.ID))
	})
	offsetsLeft := maxLabelledOffsets
	for _, s := range all {
		if s.Offsets <= offsetsLeft && len(ids) < maxLabelledGroups {
			ids, offsetsLeft = append(ids, s.ID), offsetsLeft-s.Offsets
		}
	}
	return ids
}

// endsOf measures the partitions in which groups have committed, whoever may describe them.
func (c *Console) endsOf(details []groupDetail) logEnds {
	d, wanted := c.controller.Directory(), map[place]partitionRef{}
	for _, detail := range details {
		for _, p := range detail.Positions {
			if t := d.ByName[p.Topic]; t.Partition(p.Partition) != nil {
				wanted[place{p.Topic, p.Partition}] = partitionRef{t.ID, p.Partition}
			}
		}
	}
	places, ends := slices.Collect(maps.Keys(wanted)), logEnds{}
	refs := make([]partitionRef, len(places))
	for i, at := range places {
		refs[i] = wanted[at]
	}
	for i, f := range c.measure(c.ctx, d, refs) {
		ends[places[i]] = f
	}
	return ends
}
