package kafka

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

var metadataAPI = api{min: 0, max: 13, serve: unlessOutdated(blocking(forEach(onTopic(opDescribe), caller.metadata)))}

func (c caller) metadata(allow guard, req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := kmsg.NewPtrMetadataResponse()
	resp.AuthorizedOperations = c.operationsIf(req.IncludeClusterAuthorizedOperations, kmsg.ACLResourceTypeCluster, auth.ClusterName)

	var (
		names   []string
		ids     []meta.TopicID
		unnamed bool
	)
	for _, t := range req.Topics {
		if t.TopicID != (meta.TopicID{}) {
			ids = append(ids, t.TopicID)
		} else if unnamed = unnamed || t.Topic == nil; t.Topic != nil {
			names = append(names, *t.Topic)
		}
	}
	if (req.Version < 12 && (len(ids) > 0 || unnamed)) || (len(ids) == 0 && unnamed) {
		return refuseMetadata(req)
	}
	// One directory gives the whole answer, so every leader is among its brokers.
	var topics *cluster.Directory
	switch {
	case len(ids) > 0:
		topics, resp.Topics = c.metadataByID(allow, distinct(ids))
	case req.Topics == nil || (req.Version == 0 && len(req.Topics) == 0):
		topics, resp.Topics = c.metadataOfAll(allow)
	default:
		topics, resp.Topics = c.metadataByName(allow, distinct(names), c.Config.AutoCreateTopics && (req.Version < 4 || req.AllowAutoTopicCreation))
	}
	resp.ClusterID, resp.ControllerID = new(c.Controller.ClusterID()), topics.ControllerID
	c.eachBroker(topics, func(node int32, at endpoint) {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: node, Host: at.host, Port: at.port})
	})
	for i := range resp.Topics {
		if t := &resp.Topics[i]; t.Topic != nil && t.ErrorCode != kerr.TopicAuthorizationFailed.Code {
			t.AuthorizedOperations = c.operationsIf(req.IncludeTopicAuthorizedOperations, kmsg.ACLResourceTypeTopic, *t.Topic)
		}
	}
	return resp
}

func refuseMetadata(req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := kmsg.NewPtrMetadataResponse()
	resp.ErrorCode = kerr.InvalidRequest.Code
	for _, t := range req.Topics {
		resp.Topics = append(resp.Topics, missingTopic(cmp.Or(t.Topic, new("")), t.TopicID, kerr.InvalidRequest))
	}
	return resp
}

func (s *Server) metadataOfAll(allow guard) (topics *cluster.Directory, described []kmsg.MetadataResponseTopic) {
	s.Controller.CatchUp()
	topics = s.Controller.Directory()
	for _, name := range topics.Names() {
		if allow(name) == nil {
			described = append(described, describeTopic(topics, topics.ByName[name]))
		}
	}
	return topics, described
}

func (s *Server) metadataByID(allow guard, ids []meta.TopicID) (topics *cluster.Directory, described []kmsg.MetadataResponseTopic) {
	if slices.ContainsFunc(ids, func(id meta.TopicID) bool { return s.Controller.Directory().ByID[id] == nil }) {
		s.Controller.CatchUp()
	}
	topics = s.Controller.Directory()
	for _, id := range ids {
		if t := topics.ByID[id]; t == nil {
			described = append(described, missingTopic(nil, id, kerr.UnknownTopicID))
		} else if err := allow(t.Name); err != nil {
			described = append(described, missingTopic(nil, id, err))
		} else {
			described = append(described, describeTopic(topics, t))
		}
	}
	return topics, described
}

func (c caller) metadataByName(allow guard, names []string, create bool) (topics *cluster.Directory, described []kmsg.MetadataResponseTopic) {
	var unknown []string
	for _, name := range names {
		if c.Controller.Directory().ByName[name] == nil && allow(name) == nil {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		if create {
			c.autoCreate(slices.DeleteFunc(unknown, func(name string) bool { return c.need(mayCreate, name) != nil }))
		}
		c.Controller.CatchUp()
	}
	topics = c.Controller.Directory()
	for _, name := range names {
		err := allow(name)
		if err == nil && create && topics.ByName[name] == nil {
			err = c.need(mayCreate, name)
		}
		if err != nil {
			described = append(described, missingTopic(&name, meta.TopicID{}, err))
		} else {
			described = append(described, describeNamedTopic(topics, name))
		}
	}
	return topics, described
}

func describeNamedTopic(topics *cluster.Directory, name string) kmsg.MetadataResponseTopic {
	if t := topics.ByName[name]; t != nil {
		return describeTopic(topics, t)
	}
	missing := missingTopic(&name, meta.TopicID{}, cmp.Or(cluster.CheckTopicName(name), error(kerr.UnknownTopicOrPartition)))
	missing.IsInternal = cluster.IsInternal(name)
	return missing
}

// autoCreate finishes before the answer, which spares the client a retry.
func (s *Server) autoCreate(names []string) {
	var specs []cluster.TopicSpec
	for _, name := range names {
		if cluster.CheckTopicName(name) == nil {
			specs = append(specs, cluster.DefaultSpec(name))
		}
	}
	if len(specs) == 0 {
		return
	}
	for i, created := range s.Controller.CreateTopics(specs, false) {
		if created.Err != nil && !errors.Is(created.Err, kerr.TopicAlreadyExists) {
			s.Logger.Warn("cannot create a topic that a client asked about", "topic", specs[i].Name, "cause", created.Err)
		}
	}
}

func missingTopic(name *string, id meta.TopicID, err error) kmsg.MetadataResponseTopic {
	t := kmsg.NewMetadataResponseTopic()
	t.Topic, t.TopicID, t.ErrorCode = name, id, errcode.Of(err)
	return t
}

// describeTopic shows a partition's owner as its only replica.
func describeTopic(topics *cluster.Directory, topic *cluster.Topic) kmsg.MetadataResponseTopic {
	t := kmsg.NewMetadataResponseTopic()
	t.Topic, t.TopicID, t.IsInternal = &topic.Name, topic.ID, topic.Internal
	t.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(topic.Assignments))
	owners := make([]int32, len(topic.Assignments))
	for i := range topic.Assignments {
		owners[i] = topic.Assignments[i].Owner
		described := kmsg.MetadataResponseTopicPartition{Partition: int32(i), Replicas: owners[i : i+1], ISR: owners[i : i+1]}
		if described.Leader, described.LeaderEpoch = topics.Leader(topic, int32(i)); described.Leader == meta.NoNode {
			described.ErrorCode, described.OfflineReplicas = kerr.LeaderNotAvailable.Code, described.Replicas
		}
		t.Partitions[i] = described
	}
	return t
}
