package group

import "github.com/twmb/franz-go/pkg/kmsg"

// What is here shows groups to operators. Unlike a request it does not wait until what it shows is durable, so it
// also works while the log cannot be written. No client may act on it.

// Summary is a group in brief.
type Summary struct {
	ID, State        string
	Type             string // classic or consumer
	ProtocolType     string // what a classic group's members are, such as consumer or connect
	Members, Offsets int
}

// Position is a committed offset.
type Position struct {
	Topic            string
	Partition        int32
	Offset, CommitMs int64
}

// Roster is a group's members. It shares only what never changes, so any goroutine may read it.
type Roster struct {
	classic  kmsg.DescribeGroupsResponseGroup
	consumer kmsg.ConsumerGroupDescribeResponseGroup
}

// RosterMember is one of a Roster.
type RosterMember struct {
	ID, InstanceID, ClientID, Host string
	Assigned                       map[string][]int32 // by topic
}

// Summaries describes every group, in no order.
func (c *Coordinator) Summaries() (all []Summary) {
	for id := range c.allGroups() {
		summary, _ := c.Summarize(id)
		all = append(all, summary)
	}
	return all
}

// Summarize describes one group.
func (c *Coordinator) Summarize(id string) (s Summary, found bool) {
	g := c.group(id)
	if g == nil {
		return s, false
	}
	listing := g.listing()
	s = Summary{ID: id, State: listing.GroupState, Type: listing.GroupType, ProtocolType: listing.ProtocolType, Members: g.size()}
	for _, partitions := range c.offsets.byGroup[id] {
		s.Offsets += len(partitions)
	}
	return s, true
}

// AppendPositions appends a group's offsets in the topics that exist, in no order.
func (c *Coordinator) AppendPositions(dst []Position, id string) []Position {
	for name, partitions := range c.offsets.byGroup[id] {
		topic, exists := c.topics.ByName(name)
		for index, committed := range partitions {
			if exists && committed.belongsTo(topic) {
				dst = append(dst, Position{Topic: name, Partition: index, Offset: committed.offset, CommitMs: committed.commitMs})
			}
		}
	}
	return dst
}

// Roster is empty for a group that does not exist.
func (c *Coordinator) Roster(id string) (r Roster) {
	if g := c.classicGroups[id]; g != nil {
		g.describe(&r.classic)
	}
	if g := c.consumerGroups[id]; g != nil {
		g.describe(&r.consumer)
	}
	return r
}

// Members decodes the assignments, which is work for a goroutine that is not a shard. A classic member has none unless
// it is a consumer.
func (r Roster) Members() (members []RosterMember) {
	add := func(id string, instanceID *string, clientID, host string) (assigned map[string][]int32) {
		m := RosterMember{ID: id, ClientID: clientID, Host: host, Assigned: map[string][]int32{}}
		if instanceID != nil {
			m.InstanceID = *instanceID
		}
		members = append(members, m)
		return m.Assigned
	}
	for _, m := range r.classic.Members {
		assigned := add(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		var decoded kmsg.ConsumerMemberAssignment
		if r.classic.ProtocolType == consumerProtocolType && decoded.ReadFrom(m.MemberAssignment) == nil {
			for _, t := range decoded.Topics {
				assigned[t.Topic] = append(assigned[t.Topic], t.Partitions...)
			}
		}
	}
	for _, m := range r.consumer.Members {
		assigned := add(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		for _, t := range m.Assignment.TopicPartitions {
			assigned[t.Topic] = t.Partitions
		}
	}
	return members
}
