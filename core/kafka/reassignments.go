package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

// The two APIs that move partitions between brokers. The first replica that is named becomes the owner.
var (
	alterReassignmentsAPI = api{min: 0, max: 1, serve: caughtUp(forAll(onCluster(opAlter), caller.alterReassignments, refuseAlterReassignments))}
	listReassignmentsAPI  = api{min: 0, max: 0, serve: caughtUp(forAll(onCluster(opDescribe), caller.listReassignments, refuseListReassignments))}
)

type reassignedPartition = kmsg.AlterPartitionAssignmentsResponseTopicPartition

func (c caller) alterReassignments(req *kmsg.AlterPartitionAssignmentsRequest) *kmsg.AlterPartitionAssignmentsResponse {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.AllowReplicationFactorChange = req.AllowReplicationFactorChange
	var (
		moves   []cluster.Move
		answers []*reassignedPartition // one for each move
	)
	for _, t := range req.Topics {
		partitions := make([]reassignedPartition, len(t.Partitions))
		for i, asked := range t.Partitions {
			to, err := c.destination(t.Topic, asked, req.AllowReplicationFactorChange)
			partitions[i] = reassignedPartition{Partition: asked.Partition, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
			if err == nil {
				moves, answers = append(moves, cluster.Move{Topic: t.Topic, Partition: asked.Partition, To: to}), append(answers, &partitions[i])
			}
		}
		resp.Topics = append(resp.Topics, kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic, Partitions: partitions})
	}
	for i, err := range c.Controller.Reassign(moves) {
		answers[i].ErrorCode, answers[i].ErrorMessage = errcode.Of(err), errcode.Message(err)
	}
	return resp
}

func refuseAlterReassignments(req *kmsg.AlterPartitionAssignmentsRequest, code int16) *kmsg.AlterPartitionAssignmentsResponse {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.ErrorCode = code
	for _, t := range req.Topics {
		topic := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, reassignedPartition{Partition: p.Partition, ErrorCode: code})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// destination is meta.NoNode where the request cancels a move.
func (s *Server) destination(topic string, asked kmsg.AlterPartitionAssignmentsRequestTopicPartition, anyFactor bool) (int32, error) {
	if _, err := s.partition(topic, asked.Partition); err != nil || asked.Replicas == nil {
		return meta.NoNode, err
	}
	if err := s.checkReplicas(asked.Replicas); err != nil {
		return meta.NoNode, err
	}
	if len(asked.Replicas) > 1 && !anyFactor {
		return meta.NoNode, errcode.Newf(kerr.InvalidReplicationFactor, "the replication factor would change from 1 to %d", len(asked.Replicas))
	}
	return asked.Replicas[0], nil
}

func (c caller) listReassignments(req *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
	topics, wanted := c.Controller.Directory(), make(map[topicPartition]bool)
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			wanted[topicPartition{t.Topic, index}] = true
		}
	}
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	for _, name := range topics.Names() {
		moving := kmsg.ListPartitionReassignmentsResponseTopic{Topic: name}
		for i, a := range topics.ByName[name].Assignments {
			if a.Target == meta.NoNode || (req.Topics != nil && !wanted[topicPartition{name, int32(i)}]) {
				continue
			}
			adding, removing := []int32{a.Target}, []int32{a.Owner}
			moving.Partitions = append(moving.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
				Partition: int32(i), Replicas: slices.Concat(adding, removing), AddingReplicas: adding, RemovingReplicas: removing,
			})
		}
		if len(moving.Partitions) > 0 {
			resp.Topics = append(resp.Topics, moving)
		}
	}
	return resp
}

func refuseListReassignments(_ *kmsg.ListPartitionReassignmentsRequest, code int16) *kmsg.ListPartitionReassignmentsResponse {
	return &kmsg.ListPartitionReassignmentsResponse{ErrorCode: code}
}
