package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/errcode"
)

var deleteACLsAPI = api{min: 1, max: 3, serve: caughtUp(caller.deleteACLs)}

func (c caller) deleteACLs(req *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	resp := kmsg.NewPtrDeleteACLsResponse()
	if err := c.aclRefusal(kmsg.ACLOperationAlter); err != nil {
		resp.Results = slices.Repeat([]kmsg.DeleteACLsResponseResult{aclDeletionResult(auth.Deletion{Err: err})}, len(req.Filters))
		return resp
	}
	filters := make([]auth.Filter, len(req.Filters))
	for i, f := range req.Filters {
		filters[i] = auth.Filter{
			Kind: f.ResourceType, Type: f.ResourcePatternType, Name: f.ResourceName,
			Principal: f.Principal, Host: f.Host, Operation: f.Operation, Permission: f.PermissionType,
		}
	}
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
