package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Rights says what a client may do. Its right to the group is checked before the Coordinator is
// called, which asks only about topics. May must not block, and may be kept and called again later.
type Rights interface {
	May(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool
}

// readableTopic finds a topic whose offsets a client wants to change, or returns why not. A client
// that may not read a name is not told whether it exists.
func (c *Coordinator) readableTopic(client Client, version int16, name string, id [16]byte) (Topic, int16) {
	topic, found := c.lookUpTopic(version, name, id)
	if version >= firstTopicIDVersion {
		if !found {
			return Topic{}, kerr.UnknownTopicID.Code
		}
		name = topic.Name
	}
	switch {
	case client.Rights != nil && !client.Rights.May(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, name):
		return Topic{}, kerr.TopicAuthorizationFailed.Code
	case !found:
		return Topic{}, kerr.UnknownTopicOrPartition.Code
	}
	return topic, 0
}

// view is the part of its pattern's matches that a member may describe. It is not recorded: after a
// load, a member is taken to have the rights of the group's last sender until its own heartbeat
// comes, which is before it is told of any assignment.
type view struct {
	rights        Rights
	topics        []string // sorted
	topicsVersion uint64   // the Coordinator's, when topics was made; zero if it must be made again
}

// visibleMatches returns the sorted names of the topics that m subscribes to by its regex.
func (g *consumerGroup) visibleMatches(m *consumerMember) []string {
	if g.lastRights == nil {
		return g.matching(m.regex)
	}
	if v := &m.view; v.topicsVersion != g.c.topicsVersion {
		rights := v.rights
		if rights == nil {
			rights = g.lastRights
		}
		v.topics, v.topicsVersion = nil, g.c.topicsVersion
		for _, name := range g.matching(m.regex) {
			if rights.May(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, name) {
				v.topics = append(v.topics, name)
			}
		}
	}
	return m.view.topics
}

// review looks at m's regex under the rights of its heartbeat. If it may describe other topics than
// before, or has been dealt one that it may not, the group's epoch rises.
func (g *consumerGroup) review(now time.Time, m *consumerMember, rights Rights) (changed bool, err error) {
	if rights == nil || m.regex == "" {
		return false, nil
	}
	before := g.visibleMatches(m)
	m.view = view{rights: rights}
	if slices.Equal(before, g.visibleMatches(m)) && !g.exceedsSubscription(m) {
		return false, nil
	}
	g.records(now).epoch(g.epoch+1, g.topicsHash)
	if err := g.c.writeStaged(); err != nil {
		m.view.topics = before // so that the next heartbeat finds the change again
		return false, err
	}
	g.noteTopics(now)
	return true, nil
}

// exceedsSubscription reports whether an up-to-date target gives m a topic that it does not subscribe to.
func (g *consumerGroup) exceedsSubscription(m *consumerMember) bool {
	names := g.topicsOf(m)
	return g.epoch == g.targetEpoch && slices.ContainsFunc(byTopic(m.target), func(run topicRun) bool {
		topic, exists := g.c.topics.ByID(run.topic)
		_, subscribed := slices.BinarySearch(names, topic.Name)
		return exists && !subscribed
	})
}
