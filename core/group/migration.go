package group

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

// createConsumerGroup makes the group that req joins, out of the classic one if there is one. If the
// caller has an objection to req, it returns that instead, unless it has one of its own.
func (c *Coordinator) createConsumerGroup(now time.Time, req *beatRequest, objection error) error {
	classic := c.classicGroups[req.Group]
	if classic != nil && !classic.isEmpty() {
		if classic.size() >= c.config.MaxGroupSize && (req.InstanceID == nil || classic.byInstanceID[*req.InstanceID] == nil) {
			return c.groupIsFull()
		}
		return classic.upgrade(now, objection)
	}
	if objection != nil {
		return objection
	}
	if err := c.makeRoom(req.Group, 0); err != nil {
		return err
	}
	defer c.releaseIfGone(req.Group)
	if classic != nil {
		classic.stageTombstones(now)
	}
	b := consumerRecords{&c.staged, now, req.Group}
	b.epoch(firstGroupEpoch, hashTopics(nil))
	b.targetEpoch(firstGroupEpoch)
	return c.writeStaged()
}

// upgrade turns a classic group with members into a consumerGroup in which each has what it had.
func (g *classicGroup) upgrade(now time.Time, objection error) error {
	if g.protocolType == consumerProtocolType {
		for _, m := range g.members { // as in Kafka, even if the move then fails
			g.refuseParked(m, m.id, kerr.RebalanceInProgress.Code)
		}
	}
	members, err := g.asConsumerMembers()
	if err != nil {
		return errcode.Newf(kerr.GroupIDNotFound, "Classic group %s cannot move to the consumer protocol: %v.", g.id, err)
	}
	if objection != nil {
		return objection
	}
	growthBytes := -g.membersBytes()
	for _, m := range members {
		growthBytes += m.bytes()
	}
	if err := g.c.makeRoom(g.id, growthBytes); err != nil {
		return err
	}
	g.stageTombstones(now)
	b, epoch := consumerRecords{&g.c.staged, now, g.id}, max(g.generation, firstGroupEpoch)
	b.epoch(epoch, g.settledHash(members))
	for _, m := range members {
		b.profile(m.id, &m.profile)
		b.target(m.id, m.assigned.sorted())
		b.progress(m.id, &m.progress)
	}
	b.targetEpoch(epoch)
	if err := g.c.writeStaged(); err != nil {
		return err
	}
	g.c.consumerGroups[g.id].resume(now)
	return nil
}

func (g *classicGroup) asConsumerMembers() ([]*consumerMember, error) {
	if g.protocolType != consumerProtocolType {
		return nil, fmt.Errorf("its protocol type is %q", g.protocolType)
	}
	members, claims := make([]*consumerMember, len(g.members)), make([][]partition, len(g.members))
	taken := make(map[partition]bool)
	take := func(partitions []partition) holdings {
		held := make(holdings)
		for _, p := range partitions {
			if !taken[p] {
				taken[p], held[p] = true, g.generation
			}
		}
		return held
	}
	for i, m := range g.members {
		subscription, subscriptionErr := parseSubscription(g.currentMetadata(m))
		assigned, assignmentErr := g.c.parseAssignment(m.assignment)
		if err := errors.Join(subscriptionErr, assignmentErr); err != nil {
			return nil, fmt.Errorf("member %s: %w", m.id, err)
		}
		claims[i] = g.c.claimed(&subscription)
		members[i] = &consumerMember{
			id:       m.id,
			profile:  classicProfile(m.instanceID, m.client, &m.terms, &subscription),
			progress: progress{epoch: g.generation, previousEpoch: g.generation, assigned: take(assigned)},
		}
	}
	// Between the two rounds of a cooperative rebalance, a partition on the move is in nobody's
	// assignment, but its old owner may not have let go yet.
	for i, m := range members {
		if m.revoking = take(claims[i]); len(m.revoking) > 0 {
			m.state = memberRevoking
		}
	}
	return members, nil
}

func (c *Coordinator) parseAssignment(encoded []byte) ([]partition, error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(encoded); err != nil {
		return nil, fmt.Errorf("malformed assignment: %w", err)
	}
	if len(assignment.UserData) > 0 {
		return nil, errors.New("its assignment has data from a custom assignor, which would be lost")
	}
	var partitions []partition
	for _, t := range assignment.Topics {
		partitions = c.appendExisting(partitions, t.Topic, t.Partitions)
	}
	return partitions, nil
}

// settledHash returns the hash of the members' topics if their assignments will do as a target. If
// not, it returns that of no topics, so that the next heartbeat computes one.
func (g *classicGroup) settledHash(members []*consumerMember) int64 {
	names, unassigned := make(tally), 0
	for _, m := range members {
		for _, name := range m.topics {
			names[name]++
		}
		unassigned -= len(m.assigned)
	}
	topics := g.c.existingTopics(names)
	for _, topic := range topics {
		unassigned += int(topic.Partitions)
	}
	if g.phase != phaseStable || unassigned != 0 {
		return hashTopics(nil)
	}
	return hashTopics(topics)
}

// downgrade turns the group into a classic one of the members that stay, who must all be classic.
// It rebalances unless everyone stays and has reached the target.
func (g *consumerGroup) downgrade(now time.Time, leaving []*consumerMember) error {
	staying := slices.DeleteFunc(g.orderedMembers(), func(m *consumerMember) bool { return slices.Contains(leaving, m) })
	supporters, votes := make(tally), make(tally)
	for _, m := range staying {
		supporters.addProtocols(m.protocols, +1)
	}
	for _, m := range staying {
		favourite, _ := supporters.firstShared(m.protocols, len(staying))
		votes[favourite]++
	}
	value := kmsg.GroupMetadataValue{
		Version: classicGroupValueVersion, ProtocolType: consumerProtocolType, Generation: g.epoch,
		Protocol: new(votes.winner()), Leader: &staying[0].id, CurrentStateTimestamp: now.UnixMilli(),
	}
	if len(leaving) > 0 || g.state() != stateStable {
		markUnbalanced(&value)
	}
	offered := make([]terms, len(staying))
	for i, m := range staying {
		offered[i] = terms{sessionTimeoutMs: m.sessionTimeoutMs, rebalanceTimeoutMs: m.rebalanceTimeoutMs, protocols: m.protocols}
		member := classicMember{id: m.id, instanceID: m.instanceID, client: m.client, terms: offered[i], assignment: g.classicAssignment(m)}
		value.Members = append(value.Members, member.recordValue(*value.Protocol))
	}

	g.stageTombstones(now)
	if err := g.c.writeClassicGroup(now, g.id, &value); err != nil {
		return err
	}
	classic := g.c.classicGroups[g.id]
	for i, m := range classic.members { // the record has only the chosen protocol
		classic.setTerms(m, offered[i])
	}
	classic.resume(now)
	return nil
}
