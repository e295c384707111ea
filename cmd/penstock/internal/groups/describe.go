// Package groups describes consumer groups of either protocol in one shape, and moves their offsets. Commands call
// it. It never changes a group that has members.
package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Dead is the state of a group that does not exist.
const Dead = "Dead"

// Group is a group and how far behind it is.
type Group struct {
	Name       string      `json:"group"`
	Protocol   string      `json:"protocol"` // classic or consumer
	State      string      `json:"state"`
	Assignor   string      `json:"assignor"`
	Lag        *int64      `json:"lag"` // the sum of those that are known; nil if none is
	Members    []Member    `json:"members"`
	Partitions []Partition `json:"partitions"`
}

// Member is one consumer.
type Member struct {
	ID         string  `json:"member_id"`
	InstanceID *string `json:"instance_id"`
	ClientID   string  `json:"client_id"`
	Host       string  `json:"host"`

	Assigned kadm.TopicsSet `json:"-"`
}

// Partition is one that a group has been assigned, or has an offset in. What is not known is nil.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Committed *int64 `json:"committed_offset"`
	End       *int64 `json:"end_offset"`
	Lag       *int64 `json:"lag"`
	MemberID  string `json:"member_id,omitempty"`
}

// Describe returns the named groups with their lag, in the order of their names.
func Describe(ctx context.Context, admin *kadm.Client, names ...string) ([]Group, error) {
	if len(names) == 0 {
		return nil, nil // to kadm, none means all
	}
	groups, err := describeMembers(ctx, admin, names)
	if err != nil {
		return nil, err
	}
	committed, topics := admin.FetchManyOffsets(ctx, names...), kadm.TopicsSet{}
	for i := range groups {
		g := &groups[i]
		if err := committed[g.Name].Err; err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return nil, fmt.Errorf("group %s: %w", g.Name, err)
		}
		g.listPartitions(committed[g.Name].Fetched)
		for _, p := range g.Partitions {
			topics.Add(p.Topic)
		}
	}
	if len(topics) == 0 {
		return groups, nil
	}
	// A broker that is down leaves its partitions' lag unknown, which is no reason to hide the others'.
	ends, _ := admin.ListEndOffsets(ctx, topics.Topics()...)
	for i := range groups {
		groups[i].measureLag(ends)
	}
	return groups, nil
}

// describeMembers asks by the consumer protocol's API first, and about the groups that it does not know, by the
// classic one. A broker without the former fails it as a whole.
func describeMembers(ctx context.Context, admin *kadm.Client, names []string) ([]Group, error) {
	modern, err := admin.DescribeConsumerGroups(ctx, names...)
	if _, denied := errors.AsType[*kadm.AuthError](err); denied {
		return nil, err
	}
	var (
		groups  []Group
		classic kadm.DescribedGroups
	)
	others := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		d, found := modern[name]
		if found = found && d.Err == nil; found {
			groups = append(groups, fromConsumer(d))
		}
		return found
	})
	if len(others) > 0 {
		if classic, err = admin.DescribeGroups(ctx, others...); err != nil {
			return nil, err
		}
	}
	for _, name := range others {
		d := classic[name]
		if d.Err != nil && !errors.Is(d.Err, kerr.GroupIDNotFound) {
			return nil, fmt.Errorf("group %s: %w", name, d.Err)
		}
		groups = append(groups, fromClassic(name, d))
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Compare(a.Name, b.Name) })
	return groups, nil
}

func fromConsumer(d kadm.DescribedConsumerGroup) Group {
	g := Group{Name: d.Group, Protocol: "consumer", State: d.State, Assignor: d.AssignorName, Members: []Member{}}
	for _, m := range d.Members {
		g.Members = append(g.Members, Member{m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, m.Assignment})
	}
	return g
}

func fromClassic(name string, d kadm.DescribedGroup) Group {
	g := Group{Name: name, Protocol: "classic", State: cmp.Or(d.State, Dead), Assignor: d.Protocol, Members: []Member{}}
	for _, m := range d.Members {
		var assigned kadm.TopicsSet
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range assignment.Topics {
				assigned.Add(t.Topic, t.Partitions...)
			}
		}
		g.Members = append(g.Members, Member{m.MemberID, m.InstanceID, m.ClientID, m.ClientHost, assigned})
	}
	return g
}

func (g *Group) listPartitions(committed kadm.OffsetResponses) {
	found := map[kadm.Partition]Partition{}
	committed.Each(func(o kadm.OffsetResponse) {
		if o.Err == nil && o.At >= 0 {
			found[kadm.Partition{Topic: o.Topic, Partition: o.Partition}] = Partition{Topic: o.Topic, Partition: o.Partition, Committed: &o.At}
		}
	})
	for _, m := range g.Members {
		m.Assigned.Each(func(topic string, partition int32) {
			id := kadm.Partition{Topic: topic, Partition: partition}
			found[id] = Partition{Topic: topic, Partition: partition, Committed: found[id].Committed, MemberID: m.ID}
		})
	}
	g.Partitions = slices.AppendSeq([]Partition{}, maps.Values(found))
	slices.SortFunc(g.Partitions, func(a, b Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
}

// measureLag counts as Kafka's tools, the console and the metric do, so records that retention took unread still show.
func (g *Group) measureLag(ends kadm.ListedOffsets) {
	var total int64
	for i := range g.Partitions {
		p := &g.Partitions[i]
		end, listed := ends.Lookup(p.Topic, p.Partition)
		if !listed || end.Err != nil {
			continue
		}
		if p.End = &end.Offset; p.Committed != nil {
			p.Lag = new(max(0, end.Offset-*p.Committed))
			total += *p.Lag
			g.Lag = &total
		}
	}
}
