package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/errcode"
)

var createACLsAPI = api{min: 1, max: 3, serve: caughtUp(forAll(onCluster(opAlter), caller.createACLs, refuseCreateACLs))}

func refuseCreateACLs(req *kmsg.CreateACLsRequest, code int16) *kmsg.CreateACLsResponse {
	return &kmsg.CreateACLsResponse{Results: slices.Repeat([]kmsg.CreateACLsResponseResult{{ErrorCode: code}}, len(req.Creations))}
}

func (c caller) createACLs(req *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	acls := make([]auth.ACL, len(req.Creations))
	for i, asked := range req.Creations {
		acls[i] = auth.ACL{
			Pattern:   auth.Pattern{Kind: asked.ResourceType, Type: asked.ResourcePatternType, Name: asked.ResourceName},
			Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Permission: asked.PermissionType,
		}
	}
	resp := kmsg.NewPtrCreateACLsResponse()
	for _, err := range c.Authority.CreateACLs(acls) {
		resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return resp
}
