package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/group"
)

// The two APIs of the consumer protocol, KIP-848.

var consumerGroupHeartbeatAPI = api{min: 0, max: 1, serve: toGroupIf(caller.maySubscribe,
	func(req *kmsg.ConsumerGroupHeartbeatRequest) string { return req.Group },
	(*group.Coordinator).ConsumerGroupHeartbeat,
	func(_ *kmsg.ConsumerGroupHeartbeatRequest, code int16) *kmsg.ConsumerGroupHeartbeatResponse {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: code}
	})}

var consumerGroupDescribeAPI = api{min: 0, max: 1, serve: blocking(forEach(onGroup(opDescribe), caller.consumerGroupDescribe))}

// maySubscribe needs Read on the group, and Describe on each topic that a heartbeat names. The
// coordinator asks for Describe on those that a regular expression matches.
func (c caller) maySubscribe(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	err := c.need(onGroup(opRead), req.Group)
	if err == nil && slices.ContainsFunc(req.SubscribedTopicNames, c.hidden) {
		return kerr.TopicAuthorizationFailed
	}
	return err
}

var errHiddenAssignment = errcode.New(kerr.TopicAuthorizationFailed, "the group is assigned a topic that you may not describe")

func (c caller) consumerGroupDescribe(allow guard, req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	type description = kmsg.ConsumerGroupDescribeResponseGroup
	resp := kmsg.NewPtrConsumerGroupDescribeResponse()
	for _, id := range distinct(req.Groups) {
		described, err := awaitIf(allow, c.Groups, id, func(groups *group.Coordinator, now time.Time, reply func(description)) {
			groups.DescribeConsumerGroup(now, req.Version, id, reply)
		})
		if err != nil {
			described = description{Group: id, ErrorCode: errcode.Of(err)}
		} else if slices.ContainsFunc(described.Members, c.hasHiddenAssignment) {
			described = description{Group: id, ErrorCode: errcode.Of(errHiddenAssignment), ErrorMessage: errcode.Message(errHiddenAssignment)}
		}
		described.AuthorizedOperations = c.operationsIf(req.IncludeAuthorizedOperations && described.ErrorCode == 0, kmsg.ACLResourceTypeGroup, id)
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}

func (c caller) hasHiddenAssignment(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
	hidden := func(t kmsg.AssignmentTopicPartition) bool { return c.hidden(t.Topic) }
	return slices.ContainsFunc(m.Assignment.TopicPartitions, hidden) || slices.ContainsFunc(m.TargetAssignment.TopicPartitions, hidden)
}
