package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

// A consumerGroup serves a classic member by playing the leader of a group of one. JoinGroup is the
// member's report of what it owns, SyncGroup fetches its assignment, and its generation is its
// epoch. Whenever it has a step to take, its heartbeat is told of a rebalance.

func (g *consumerGroup) join(now time.Time, j *joiner) {
	_, compatible := g.supporters.firstShared(j.terms.protocols, g.classicMembers)
	id := j.req.MemberID
	if id == "" {
		id = newMemberID()
	}
	place, err := g.findPlace(id, j.req.InstanceID)
	if j.req.MemberID != "" && j.req.InstanceID != nil {
		place, err = g.findMember(id, j.req.InstanceID)
	}
	switch {
	case len(id) > maxStringBytes:
		j.reply.refuse("", kerr.InvalidRequest.Code)
	case !compatible || j.req.ProtocolType != consumerProtocolType:
		j.reply.refuse("", kerr.InconsistentGroupProtocol.Code)
	case err != nil:
		j.reply.refuse("", errcode.Of(err))
	case j.req.MemberID == "" && j.req.InstanceID == nil && j.req.Version >= firstPendingIDVersion:
		j.reply.refuse(id, kerr.MemberIDRequired.Code)
	default:
		resp, err := g.admitClassic(now, id, place, j)
		to := j.reply
		g.c.replyWhenSafe(err, func(err error) { to.sendOrRefuse(resp, err) })
	}
}

// admitClassic serves a JoinGroup that has passed the group's checks. See update for id and place.
func (g *consumerGroup) admitClassic(now time.Time, id string, place *consumerMember, j *joiner) (*kmsg.JoinGroupResponse, error) {
	subscription, err := parseSubscription(j.terms.protocols[0].metadata)
	if err != nil {
		return nil, errcode.New(kerr.InconsistentGroupProtocol, err.Error())
	}
	var old profile
	if place != nil {
		old = place.profile
	}
	p := classicProfile(cmp.Or(j.req.InstanceID, old.instanceID), j.client, &j.terms, &subscription)
	p.assignor = old.assignor // JoinGroup cannot state one, so as in Kafka it stands
	m, err := g.update(now, id, place, &p)
	if err != nil {
		return nil, err
	}
	owned := report{given: true, partitions: g.c.claimed(&subscription)}
	if _, err := g.reconcile(now, m, owned, !p.sameSubscription(&old)); err != nil {
		return nil, err
	}
	g.startRebalanceTimer(now, m) // until it syncs

	resp := &kmsg.JoinGroupResponse{MemberID: id, Generation: m.epoch, ProtocolType: new(consumerProtocolType), Protocol: new(m.protocols[0].name)}
	if g.classicMembers == len(g.members) { // it has taken the place of the last member on the new protocol
		if err := g.downgrade(now, nil); err != nil {
			return nil, err
		}
		resp.Protocol = g.c.classicGroups[g.id].protocol
	}
	return resp, nil
}

func classicProfile(instanceID *string, client Client, t *terms, subscription *kmsg.ConsumerMemberMetadata) profile {
	p := profile{
		instanceID: instanceID, client: client, topics: subscription.Topics,
		rebalanceTimeoutMs: t.rebalanceTimeoutMs, sessionTimeoutMs: t.sessionTimeoutMs, protocols: t.protocols,
	}
	if subscription.Rack != nil && *subscription.Rack != "" {
		p.rackID = subscription.Rack
	}
	return p
}

func (g *consumerGroup) findClassicMember(id string, instanceID *string, generation int32) (*consumerMember, int16) {
	m, err := g.findMember(id, instanceID)
	switch {
	case err != nil:
		return nil, errcode.Of(err)
	case !m.isClassic():
		return nil, kerr.UnknownMemberID.Code
	case generation != m.epoch:
		return nil, kerr.IllegalGeneration.Code
	}
	return m, 0
}

func (g *consumerGroup) sync(now time.Time, req *kmsg.SyncGroupRequest, to syncReply) {
	m, code := g.findClassicMember(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case code != 0:
		to.refuse(code)
	case differ(req.ProtocolType, new(consumerProtocolType)) || differ(req.Protocol, &m.protocols[0].name):
		to.refuse(kerr.InconsistentGroupProtocol.Code)
	case m.epoch < g.targetEpoch && m.state != memberRevoking: // one that is revoking must learn what it keeps
		to.refuse(g.demandJoin(now, m))
	default:
		g.c.timers.Stop(&m.rebalance)
		g.renewSession(now, m)
		to.sendWhenSafe(g.c.log, &kmsg.SyncGroupResponse{ProtocolType: req.ProtocolType, Protocol: req.Protocol, MemberAssignment: g.classicAssignment(m)})
	}
}

// heartbeat lets a member wait until all that it lacks is free, since each JoinGroup may cost it a
// pause on all its partitions.
func (g *consumerGroup) heartbeat(now time.Time, req *kmsg.HeartbeatRequest) int16 {
	m, code := g.findClassicMember(req.MemberID, req.InstanceID, req.Generation)
	if code != 0 {
		return code
	}
	g.renewSession(now, m)
	taken := func(p partition) bool { return g.ownedByAnother(m, p) }
	if m.epoch < g.targetEpoch || m.state == memberRevoking || (m.state == memberUnreleased && !slices.ContainsFunc(m.target, taken)) {
		return g.demandJoin(now, m)
	}
	return 0
}

func (g *consumerGroup) demandJoin(now time.Time, m *consumerMember) int16 {
	if !m.rebalance.Running() {
		g.startRebalanceTimer(now, m)
	}
	return kerr.RebalanceInProgress.Code
}

// leave removes members of either protocol, since administrators use LeaveGroup too.
func (g *consumerGroup) leave(now time.Time, members []kmsg.LeaveGroupResponseMember) error {
	leaving := make(map[*consumerMember]bool)
	for i := range members {
		id, instanceID := members[i].MemberID, members[i].InstanceID
		if id == "" && instanceID != nil && g.byInstanceID[*instanceID] != nil {
			id = g.byInstanceID[*instanceID].id
		}
		m, err := g.findMember(id, instanceID)
		if members[i].ErrorCode = errcode.Of(err); err == nil {
			leaving[m] = true
		}
	}
	if len(leaving) == 0 {
		return nil
	}
	return g.remove(now, slices.Collect(maps.Keys(leaving))...)
}
