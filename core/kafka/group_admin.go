package kafka

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/group"
)

// The APIs with which operators look at groups of either protocol, and remove them.
var (
	listGroupsAPI     = api{min: 0, max: 5, serve: blocking(forEach(onGroup(opDescribe).orOnCluster(opDescribe), caller.listGroups))}
	describeGroupsAPI = api{min: 0, max: 6, serve: blocking(forEach(onGroup(opDescribe), caller.describeGroups))}
	deleteGroupsAPI   = api{min: 0, max: 3, serve: blocking(forEach(onGroup(opDelete), caller.deleteGroups))}

	// The coordinator asks for Read on each topic.
	offsetDeleteAPI = api{min: 0, max: 0, serve: toGroup(opDelete,
		func(req *kmsg.OffsetDeleteRequest) string { return req.Group },
		(*group.Coordinator).OffsetDelete,
		func(_ *kmsg.OffsetDeleteRequest, code int16) *kmsg.OffsetDeleteResponse {
			return &kmsg.OffsetDeleteResponse{ErrorCode: code}
		})}
)

func (c caller) listGroups(allow guard, req *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	listed, err := coordinator.Gather(c.Groups, func(groups *group.Coordinator, now time.Time, reply func([]kmsg.ListGroupsResponseGroup)) {
		groups.ListGroups(now, req, reply)
	})
	listed = slices.DeleteFunc(listed, func(g kmsg.ListGroupsResponseGroup) bool { return allow(g.Group) != nil })
	return &kmsg.ListGroupsResponse{ErrorCode: errcode.Of(err), Groups: listed}
}

func (c caller) describeGroups(allow guard, req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	type description = kmsg.DescribeGroupsResponseGroup
	resp := kmsg.NewPtrDescribeGroupsResponse()
	for _, id := range distinct(req.Groups) {
		described, err := awaitIf(allow, c.Groups, id, func(groups *group.Coordinator, now time.Time, reply func(description)) {
			groups.DescribeGroup(now, req.Version, id, reply)
		})
		if err != nil {
			described = description{Group: id, ErrorCode: errcode.Of(err)}
		}
		described.AuthorizedOperations = c.operationsIf(req.IncludeAuthorizedOperations && described.ErrorCode == 0, kmsg.ACLResourceTypeGroup, id)
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}

func (c caller) deleteGroups(allow guard, req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	resp := kmsg.NewPtrDeleteGroupsResponse()
	for _, id := range distinct(req.Groups) {
		refused, unavailable := awaitIf(allow, c.Groups, id, func(groups *group.Coordinator, now time.Time, reply func(error)) {
			groups.DeleteGroup(now, id, reply)
		})
		err := cmp.Or(unavailable, refused)
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return resp
}
