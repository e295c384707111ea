package kafka

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

var metadataAPI = api{min: 0, max: 13, serve: blocking(caller.metadata)}

func (c caller) metadata(req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := kmsg.NewPtrMetadataResponse()
	resp.Brokers = []kmsg.MetadataResponseBroker{{NodeID: c.Controller.NodeID(), Host: c.self.host, Port: c.self.port}}
	resp.ClusterID, resp.ControllerID = new(c.Controller.ClusterID()), c.Controller.NodeID()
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
	switch {
	case req.Version < 12 && (len(ids) > 0 || unnamed), len(ids) == 0 && unnamed:
		return refuseMetadata(req)
	case len(ids) > 0:
		resp.Topics = c.metadataByID(ids)
	case req.Topics == nil || (req.Version == 0 && len(req.Topics) == 0):
		resp.Topics = c.metadataOfAll()
	default:
		resp.Topics = c.metadataByName(names, c.Config.AutoCreateTopics && (req.Version < 4 || req.AllowAutoTopicCreation))
	}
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

func (s *Server) metadataOfAll() (topics []kmsg.MetadataResponseTopic) {
	all := s.Controller.Directory()
	for _, name := range all.Names() {
		topics = append(topics, s.describeTopic(all.ByName[name]))
	}
	return topics
}

func (s *Server) metadataByID(ids []meta.TopicID) (topics []kmsg.MetadataResponseTopic) {
	for _, id := range distinct(ids) {
		if t := s.Controller.Directory().ByID[id]; t != nil {
			topics = append(topics, s.describeTopic(t))
		} else {
			topics = append(topics, missingTopic(nil, id, kerr.UnknownTopicID))
		}
	}
	return topics
}

func (s *Server) metadataByName(names []string, create bool) (topics []kmsg.MetadataResponseTopic) {
	names = distinct(names)
	if create {
		s.autoCreate(names)
	}
	for _, name := range names {
		topics = append(topics, s.describeNamedTopic(s.Controller.Directory(), name))
	}
	return topics
}

func (s *Server) describeNamedTopic(topics *cluster.Directory, name string) kmsg.MetadataResponseTopic {
	if t := topics.ByName[name]; t != nil {
		return s.describeTopic(t)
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

func (s *Server) describeTopic(topic *cluster.Topic) kmsg.MetadataResponseTopic {
	t := kmsg.NewMetadataResponseTopic()
	t.Topic, t.TopicID, t.IsInternal = &topic.Name, topic.ID, topic.Internal
	t.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(topic.Partitions))
	self := []int32{s.Controller.NodeID()}
	for i, p := range topic.Partitions {
		described := kmsg.MetadataResponseTopicPartition{Partition: int32(i), Leader: self[0], LeaderEpoch: p.Epoch(), Replicas: self, ISR: self}
		if p.Offline() {
			described.ErrorCode, described.Leader, described.OfflineReplicas = kerr.LeaderNotAvailable.Code, -1, self
		}
		t.Partitions[i] = described
	}
	return t
}
