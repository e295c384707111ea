package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// DeleteGroup serves one group of a DeleteGroups request. It deletes an empty group with all its
// offsets, pending ones too.
func (c *Coordinator) DeleteGroup(now time.Time, id string, reply func(error)) {
	err := c.deleteGroup(now, id)
	c.trimClaim(id)
	c.replyWhenSafe(err, reply)
}

func (c *Coordinator) deleteGroup(now time.Time, id string) error {
	g := c.group(id)
	switch {
	case g == nil:
		return kerr.GroupIDNotFound
	case !g.isEmpty():
		return kerr.NonEmptyGroup
	}
	for key := range c.pending.byGroup[id] {
		if err := c.stageOffsetTombstone(now, key); err != nil {
			return err
		}
	}
	for topic, partitions := range c.offsets.byGroup[id] {
		for partition := range partitions {
			if err := c.stageOffsetTombstone(now, offsetKey{id, topic, partition}); err != nil {
				return err
			}
		}
	}
	g.stageTombstones(now) // last, so that no offset is ever left without its group
	return c.writeStaged()
}
