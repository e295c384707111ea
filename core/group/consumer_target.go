package group

import (
	"maps"
	"slices"
	"time"

	"github.com/penstock-io/penstock/core/group/assignor"
)

const defaultAssignor = "uniform"

var assignors = map[string]assignor.Func{
	defaultAssignor: assignor.Uniform,
	"range":         assignor.Range,
}

// electAssignor picks the one that most members ask for. The default wins a tie.
func electAssignor(votes tally) string {
	if winner := votes.winner(); votes[winner] > votes[defaultAssignor] {
		return winner
	}
	return defaultAssignor
}

// changesAssignor reports whether one member's change of vote changes the group's assignor.
func (g *consumerGroup) changesAssignor(from, to string) bool {
	if from == to {
		return false
	}
	votes := maps.Clone(g.assignorVotes)
	votes.add(from, -1)
	votes.add(to, +1)
	delete(votes, "")
	return electAssignor(votes) != electAssignor(g.assignorVotes)
}

// noteTopics follows a rise of the epoch, which then stands for the subscribed topics as they are
// now. If it fails, they only cost another epoch.
func (g *consumerGroup) noteTopics(now time.Time) {
	if hash := hashTopics(g.c.existingTopics(g.subscribedNames())); hash != g.topicsHash {
		g.records(now).epoch(g.epoch, hash)
		_ = g.c.writeStaged()
	}
}

// refreshTarget brings the target up to the group's epoch, which it first raises if the subscribed
// topics have changed. It takes constant time if neither members nor topics have.
func (g *consumerGroup) refreshTarget(now time.Time) error {
	if g.epoch == g.targetEpoch && g.topicsVersion == g.c.topicsVersion {
		return nil
	}
	topics := g.c.existingTopics(g.subscribedNames())
	if hash := hashTopics(topics); g.epoch > g.targetEpoch || hash != g.topicsHash {
		if err := g.c.makeRoom(g.id, g.targetGrowthBytes(topics)); err != nil {
			return err
		}
		b, epoch := g.records(now), g.epoch
		if hash != g.topicsHash {
			epoch++
			b.epoch(epoch, hash)
		}
		members := g.orderedMembers()
		for i, target := range g.assign(topics, members) {
			if !slices.Equal(target, members[i].target) {
				b.target(members[i].id, target)
			}
		}
		b.targetEpoch(epoch)
		if err := g.c.writeStaged(); err != nil {
			return err
		}
	}
	g.topicsVersion = g.c.topicsVersion
	return nil
}

// assign returns each member's partitions, which are sorted since the topics are in order of id.
func (g *consumerGroup) assign(topics []Topic, members []*consumerMember) [][]partition {
	shapes, indexes := make([]assignor.Topic, len(topics)), make(map[string]int, len(topics))
	for i, topic := range topics {
		shapes[i], indexes[topic.Name] = assignor.Topic{ID: topic.ID, Partitions: topic.Partitions}, i
	}
	takers := make([]assignor.Member, len(members))
	for i, m := range members {
		takers[i].Previous = m.target
		if i > 0 && m.sameSubscription(&members[i-1].profile) && slices.Equal(m.view.topics, members[i-1].view.topics) {
			takers[i].Topics = takers[i-1].Topics
			continue
		}
		for _, name := range g.topicsOf(m) {
			if index, exists := indexes[name]; exists {
				takers[i].Topics = append(takers[i].Topics, index)
			}
		}
	}
	return assignors[electAssignor(g.assignorVotes)](shapes, takers)
}
