package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/errcode"
)

var describeACLsAPI = api{min: 1, max: 3, serve: caughtUp(forAll(onCluster(opDescribe), caller.describeACLs, refuseDescribeACLs))}

func refuseDescribeACLs(_ *kmsg.DescribeACLsRequest, code int16) *kmsg.DescribeACLsResponse {
	return &kmsg.DescribeACLsResponse{ErrorCode: code}
}

func (c caller) describeACLs(req *kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	acls, err := c.Authority.ACLs(auth.Filter{
		Kind: req.ResourceType, Type: req.ResourcePatternType, Name: req.ResourceName,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, Permission: req.PermissionType,
	})
	resp := &kmsg.DescribeACLsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	resourceAt := map[auth.Pattern]int{}
	for _, acl := range acls {
		if _, known := resourceAt[acl.Pattern]; !known {
			resourceAt[acl.Pattern] = len(resp.Resources)
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{
				ResourceType: acl.Kind, ResourcePatternType: acl.Type, ResourceName: acl.Name,
			})
		}
		resource := &resp.Resources[resourceAt[acl.Pattern]]
		resource.ACLs = append(resource.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	return resp
}
