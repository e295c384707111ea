package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
)

// Whoever has logged in may see the brokers, as in Metadata.
var describeClusterAPI = api{min: 0, max: 2, serve: unlessOutdated(blocking(caller.describeCluster))}

const brokerEndpoint, controllerEndpoint = 1, 2

func (c caller) describeCluster(req *kmsg.DescribeClusterRequest) *kmsg.DescribeClusterResponse {
	resp := kmsg.NewPtrDescribeClusterResponse()
	if req.EndpointType != brokerEndpoint {
		resp.ErrorCode, resp.ErrorMessage = kerr.UnsupportedEndpointType.Code, new("this endpoint is a broker's")
		if req.EndpointType == controllerEndpoint {
			resp.ErrorCode = kerr.MismatchedEndpointType.Code
		}
		return resp
	}
	topics := c.Controller.Directory()
	resp.ClusterID, resp.ControllerID = c.Controller.ClusterID(), topics.ControllerID
	c.eachBroker(topics, func(node int32, at endpoint) {
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: node, Host: at.host, Port: at.port})
	})
	resp.ClusterAuthorizedOperations = c.operationsIf(req.IncludeClusterAuthorizedOperations, kmsg.ACLResourceTypeCluster, auth.ClusterName)
	return resp
}
