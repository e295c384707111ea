package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/errcode"
)

var describeACLsAPI = api{min: 1, max: 3, serve: caughtUp(caller.describeACLs)}

// aclRefusal says why the caller cannot describe or alter ACLs, if so.
func (c caller) aclRefusal(op kmsg.ACLOperation) error {
	switch {
	case !c.MayCluster(op):
		return kerr.ClusterAuthorizationFailed
	case !c.Authority.Enabled():
		return errcode.New(kerr.SecurityDisabled, "there are no ACLs unless auth.enabled is set")
	}
	return nil
}

func (c caller) describeACLs(req *kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	var acls []auth.ACL
	err := c.aclRefusal(kmsg.ACLOperationDescribe)
	if err == nil {
		acls, err = c.Authority.ACLs(auth.Filter{
			Kind: req.ResourceType, Type: req.ResourcePatternType, Name: req.ResourceName,
			Principal: req.Principal, Host: req.Host, Operation: req.Operation, Permission: req.PermissionType,
		})
	}
	resp := kmsg.NewPtrDescribeACLsResponse()
	resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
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
