package kafka

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

var createTopicsAPI = api{min: 2, max: 7, serve: blocking(forEach(mayCreate, caller.createTopics))}

// mayCreate is the right to create a topic, on request or automatically.
var mayCreate = onTopic(opCreate).orOnCluster(opCreate)

const defaultReplication = -1

func (c caller) createTopics(allow guard, req *kmsg.CreateTopicsRequest) *kmsg.CreateTopicsResponse {
	nameOf := func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic }
	repeated := repeats(req.Topics, nameOf)

	resp := kmsg.NewPtrCreateTopicsResponse()
	var specs []cluster.TopicSpec
	for _, t := range distinctBy(slices.Clone(req.Topics), nameOf) {
		err := errRepeated
		if !repeated[t.Topic] {
			err = allow(t.Topic)
		}
		if err != nil {
			resp.Topics = append(resp.Topics, c.createdTopic(t.Topic, cluster.Created{Err: err}))
			continue
		}
		specs = append(specs, c.topicSpec(t))
	}
	for i, created := range c.Controller.CreateTopics(specs, req.ValidateOnly) {
		if errors.Is(created.Err, cluster.ErrTooManyAtOnce) {
			return c.refuseCreateTopics(req, created.Err)
		}
		resp.Topics = append(resp.Topics, c.createdTopic(specs[i].Name, created))
	}
	return resp
}

func (c caller) refuseCreateTopics(req *kmsg.CreateTopicsRequest, err error) *kmsg.CreateTopicsResponse {
	resp := kmsg.NewPtrCreateTopicsResponse()
	for _, t := range req.Topics {
		resp.Topics = append(resp.Topics, c.createdTopic(t.Topic, cluster.Created{Err: err}))
	}
	return resp
}

func (s *Server) topicSpec(t kmsg.CreateTopicsRequestTopic) cluster.TopicSpec {
	spec := cluster.TopicSpec{Name: t.Topic, Partitions: t.NumPartitions, Overrides: make(map[string]string)}
	switch {
	case len(t.ReplicaAssignment) > 0:
		spec.Partitions = int32(len(t.ReplicaAssignment))
		spec.Owners, spec.Refusal = s.assignedOwners(t)
	case t.ReplicationFactor != defaultReplication && t.ReplicationFactor < 1:
		spec.Refusal = errcode.New(kerr.InvalidReplicationFactor, "the replication factor must be positive, or -1 for the default")
	case t.ReplicationFactor > 1 && !s.Controller.Replicated() && (t.NumPartitions > 0 || t.NumPartitions == cluster.DefaultPartitions):
		spec.Refusal = errcode.Newf(kerr.InvalidReplicationFactor, "a replication factor of %d needs %s", t.ReplicationFactor, replicationNeeds)
	}
	for _, setting := range t.Configs {
		if setting.Value == nil {
			spec.Refusal = errcode.Newf(kerr.InvalidConfig, "%s has a null value", setting.Name)
			continue
		}
		spec.Overrides[setting.Name] = *setting.Value
	}
	return spec
}

func (s *Server) assignedOwners(t kmsg.CreateTopicsRequestTopic) ([]int32, error) {
	if t.NumPartitions != cluster.DefaultPartitions || t.ReplicationFactor != defaultReplication {
		return nil, errcode.New(kerr.InvalidRequest, "with an assignment, the partition count and the replication factor must be -1")
	}
	owners := slices.Repeat([]int32{meta.NoNode}, len(t.ReplicaAssignment))
	for _, a := range t.ReplicaAssignment {
		if a.Partition < 0 || int(a.Partition) >= len(owners) || owners[a.Partition] != meta.NoNode {
			return nil, errcode.New(kerr.InvalidReplicaAssignment, "an assignment must name each partition once, counting from 0")
		}
		if err := s.checkReplicas(a.Replicas); err != nil {
			return nil, err
		}
		owners[a.Partition] = a.Replicas[0]
	}
	return owners, nil
}

func (c caller) createdTopic(name string, created cluster.Created) kmsg.CreateTopicsResponseTopic {
	t := kmsg.NewCreateTopicsResponseTopic()
	t.Topic, t.ErrorCode, t.ErrorMessage = name, errcode.Of(created.Err), errcode.Message(created.Err)
	t.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
	if created.Err != nil {
		return t
	}
	t.TopicID = created.Topic.ID
	if t.ConfigErrorCode = errcode.Of(c.need(onTopic(opDescribeConfigs), name)); t.ConfigErrorCode != 0 {
		return t
	}
	t.NumPartitions, t.ReplicationFactor = int32(len(created.Topic.Partitions)), 1
	for setting, values := range config.DescribeTopic(c.Controller.TopicDefaults(), created.Topic.Settings) {
		t.Configs = append(t.Configs, kmsg.CreateTopicsResponseTopicConfig{
			Name: setting.Name, Value: &values[0].Value, Source: int8(values[0].Source),
		})
	}
	return t
}
