package console

import (
	"context"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/group"
)

// offsetsPerTurn ends a shard's turn at copying groups. One group is always copied whole.
const offsetsPerTurn = 2048

// groupDetail is a group as its coordinator has it.
type groupDetail struct {
	Problem   string // why the coordinator could not say
	Found     bool
	Summary   group.Summary
	Positions []group.Position
	Members   []group.RosterMember

	roster *group.Roster // becomes Members, off the shard
}

// coordinatorOf needs d to have the offsets topic.
func (c *Console) coordinatorOf(d *cluster.Directory, id string) int32 {
	return d.ByName[cluster.OffsetsTopic].Assignments[c.groups.PartitionFor(id)].Owner
}

// summaries lists the cluster's groups, and says which may be missing.
func (c *Console) summaries(ctx context.Context, d *cluster.Directory) (all []group.Summary, problems []string) {
	offsets := d.ByName[cluster.OffsetsTopic]
	if offsets == nil {
		return nil, nil
	}
	questions := map[int32]question{}
	for i, a := range offsets.Assignments {
		questions[a.Owner] = question{Subject: aboutGroupList, Hosts: append(questions[a.Owner].Hosts, int32(i))}
	}
	for node, a := range c.askEach(ctx, questions) {
		all = append(all, a.Summaries...)
		if a.Failure != "" {
			problems = append(problems, a.Failure)
		} else if a.MissingHosts > 0 {
			problems = append(problems, fmt.Sprintf("broker %d does not serve %d of its partitions of %s just now", node, a.MissingHosts, offsets.Name))
		}
	}
	return all, problems
}

func (c *Console) ownSummaries(indexes []int32) (all []group.Summary, missing int) {
	hosts := c.groups.Hosts()
	for _, index := range indexes {
		if int(index) >= len(hosts) {
			missing++
			continue
		}
		listed, err := coordinator.Await(hosts[index], func(m *group.Coordinator, _ time.Time, reply func([]group.Summary)) { reply(m.Summaries()) })
		if all = append(all, listed...); err != nil {
			missing++
		}
	}
	return all, missing
}

// details gets groups from their coordinators. d must have the offsets topic, unless there are no ids.
func (c *Console) details(ctx context.Context, d *cluster.Directory, ids []string, members bool) []groupDetail {
	return scatter(ctx, c, ids,
		func(id string) int32 { return c.coordinatorOf(d, id) },
		func(q *question, id string) {
			q.Subject, q.Groups, q.Members = aboutGroups, append(q.Groups, id), members
		},
		func(a answer) []groupDetail { return a.Groups },
		func(why string) groupDetail { return groupDetail{Problem: why} })
}

func (c *Console) ownGroups(ids []string, members bool) []groupDetail {
	all, byHost := make([]groupDetail, len(ids)), map[*coordinator.Host[*group.Coordinator]][]int{}
	for i, id := range ids {
		host := c.groups.For(id)
		byHost[host] = append(byHost[host], i)
	}
	for host, places := range byHost {
		copySome := func(m *group.Coordinator, _ time.Time, reply func(int)) {
			copied := 0
			for offsets := 0; copied < len(places) && offsets < offsetsPerTurn; copied++ {
				i := places[copied]
				all[i] = detailOf(m, ids[i], members)
				offsets += 1 + len(all[i].Positions)
			}
			reply(copied)
		}
		for len(places) > 0 {
			copied, err := coordinator.Await(host, copySome)
			if err != nil {
				break
			}
			places = places[copied:]
		}
		for _, i := range places {
			all[i] = groupDetail{Problem: "the group's coordinator is not there: " + c.unserved()}
		}
	}
	for i := range all {
		if all[i].roster != nil {
			all[i].Members = all[i].roster.Members()
		}
	}
	return all
}

// detailOf runs on the group's shard.
func detailOf(m *group.Coordinator, id string, members bool) (detail groupDetail) {
	detail.Summary, detail.Found = m.Summarize(id)
	detail.Positions = m.AppendPositions(make([]group.Position, 0, detail.Summary.Offsets), id)
	if members {
		detail.roster = new(m.Roster(id))
	}
	return detail
}
