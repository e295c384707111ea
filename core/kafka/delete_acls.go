package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/errcode"
)

var deleteACLsAPI = api{min: 1, max: 3, serve: caughtUp(forAll(onCluster(opAlter), caller.deleteACLs, refuseDeleteACLs))}

func refuseDeleteACLs(req *kmsg.DeleteACLsRequest, code int16) *kmsg.DeleteACLsResponse {
	return &kmsg.DeleteACLsResponse{Results: slices.Repeat([]kmsg.DeleteACLsResponseResult{{ErrorCode: code}}, len(req.Filters))}
}

func (c caller) deleteACLs(req *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	filters := make([]auth.Filter, len(req.Filters))
	for i, f := range req.Filters {
		filters[i] = auth.Filter{
			Kind: f.ResourceType, Type: f.ResourcePatternType, Name: f.ResourceName,
			Principal: f.Principal, Host: f.Host, Operation: f.Operation, Permission: f.PermissionType,
		}
	}
	resp := kmsg.NewPtrDeleteACLsResponse()
	for _, deletion := range c.Authority.DeleteACLs(filters) {
		resp.Results = append(resp.Results, aclDeletionResult(deletion))
	}
	return resp
}

func aclDeletionResult(d auth.Deletion) kmsg.DeleteACLsResponseResult {
	result := kmsg.DeleteACLsResponseResult{ErrorCode: errcode.Of(d.Err), ErrorMessage: errcode.Message(d.Err)}
	for _, acl := range d.ACLs {
		result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
			ResourceType: acl.Kind, ResourcePatternType: acl.Type, ResourceName: acl.Name,
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	return result
}
