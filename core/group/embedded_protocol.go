package group

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// consumerProtocolType marks a classic group of consumers. The broker can read the metadata and
	// assignments of such a group, which in any other are opaque.
	consumerProtocolType = "consumer"

	newestEmbeddedVersion = 3
)

// parseSubscription reads a classic consumer's metadata. The topics come sorted, each once.
func parseSubscription(metadata []byte) (kmsg.ConsumerMemberMetadata, error) {
	var s kmsg.ConsumerMemberMetadata
	if err := s.ReadFrom(metadata); err != nil {
		return s, fmt.Errorf("malformed subscription: %w", err)
	}
	if s.Version < 0 {
		return s, fmt.Errorf("subscription of version %d", s.Version)
	}
	s.Topics = sortedSet(s.Topics)
	return s, nil
}

func sortedSet(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// currentMetadata is what m said for the group's protocol, or for its own favourite if the group
// has yet to choose one that m offers.
func (g *classicGroup) currentMetadata(m *classicMember) []byte {
	if g.protocol != nil {
		if metadata, offered := m.metadataFor(*g.protocol); offered {
			return metadata
		}
	}
	return m.protocols[0].metadata
}

// settleSubscriptions notes what the members subscribe to. As in Kafka, a change
// counts only from the next generation.
func (g *classicGroup) settleSubscriptions() {
	g.subscriptions = make([][]byte, len(g.members))
	for i, m := range g.members {
		g.subscriptions[i] = g.currentMetadata(m)
	}
}

func (g *classicGroup) subscription() func(topic string) bool {
	if g.protocolType != consumerProtocolType {
		return func(string) bool { return false }
	}
	if g.subscriptions == nil {
		return func(string) bool { return true }
	}
	topics := make(map[string]bool)
	var seen []byte // the start of the last metadata that was read, up to the end of its topics
	for _, metadata := range g.subscriptions {
		if seen != nil && bytes.HasPrefix(metadata, seen) { // as nearly all are
			continue
		}
		s, err := parseSubscription(metadata)
		if err != nil {
			return func(string) bool { return true }
		}
		for _, name := range s.Topics {
			topics[name] = true
		}
		seen = topicsPrefix(metadata)
	}
	return func(topic string) bool { return topics[topic] }
}

// topicsPrefix cuts a well-formed subscription off after its version and its topics.
func topicsPrefix(metadata []byte) []byte {
	r := kbin.Reader{Src: metadata}
	r.Int16()
	for range r.ArrayLen() {
		r.UnsafeString()
	}
	return metadata[:len(metadata)-len(r.Src)]
}

// appendExisting appends those of a topic's partitions that exist.
func (c *Coordinator) appendExisting(dst []partition, name string, indexes []int32) []partition {
	topic, found := c.topics.ByName(name)
	for _, index := range indexes {
		if found && topic.has(index) {
			dst = append(dst, partition{Topic: topic.ID, Index: index})
		}
	}
	return dst
}

// claimed returns what a classic consumer said it still owns. One that revokes everything before it
// joins claims nothing.
func (c *Coordinator) claimed(s *kmsg.ConsumerMemberMetadata) []partition {
	var partitions []partition
	for _, owned := range s.OwnedPartitions {
		partitions = c.appendExisting(partitions, owned.Topic, owned.Partitions)
	}
	return partitions
}

// classicAssignment encodes a classic member's partitions in the version that it speaks.
func (g *consumerGroup) classicAssignment(m *consumerMember) []byte {
	var assignment kmsg.ConsumerMemberAssignment
	if s, err := parseSubscription(m.protocols[0].metadata); err == nil {
		assignment.Version = min(s.Version, newestEmbeddedVersion)
	}
	for _, t := range g.c.named(m.assigned.sorted()) {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	return assignment.AppendTo(nil)
}
