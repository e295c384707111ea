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
func storedTopic(s *meta.Snapshot, name string) (meta.Topic, error) {
	stored := s.Topics[name]
	if stored == nil {
		return meta.Topic{}, errcode.Newf(kerr.UnknownTopicOrPartition, "there is no topic %q", name)
	}
	return *stored, nil
}

// AlterTopic changes a topic's own settings.
func (c *Controller) AlterTopic(name string, a Alteration) error {
	err := c.change(func(s *meta.Snapshot) (none meta.Change, _ error) {
		topic, missing := storedTopic(s, name)
		edited, err := config.EditOverrides(a.start(topic.Settings), a.Edits)
		if err == nil && name == "" {
			err = errcode.New(kerr.InvalidRequest, "the defaults for topics are set on the broker resource")
		}
		defaults, tables := c.defaultsIn(s), tableClaims{c: c, before: s}
		if err := cmp.Or(err, CheckTopicName(name), checkOverrides(name, defaults, edited), missing); err != nil {
			return none, err
		}
		topic.Settings = edited
		if err := tables.claim(&topic, defaults); err != nil || a.DryRun {
			return none, err
		}
		return meta.Change{Put: []*meta.Topic{&topic}}, nil
	})
	if err == nil && !a.DryRun {
		c.logAltered(name)
	}
	return err
}

func (c *Controller) logAltered(name string) {
	if t := c.Directory().ByName[name]; t != nil {
		c.opts.Logger.Info("topic altered", "topic", name, "id", t.ID, "partitions", len(t.Partitions), "settings", t.Overrides)
	}
}

// AlterDefaults changes what every topic inherits, those that exist included.
func (c *Controller) AlterDefaults(scope meta.Scope, a Alteration) error {
	return c.change(func(s *meta.Snapshot) (none meta.Change, _ error) {
		edited, err := config.EditDefaults(a.start(s.Defaults[scope]), a.Edits)
		if err != nil {
			return none, err
		}
		change := meta.Change{Defaults: map[meta.Scope]map[string]string{scope: edited}}
		next, err := s.With(change)
		if err != nil {
			return none, err
		}
		defaults, tables := c.defaultsIn(next), tableClaims{c: c, before: s}
		if err := defaults.Check(); err != nil {
			return none, err
		}
		for _, name := range slices.Sorted(maps.Keys(next.Topics)) {
			if err := tables.claim(next.Topics[name], defaults); err != nil {
				return none, errcode.Newf(kerr.InvalidConfig, "with the settings of topic %s: %v", name, err)
			}
		}
		if a.DryRun {
			return none, nil
		}
		return change, nil
	})
}

// GrowTopic raises a topic's partition count. owners, unless it is nil, places the new partitions. check may object to
// the number of partitions that this would add.
func (c *Controller) GrowTopic(name string, count int32, owners []int32, check func(added int) error, dryRun bool) error {
	err := c.change(func(s *meta.Snapshot) (none meta.Change, _ error) {
		topic, err := storedTopic(s, name)
		have := len(topic.Partitions)
		added := int(count) - have
		switch {
		case err != nil:
			return none, err
		case added <= 0:
			return none, errcode.Newf(kerr.InvalidPartitions, "topic %s has %d partitions already, so %d would not be an increase", name, have, count)
		case added > MaxPartitionsPerChange:
			return none, ErrTooManyAtOnce
		case IsInternal(name):
			return none, errcode.Newf(kerr.InvalidRequest, "keys are hashed to the partitions of %s, so their number cannot change", name)
		}
		if err := check(added); err != nil {
			return none, err
		}
		topic.Partitions = slices.Concat(topic.Partitions, newPartitions(added, owners))
		if err := c.checkRoom(s, &topic); err != nil || dryRun {
			return none, err
		}
		change := meta.Change{Put: []*meta.Topic{&topic}}
		return change, c.addPartitions(s, change.Put, logIDs(topic.ID, have, int(count)))
	})
	if err == nil && !dryRun {
		c.logAltered(name)
		c.settle(name)
	}
	return err
}
