package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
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

	g, anyLeft := c.classicGroups[req.Group], false
	leave := func(id string, instanceID *string) int16 {
		if g == nil {
			return kerr.UnknownMemberID.Code
		}
		code := g.leave(id, instanceID)
		anyLeft = anyLeft || code == 0
		return code
	}
	if req.Version < 3 {
		resp.ErrorCode = leave(req.MemberID, nil)
	} else {
		resp.Members = make([]kmsg.LeaveGroupResponseMember, len(req.Members))
		for i, m := range req.Members {
			resp.Members[i] = kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: leave(m.MemberID, m.InstanceID)}
		}
	}
	if anyLeft && g.phase != phaseEmpty {
		g.rebalance(now)
	}

	c.log.AfterSafe(func(err error) { // the last member to leave causes a record
		if err != nil {
			resp.ErrorCode, resp.Members = errorCode(err), nil
		}
		reply(resp)
	})
}

func (g *classicGroup) leave(id string, instanceID *string) int16 {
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
