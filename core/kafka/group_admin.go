package kafka

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/group"
)

// The APIs with which operators look at groups of either protocol, and remove them.
var (
	listGroupsAPI     = api{min: 0, max: 5, serve: blocking(caller.listGroups)}
	describeGroupsAPI = api{min: 0, max: 6, serve: blocking(caller.describeGroups)}
	deleteGroupsAPI   = api{min: 0, max: 3, serve: blocking(caller.deleteGroups)}

	offsetDeleteAPI = api{min: 0, max: 0, serve: toGroup(
		func(req *kmsg.OffsetDeleteRequest) string { return req.Group },
		(*group.Coordinator).OffsetDelete,
		func(_ *kmsg.OffsetDeleteRequest, code int16) *kmsg.OffsetDeleteResponse {
			return &kmsg.OffsetDeleteResponse{ErrorCode: code}
		})}
)

func (c caller) listGroups(req *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	listed, err := coordinator.Gather(c.Groups, func(groups *group.Coordinator, now time.Time, reply func([]kmsg.ListGroupsResponseGroup)) {
		groups.ListGroups(now, req, reply)
	})
	return &kmsg.ListGroupsResponse{ErrorCode: errcode.Of(err), Groups: listed}
}

func (c caller) describeGroups(req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	type description = kmsg.DescribeGroupsResponseGroup
	resp := kmsg.NewPtrDescribeGroupsResponse()
	for _, id := range distinct(req.Groups) {
		described, err := coordinator.Await(c.Groups.For(id), func(groups *group.Coordinator, now time.Time, reply func(description)) {
			groups.DescribeGroup(now, req.Version, id, reply)
		})
		if err != nil {
			described = description{Group: id, ErrorCode: errcode.Of(err)}
		}
		described.AuthorizedOperations = operationsIf(req.IncludeAuthorizedOperations && described.ErrorCode == 0, groupOperations)
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}

func (c caller) deleteGroups(req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	resp := kmsg.NewPtrDeleteGroupsResponse()
	for _, id := range distinct(req.Groups) {
		refused, unavailable := coordinator.Await(c.Groups.For(id), func(groups *group.Coordinator, now time.Time, reply func(error)) {
			groups.DeleteGroup(now, id, reply)
		})
		err := cmp.Or(unavailable, refused)
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return resp
}
