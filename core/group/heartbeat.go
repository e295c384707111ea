package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Heartbeat serves versions 0 to 4. It always replies at once.
func (c *Coordinator) Heartbeat(now time.Time, _ Client, req *kmsg.HeartbeatRequest, reply func(*kmsg.HeartbeatResponse)) {
	reply(&kmsg.HeartbeatResponse{Version: req.Version, ErrorCode: c.heartbeat(now, req)})
}

func (c *Coordinator) heartbeat(now time.Time, req *kmsg.HeartbeatRequest) int16 {
	if req.Group == "" {
		return kerr.InvalidGroupID.Code
	}
	g := c.group(req.Group)
	if g == nil {
		return kerr.UnknownMemberID.Code
	}
	return g.heartbeat(now, req)
}

func (g *classicGroup) heartbeat(now time.Time, req *kmsg.HeartbeatRequest) int16 {
	m, code := g.findCurrentMember(req.MemberID, req.InstanceID, req.Generation)
	if code != 0 {
		return code
	}
	g.renewSession(now, m)
	if g.phase == phasePreparing {
		return kerr.RebalanceInProgress.Code
	}
	return 0
}
