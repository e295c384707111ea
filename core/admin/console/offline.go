package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/penstock-io/penstock/core/cluster"
)

// shownOffline bounds the offline partitions that a banner lists.
const shownOffline = 5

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
	Count  int               `json:"count"`
	First  []cluster.Offline `json:"first"`
	Silent []string          `json:"silent"`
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
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return outage{Count: len(visible), First: visible[:min(len(visible), shownOffline)], Silent: s.silent}
}
