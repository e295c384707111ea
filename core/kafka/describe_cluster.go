package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var describeClusterAPI = api{min: 0, max: 2, serve: blocking(caller.describeCluster)}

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
	resp.ClusterID, resp.ControllerID = c.Controller.ClusterID(), c.Controller.NodeID()
	resp.Brokers = []kmsg.DescribeClusterResponseBroker{{NodeID: c.Controller.NodeID(), Host: c.self.host, Port: c.self.port}}
	resp.ClusterAuthorizedOperations = operationsIf(req.IncludeClusterAuthorizedOperations, clusterOperations)
	return resp
}
