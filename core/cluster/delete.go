package cluster

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/chore"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

// DeleteTopics removes topics for good, in one change, and returns the outcome for
// each. No id may be given twice. The files go in the background.
func (c *Controller) DeleteTopics(ids []meta.TopicID) map[meta.TopicID]error {
	outcomes := make(map[meta.TopicID]error, len(ids))
	err := c.change(func(s *meta.Snapshot) (change meta.Change, _ error) {
		names := make(map[meta.TopicID]string, len(s.Topics))
		for name, topic := range s.Topics {
			names[topic.ID] = name
		}
		for _, id := range ids {
			switch name, exists := names[id]; {
			case !exists:
				outcomes[id] = kerr.UnknownTopicID
			case IsInternal(name):
				outcomes[id] = errcode.Newf(kerr.InvalidRequest, "%s holds the broker's own state and cannot be deleted", name)
			default:
				outcomes[id], change.Delete = nil, append(change.Delete, id)
			}
		}
		return change, nil
	})
	for _, id := range ids {
		outcomes[id] = cmp.Or(outcomes[id], err)
	}
	return outcomes
}

// removal follows a deleted topic until the metadata may forget it. Each broker removes its own logs, and one of them
// what is in the store and the buffer.
type removal struct {
	topic   *meta.Topic
	seenAt  time.Time
	local   chan struct{} // closed when this broker is done with the topic
	started bool          // the rest, under Controller.mu
	failed  atomic.Bool   // some of this broker's files stay until the next start
	done    atomic.Bool   // the store and the buffer have nothing left
}

// removeDeleted starts on the topics that have left the directory, or were deleted while this broker was away. Only a
// recorded deletion removes a log: one that the metadata does not mention may be all that is left of a topic, after
// the metadata was restored from an old copy.
func (c *Controller) removeDeleted(s *meta.Snapshot, old, next *Directory) {
	for id := range c.removals {
		if s.Deleted[id] == nil {
			delete(c.removals, id)
		}
	}
	for id, t := range old.ByID {
		if next.ByID[id] == nil {
			c.opts.Logger.Info("topic deleted", "topic", t.Name, "id", id)
			c.startRemoval(cmp.Or(s.Deleted[id], &meta.Topic{ID: id}), t.replicas)
		}
	}
	for id, topic := range s.Deleted {
		if c.removals[id] == nil {
			c.startRemoval(topic, nil)
		}
	}
}

func (c *Controller) startRemoval(topic *meta.Topic, replicas []*replica) {
	r := &removal{topic: topic, seenAt: time.Now(), local: make(chan struct{})}
	c.removals[topic.ID] = r
	for _, replica := range replicas {
		replica.retire()
	}
	archiverStopped := c.opts.Archiver.Forget(topic.ID)
	c.background.Go(func() {
		for _, replica := range replicas {
			replica.steward.Wait()
			replica.partition.Delete()
		}
		archiverStopped()
		if err := c.placement.removeTopic(topic.ID); err != nil {
			c.opts.Logger.Warn("files of a deleted topic stay until the next start", "cause", err)
			r.failed.Store(true)
		}
		if close(r.local); !c.Clustered() && c.removeShared(r) && c.opts.AllDrives && !r.failed.Load() {
			_ = c.forgettings.do(context.Background(), topic.ID) // forget has logged a failure
		}
	})
}

// removeShared empties the store and the buffer of a topic. It keeps trying, and fails only when the broker stops.
func (c *Controller) removeShared(r *removal) bool {
	<-r.local
	settings, err := c.TopicDefaults().Resolve(r.topic.Settings)
	if err != nil {
		c.opts.Logger.Warn("the history of a deleted topic stays in the store", "topic", r.topic.Name, "cause", err)
		return false
	}
	err = chore.Persist(c.ctx, func() error {
		if c.opts.Buffer != nil {
			if err := c.opts.Buffer.Remove(c.ctx, logIDs(r.topic.ID, 0, len(r.topic.Partitions))); err != nil {
				return err
			}
		}
		return c.opts.Archiver.Remove(c.ctx, r.topic, &settings)
	})
	r.done.Store(err == nil)
	return err == nil
}

func (c *Controller) forget(ids []meta.TopicID) error {
	err := c.change(func(*meta.Snapshot) (meta.Change, error) { return meta.Change{Forget: ids}, nil })
	if err != nil && c.ctx.Err() == nil {
		c.opts.Logger.Warn("a deleted topic stays in the metadata", "cause", err)
	}
	return err
}

// removeFromStore gives the other brokers a session's time to stop writing. The metadata remembers a topic until all
// that had its logs are back to hear of it.
func (g *governor) removeFromStore(s *meta.Snapshot, now time.Time) {
	var finished []meta.TopicID
	absent := func(p meta.Partition) bool {
		_, live := s.Members[p.Holder]
		return !live && p.Holder != meta.NoNode
	}
	g.mu.Lock()
	for id, r := range g.removals {
		switch {
		case s.Deleted[id] == nil || g.ctx.Err() != nil:
		case !r.started && now.Sub(r.seenAt) > g.opts.SessionTimeout:
			r.started = true
			g.background.Go(func() { g.removeShared(r) })
		case r.done.Load() && !slices.ContainsFunc(r.topic.Partitions, absent):
			finished = append(finished, id)
		}
	}
	g.mu.Unlock()
	if len(finished) > 0 {
		_ = g.forget(finished) // the next round tries again
	}
}

func (c *Controller) reportStrayLogs() {
	deleted := c.opts.Store.Snapshot().Deleted
	for id, path := range c.placement.logs() {
		if deleted[id.Topic] == nil && c.Directory().ByID[id.Topic].Partition(id.Partition) == nil {
			c.opts.Logger.Warn("leaving a log that belongs to no topic", "directory", path, "topic_id", meta.TopicID(id.Topic), "partition", id.Partition)
		}
	}
}
