package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/txn"
)

// Without a transactional id it needs IdempotentWrite on the cluster, or Write on some topic.
var initProducerIDAPI = api{min: 0, max: 5, serve: blocking(forEach(onTransaction(opWrite), caller.initProducerID))}

func (c caller) initProducerID(allow guard, req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	id, err := req.TransactionalID, error(nil)
	if id != nil {
		err = allow(*id)
	} else if !c.MayCluster(opIdempotentWrite) && !c.MayAny(opWrite, kmsg.ACLResourceTypeTopic) {
		err = kerr.ClusterAuthorizationFailed
	}
	resp := kmsg.NewPtrInitProducerIDResponse()
	switch {
	case err != nil:
	case (req.ProducerID == -1) != (req.ProducerEpoch == -1), id != nil && *id == "":
		err = kerr.InvalidRequest
	case id == nil:
		resp.ProducerID, err = c.Controller.NewProducerID()
	default:
		resp, err = coordinator.Await(c.Transactions.For(*id),
			func(transactions *txn.Coordinator, now time.Time, reply func(*kmsg.InitProducerIDResponse)) {
				transactions.InitProducerID(now, req, reply)
			})
	}
	if err != nil {
		return &kmsg.InitProducerIDResponse{ErrorCode: errcode.Of(err), ProducerID: -1, ProducerEpoch: -1}
	}
	return resp
}
