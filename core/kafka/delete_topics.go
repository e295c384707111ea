package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

var deleteTopicsAPI = api{min: 1, max: 6, serve: caughtUp(forEach(onTopic(opDelete).orOnCluster(opDelete), caller.deleteTopics))}

func (c caller) deleteTopics(allow guard, req *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	resp := kmsg.NewPtrDeleteTopicsResponse()
	answer := func(name *string, id meta.TopicID, err error) {
		resp.Topics = append(resp.Topics, kmsg.DeleteTopicsResponseTopic{
			Topic: name, TopicID: id, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	var refs []topicRef
	for _, name := range req.TopicNames {
		refs = append(refs, topicRef{name: name})
	}
	for _, t := range req.Topics {
		switch byID := t.TopicID != (meta.TopicID{}); {
		case byID == (t.Topic != nil):
			answer(t.Topic, t.TopicID, errcode.New(kerr.InvalidRequest, "a topic is named by its name or by its id, and not by both"))
		case byID:
			refs = append(refs, topicRef{byID: true, id: t.TopicID})
		default:
			refs = append(refs, topicRef{name: *t.Topic})
		}
	}

	var doomed []meta.TopicID
	topics := c.Controller.Directory()
	repeated := repeats(refs, func(ref topicRef) topicRef { return ref })
	for _, ref := range distinct(refs) {
		name, topic := &ref.name, ref.lookup(topics)
		if ref.byID {
			name = nil
		}
		if repeated[ref] {
			answer(name, ref.id, errRepeated)
			continue
		}
		if shown, err := c.checkDeletion(allow, ref, topic); err != nil {
			answer(shown, ref.id, err)
			continue
		}
		_, named := repeated[topicRef{name: topic.Name}]
		_, identified := repeated[topicRef{byID: true, id: topic.ID}]
		if !named || !identified {
			doomed = append(doomed, topic.ID)
		} else if !ref.byID {
			answer(&topic.Name, topic.ID, errRepeated)
		}
	}
	outcomes := c.Controller.DeleteTopics(doomed)
	for _, id := range doomed {
		answer(&topics.ByID[id].Name, id, outcomes[id])
	}
	return resp
}

// checkDeletion returns why topic, which ref was looked up as, cannot be deleted, and the name to
// answer under. Only a caller who may describe it learns whether a name exists, or an id's name.
func (c caller) checkDeletion(allow guard, ref topicRef, topic *cluster.Topic) (shown *string, err error) {
	mayKnow := onTopic(opDescribe).orOnCluster(opDelete)
	_, missing := ref.partition(topic, 0)
	switch {
	case !ref.byID:
		return &ref.name, cmp.Or(c.need(mayKnow, ref.name), missing, allow(ref.name))
	case missing != nil:
		return nil, missing
	case c.need(mayKnow, topic.Name) == nil:
		shown = &topic.Name
	}
	return shown, allow(topic.Name)
}
