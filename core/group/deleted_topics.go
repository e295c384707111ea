package group

import "time"

// TopicsChanged deletes the offsets of topics that no longer exist, including those whose name a
// new topic has taken. Each consumer group looks at its topics again on its next heartbeat.
func (c *Coordinator) TopicsChanged(now time.Time) {
	c.topicsVersion++
	c.dropDeletedTopics(now)
}

// dropDeletedTopics tries again later if the log refuses the tombstones. OffsetFetch does not show
// such offsets meanwhile.
func (c *Coordinator) dropDeletedTopics(now time.Time) {
	gone := make(map[topicRef]bool)
	for ref := range c.offsets.perTopic {
		if topic, found := c.topics.ByName(ref.name); !found || !ref.is(topic) {
			gone[ref] = true
		}
	}
	c.timers.Stop(&c.sweepRetry)
	if len(gone) > 0 && c.sweepOffsets(now, gone) != nil {
		c.timers.Set(&c.sweepRetry, now.Add(writeRetryDelay))
	}
}

// sweepOffsets leaves a key with a pending offset, which may be for the new topic, to a later sweep.
func (c *Coordinator) sweepOffsets(now time.Time, gone map[topicRef]bool) error {
	for group, topics := range c.offsets.byGroup {
		for topic, partitions := range topics {
			for partition, offset := range partitions {
				key := offsetKey{group, topic, partition}
				if !gone[topicRef{topic, offset.topicID}] || c.pending.has(key) {
					continue
				}
				if err := c.stageOffsetTombstone(now, key); err != nil {
					return err
				}
			}
		}
	}
	return c.writeStaged()
}
