package cluster

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
)

// store makes a change durable and serves the topics that it touches. New logs are
// durable first, so a partition in the metadata without a log is always a loss.
func (c *Controller) store(change meta.Change, newLogs []wal.ID) error {
	if len(c.placement.holders)+len(newLogs) > maxPartitions {
		return errcode.Newf(kerr.PolicyViolation, "a broker holds at most %d partitions", maxPartitions)
	}
	if err := c.placement.create(newLogs); err != nil {
		return err
	}
	next, err := c.opts.Store.Apply(change)
	if err != nil {
		// The logs stay: the change may have reached the disk all the same.
		return errcode.Newf(kerr.KafkaStorageError, "store metadata: %v", err)
	}
	touched := change.Put
	if len(change.Defaults) > 0 {
		touched = slices.Collect(maps.Values(next.Topics))
	}
	topics, err := c.openTopics(touched)
	if err != nil {
		return err
	}
	c.publish(topics, nil)
	for _, t := range change.Put {
		c.opts.Logger.Info("topic stored", "topic", t.Name, "id", t.ID, "partitions", len(t.Partitions), "settings", t.Settings)
	}
	return nil
}

func logIDs(topic meta.TopicID, from, to int) []wal.ID {
	ids := make([]wal.ID, 0, to-from)
	for index := from; index < to; index++ {
		ids = append(ids, wal.ID{Topic: topic, Partition: int32(index)})
	}
	return ids
}
