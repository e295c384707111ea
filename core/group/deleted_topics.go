package group

import "time"

const (
	// sweepBatchBytes is the size at which tombstones are written, well below any batch size limit.
	sweepBatchBytes = 128 << 10
	sweepRetryDelay = time.Second
)

// TopicsChanged deletes the offsets of topics that no longer exist, including those whose name a
// new topic has taken. If the log refuses the tombstones it tries again later; OffsetFetch does not
// show such offsets meanwhile.
func (c *Coordinator) TopicsChanged(now time.Time) {
	gone := make(map[topicRef]bool)
	for ref := range c.offsets.perTopic {
		if topic, found := c.topics.ByName(ref.name); !found || !ref.is(topic) {
			gone[ref] = true
		}
	}
	c.timers.stop(&c.sweepRetry)
	if len(gone) > 0 && c.sweepOffsets(now, gone) != nil {
		c.timers.set(&c.sweepRetry, now.Add(sweepRetryDelay))
	}
}

func (c *Coordinator) sweepOffsets(now time.Time, gone map[topicRef]bool) error {
	for group, topics := range c.offsets.byGroup {
		for topic, partitions := range topics {
			for partition, offset := range partitions {
				if !gone[topicRef{topic, offset.topicID}] {
					continue
				}
				if len(c.staged.bytes) >= sweepBatchBytes {
					if err := c.writeStaged(); err != nil {
						return err
					}
				}
				c.staged.addOffset(now, group, topic, partition, nil)
			}
		}
	}
	return c.writeStaged()
}
