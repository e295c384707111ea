package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal"
)

// repairsAtOnce leaves the disks some time for the partitions that serve.
const repairsAtOnce = 4

// Outcome is how a repair left a partition.
type Outcome string

// The outcomes of a repair.
const (
	Intact       Outcome = "intact" // and so left alone
	Rebuilt      Outcome = "rebuilt"
	StillOffline Outcome = "offline"
)

// Repaired is a partition that Repair has looked at.
type Repaired struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Outcome   Outcome `json:"outcome"`
	// Reason says what was wrong, or still is.
	Reason string `json:"reason,omitempty"`
}

// Repair checks the logs of partitions that this broker owns, and rebuilds those that are damaged or offline if that
// loses nothing. It selects as AcceptLoss does, and takes as long as reading the logs.
func (c *Controller) Repair(ctx context.Context, topic string, partition int32) ([]Repaired, error) {
	replicas, err := c.owned(topic, partition)
	if err != nil {
		return nil, err
	}
	outcomes := make([]Repaired, len(replicas))
	var group errgroup.Group
	group.SetLimit(repairsAtOnce)
	for i, r := range replicas {
		group.Go(func() (err error) {
			outcomes[i], err = r.repair(ctx)
			return err
		})
	}
	return outcomes, group.Wait()
}

func (c *Controller) owned(topic string, partition int32) (replicas []*replica, err error) {
	d := c.Directory()
	if t := d.ByName[topic]; topic != "" && (t == nil || int(partition) >= len(t.replicas)) {
		return nil, errcode.Newf(kerr.UnknownTopicOrPartition, "there is no such partition of topic %q", topic)
	}
	for _, name := range d.Names() {
		for i, a := range d.ByName[name].Assignments {
			switch {
			case cmp.Or(topic, name) != name || partition >= 0 && int(partition) != i:
			case a.Owner == c.opts.NodeID:
				replicas = append(replicas, d.ByName[name].replicas[i])
			case partition >= 0:
				return nil, errcode.Newf(kerr.NotLeaderForPartition, "broker %d owns that partition; penstock cluster status has its admin address", a.Owner)
			}
		}
	}
	return replicas, nil
}

func (r *replica) repair(ctx context.Context) (Repaired, error) {
	a := r.assigned()
	result := Repaired{Topic: r.topic, Partition: r.id.Partition, Outcome: Intact, Reason: r.whyOffline(r.c.Directory(), &a)}
	if result.Reason == "" {
		drive, err := r.c.placement.holder(r.id)
		if err == nil {
			err = drive.CheckLog(ctx, r.id)
		}
		if err == nil {
			return result, nil
		} else if !errors.Is(err, wal.ErrCorrupt) {
			return result, fmt.Errorf("check %s: %w", r.partition.Name(), err)
		}
		r.damage.Store(&err)
	}
	if damage := r.damage.Load(); damage != nil {
		result.Reason = (*damage).Error()
	}
	r.c.opts.Logger.Warn("an operator has asked for a partition's repair", "partition", r.partition.Name(), "cause", result.Reason)
	r.repairing.Store(true)
	if err := r.edit(ctx, r.assigned().Epoch, func(_ *meta.Snapshot, p *meta.Partition) { p.Epoch, p.Stranded = p.Epoch+1, false }); err != nil {
		return result, fmt.Errorf("%s: %w", r.partition.Name(), err)
	}
	failure := r.steward.Now(ctx)
	a, result.Outcome = r.assigned(), Rebuilt
	if failure != nil {
		result.Outcome, result.Reason = StillOffline, failure.Error()
	} else if reason := r.whyOffline(r.c.Directory(), &a); reason != "" {
		result.Outcome, result.Reason = StillOffline, reason
	}
	return result, ctx.Err()
}

// command spells out a command of penstock cluster for the partition.
func (r *replica) command(name string) string {
	return fmt.Sprintf("penstock cluster %s %s %d", name, r.topic, r.id.Partition)
}

// noteDamage runs on the shard when the log has failed. Only where another broker can take over does more happen unasked.
func (r *replica) noteDamage(cause error) {
	if r.damage.Store(&cause); !r.c.Replicated() {
		r.c.opts.Logger.Error("a partition stays offline until it is repaired", "partition", r.partition.Name(), "remedy", r.command("repair"))
	}
}

func (r *replica) forgetDamage() {
	r.damage.Store(nil)
	r.repairing.Store(false)
	r.salvaging = false
}

// setAside makes the files of the partition's logs outlive them. Those on a drive that has failed stay as they are.
func (r *replica) setAside(tag int32) error {
	for _, d := range r.c.placement.working(r.id) {
		if err := d.SetAside(r.id, r.partition.Reach(), tag); err != nil {
			return err
		}
	}
	return nil
}
