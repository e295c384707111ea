package group

import (
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

const (
	// newMemberTimeout is how long a new member may wait for its first rebalance to complete.
	newMemberTimeout = 5 * time.Minute
	// maxPendingMembers bounds the member ids that a group has handed out and not seen again.
	maxPendingMembers = 1 << 16
	// maxMemberIDPrefixBytes leaves room in a record's string for a hyphen and a UUID.
	maxMemberIDPrefixBytes = maxStringBytes - 37
	// firstPendingIDVersion is where a new dynamic member is first sent back with its id.
	firstPendingIDVersion = 4
)

// JoinGroup serves versions 0 to 9. The reply usually waits until the other members have joined.
func (c *Coordinator) JoinGroup(now time.Time, client Client, req *kmsg.JoinGroupRequest, reply func(*kmsg.JoinGroupResponse)) {
	to := joinReply{req.Version, reply}
	if code := c.checkJoin(client, req); code != 0 {
		to.refuse(req.MemberID, code)
		return
	}
	j, classic, g := &joiner{client, req, termsOf(req), to}, c.classicGroups[req.Group], c.consumerGroups[req.Group]
	creates := classic == nil && (g == nil || g.isEmpty())
	if creates && req.MemberID != "" {
		to.refuse(req.MemberID, kerr.UnknownMemberID.Code)
		return
	}
	if creates || classic != nil { // a consumerGroup makes its own room
		if err := c.makeRoom(req.Group, j.growthBytes(classic)); err != nil {
			to.refuse(req.MemberID, errcode.Of(err))
			return
		}
	}
	if creates {
		if g != nil {
			g.stageTombstones(now)
		}
		value := kmsg.GroupMetadataValue{Version: classicGroupValueVersion, CurrentStateTimestamp: now.UnixMilli()}
		if err := c.writeClassicGroup(now, req.Group, &value); err != nil {
			c.releaseIfGone(req.Group)
			to.refuse("", errcode.Of(err))
			return
		}
	}
	c.group(req.Group).join(now, j)
}

func (c *Coordinator) checkJoin(client Client, req *kmsg.JoinGroupRequest) int16 {
	session := milliseconds(req.SessionTimeoutMillis)
	nameTooLong := func(p kmsg.JoinGroupRequestProtocol) bool { return len(p.Name) > maxStringBytes }
	switch {
	case req.Group == "" || len(req.Group) > maxStringBytes:
		return kerr.InvalidGroupID.Code
	case session < c.config.MinSessionTimeout || session > c.config.MaxSessionTimeout:
		return kerr.InvalidSessionTimeout.Code
	case len(memberIDPrefix(client, req)) > maxMemberIDPrefixBytes, len(client.ID) > maxStringBytes,
		len(req.ProtocolType) > maxStringBytes, slices.ContainsFunc(req.Protocols, nameTooLong):
		return kerr.InvalidRequest.Code
	}
	return 0
}

// memberIDPrefix is the instance id if there is one: before version 9, that is how a restarted
// static member can tell that it leads the group.
func memberIDPrefix(client Client, req *kmsg.JoinGroupRequest) string {
	if req.InstanceID != nil {
		return *req.InstanceID
	}
	return client.ID
}

// joiner is a JoinGroup request on its way into a group.
type joiner struct {
	client Client
	req    *kmsg.JoinGroupRequest
	terms  terms
	reply  joinReply
}

func (g *classicGroup) join(now time.Time, j *joiner) {
	id := j.req.MemberID
	switch {
	case !g.hasRoomFor(id):
		j.reply.refuse("", kerr.GroupMaxSizeReached.Code)
		g.removePending(id)
		if m := g.byID[id]; m != nil {
			g.removeMember(m)
		}
		g.completeJoinIfReady(now)
	case !g.isCompatible(j):
		j.reply.refuse(id, kerr.InconsistentGroupProtocol.Code)
	case id == "":
		g.joinWithoutID(now, j)
	case g.pending[id] == nil:
		g.rejoin(now, j)
	case j.req.InstanceID != nil: // pending ids are for dynamic members only
		j.reply.refuse("", kerr.UnknownServerError.Code)
	default:
		g.removePending(id)
		g.admit(now, id, j)
	}
}

// hasRoomFor counts only those who have rejoined while the group is preparing, so that a group
// above the limit sheds its last arrivals.
func (g *classicGroup) hasRoomFor(id string) bool {
	m, limit := g.byID[id], g.c.config.MaxGroupSize
	if g.phase == phasePreparing {
		return (m != nil && m.join.parked()) || g.parkedJoins < limit
	}
	return m != nil || len(g.members) < limit
}

func (g *classicGroup) isCompatible(j *joiner) bool {
	if g.phase == phaseEmpty {
		return j.req.ProtocolType != "" && len(j.terms.protocols) > 0
	}
	_, shared := g.supporters.firstShared(j.terms.protocols, len(g.members))
	return shared && j.req.ProtocolType == g.protocolType
}

func (g *classicGroup) joinWithoutID(now time.Time, j *joiner) {
	id := memberIDPrefix(j.client, j.req) + "-" + uuid.NewString()
	static := j.req.InstanceID != nil
	switch {
	case static && g.byInstanceID[*j.req.InstanceID] != nil:
		g.replaceStatic(now, g.byInstanceID[*j.req.InstanceID], id, j)
	case static || j.req.Version < firstPendingIDVersion:
		g.admit(now, id, j)
	case len(g.pending) >= maxPendingMembers:
		j.reply.refuse("", kerr.GroupMaxSizeReached.Code)
	default:
		g.addPending(id, now.Add(milliseconds(j.terms.sessionTimeoutMs)))
		j.reply.refuse(id, kerr.MemberIDRequired.Code)
	}
}

func (g *classicGroup) admit(now time.Time, id string, j *joiner) {
	g.protocolType = j.req.ProtocolType
	g.delay.memberArrived = true
	m := g.addMember(id, j.req.InstanceID, j.client)
	m.isNew = true
	g.c.timers.Set(&m.session, now.Add(newMemberTimeout))
	g.awaitRebalance(now, m, j)
}

// rejoin repeats the last answer to a member that has nothing new to say, since it may have missed
// it. The exception is the leader of a stable group, which rejoins to ask for a new assignment.
func (g *classicGroup) rejoin(now time.Time, j *joiner) {
	m, code := g.findMember(j.req.MemberID, j.req.InstanceID)
	switch {
	case code != 0:
		j.reply.refuse(j.req.MemberID, code)
	case g.phase == phasePreparing, !sameProtocols(m.protocols, j.terms.protocols), g.phase == phaseStable && m == g.leader:
		g.awaitRebalance(now, m, j)
	default:
		j.reply.send(g.joinResponse(m))
	}
}

func (g *classicGroup) awaitRebalance(now time.Time, m *classicMember, j *joiner) {
	if m.join.parked() { // the client has given up on its earlier request
		g.unparkJoin(m).refuse(m.id, kerr.RebalanceInProgress.Code)
	}
	g.setTerms(m, j.terms)
	m.join = j.reply
	g.parkedJoins++
	g.rebalance(now)
}

// replaceStatic gives m's place to a new incarnation of it, and fences the old one. A stable group
// carries on if its protocol would stay the same. A completing group cannot: the leader is
// assigning to the old id.
func (g *classicGroup) replaceStatic(now time.Time, m *classicMember, id string, j *joiner) {
	oldID, oldTerms, oldLeaderID := m.id, m.terms, g.leaderID()
	g.refuseParked(m, oldID, kerr.FencedInstanceID.Code)
	g.renewSession(now, m)
	g.renameMember(m, id)
	g.setTerms(m, j.terms)
	m.isNew = false
	if g.phase != phaseStable || g.vote() != *g.protocol {
		g.awaitRebalance(now, m, j)
		return
	}

	value := g.recordValue(now)
	if err := g.c.writeClassicGroup(now, g.id, &value); err != nil {
		g.renameMember(m, oldID)
		g.setTerms(m, oldTerms)
		j.reply.refuse("", errcode.Of(err))
		return
	}

	// A stable group ignores new assignments, so a leader must not compute one. Version 9 can say
	// so; an older client is shown its previous id as the leader's, and takes itself for a follower.
	resp, to := g.joinResponse(m), j.reply
	if to.version >= 9 {
		resp.SkipAssignment = m == g.leader
	} else {
		resp.LeaderID, resp.Members = oldLeaderID, nil
	}
	g.c.log.AfterSafe(func(err error) { to.sendOrRefuse(resp, err) })
}

// joinResponse describes the present generation to m. Only the leader learns who the members are.
func (g *classicGroup) joinResponse(m *classicMember) *kmsg.JoinGroupResponse {
	resp := &kmsg.JoinGroupResponse{
		Generation:   g.generation,
		ProtocolType: new(g.protocolType),
		Protocol:     g.protocol,
		LeaderID:     g.leader.id,
		MemberID:     m.id,
	}
	if m == g.leader {
		resp.Members = make([]kmsg.JoinGroupResponseMember, len(g.members))
		for i, each := range g.members {
			metadata, _ := each.metadataFor(*g.protocol)
			resp.Members[i] = kmsg.JoinGroupResponseMember{MemberID: each.id, InstanceID: each.instanceID, ProtocolMetadata: metadata}
		}
	}
	return resp
}

func (g *classicGroup) unparkJoin(m *classicMember) joinReply {
	to := m.join
	m.join = joinReply{}
	g.parkedJoins--
	return to
}

// joinReply is where the answer to one JoinGroup request goes.
type joinReply struct {
	version int16
	deliver func(*kmsg.JoinGroupResponse)
}

func (r joinReply) parked() bool { return r.deliver != nil }

func (r joinReply) send(resp *kmsg.JoinGroupResponse) {
	resp.Version = r.version
	if resp.Protocol == nil || *resp.Protocol == "" { // "none" is null from version 7, and empty before
		resp.Protocol = nil
		if r.version < 7 {
			resp.Protocol = new("")
		}
	}
	r.deliver(resp)
}

func (r joinReply) sendOrRefuse(resp *kmsg.JoinGroupResponse, err error) {
	if err != nil {
		r.refuse("", errcode.Of(err))
		return
	}
	r.send(resp)
}

func (r joinReply) refuse(memberID string, code int16) {
	r.send(&kmsg.JoinGroupResponse{ErrorCode: code, Generation: -1, MemberID: memberID})
}
