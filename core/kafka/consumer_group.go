package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/coordinator"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/group"
)

// The two APIs of the consumer protocol, KIP-848.

var consumerGroupHeartbeatAPI = api{min: 0, max: 1, serve: toGroup(
	func(req *kmsg.ConsumerGroupHeartbeatRequest) string { return req.Group },
	(*group.Coordinator).ConsumerGroupHeartbeat,
	func(_ *kmsg.ConsumerGroupHeartbeatRequest, code int16) *kmsg.ConsumerGroupHeartbeatResponse {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: code}
	})}

var consumerGroupDescribeAPI = api{min: 0, max: 1, serve: blocking(caller.consumerGroupDescribe)}

func (c caller) consumerGroupDescribe(req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	type description = kmsg.ConsumerGroupDescribeResponseGroup
	resp := kmsg.NewPtrConsumerGroupDescribeResponse()
	for _, id := range distinct(req.Groups) {
		described, err := coordinator.Await(c.Groups.For(id), func(groups *group.Coordinator, now time.Time, reply func(description)) {
			groups.DescribeConsumerGroup(now, req.Version, id, reply)
		})
		if err != nil {
			described = description{Group: id, ErrorCode: errcode.Of(err)}
		}
		described.AuthorizedOperations = operationsIf(req.IncludeAuthorizedOperations && described.ErrorCode == 0, groupOperations)
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}
