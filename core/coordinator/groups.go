package coordinator

import (
	"iter"
	"log/slog"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/group"
)

// Groups is the group coordinator.
type Groups = Service[*group.Coordinator]

// NewGroups runs the group coordinator on a topic shaped like Kafka's.
func NewGroups(controller *cluster.Controller, config group.Config, logger *slog.Logger) *Groups {
	config.Replaceable = controller.Replicated()
	groups := newService(controller, cluster.OffsetsTopic, func(log *Log) *group.Coordinator {
		return group.New(config, log, groupTopics{controller})
	}, logger)
	groups.start()
	return groups
}

type groupTopics struct{ controller *cluster.Controller }

func (t groupTopics) ByName(name string) (group.Topic, bool) {
	return groupTopic(t.controller.Directory().ByName[name])
}

func (t groupTopics) ByID(id [16]byte) (group.Topic, bool) {
	return groupTopic(t.controller.Directory().ByID[id])
}

func (t groupTopics) All() iter.Seq[group.Topic] {
	return func(yield func(group.Topic) bool) {
		for _, topic := range t.controller.Directory().ByName {
			if described, _ := groupTopic(topic); !yield(described) {
				return
			}
		}
	}
}

func groupTopic(t *cluster.Topic) (group.Topic, bool) {
	if t == nil {
		return group.Topic{}, false
	}
	return group.Topic{ID: t.ID, Name: t.Name, Partitions: int32(len(t.Partitions))}, true
}
