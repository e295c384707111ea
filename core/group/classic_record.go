package group

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

const (
	// classicGroupValueVersion is the version that Kafka writes.
	classicGroupValueVersion = 3

	// unbalancedTag is an empty tagged field of our own, which needs version 4. It marks a group that
	// has come from the consumer protocol with partitions unassigned. Without it, a restart before
	// the rebalance would leave a stable group in which nobody consumes them.
	unbalancedTag = 10_000
)

func markUnbalanced(value *kmsg.GroupMetadataValue) {
	value.Version = 4
	value.UnknownTags.Set(unbalancedTag, nil)
}

// recordValue describes the group as it stands, with its members in the order of g.members.
func (g *classicGroup) recordValue(now time.Time) kmsg.GroupMetadataValue {
	value := kmsg.GroupMetadataValue{
		Version:               classicGroupValueVersion,
		ProtocolType:          g.protocolType,
		Generation:            g.generation,
		Protocol:              g.protocol,
		CurrentStateTimestamp: now.UnixMilli(),
		Members:               make([]kmsg.GroupMetadataValueMember, len(g.members)),
	}
	if g.leader != nil {
		value.Leader = new(g.leader.id)
	}
	for i, m := range g.members {
		value.Members[i] = m.recordValue(*g.protocol)
	}
	return value
}

func (m *classicMember) recordValue(protocol string) kmsg.GroupMetadataValueMember {
	subscription, _ := m.metadataFor(protocol)
	return kmsg.GroupMetadataValueMember{
		MemberID:               m.id,
		InstanceID:             m.instanceID,
		ClientID:               m.client.ID,
		ClientHost:             m.client.Host,
		RebalanceTimeoutMillis: m.rebalanceTimeoutMs,
		SessionTimeoutMillis:   m.sessionTimeoutMs,
		Subscription:           subscription,
		Assignment:             m.assignment,
	}
}

func (b *recordBuffer) keepClassicKey(id string) []byte {
	key := kmsg.GroupMetadataKey{Version: classicGroupKeyType, Group: id}
	return b.keep(key.AppendTo(b.bytes))
}

func (g *classicGroup) stageTombstones(now time.Time) {
	g.c.staged.add(now, g.c.staged.keepClassicKey(g.id), nil)
}

// classicValueBytes is a little more than the size of the encoded value, unless its names are very long.
func classicValueBytes(value *kmsg.GroupMetadataValue) int {
	const headerBytes, memberFixedBytes = 512, 32
	size := headerBytes
	for i := range value.Members {
		m := &value.Members[i]
		size += memberFixedBytes + len(m.MemberID) + textBytes(m.InstanceID) + len(m.ClientID) + len(m.ClientHost) + len(m.Subscription) + len(m.Assignment)
	}
	return size
}

func (c *Coordinator) writeClassicGroup(now time.Time, id string, value *kmsg.GroupMetadataValue) error {
	b := &c.staged
	b.reserve(1, len(id)+classicValueBytes(value))
	key := b.keepClassicKey(id)
	b.add(now, key, b.keep(value.AppendTo(b.bytes)))
	return c.writeStaged()
}

func (c *Coordinator) applyClassicGroup(record *batch.Record) error {
	var key kmsg.GroupMetadataKey
	if err := key.UnsafeReadFrom(record.Key); err != nil {
		return fmt.Errorf("group key: %w", err)
	}
	if record.Value == nil {
		c.dropClassicGroup(key.Group)
		return nil
	}
	var value kmsg.GroupMetadataValue
	err := value.ReadFrom(record.Value)
	if err == nil && len(value.Members) > 0 && (value.Protocol == nil || value.Leader == nil) {
		err = errors.New("it has members but no protocol or no leader")
	}
	if err != nil {
		return fmt.Errorf("group %q: %w", key.Group, err)
	}
	c.ensureClassicGroup(key.Group).restore(&value)
	return nil
}

// restore makes the group what value describes. Members that are already there keep what no record
// holds: their timers, their parked requests and their other protocols.
func (g *classicGroup) restore(value *kmsg.GroupMetadataValue) {
	g.generation = value.Generation
	g.protocolType = value.ProtocolType
	g.protocol = value.Protocol
	g.recordedMs = value.CurrentStateTimestamp
	g.unbalanced = false
	value.UnknownTags.Each(func(tag uint32, _ []byte) { g.unbalanced = g.unbalanced || tag == unbalancedTag })

	recorded := make(map[string]bool, len(value.Members))
	for i := range value.Members {
		recorded[value.Members[i].MemberID] = true
	}
	g.removeMembers(func(m *classicMember) bool { return !recorded[m.id] })

	g.phase = phaseEmpty
	for i := range value.Members {
		g.phase = phaseStable
		if m := g.restoreMember(&value.Members[i]); m.id == *value.Leader {
			g.leader = m
		}
	}
}

func (g *classicGroup) restoreMember(recorded *kmsg.GroupMetadataValueMember) *classicMember {
	m := g.byID[recorded.MemberID]
	if m == nil {
		m = g.addMember(recorded.MemberID, recorded.InstanceID, Client{ID: recorded.ClientID, Host: recorded.ClientHost})
	}
	if metadata, offered := m.metadataFor(*g.protocol); !offered || !bytes.Equal(metadata, recorded.Subscription) {
		g.setTerms(m, terms{protocols: []protocol{{*g.protocol, bytes.Clone(recorded.Subscription)}}})
	}
	m.sessionTimeoutMs = recorded.SessionTimeoutMillis
	m.rebalanceTimeoutMs = recorded.RebalanceTimeoutMillis
	m.assignment = bytes.Clone(recorded.Assignment)
	return m
}
