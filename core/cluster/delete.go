package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
)

// DeleteTopics removes topics for good, in one change, and returns the outcome for
// each. No id may be given twice. The files go in the background.
func (c *Controller) DeleteTopics(ids []meta.TopicID) map[meta.TopicID]error {
	c.mu.Lock()
	defer c.mu.Unlock()

	outcomes := make(map[meta.TopicID]error, len(ids))
	var doomed []*Topic
	for _, id := range ids {
		switch topic := c.Directory().ByID[id]; {
		case topic == nil:
			outcomes[id] = kerr.UnknownTopicID
		case topic.Internal:
			outcomes[id] = errcode.Newf(kerr.InvalidRequest, "%s holds the broker's own state and cannot be deleted", topic.Name)
		default:
			doomed = append(doomed, topic)
		}
	}
	if len(doomed) > 0 {
		err := c.delete(doomed)
		for _, topic := range doomed {
			outcomes[topic.ID] = err
		}
	}
	return outcomes
}

func (c *Controller) delete(topics []*Topic) error {
	var (
		ids      []meta.TopicID
		logs     []wal.ID
		deleted  []*meta.Topic
		detached sync.WaitGroup
	)
	for _, topic := range topics {
		ids, logs = append(ids, topic.ID), append(logs, logIDs(topic.ID, 0, len(topic.Partitions))...)
		deleted = append(deleted, c.opts.Store.Snapshot().Topics[topic.Name])
	}
	if _, err := c.opts.Store.Apply(meta.Change{Delete: ids}); err != nil {
		return errcode.Newf(kerr.KafkaStorageError, "store metadata: %v", err)
	}
	c.publish(nil, topics)

	detached.Add(len(logs))
	for _, topic := range topics {
		c.opts.Logger.Info("topic deleted", "topic", topic.Name, "id", topic.ID)
		detached.Go(c.opts.Archiver.Forget(topic.ID))
		for _, p := range topic.Partitions {
			p.Owner().Post(func() { p.Delete(detached.Done) })
		}
	}
	byDrive := c.placement.take(logs)
	c.removals.Go(func() {
		detached.Wait()
		c.removeFiles(deleted, byDrive)
	})
	return nil
}

// sweep finishes the deletions that the last run did not. Only a recorded
// deletion removes a log: one that the metadata does not mention may be all that
// is left of a topic, after the metadata was restored from an old copy.
func (c *Controller) sweep() {
	deleted := c.opts.Store.Snapshot().Deleted
	var doomed []wal.ID
	for id, holders := range c.placement.holders {
		switch {
		case deleted[id.Topic] != nil:
			doomed = append(doomed, id)
		case c.Directory().ByID[id.Topic].Partition(id.Partition) == nil:
			c.opts.Logger.Warn("leaving a log that belongs to no topic",
				"directory", holders[0].Path(), "topic_id", meta.TopicID(id.Topic), "partition", id.Partition)
		}
	}
	if len(deleted) > 0 {
		logs := c.placement.take(doomed)
		c.removals.Go(func() { c.removeFiles(slices.Collect(maps.Values(deleted)), logs) })
	}
}

func (c *Controller) removeFiles(topics []*meta.Topic, logs map[*drive][]wal.ID) {
	var gone []meta.TopicID
	err := removeLogs(logs)
	for _, topic := range topics {
		settings, failure := c.TopicDefaults().Resolve(topic.Settings)
		if failure == nil {
			failure = c.opts.Archiver.Remove(topic, &settings)
		}
		gone, err = append(gone, topic.ID), cmp.Or(err, failure)
	}
	if err == nil && c.opts.AllDrives {
		_, err = c.opts.Store.Apply(meta.Change{Forget: gone})
	}
	if err != nil {
		c.opts.Logger.Warn("files of a deleted topic stay until the next start", "cause", err)
	}
}
