package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

// It needs Describe on each group or transactional id.
var findCoordinatorAPI = api{min: 0, max: 6, serve: unlessOutdated(blocking(caller.findCoordinator))}

const groupCoordinator, transactionCoordinator = 0, 1

func (c caller) findCoordinator(req *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	resp := kmsg.NewPtrFindCoordinatorResponse()
	for _, key := range req.CoordinatorKeys {
		resp.Coordinators = append(resp.Coordinators, c.coordinatorOf(req.CoordinatorType, key))
	}
	if req.Version < 4 {
		only := c.coordinatorOf(req.CoordinatorType, req.CoordinatorKey)
		resp.ErrorCode, resp.ErrorMessage = only.ErrorCode, only.ErrorMessage
		resp.NodeID, resp.Host, resp.Port = only.NodeID, only.Host, only.Port
	}
	return resp
}

func (c caller) coordinatorOf(kind int8, key string) kmsg.FindCoordinatorResponseCoordinator {
	var (
		node int32
		err  error
	)
	switch kind {
	case groupCoordinator:
		if err = c.need(onGroup(opDescribe), key); err == nil {
			node, err = c.Groups.Locate(key)
		}
	case transactionCoordinator:
		if err = c.need(onTransaction(opDescribe), key); err == nil {
			node, err = c.Transactions.Locate(key)
		}
	default:
		err = errcode.Newf(kerr.InvalidRequest, "this broker has no coordinator of type %d", kind)
	}
	at, live := c.endpointOf(c.Controller.Directory(), node)
	if err == nil && !live {
		err = errcode.Newf(kerr.CoordinatorNotAvailable, "broker %d has just left the cluster", node)
	}
	if err != nil {
		return kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: -1, Port: -1, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		}
	}
	return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: node, Host: at.host, Port: at.port}
}
