package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/errcode"
)

var findCoordinatorAPI = api{min: 0, max: 6, serve: blocking(caller.findCoordinator)}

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
	var err error
	switch kind {
	case groupCoordinator:
		err = checkCoordinator(c.Groups, key)
	case transactionCoordinator:
		err = checkCoordinator(c.Transactions.Service, key)
	default:
		err = errcode.Newf(kerr.InvalidRequest, "this broker has no coordinator of type %d", kind)
	}
	if err != nil {
		return kmsg.FindCoordinatorResponseCoordinator{
			Key: key, NodeID: -1, Port: -1, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		}
	}
	return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: c.Controller.NodeID(), Host: c.self.host, Port: c.self.port}
}

func checkCoordinator[M coordinator.Machine](service *coordinator.Service[M], key string) error {
	if err := service.Ensure(); err != nil {
		return errcode.Newf(kerr.CoordinatorNotAvailable, "create the coordinator's topic: %v", err)
	}
	if !service.For(key).Available() {
		return errcode.New(kerr.CoordinatorNotAvailable, "the coordinator's partition is offline")
	}
	return nil
}
