package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/penstock-io/penstock/core/cluster"
)

// bannerLines bounds the causes that a banner lists.
const bannerLines = 5

// place is a partition as people name it.
type place struct {
	topic string
	index int32
}

// offlineSet is the partitions that nobody serves.
type offlineSet struct {
	causes map[place]cluster.Offline
	silent []string // why brokers could not say which of theirs are
}

// outage is an offlineSet for a banner.
type outage struct {
	Count  int      `json:"count"`
	Causes []cause  `json:"causes"` // the first few
	Silent []string `json:"silent"`
}

// cause is why some of a topic's partitions are offline.
type cause struct {
	Topic  string `json:"topic"`
	Reason string `json:"reason"`
	First  int32  `json:"first"`
	Count  int    `json:"count"`
}

// offline adds to status what only each partition's owner knows: that its log has failed, and why.
func (c *Console) offline(ctx context.Context, status cluster.Status) offlineSet {
	set, lists := offlineSet{causes: map[place]cluster.Offline{}}, [][]cluster.Offline{status.Offline}
	others := map[int32]question{}
	for _, b := range status.Brokers {
		if b.Live && b.NodeID != status.NodeID {
			others[b.NodeID] = question{Subject: aboutOffline}
		}
	}
	for _, a := range c.askEach(ctx, others) {
		if lists = append(lists, a.Offline); a.Failure != "" {
			set.silent = append(set.silent, a.Failure)
		}
	}
	slices.Sort(set.silent)
	for _, o := range slices.Concat(lists...) {
		set.causes[place{o.Topic, o.Partition}] = o
	}
	return set
}

func (c *Console) ownOffline() []cluster.Offline {
	all, d := c.controller.Status().Offline, c.controller.Directory()
	return slices.DeleteFunc(all, func(o cluster.Offline) bool {
		t := d.ByName[o.Topic]
		return t.Partition(o.Partition) == nil || t.Assignments[o.Partition].Owner != c.controller.NodeID()
	})
}

// shownTo leaves out the topics that the sender may not describe.
func (s offlineSet) shownTo(r *http.Request) outage {
	visible := slices.DeleteFunc(slices.Collect(maps.Values(s.causes)), func(o cluster.Offline) bool { return !mayDescribeTopic(r, o.Topic) })
	slices.SortFunc(visible, func(a, b cluster.Offline) int {
		return cmp.Or(compareTopics(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	shown := outage{Count: len(visible), Silent: s.silent}
	for _, o := range visible {
		if i := slices.IndexFunc(shown.Causes, func(c cause) bool { return c.Topic == o.Topic && c.Reason == o.Reason }); i >= 0 {
			shown.Causes[i].Count++
		} else if len(shown.Causes) < bannerLines {
			shown.Causes = append(shown.Causes, cause{Topic: o.Topic, Reason: o.Reason, First: o.Partition, Count: 1})
		}
	}
	return shown
}
