package cluster

import (
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
)

// DeleteTopic removes a topic for good. Its files go in the background.
func (c *Controller) DeleteTopic(id meta.TopicID) error {
	c.mu.Lock()
	defer c.mu.Unlock()

	topic := c.Directory().ByID[id]
	switch {
	case topic == nil:
		return kerr.UnknownTopicID
	case topic.Internal:
		return errcode.Newf(kerr.InvalidRequest, "%s holds the broker's own state and cannot be deleted", topic.Name)
	}
	if _, err := c.opts.Store.Apply(meta.Change{Delete: []meta.TopicID{id}}); err != nil {
		return errcode.Newf(kerr.KafkaStorageError, "store metadata: %v", err)
	}
	c.publish(nil, []*Topic{topic})
	c.opts.Logger.Info("topic deleted", "topic", topic.Name, "id", id)

	var detached sync.WaitGroup
	detached.Add(len(topic.Partitions))
	for _, p := range topic.Partitions {
		p.Owner().Post(func() { p.Delete(detached.Done) })
	}
	logs := c.placement.take(logIDs(id, 0, len(topic.Partitions)))
	c.removals.Go(func() {
		detached.Wait()
		c.removeFiles([]meta.TopicID{id}, logs)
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
		case slices.Contains(deleted, id.Topic):
			doomed = append(doomed, id)
		case c.Directory().ByID[id.Topic].Partition(id.Partition) == nil:
			c.opts.Logger.Warn("leaving a log that belongs to no topic",
				"directory", holders[0].Path(), "topic_id", meta.TopicID(id.Topic), "partition", id.Partition)
		}
	}
	if len(deleted) > 0 {
		logs := c.placement.take(doomed)
		c.removals.Go(func() { c.removeFiles(deleted, logs) })
	}
}

func (c *Controller) removeFiles(topics []meta.TopicID, logs map[*drive][]wal.ID) {
	err := removeLogs(logs)
	if err == nil && c.opts.AllDrives {
		_, err = c.opts.Store.Apply(meta.Change{Forget: topics})
	}
	if err != nil {
		c.opts.Logger.Warn("files of a deleted topic stay until the next start", "cause", err)
	}
}
