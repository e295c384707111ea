package conformance

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// reassignRequest cancels the partition's move if replicas is nil.
func reassignRequest(t topic, partition int32, replicas []int32) *kmsg.AlterPartitionAssignmentsRequest {
	req := at(1, kmsg.NewPtrAlterPartitionAssignmentsRequest())
	req.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: t.name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: replicas}},
	}}
	return req
}

func (c *client) tryReassign(req *kmsg.AlterPartitionAssignmentsRequest) int16 {
	c.Helper()
	response := do[*kmsg.AlterPartitionAssignmentsResponse](c, req)
	c.wantOK("AlterPartitionReassignments", response.ErrorCode)
	return only(c, only(c, response.Topics).Partitions).ErrorCode
}

// moves lists what is under way of one partition.
func (c *client) moves(t topic, partition int32) (moves []kmsg.ListPartitionReassignmentsResponseTopicPartition) {
	c.Helper()
	req := kmsg.NewPtrListPartitionReassignmentsRequest()
	req.Topics = []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: t.name, Partitions: []int32{partition}}}
	response := do[*kmsg.ListPartitionReassignmentsResponse](c, req)
	c.wantOK("ListPartitionReassignments", response.ErrorCode)
	for _, listed := range response.Topics {
		moves = append(moves, listed.Partitions...)
	}
	return moves
}

func TestReassignmentOnOneBrokerMovesNothing(t *testing.T) {
	onEachBroker(t, func(c *client) {
		c.atEachVersion(kmsg.AlterPartitionAssignments, 0, func(c *client, version int16) {
			topic, here := c.createTopic(1), []int32{nodeID}
			for name, try := range map[string]struct {
				req    *kmsg.AlterPartitionAssignmentsRequest
				wanted *kerr.Error
			}{
				"where it is":          {reassignRequest(topic, 0, here), nil},
				"a cancellation":       {reassignRequest(topic, 0, nil), kerr.NoReassignmentInProgress},
				"no replicas":          {reassignRequest(topic, 0, []int32{}), kerr.InvalidReplicaAssignment},
				"an unknown broker":    {reassignRequest(topic, 0, []int32{7}), kerr.InvalidReplicaAssignment},
				"a broker twice":       {reassignRequest(topic, 0, []int32{nodeID, nodeID}), kerr.InvalidReplicaAssignment},
				"an unknown partition": {reassignRequest(topic, 1, here), kerr.UnknownTopicOrPartition},
				"an unknown topic":     {reassignRequest(missingTopic(), 0, here), kerr.UnknownTopicOrPartition},
			} {
				c.wantCode(name, c.tryReassign(at(version, try.req)), try.wanted)
			}
			equal(c, "moves", c.moves(topic, 0), nil)
			equal(c, "moves of an unknown topic", c.moves(missingTopic(), 0), nil)
			equal(c, "offset", c.produce(topic, 0, plain(numbered(1))), 0)
		})
	})
}
