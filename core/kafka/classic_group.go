package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/group"
)

// The four membership APIs of the classic protocol are the coordinator's alone.

var joinGroupAPI = api{min: 0, max: 9, serve: toGroup(opRead,
	func(req *kmsg.JoinGroupRequest) string { return req.Group },
	(*group.Coordinator).JoinGroup,
	func(req *kmsg.JoinGroupRequest, code int16) *kmsg.JoinGroupResponse {
		return &kmsg.JoinGroupResponse{ErrorCode: code, Generation: -1, MemberID: req.MemberID}
	})}

var syncGroupAPI = api{min: 0, max: 5, serve: toGroup(opRead,
	func(req *kmsg.SyncGroupRequest) string { return req.Group },
	(*group.Coordinator).SyncGroup,
	func(_ *kmsg.SyncGroupRequest, code int16) *kmsg.SyncGroupResponse {
		return &kmsg.SyncGroupResponse{ErrorCode: code}
	})}

var heartbeatAPI = api{min: 0, max: 4, serve: toGroup(opRead,
	func(req *kmsg.HeartbeatRequest) string { return req.Group },
	(*group.Coordinator).Heartbeat,
	func(_ *kmsg.HeartbeatRequest, code int16) *kmsg.HeartbeatResponse {
		return &kmsg.HeartbeatResponse{ErrorCode: code}
	})}

var leaveGroupAPI = api{min: 0, max: 5, serve: toGroup(opRead,
	func(req *kmsg.LeaveGroupRequest) string { return req.Group },
	(*group.Coordinator).LeaveGroup,
	func(_ *kmsg.LeaveGroupRequest, code int16) *kmsg.LeaveGroupResponse {
		return &kmsg.LeaveGroupResponse{ErrorCode: code}
	})}
