package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

// SyncGroup serves versions 0 to 5. The reply waits until the leader's assignment is durable.
func (c *Coordinator) SyncGroup(now time.Time, _ Client, req *kmsg.SyncGroupRequest, reply func(*kmsg.SyncGroupResponse)) {
	to := syncReply{req.Version, reply}
	g := c.group(req.Group)
	switch {
	case req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil):
		to.refuse(kerr.InconsistentGroupProtocol.Code)
	case req.Group == "":
		to.refuse(kerr.InvalidGroupID.Code)
	case g == nil:
		to.refuse(kerr.UnknownMemberID.Code)
	default:
		g.sync(now, req, to)
	}
}

func (g *classicGroup) sync(now time.Time, req *kmsg.SyncGroupRequest, to syncReply) {
	m, code := g.findCurrentMember(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case code != 0:
		to.refuse(code)
	case differ(req.ProtocolType, &g.protocolType) || differ(req.Protocol, g.protocol):
		to.refuse(kerr.InconsistentGroupProtocol.Code)
	case g.phase == phasePreparing:
		to.refuse(kerr.RebalanceInProgress.Code)
	case g.phase == phaseStable:
		m.mustSync = false
		g.sendAssignment(m, to)
	default:
		if m.sync.parked() { // the client has given up on its earlier request
			m.unparkSync().refuse(kerr.RebalanceInProgress.Code)
		}
		m.mustSync, m.sync = false, to
		if m == g.leader {
			g.assign(now, req.GroupAssignment)
		}
	}
}

// differ reports whether both names are given and are not the same.
func differ(a, b *string) bool {
	return a != nil && b != nil && *a != *b
}

// assign records the leader's assignment, which makes the group stable, and hands it out. A member
// that the leader left out gets an empty one.
func (g *classicGroup) assign(now time.Time, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	value := g.recordValue(now)
	for i := range value.Members {
		value.Members[i].Assignment = nil
	}
	for _, a := range assignments {
		if m := g.byID[a.MemberID]; m != nil {
			value.Members[m.index].Assignment = a.MemberAssignment
		}
	}
	growthBytes := 0
	for i, m := range g.members {
		growthBytes += len(value.Members[i].Assignment) - len(m.assignment)
	}
	err := g.c.makeRoom(g.id, growthBytes)
	if err == nil {
		err = g.c.writeClassicGroup(now, g.id, &value)
	}
	if err != nil {
		g.refuseSyncs(now, errcode.Of(err))
		g.rebalance(now)
		return
	}
	for _, m := range g.members {
		if m.sync.parked() {
			g.renewSession(now, m)
			g.sendAssignment(m, m.unparkSync())
		}
	}
}

func (g *classicGroup) sendAssignment(m *classicMember, to syncReply) {
	to.sendWhenSafe(g.c.log, &kmsg.SyncGroupResponse{ProtocolType: new(g.protocolType), Protocol: g.protocol, MemberAssignment: m.assignment})
}

// refuseSyncs gives up on a generation that got no assignment.
func (g *classicGroup) refuseSyncs(now time.Time, code int16) {
	for _, m := range g.members {
		m.assignment = nil
		if m.sync.parked() {
			g.renewSession(now, m)
			m.unparkSync().refuse(code)
		}
	}
}

func (m *classicMember) unparkSync() syncReply {
	to := m.sync
	m.sync = syncReply{}
	return to
}

// syncReply is where the answer to one SyncGroup request goes.
type syncReply struct {
	version int16
	deliver func(*kmsg.SyncGroupResponse)
}

func (r syncReply) parked() bool { return r.deliver != nil }

func (r syncReply) sendWhenSafe(log Log, resp *kmsg.SyncGroupResponse) {
	resp.Version = r.version
	log.AfterSafe(func(err error) {
		if err != nil {
			r.refuse(errcode.Of(err))
			return
		}
		r.deliver(resp)
	})
}

func (r syncReply) refuse(code int16) {
	r.deliver(&kmsg.SyncGroupResponse{Version: r.version, ErrorCode: code})
}
