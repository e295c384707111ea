package meta

import (
	"fmt"
	"maps"
)

// Snapshot is the metadata at one moment. It is immutable, and so is everything that it points to.
type Snapshot struct {
	ClusterID string
	Topics    map[string]*Topic           // by name
	Deleted   map[TopicID]*Topic          // deleted topics whose files are not yet removed, as they last were
	Defaults  map[Scope]map[string]string // for topic settings, as set through the admin API
	Entries   Entries                     // what other packages keep here
	Members   map[int32]Member            // the live brokers, by node id
	PeerToken string                      // a secret by which brokers know each other; empty on a single broker
}

// With returns the snapshot that results from change, or an error that wraps ErrConflict. Every Store decides through
// it what a change means. Topics that the change leaves alone are shared with s, so only pointers are copied.
func (s *Snapshot) With(change Change) (*Snapshot, error) {
	live := make(map[TopicID]*Topic, len(s.Topics)+len(change.Put))
	for _, topic := range s.Topics {
		live[topic.ID] = topic
	}
	deleted := make(map[TopicID]*Topic, len(s.Deleted)+len(change.Delete))
	maps.Copy(deleted, s.Deleted)
	topics := make(map[string]*Topic, len(s.Topics)+len(change.Put))
	maps.Copy(topics, s.Topics)

	for _, id := range change.Delete {
		topic := live[id]
		if topic == nil {
			return nil, fmt.Errorf("%w: no topic has the id %s", ErrConflict, id)
		}
		delete(topics, topic.Name)
		delete(live, id)
		deleted[id] = topic
	}
	for _, id := range change.Forget {
		if topic := live[id]; topic != nil {
			return nil, fmt.Errorf("%w: topic %q cannot be forgotten before it is deleted", ErrConflict, topic.Name)
		}
		delete(deleted, id)
	}
	for _, topic := range change.Put {
		if deleted[topic.ID] != nil {
			return nil, fmt.Errorf("%w: topic %q has the id of a deleted topic", ErrConflict, topic.Name)
		}
		if err := checkPut(topic, live[topic.ID], topics[topic.Name]); err != nil {
			return nil, err
		}
		live[topic.ID] = topic
		topics[topic.Name] = topic
	}
	defaults := make(map[Scope]map[string]string)
	maps.Copy(defaults, s.Defaults)
	maps.Copy(defaults, change.Defaults)
	next := *s
	next.Topics, next.Deleted, next.Defaults = topics, deleted, defaults
	for name, value := range change.Entries {
		if err := checkEntry(name, value); err != nil {
			return nil, err
		}
		next.Entries = next.Entries.With(name, value)
	}
	return &next, nil
}

// checkPut compares topic with the stored topics that share its id and its name, either of which may be nil.
func checkPut(topic, sameID, sameName *Topic) error {
	switch {
	case topic.ID == TopicID{} || topic.Name == "" || len(topic.Partitions) == 0:
		return fmt.Errorf("%w: topic %q needs an id, a name and at least one partition", ErrConflict, topic.Name)
	case sameName != nil && sameName != sameID:
		return fmt.Errorf("%w: topic %q already exists with the id %s", ErrConflict, topic.Name, sameName.ID)
	case sameID == nil:
		return nil
	case sameName == nil:
		return fmt.Errorf("%w: the id %s already belongs to topic %q", ErrConflict, topic.ID, sameID.Name)
	case len(topic.Partitions) < len(sameID.Partitions):
		return fmt.Errorf("%w: topic %q cannot lose partitions", ErrConflict, topic.Name)
	}
	for i, before := range sameID.Partitions {
		switch after := topic.Partitions[i]; {
		case after.Epoch < before.Epoch:
			return fmt.Errorf("%w: the leader epoch of partition %d of topic %q cannot fall", ErrConflict, i, topic.Name)
		case after.Epoch == before.Epoch && after.Owner != before.Owner:
			return fmt.Errorf("%w: partition %d of topic %q needs a new leader epoch for a new owner", ErrConflict, i, topic.Name)
		}
	}
	return nil
}
