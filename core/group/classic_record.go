package group

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// classicGroupValueVersion is the version that Kafka writes.
const classicGroupValueVersion = 3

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
		subscription, _ := m.metadataFor(*g.protocol)
		value.Members[i] = kmsg.GroupMetadataValueMember{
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
	return value
}

func (c *Coordinator) writeClassicGroup(now time.Time, id string, value *kmsg.GroupMetadataValue) error {
	key := kmsg.GroupMetadataKey{Version: classicGroupKeyType, Group: id}
	b := &c.staged
	keyBytes := b.keep(key.AppendTo(b.bytes))
	b.add(now, keyBytes, b.keep(value.AppendTo(b.bytes)))
	return c.writeStaged()
}

func (c *Coordinator) applyClassicGroup(record *batch.Record) error {
	var key kmsg.GroupMetadataKey
	if err := key.UnsafeReadFrom(record.Key); err != nil {
		return fmt.Errorf("group key: %w", err)
	}
	if record.Value == nil {
		delete(c.classicGroups, key.Group)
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
		m = g.addMember(recorded.MemberID, recorded.InstanceID, Client{recorded.ClientID, recorded.ClientHost})
	}
	if metadata, offered := m.metadataFor(*g.protocol); !offered || !bytes.Equal(metadata, recorded.Subscription) {
		g.setTerms(m, terms{protocols: []protocol{{*g.protocol, bytes.Clone(recorded.Subscription)}}})
	}
	m.sessionTimeoutMs = recorded.SessionTimeoutMillis
	m.rebalanceTimeoutMs = recorded.RebalanceTimeoutMillis
	m.assignment = bytes.Clone(recorded.Assignment)
	return m
}
