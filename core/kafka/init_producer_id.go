package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
)

var initProducerIDAPI = api{min: 0, max: 5, serve: blocking(caller.initProducerID)}

func (c caller) initProducerID(req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	resp := &kmsg.InitProducerIDResponse{ProducerID: -1, ProducerEpoch: -1}
	if req.TransactionalID != nil || (req.ProducerID == -1) != (req.ProducerEpoch == -1) {
		resp.ErrorCode = kerr.InvalidRequest.Code
		return resp
	}
	id, err := c.Controller.NewProducerID()
	if resp.ErrorCode = errcode.Of(err); err == nil {
		resp.ProducerID, resp.ProducerEpoch = id, 0
	}
	return resp
}
