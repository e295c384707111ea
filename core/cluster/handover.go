package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

const (
	// quietTimeout bounds the part of a hand-over in which the partition takes no writes.
	quietTimeout = 10 * time.Second
	drainTimeout = 30 * time.Second
	drainPoll    = 20 * time.Millisecond

	// Each hand-over that fails is an outage, and the plan asks for it again at once. So they are spaced out.
	firstMovePause   = 15 * time.Second
	longestMovePause = 10 * time.Minute
)

// handOver gives the partition to its target. The bulk goes to the store while it still serves, so that the pause
// covers only what came since.
func (r *replica) handOver(ctx context.Context, a meta.Partition) error {
	c := r.c
	if time.Now().Before(r.moveAfter) && !c.draining.Load() {
		return errors.New("its last hand-over failed, so it stays for a while")
	}
	err := c.pacer.export(func() error {
		_, err := r.tier.Secure(ctx)
		return err
	})
	if err == nil && c.opts.Buffer != nil { // without one the pause is another export, which no order shortens
		err = c.pacer.pause(ctx, func() bool { return r.assigned().Holder != c.opts.NodeID })
	}
	if err != nil || r.assigned().Target == meta.NoNode {
		return err
	}
	if !c.opts.Store.Connected() || c.opts.Buffer != nil && c.opts.Buffer.Down() {
		return errors.New("no broker could open it while etcd or the write buffer is down")
	}
	r.movePause = min(max(2*r.movePause, firstMovePause), longestMovePause)
	r.moveAfter = time.Now().Add(r.movePause)
	endOffset, err := r.quiesce(ctx)
	if r.resign(); err != nil {
		r.steward.Wake() // to serve again
		return err
	}
	return r.edit(ctx, a.Epoch, func(_ *meta.Snapshot, p *meta.Partition) {
		if p.Epoch++; p.Target != meta.NoNode { // or the move was cancelled
			p.Owner, p.Target, p.Vouched, p.VouchedOffset = p.Target, meta.NoNode, true, endOffset
		}
	})
}

// quiesce stops writes, and returns the log's end once another broker could find everything below it.
func (r *replica) quiesce(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, quietTimeout)
	defer cancel()
	endOffset, err := r.partition.Quiesce(ctx)
	if err != nil || r.c.opts.Buffer != nil {
		return endOffset, err
	}
	return r.tier.Secure(ctx)
}

// Drain asks the other brokers to take this one's partitions, and returns when they have, or cannot.
func (c *Controller) Drain() {
	if !c.Clustered() {
		return
	}
	c.draining.Store(true)
	began := time.Now()
	for time.Since(began) < drainTimeout && c.opts.Store.Connected() {
		if !c.hasSuccessor() {
			return
		}
		if c.partitionsToDrain() == 0 {
			c.opts.Logger.Info("drained", "took", time.Since(began))
			return
		}
		time.Sleep(drainPoll)
	}
	c.opts.Logger.Warn("stopping without a complete drain", "partitions_left", c.partitionsToDrain())
}

// partitionsToDrain includes those that their new owners have yet to open, and might have to give back.
func (c *Controller) partitionsToDrain() (count int) {
	self := c.opts.NodeID
	for _, t := range c.Directory().ByID {
		for i, a := range t.Assignments {
			if (a.Owner == self || a.Holder == self) && !a.Stranded && !t.Partitions[i].Offline() {
				count++
			}
		}
	}
	return count
}

// Move asks for a partition to go to a broker, and to stay there. meta.NoNode cancels a move.
type Move struct {
	Topic         string
	Partition, To int32
}

// Reassign starts the moves that are in order, and returns the outcome for each.
func (c *Controller) Reassign(moves []Move) []error {
	outcomes := make([]error, len(moves))
	err := c.change(func(s *meta.Snapshot) (change meta.Change, _ error) {
		edited := map[string]*meta.Topic{}
		for i, move := range moves {
			topic := edited[move.Topic]
			if stored := s.Topics[move.Topic]; topic == nil && stored != nil {
				topic = &meta.Topic{ID: stored.ID, Name: stored.Name, Settings: stored.Settings, Partitions: slices.Clone(stored.Partitions)}
				edited[move.Topic], change.Put = topic, append(change.Put, topic)
			}
			outcomes[i] = move.start(s, topic)
		}
		return change, nil
	})
	if err != nil {
		return slices.Repeat([]error{err}, len(moves))
	}
	return outcomes
}

func (m Move) start(s *meta.Snapshot, topic *meta.Topic) error {
	if topic == nil || m.Partition < 0 || int(m.Partition) >= len(topic.Partitions) {
		return errcode.Newf(kerr.UnknownTopicOrPartition, "there is no partition %d of topic %q", m.Partition, m.Topic)
	}
	p := &topic.Partitions[m.Partition]
	member, live := s.Members[m.To]
	switch {
	case m.To == meta.NoNode && p.Target == meta.NoNode:
		return kerr.NoReassignmentInProgress
	case m.To == meta.NoNode || m.To == p.Owner:
		p.Target = meta.NoNode
	case !live || member.Draining:
		return errcode.Newf(kerr.InvalidReplicaAssignment, "broker %d is not in the cluster, or is leaving it", m.To)
	case p.Stranded:
		return errcode.New(kerr.LeaderNotAvailable, "the partition is offline, and has no owner that could hand it over")
	default:
		p.Target = m.To
	}
	p.Pinned = true
	return nil
}
