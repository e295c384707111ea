package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/errcode"
)

var createACLsAPI = api{min: 1, max: 3, serve: caughtUp(caller.createACLs)}

func (c caller) createACLs(req *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	resp := kmsg.NewPtrCreateACLsResponse()
	result := func(err error) kmsg.CreateACLsResponseResult {
		return kmsg.CreateACLsResponseResult{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	if err := c.aclRefusal(kmsg.ACLOperationAlter); err != nil {
		resp.Results = slices.Repeat([]kmsg.CreateACLsResponseResult{result(err)}, len(req.Creations))
		return resp
	}
	acls := make([]auth.ACL, len(req.Creations))
	for i, asked := range req.Creations {
		acls[i] = auth.ACL{
			Pattern:   auth.Pattern{Kind: asked.ResourceType, Type: asked.ResourcePatternType, Name: asked.ResourceName},
			Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Permission: asked.PermissionType,
		}
	}
	for _, err := range c.Authority.CreateACLs(acls) {
		resp.Results = append(resp.Results, result(err))
	}
	return resp
}
