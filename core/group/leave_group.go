package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

// LeaveGroup serves versions 0 to 5. From version 3 a request names any number of members, and
// each has its own error code.
func (c *Coordinator) LeaveGroup(now time.Time, _ Client, req *kmsg.LeaveGroupRequest, reply func(*kmsg.LeaveGroupResponse)) {
	resp := &kmsg.LeaveGroupResponse{Version: req.Version}
	if req.Group == "" {
		resp.ErrorCode = kerr.InvalidGroupID.Code
		reply(resp)
		return
	}

	members := []kmsg.LeaveGroupResponseMember{{MemberID: req.MemberID, ErrorCode: kerr.UnknownMemberID.Code}}
	if req.Version >= 3 {
		members = make([]kmsg.LeaveGroupResponseMember, len(req.Members))
		for i, m := range req.Members {
			members[i] = kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: kerr.UnknownMemberID.Code}
		}
	}
	var refusal error
	if g := c.group(req.Group); g != nil {
		refusal = g.leave(now, members)
	}
	c.replyWhenSafe(refusal, func(err error) {
		switch {
		case err != nil:
			resp.ErrorCode = errcode.Of(err)
		case resp.Version < 3:
			resp.ErrorCode = members[0].ErrorCode
		default:
			resp.Members = members
		}
		reply(resp)
	})
}

func (g *classicGroup) leave(now time.Time, members []kmsg.LeaveGroupResponseMember) error {
	anyLeft := false
	for i := range members {
		members[i].ErrorCode = g.leaveOne(members[i].MemberID, members[i].InstanceID)
		anyLeft = anyLeft || members[i].ErrorCode == 0
	}
	if anyLeft && g.phase != phaseEmpty {
		g.rebalance(now)
	}
	return nil
}

func (g *classicGroup) leaveOne(id string, instanceID *string) int16 {
	if g.removePending(id) {
		return 0
	}
	if id == "" && instanceID != nil { // an administrator may remove a static member by instance id alone
		if m := g.byInstanceID[*instanceID]; m != nil {
			id = m.id
		}
	}
	m, code := g.findMember(id, instanceID)
	if code == 0 {
		g.removeMember(m)
	}
	return code
}
