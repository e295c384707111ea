package group

import (
	"regexp/syntax"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// What things take of the heap, with their entries in maps, beside the text that clients choose.
const (
	groupBytes         = 768
	memberBytes        = 768
	pendingMemberBytes = 192
	nameBytes          = 96  // a protocol or a topic that a member names
	matchBytes         = 24  // a topic that a regex matches
	patternPartBytes   = 128 // of a compiled regex
	patternRuneBytes   = 12
	holdingBytes       = 160 // a partition that the broker assigns
	topicOffsetsBytes  = 640 // a topic in which a group has offsets
	offsetBytes        = 160
	pendingOffsetBytes = 384
)

// weigh returns about how many bytes a group and its offsets take.
func (c *Coordinator) weigh(id string) int {
	bytes := groupBytes + 3*len(id)
	if g := c.group(id); g != nil {
		bytes += g.membersBytes()
	}
	for topic, partitions := range c.offsets.byGroup[id] {
		bytes += topicOffsetsBytes + len(topic)
		for _, offset := range partitions {
			bytes += offsetBytes + len(offset.metadata)
		}
	}
	for key, queue := range c.pending.byGroup[id] {
		for i := range queue {
			bytes += pendingBytes(key, queue[i].metadata)
		}
	}
	return bytes
}

func pendingBytes(key offsetKey, metadata string) int {
	return pendingOffsetBytes + len(key.group) + len(key.topic) + len(metadata)
}

// commitGrowthBytes is zero for a commit that only moves positions. c.resolved is filled in.
func (c *Coordinator) commitGrowthBytes(req *kmsg.OffsetCommitRequest, transactional bool) (bytes int) {
	topics := c.offsets.byGroup[req.Group]
	for i, topic := range c.resolved {
		partitions := topics[topic.Name]
		if partitions == nil {
			bytes += topicOffsetsBytes + len(topic.Name)
		}
		for j := range req.Topics[i].Partitions {
			p := &req.Topics[i].Partitions[j]
			switch old, known := partitions[p.Partition]; {
			case !topic.has(p.Partition):
			case transactional:
				bytes += pendingBytes(offsetKey{group: req.Group, topic: topic.Name}, "") + textBytes(p.Metadata)
			case known:
				bytes += max(textBytes(p.Metadata)-len(old.metadata), 0)
			default:
				bytes += offsetBytes + textBytes(p.Metadata)
			}
		}
	}
	return bytes
}

func textBytes(text *string) int {
	if text == nil {
		return 0
	}
	return len(*text)
}

// protocolsBytes counts metadata twice, since the last generation's is kept during a rebalance.
func protocolsBytes(protocols []protocol) (bytes int) {
	for _, p := range protocols {
		bytes += nameBytes + len(p.name) + 2*len(p.metadata)
	}
	return bytes
}

func (g *classicGroup) membersBytes() int {
	bytes := len(g.protocolType)
	for id := range g.pending {
		bytes += pendingMemberBytes + len(id)
	}
	for _, m := range g.members {
		bytes += memberBytes + len(m.id) + textBytes(m.instanceID) + len(m.client.ID) + protocolsBytes(m.protocols) + len(m.assignment)
	}
	return bytes
}

// growthBytes is the most that j adds to a classic group, which may be nil.
func (j *joiner) growthBytes(g *classicGroup) int {
	offered := protocolsBytes(j.terms.protocols)
	if g != nil {
		m := g.byID[j.req.MemberID]
		if j.req.InstanceID != nil {
			m = g.byInstanceID[*j.req.InstanceID]
		}
		if m != nil {
			return offered - protocolsBytes(m.protocols)
		}
	}
	return memberBytes + 2*len(memberIDPrefix(j.client, j.req)) + len(j.client.ID) + len(j.req.ProtocolType) + offered
}

func (g *consumerGroup) membersBytes() (bytes int) {
	for _, m := range g.members {
		bytes += m.bytes()
	}
	for _, p := range g.subscriptions.patterns {
		bytes += p.bytes + matchBytes*len(p.matches)
	}
	return bytes
}

func (m *consumerMember) bytes() int {
	held := max(len(m.target), len(m.assigned)+len(m.revoking))
	return memberBytes + len(m.id) + m.statedBytes() + holdingBytes*held + matchBytes*len(m.view.topics)
}

func (p *profile) statedBytes() int {
	bytes := textBytes(p.instanceID) + textBytes(p.rackID) + len(p.client.ID) + len(p.regex) + protocolsBytes(p.protocols)
	for _, name := range p.topics {
		bytes += nameBytes + len(name)
	}
	return bytes
}

// profileGrowthBytes is the most that it takes to record p. See update for id and place.
func (g *consumerGroup) profileGrowthBytes(id string, place *consumerMember, p *profile) int {
	bytes, oldRegex := memberBytes+len(id)+p.statedBytes(), ""
	if place != nil {
		bytes, oldRegex = bytes-memberBytes-len(place.id)-place.statedBytes(), place.regex
	}
	switch {
	case p.regex == "", p.regex == oldRegex:
		return bytes
	case g.subscriptions.patterns[p.regex] != nil:
		return bytes + matchBytes*len(g.matching(p.regex))
	}
	return bytes + patternBytes(p.regex)
}

// patternBytes takes a regex that is known to compile.
func patternBytes(regex string) int {
	tree, _ := syntax.Parse(regex, syntax.Perl)
	return treeBytes(tree)
}

func treeBytes(tree *syntax.Regexp) int {
	bytes := patternPartBytes + patternRuneBytes*len(tree.Rune)
	if tree.Op == syntax.OpLiteral { // each of its runes is an instruction
		bytes = patternPartBytes * len(tree.Rune)
	}
	for _, part := range tree.Sub {
		bytes += treeBytes(part) * max(tree.Min, tree.Max, 1)
	}
	return bytes
}

// targetGrowthBytes is what it adds to deal out all partitions of the topics.
func (g *consumerGroup) targetGrowthBytes(topics []Topic) int {
	added := 0
	for _, topic := range topics {
		added += int(topic.Partitions)
	}
	for _, m := range g.members {
		added -= len(m.target)
	}
	return holdingBytes * added
}
