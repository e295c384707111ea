package kafka

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/shard"
)

// topicIDsFrom is the version from which Produce and Fetch name topics by id.
const topicIDsFrom = 13

// maxNameBytes is far above any legal name, and bounds the cost of looking one up.
const maxNameBytes = 1024

// topicRef is a topic as a Produce or Fetch request names it.
type topicRef struct {
	byID bool
	id   meta.TopicID
	name string
}

// topicRef reads a reference that outlives the input, and looks it up.
func (d *decoder) topicRef(version int16, topics *cluster.Directory) (topicRef, *cluster.Topic) {
	ref := topicRef{byID: version >= topicIDsFrom}
	if ref.byID {
		ref.id = d.Uuid()
	} else {
		ref.name = d.string()
	}
	if len(ref.name) > maxNameBytes {
		d.fail()
		return topicRef{}, nil
	}
	topic := ref.lookup(topics)
	switch {
	case ref.byID:
	case topic != nil:
		ref.name = topic.Name
	default:
		ref.name = strings.Clone(ref.name)
	}
	return ref, topic
}

func (e encoder) topicRef(ref *topicRef) {
	if ref.byID {
		e.uuid(ref.id)
	} else {
		e.nullableString(&ref.name)
	}
}

func (ref *topicRef) lookup(topics *cluster.Directory) *cluster.Topic {
	if ref.byID {
		return topics.ByID[ref.id]
	}
	return topics.ByName[ref.name]
}

// denied reports whether who may not do op to topic, which is what ref was looked up as. An unknown name is denied like a
// known one, so a refusal tells nothing.
func (ref *topicRef) denied(who auth.Subject, op kmsg.ACLOperation, topic *cluster.Topic) bool {
	if topic != nil {
		return !who.May(op, kmsg.ACLResourceTypeTopic, topic.Name)
	}
	return !ref.byID && !who.May(op, kmsg.ACLResourceTypeTopic, ref.name)
}

// partition finds a partition of topic, which is what ref was looked up as.
func (ref *topicRef) partition(topic *cluster.Topic, index int32) (*shard.Partition, error) {
	switch p := topic.Partition(index); {
	case p != nil:
		return p, nil
	case topic == nil && ref.byID:
		return nil, kerr.UnknownTopicID
	default:
		return nil, kerr.UnknownTopicOrPartition
	}
}

// partition finds a partition by its topic's name.
func (s *Server) partition(topic string, index int32) (*shard.Partition, error) {
	ref := topicRef{name: topic}
	return ref.partition(ref.lookup(s.Controller.Directory()), index)
}
