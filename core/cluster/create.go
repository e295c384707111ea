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

	maxPartitions = 200_000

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
	return TopicSpec{Name: name, Partitions: 50, Overrides: map[string]string{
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
	c.mu.Lock()
	defer c.mu.Unlock()

	var (
		results  = make([]Created, len(specs))
		names    = make(takenNames)
		accepted []*meta.Topic
		logs     []wal.ID
		err      error
	)
	for name := range c.Directory().ByName {
		names.add(name)
	}
	defaults, owners := c.TopicDefaults(), c.tableOwners()
	if partitionsAskedFor(specs, defaults.NumPartitions()) > MaxPartitionsPerChange {
		err = ErrTooManyAtOnce
	}
	for i := 0; err == nil && i < len(specs); i++ {
		topic, refusal := c.planTopic(specs[i], defaults.NumPartitions(), names)
		if refusal == nil {
			refusal = c.claimTable(owners, topic, defaults)
		}
		if results[i].Err = refusal; refusal == nil {
			results[i].Topic = topic
			accepted, logs = append(accepted, topic), append(logs, logIDs(topic.ID, 0, len(topic.Partitions))...)
		}
	}
	if err == nil && !dryRun && len(accepted) > 0 {
		err = c.store(meta.Change{Put: accepted}, logs)
	}
	for i := range results {
		if err != nil && results[i].Err == nil {
			results[i] = Created{Err: err}
		}
	}
	return results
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

func (c *Controller) planTopic(spec TopicSpec, defaultPartitions int32, taken takenNames) (*meta.Topic, error) {
	if err := c.checkNewName(spec.Name, taken); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkOverrides(spec.Name, spec.Overrides), spec.Refusal); err != nil {
		return nil, err
	}
	count := spec.partitionsOr(defaultPartitions)
	if count <= 0 {
		return nil, errcode.Newf(kerr.InvalidPartitions, "a topic needs at least one partition, not %d", count)
	}
	return &meta.Topic{ID: meta.NewTopicID(), Name: spec.Name, Partitions: make([]meta.Partition, count), Settings: spec.Overrides}, nil
}

func (c *Controller) checkNewName(name string, taken takenNames) error {
	if err := CheckTopicName(name); err != nil {
		return err
	}
	if name == kraftTopic {
		return errcode.Newf(kerr.InvalidRequest, "the name %s is reserved", name)
	}
	if c.Directory().ByName[name] != nil {
		return errcode.Newf(kerr.TopicAlreadyExists, "Topic '%s' already exists.", name)
	}
	return taken.check(name)
}

func (c *Controller) checkOverrides(name string, overrides map[string]string) error {
	canonical, err := config.CheckOverrides(c.TopicDefaults(), overrides)
	if err == nil && IsInternal(name) && canonical["cleanup.policy"] != "compact" {
		return errcode.Newf(kerr.InvalidConfig, "%s must set cleanup.policy=compact, or retention would delete live state", name)
	}
	return err
}
