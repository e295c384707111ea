package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

// Alteration is a change of settings.
type Alteration struct {
	Edits []config.Edit
	// Replace starts from no settings rather than from the present ones.
	Replace bool
	DryRun  bool
}

func (a Alteration) start(present map[string]string) map[string]string {
	if a.Replace {
		return nil
	}
	return present
}

// storedTopic returns a copy to change.
func (c *Controller) storedTopic(name string) (meta.Topic, error) {
	stored := c.opts.Store.Snapshot().Topics[name]
	if stored == nil {
		return meta.Topic{}, errcode.Newf(kerr.UnknownTopicOrPartition, "there is no topic %q", name)
	}
	return *stored, nil
}

// AlterTopic changes a topic's own settings.
func (c *Controller) AlterTopic(name string, a Alteration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	topic, missing := c.storedTopic(name)
	edited, err := config.EditOverrides(a.start(topic.Settings), a.Edits)
	if err == nil && name == "" {
		err = errcode.New(kerr.InvalidRequest, "the defaults for topics are set on the broker resource")
	}
	if err := cmp.Or(err, CheckTopicName(name), c.checkOverrides(name, edited), missing); err != nil {
		return err
	}
	topic.Settings = edited
	if err := c.claimTable(c.tableOwners(), &topic, c.TopicDefaults()); err != nil || a.DryRun {
		return err
	}
	return c.store(meta.Change{Put: []*meta.Topic{&topic}}, nil)
}

// AlterDefaults changes what every topic inherits, those that exist included.
func (c *Controller) AlterDefaults(scope meta.Scope, a Alteration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.opts.Store.Snapshot()
	edited, err := config.EditDefaults(a.start(now.Defaults[scope]), a.Edits)
	if err != nil {
		return err
	}
	change := meta.Change{Defaults: map[meta.Scope]map[string]string{scope: edited}}
	next, err := now.With(change)
	if err != nil {
		return err
	}
	defaults := c.defaultsIn(next.Defaults)
	if err := defaults.Check(); err != nil {
		return err
	}
	owners := c.tableOwners()
	for _, name := range slices.Sorted(maps.Keys(next.Topics)) {
		if err := c.claimTable(owners, next.Topics[name], defaults); err != nil {
			return errcode.Newf(kerr.InvalidConfig, "with the settings of topic %s: %v", name, err)
		}
	}
	if a.DryRun {
		return nil
	}
	return c.store(change, nil)
}

// GrowTopic raises a topic's partition count. check may object to the number of
// partitions that this would add.
func (c *Controller) GrowTopic(name string, count int32, check func(added int) error, dryRun bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	topic, err := c.storedTopic(name)
	have := len(topic.Partitions)
	added := int(count) - have
	switch {
	case err != nil:
		return err
	case added <= 0:
		return errcode.Newf(kerr.InvalidPartitions, "topic %s has %d partitions already, so %d would not be an increase", name, have, count)
	case added > MaxPartitionsPerChange:
		return ErrTooManyAtOnce
	case IsInternal(name):
		return errcode.Newf(kerr.InvalidRequest, "keys are hashed to the partitions of %s, so their number cannot change", name)
	}
	if err := check(added); err != nil || dryRun {
		return err
	}
	topic.Partitions = slices.Concat(topic.Partitions, make([]meta.Partition, added))
	return c.store(meta.Change{Put: []*meta.Topic{&topic}}, logIDs(topic.ID, have, int(count)))
}
