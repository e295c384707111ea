package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
)

var createPartitionsAPI = api{min: 0, max: 3, serve: caughtUp(forEach(onTopic(opAlter), caller.createPartitions))}

func (c caller) createPartitions(allow guard, req *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	nameOf := func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic }
	repeated := repeats(req.Topics, nameOf)
	topics, added := c.Controller.Directory(), 0
	for _, t := range req.Topics {
		if topic := topics.ByName[t.Topic]; topic != nil && !repeated[t.Topic] && allow(t.Topic) == nil {
			added += max(int(t.Count)-len(topic.Partitions), 0)
		}
	}
	tooMany := added > cluster.MaxPartitionsPerChange
	if !tooMany {
		req.Topics = distinctBy(req.Topics, nameOf)
	}

	resp := kmsg.NewPtrCreatePartitionsResponse()
	for _, t := range req.Topics {
		err := allow(t.Topic)
		switch {
		case tooMany:
			err = cluster.ErrTooManyAtOnce
		case repeated[t.Topic]:
			err = errRepeated
		case err == nil:
			err = c.growTopic(t, req.ValidateOnly)
		}
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: t.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}

func (s *Server) growTopic(t kmsg.CreatePartitionsRequestTopic, dryRun bool) error {
	var owners []int32 // of use only if the check passes
	for _, a := range t.Assignment {
		if len(a.Replicas) > 0 {
			owners = append(owners, a.Replicas[0])
		}
	}
	return s.Controller.GrowTopic(t.Topic, t.Count, owners, func(added int) error { return s.checkNewReplicas(t, added) }, dryRun)
}

func (s *Server) checkNewReplicas(t kmsg.CreatePartitionsRequestTopic, added int) error {
	if t.Assignment != nil && len(t.Assignment) != added {
		return errcode.Newf(kerr.InvalidReplicaAssignment, "%d new partitions came with %d assignments", added, len(t.Assignment))
	}
	for _, a := range t.Assignment {
		if err := s.checkReplicas(a.Replicas); err != nil {
			return err
		}
	}
	return nil
}
