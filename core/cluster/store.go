package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/cluster/plan"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
)

const (
	// catchUpTimeout bounds a wait for news that a request can be answered without.
	catchUpTimeout = time.Second
	// settleTimeout bounds the wait for other brokers to open new partitions. Clients retry until they have.
	settleTimeout = 3 * time.Second
	settlePoll    = 5 * time.Millisecond
)

var errNotOwner = errors.New("the partition has changed hands")

func noChange(*meta.Snapshot) (meta.Change, error) { return meta.Change{}, nil }

// change stores what decide makes of the current metadata, and returns once the directory shows it. decide may run more
// than once, and its error is returned as it is.
func (c *Controller) change(decide func(*meta.Snapshot) (meta.Change, error)) error {
	ctx, cancel := context.WithTimeout(c.ctx, changeTimeout)
	defer cancel()
	var refusal error
	_, err := c.opts.Store.Update(ctx, func(s *meta.Snapshot) (change meta.Change, _ error) {
		change, refusal = decide(s)
		return change, refusal
	})
	switch {
	case err == nil:
		c.fenced.Store(false)
		c.apply()
		return nil
	case refusal != nil:
		return refusal
	case c.Clustered():
		c.noteEviction(err)
	}
	return meta.ClientError(err, c.Clustered())
}

// CatchUp returns once the directory has what other brokers had stored, or after a short wait.
func (c *Controller) CatchUp() {
	if c.Clustered() && c.opts.Store.Connected() {
		ctx, cancel := context.WithTimeout(c.ctx, catchUpTimeout)
		defer cancel()
		_ = c.catchUps.do(ctx, struct{}{}) // the caller makes do with what there is
	}
}

// checkRoom refuses topics, new or grown, whose partitions would pass the limit.
func (c *Controller) checkRoom(s *meta.Snapshot, topics ...*meta.Topic) error {
	count, most := c.room(s)
	added := 0
	for _, t := range topics {
		added += countedPartitions(t) - countedPartitions(s.Topics[t.Name])
	}
	if added == 0 || count+added <= most {
		return nil
	}
	err := errcode.Newf(kerr.PolicyViolation, "the cluster has %d partitions, and room for %d under limits.partitions", count, most)
	c.partitionsAlarm.Raise(err.Error(), topics[0].Name)
	return err
}

// room returns the partitions that count against the limit, and the limit.
func (c *Controller) room(s *meta.Snapshot) (count, most int) {
	for _, t := range s.Topics {
		count += countedPartitions(t)
	}
	each := c.opts.Limits.Partitions
	return count, min(each*max(len(s.Members), 1), max(each, MaxPartitions))
}

// countedPartitions leaves out what the coordinators need, so that they can start on a full broker. t may be nil.
func countedPartitions(t *meta.Topic) int {
	switch {
	case t == nil:
		return 0
	case IsInternal(t.Name):
		return max(len(t.Partitions)-internalPartitions, 0)
	}
	return len(t.Partitions)
}

// addPartitions gives owners to the topics' new partitions. A broker that is alone also makes their logs, so that a partition
// in its metadata without a log is always a loss. If the change then fails the logs stay, since it may have been stored.
func (c *Controller) addPartitions(s *meta.Snapshot, topics []*meta.Topic, added []wal.ID) error {
	if plan.Place(s, topics, c.opts.NodeID); !c.alone() {
		return nil
	}
	for _, t := range topics {
		known := 0
		if stored := s.Topics[t.Name]; stored != nil {
			known = len(stored.Partitions)
		}
		for i := known; i < len(t.Partitions); i++ {
			p := &t.Partitions[i]
			p.Holder, p.ServedEpoch = p.Owner, p.Epoch
		}
	}
	return c.placement.create(added)
}

// newPartitions returns count of them, with the owners that a client has asked for, if any.
func newPartitions(count int, owners []int32) []meta.Partition {
	partitions := slices.Repeat([]meta.Partition{meta.NewPartition(meta.NoNode)}, count)
	for i, owner := range owners[:min(len(owners), count)] {
		partitions[i].Owner, partitions[i].Pinned = owner, true
	}
	return partitions
}

func logIDs(topic meta.TopicID, from, to int) []wal.ID {
	ids := make([]wal.ID, 0, to-from)
	for index := from; index < to; index++ {
		ids = append(ids, wal.ID{Topic: topic, Partition: int32(index)})
	}
	return ids
}

// settle waits until this broker has tried to open its partitions of some topics, and a little for the other brokers.
func (c *Controller) settle(names ...string) {
	ctx := c.ctx
	if !c.alone() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, settleTimeout)
		defer cancel()
	}
	var opening sync.WaitGroup
	for _, name := range names {
		if t := c.Directory().ByName[name]; t != nil {
			for i, r := range t.replicas {
				if t.Assignments[i].Owner == c.opts.NodeID {
					opening.Go(func() { _ = r.steward.Now(ctx) }) // it reports its own failures
				}
			}
		}
	}
	opening.Wait()
	for c.Clustered() && slices.ContainsFunc(names, c.awaitsFirstOwner) {
		select {
		case <-time.After(settlePoll):
		case <-ctx.Done():
			return
		}
	}
}

func (c *Controller) awaitsFirstOwner(topic string) bool {
	t := c.Directory().ByName[topic]
	return t != nil && slices.ContainsFunc(t.Assignments, neverServed)
}

func neverServed(p meta.Partition) bool { return p.ServedEpoch < 0 }

// withPartitions returns topic as edit leaves each of its partitions: a copy if any has changed.
func withPartitions(topic *meta.Topic, edit func(index int32, p *meta.Partition)) *meta.Topic {
	edited := *topic
	edited.Partitions = slices.Clone(topic.Partitions)
	for i := range edited.Partitions {
		edit(int32(i), &edited.Partitions[i])
	}
	if slices.Equal(edited.Partitions, topic.Partitions) {
		return topic
	}
	return &edited
}

// edit is a change that a partition's owner makes, if it still is that in epoch.
type edit struct {
	topic  string
	id     wal.ID
	epoch  int32
	change func(s *meta.Snapshot, p *meta.Partition)
	made   bool
}

func (c *Controller) storeEdits(edits []*edit) error {
	byTopic := map[string]map[int32][]*edit{}
	for _, e := range edits {
		if byTopic[e.topic] == nil {
			byTopic[e.topic] = map[int32][]*edit{}
		}
		byTopic[e.topic][e.id.Partition] = append(byTopic[e.topic][e.id.Partition], e)
	}
	return c.change(func(s *meta.Snapshot) (change meta.Change, _ error) {
		for _, e := range edits {
			e.made = false
		}
		for name, byPartition := range byTopic {
			topic := s.Topics[name]
			if topic == nil {
				continue
			}
			edited := withPartitions(topic, func(index int32, p *meta.Partition) {
				for _, e := range byPartition[index] {
					if e.made = e.id.Topic == topic.ID && p.Owner == c.opts.NodeID && p.Epoch == e.epoch; e.made {
						e.change(s, p)
					}
				}
			})
			if edited != topic {
				change.Put = append(change.Put, edited)
			}
		}
		return change, nil
	})
}
