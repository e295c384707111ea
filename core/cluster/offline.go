package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
)

// stewardWarnings keeps an outage, which fails every partition, from filling the log.
var stewardWarnings = rate.Sometimes{Interval: 10 * time.Second}

func (c *Controller) stewardFailed(r *replica) func(error) {
	return func(err error) {
		stewardWarnings.Do(func() {
			c.opts.Logger.Warn("cannot open or hand over a partition, and will try again", "partition", r.partition.Name(), "cause", err)
		})
	}
}

// Status describes the cluster.
func (c *Controller) Status() Status {
	d, live := c.Directory(), c.opts.Store.Snapshot().Members
	status := Status{
		ClusterID: c.ClusterID(), NodeID: c.opts.NodeID, Clustered: c.Clustered(), Connected: c.opts.Store.Connected(),
		Buffered: c.opts.Buffer != nil, Offline: []Offline{},
	}
	owned := map[int32]int{}
	for id := range d.Members {
		owned[id] = 0
	}
	for _, name := range d.Names() {
		t := d.ByName[name]
		for i, a := range t.Assignments {
			status.Partitions++
			owned[a.Owner]++
			owned[a.Holder] += 0
			if reason := t.replicas[i].whyOffline(d, &a); reason != "" {
				status.Offline = append(status.Offline, Offline{Topic: name, Partition: int32(i), Holder: a.Holder, Reason: reason, TailMissing: c.tailMissing(live, &a)})
			} else if unsettled(&a) {
				status.Unsettled++
			}
		}
	}
	delete(owned, meta.NoNode)
	for _, id := range slices.Sorted(maps.Keys(owned)) {
		m, isLive := live[id]
		status.Brokers = append(status.Brokers, BrokerStatus{
			NodeID: id, KafkaAddr: m.KafkaAddr, AdminAddr: m.AdminAddr, Live: isLive, Draining: m.Draining, BufferDown: m.BufferDown, Partitions: owned[id],
		})
	}
	return status
}

func unsettled(a *meta.Partition) bool { return a.ServedEpoch < a.Epoch || a.Target != meta.NoNode }

func (r *replica) whyOffline(d *Directory, a *meta.Partition) string {
	_, live := d.Members[a.Owner]
	ours := a.Owner == r.c.opts.NodeID
	switch loss, damage, failure := r.loss.Load(), r.damage.Load(), r.steward.Err(); {
	case a.Stranded && ours && loss != nil:
		return (*loss).Error()
	case a.Stranded:
		return fmt.Sprintf("%v; broker %d says which, in its status and its log", errTailGone, a.Owner)
	case !live:
		return fmt.Sprintf("its owner, broker %d, is gone", a.Owner)
	case ours && failure != nil && a.Target == meta.NoNode:
		return failure.Error()
	case r.offline(a) && damage != nil:
		return fmt.Sprintf("%v; run %s", *damage, r.command("repair"))
	case r.offline(a):
		return "its log has failed"
	}
	return ""
}

// tailMissing leaves out a partition whose owner has just gone, if the buffer lets another take it over whole.
func (c *Controller) tailMissing(members map[int32]meta.Member, p *meta.Partition) bool {
	_, live := members[p.Owner]
	return p.Stranded || !live && c.opts.Buffer == nil && !p.Vouched
}

// AcceptLoss lets offline partitions go on with what the store, the buffer and their damaged logs have, and returns
// those that will. It takes one partition, or with -1 all of a topic, or with no topic all there are.
func (c *Controller) AcceptLoss(ctx context.Context, topic string, partition int32) (accepted []Offline, err error) {
	var touched []string
	err = c.change(func(s *meta.Snapshot) (change meta.Change, _ error) {
		accepted, touched = []Offline{}, nil
		if stored := s.Topics[topic]; topic != "" && (stored == nil || int(partition) >= len(stored.Partitions)) {
			return change, errcode.Newf(kerr.UnknownTopicOrPartition, "there is no such partition of topic %q", topic)
		}
		for _, name := range slices.Sorted(maps.Keys(s.Topics)) {
			edited := withPartitions(s.Topics[name], func(index int32, p *meta.Partition) {
				chosen := cmp.Or(topic, name) == name && (partition < 0 || partition == index)
				if chosen && c.tailMissing(s.Members, p) {
					accepted = append(accepted, Offline{Topic: name, Partition: index, Holder: p.Holder, Reason: c.whatIsLost(name, index, p), TailMissing: true})
					p.Epoch, p.Stranded, p.Vouched, p.VouchedOffset = p.Epoch+1, false, true, 0
				}
			})
			if edited != s.Topics[name] {
				change.Put, touched = append(change.Put, edited), append(touched, name)
			}
		}
		return change, ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	for _, lost := range accepted {
		c.opts.Logger.Warn("an operator has accepted the loss of a partition's tail", "topic", lost.Topic, "partition", lost.Partition, "cause", lost.Reason)
	}
	c.settle(touched...)
	return accepted, nil
}

func (c *Controller) whatIsLost(topic string, index int32, p *meta.Partition) string {
	d := c.Directory()
	if t := d.ByName[topic]; t.Partition(index) != nil {
		return t.replicas[index].whyOffline(d, p)
	}
	return errTailGone.Error()
}
