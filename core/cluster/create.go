package cluster

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
)

const (
	// DefaultPartitions asks for the cluster's num.partitions.
	DefaultPartitions = -1
	// MaxPartitionsPerChange is Kafka's bound on one request.
	MaxPartitionsPerChange = 10_000
	// MaxPartitions is where more brokers stop making room for more, since each keeps a little for all of them.
	MaxPartitions = 200_000

	internalPartitions = 50

	// kraftTopic is a name that Kafka keeps for itself.
	kraftTopic = "__cluster_metadata"
)

// ErrTooManyAtOnce refuses all of a request that is above MaxPartitionsPerChange.
var ErrTooManyAtOnce = errcode.Newf(kerr.PolicyViolation, "one request may create at most %d partitions", MaxPartitionsPerChange)

// TopicSpec describes a topic to create.
type TopicSpec struct {
	Name       string
	Partitions int32
	Overrides  map[string]string
	// Owners, unless it is nil, places each partition.
	Owners []int32
	// Refusal is the caller's own objection. As in Kafka, it is reported only if
	// the name and the settings are in order.
	Refusal error
}

// DefaultSpec describes a topic that is created because it was needed. An internal
// one is shaped like Kafka's, but sheds old records and transaction markers sooner,
// so that little is loaded at a start.
func DefaultSpec(name string) TopicSpec {
	if !IsInternal(name) {
		return TopicSpec{Name: name, Partitions: DefaultPartitions}
	}
	return TopicSpec{Name: name, Partitions: internalPartitions, Overrides: map[string]string{
		"cleanup.policy":      "compact",
		"compression.type":    "producer",
		"delete.retention.ms": "600000",
		"segment.bytes":       "16777216",
	}}
}

// Created is the outcome for one TopicSpec.
type Created struct {
	Topic *meta.Topic
	Err   error
}

// CreateTopics creates, in one change, those of specs that are in order. Their
// names are distinct. With dryRun it only says what would happen.
func (c *Controller) CreateTopics(specs []TopicSpec, dryRun bool) []Created {
	results, ids := make([]Created, len(specs)), make([]meta.TopicID, len(specs))
	for i := range ids {
		ids[i] = meta.NewTopicID()
	}
	err := c.change(func(s *meta.Snapshot) (change meta.Change, _ error) {
		if partitionsAskedFor(specs, c.defaultsIn(s).NumPartitions()) > MaxPartitionsPerChange {
			return change, ErrTooManyAtOnce
		}
		change.Put = c.planTopics(s, specs, ids, results)
		if err := c.checkRoom(s, change.Put...); err != nil || dryRun || len(change.Put) == 0 {
			return meta.Change{}, err
		}
		var logs []wal.ID
		for _, topic := range change.Put {
			logs = append(logs, logIDs(topic.ID, 0, len(topic.Partitions))...)
		}
		return change, c.addPartitions(s, change.Put, logs)
	})
	var created []string
	for i, result := range results {
		if t := result.Topic; err != nil && result.Err == nil {
			results[i] = Created{Err: err}
		} else if t != nil && !dryRun {
			c.opts.Logger.Info("topic created", "topic", t.Name, "id", t.ID, "partitions", len(t.Partitions), "settings", t.Settings)
			created = append(created, t.Name)
		}
	}
	c.settle(created...)
	return results
}

// planTopics fills in results, and returns the topics to add. An earlier pass of the same request may have stored some.
func (c *Controller) planTopics(s *meta.Snapshot, specs []TopicSpec, ids []meta.TopicID, results []Created) (accepted []*meta.Topic) {
	names, defaults, tables := make(takenNames), c.defaultsIn(s), tableClaims{c: c, before: s}
	for name := range s.Topics {
		names.add(name)
	}
	for i, spec := range specs {
		if stored := s.Topics[spec.Name]; stored != nil && stored.ID == ids[i] {
			continue
		}
		topic, refusal := planTopic(s, spec, defaults, names)
		if refusal == nil {
			topic.ID = ids[i]
			refusal = tables.claim(topic, defaults)
		}
		if results[i] = (Created{Err: refusal}); refusal == nil {
			results[i].Topic, accepted = topic, append(accepted, topic)
		}
	}
	return accepted
}

func (spec *TopicSpec) partitionsOr(byDefault int32) int32 {
	if spec.Partitions == DefaultPartitions {
		return byDefault
	}
	return spec.Partitions
}

func partitionsAskedFor(specs []TopicSpec, byDefault int32) (total int64) {
	for i := range specs {
		if specs[i].Name != kraftTopic {
			total += int64(max(specs[i].partitionsOr(byDefault), 0))
		}
	}
	return total
}

func planTopic(s *meta.Snapshot, spec TopicSpec, defaults config.Defaults, taken takenNames) (*meta.Topic, error) {
	if err := checkNewName(s, spec.Name, taken); err != nil {
		return nil, err
	}
	if err := cmp.Or(checkOverrides(spec.Name, defaults, spec.Overrides), spec.Refusal); err != nil {
		return nil, err
	}
	count := spec.partitionsOr(defaults.NumPartitions())
	if count <= 0 {
		return nil, errcode.Newf(kerr.InvalidPartitions, "a topic needs at least one partition, not %d", count)
	}
	return &meta.Topic{Name: spec.Name, Partitions: newPartitions(int(count), spec.Owners), Settings: spec.Overrides}, nil
}

func checkNewName(s *meta.Snapshot, name string, taken takenNames) error {
	if err := CheckTopicName(name); err != nil {
		return err
	}
	if name == kraftTopic {
		return errcode.Newf(kerr.InvalidRequest, "the name %s is reserved", name)
	}
	if s.Topics[name] != nil {
		return errcode.Newf(kerr.TopicAlreadyExists, "Topic '%s' already exists.", name)
	}
	return taken.check(name)
}

func checkOverrides(name string, defaults config.Defaults, overrides map[string]string) error {
	canonical, err := config.CheckOverrides(defaults, overrides)
	if err == nil && IsInternal(name) && canonical["cleanup.policy"] != "compact" {
		return errcode.Newf(kerr.InvalidConfig, "%s must set cleanup.policy=compact, or retention would delete live state", name)
	}
	return err
}
