package kafka

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

var metadataAPI = api{min: 0, max: 13, serve: unlessOutdated(blocking(caller.metadata))}

func (c caller) metadata(req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := kmsg.NewPtrMetadataResponse()
	resp.AuthorizedOperations = operationsIf(req.IncludeClusterAuthorizedOperations, clusterOperations)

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
		topics, resp.Topics = c.metadataByID(distinct(ids))
	case req.Topics == nil || (req.Version == 0 && len(req.Topics) == 0):
		topics, resp.Topics = c.metadataOfAll()
	default:
		topics, resp.Topics = c.metadataByName(distinct(names), c.Config.AutoCreateTopics && (req.Version < 4 || req.AllowAutoTopicCreation))
	}
	resp.ClusterID, resp.ControllerID = new(c.Controller.ClusterID()), topics.ControllerID
	c.eachBroker(topics, func(node int32, at endpoint) {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: node, Host: at.host, Port: at.port})
	})
	for i := range resp.Topics {
		named := resp.Topics[i].Topic != nil
		resp.Topics[i].AuthorizedOperations = operationsIf(req.IncludeTopicAuthorizedOperations && named, topicOperations)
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

func (s *Server) metadataOfAll() (topics *cluster.Directory, described []kmsg.MetadataResponseTopic) {
	s.Controller.CatchUp()
	topics = s.Controller.Directory()
	for _, name := range topics.Names() {
		described = append(described, describeTopic(topics, topics.ByName[name]))
	}
	return topics, described
}

func (s *Server) metadataByID(ids []meta.TopicID) (topics *cluster.Directory, described []kmsg.MetadataResponseTopic) {
	if slices.ContainsFunc(ids, func(id meta.TopicID) bool { return s.Controller.Directory().ByID[id] == nil }) {
		s.Controller.CatchUp()
	}
	topics = s.Controller.Directory()
	for _, id := range ids {
		if t := topics.ByID[id]; t != nil {
			described = append(described, describeTopic(topics, t))
		} else {
			described = append(described, missingTopic(nil, id, kerr.UnknownTopicID))
		}
	}
	return topics, described
}

func (s *Server) metadataByName(names []string, create bool) (topics *cluster.Directory, described []kmsg.MetadataResponseTopic) {
	if slices.ContainsFunc(names, func(name string) bool { return s.Controller.Directory().ByName[name] == nil }) {
		if create {
			s.autoCreate(names)
		}
		s.Controller.CatchUp()
	}
	topics = s.Controller.Directory()
	for _, name := range names {
		described = append(described, describeNamedTopic(topics, name))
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
		if s.Controller.Directory().ByName[name] == nil && cluster.CheckTopicName(name) == nil {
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
