package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/chore"
	"github.com/penstock-io/penstock/core/cluster/plan"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/valkey"
)

const (
	noEpoch = -1
	// patience is how long a broker that has no log of a partition tries to open it, before it lets another try.
	patience = 5 * time.Second
)

// replica is this broker's side of one partition. Its steward makes that match the assignment, one step at a time.
type replica struct {
	c         *Controller
	id        wal.ID
	topic     string
	partition *shard.Partition
	steward   *chore.Chore
	retire    context.CancelFunc // ends the steward for good

	mu         sync.Mutex
	assignment meta.Partition
	abandon    context.CancelFunc // ends the step in progress, which a new epoch makes pointless

	interruption atomic.Pointer[error] // why the tenure has ended by itself
	loss         atomic.Pointer[error] // why the partition was last found stranded
	damage       atomic.Pointer[error] // why its log cannot serve
	repairing    atomic.Bool           // an operator wants a failed log rebuilt here

	// The steward owns the rest.
	loaded       bool
	salvaging    bool               // its log is set aside, and has records that no other broker could find
	tier         *archive.Partition // nil outside a tenure
	servingEpoch int32
	spentEpoch   int32 // the last under which it may have written, and must not again
	failingSince time.Time
	movePause    time.Duration // follows the last hand-over, in case the partition comes back unserved
	moveAfter    time.Time
}

func (c *Controller) newReplica(id wal.ID, t *Topic, ours bool) *replica {
	r := &replica{
		c: c, id: id, topic: t.Name, partition: shard.NewPartition(c.placement.shardFor(ours), id, t.Name, t.Settings),
		assignment: meta.NewPartition(meta.NoNode), abandon: func() {}, servingEpoch: noEpoch, spentEpoch: noEpoch,
	}
	var ctx context.Context
	ctx, r.retire = context.WithCancel(c.ctx)
	r.steward = chore.New(ctx, r.step, c.stewardFailed(r))
	return r
}

func (r *replica) assign(a meta.Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before, self := r.assignment, r.c.opts.NodeID
	if r.assignment = a; a.Epoch != before.Epoch {
		r.abandon()
	}
	if a != before && (a.Owner == self || before.Owner == self || r.c.placement.has(r.id)) {
		r.steward.Hurry()
	}
}

func (r *replica) assigned() meta.Partition {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.assignment
}

// offline reports whether the partition is this broker's, and its storage has failed.
func (r *replica) offline(a *meta.Partition) bool {
	return a.Owner == r.c.opts.NodeID && r.partition.Offline()
}

// Interrupted is shard.Keeper's.
func (r *replica) Interrupted(cause error) {
	if errors.Is(cause, valkey.ErrFenced) {
		r.c.fenced.Store(true)
	}
	if r.partition.Offline() {
		r.noteDamage(cause)
	}
	r.interruption.Store(&cause)
	r.steward.Hurry()
}

// ConfirmOwner is shard.Keeper's.
func (r *replica) ConfirmOwner(ctx context.Context, epoch int32) error {
	err := r.edit(ctx, epoch, func(*meta.Snapshot, *meta.Partition) {})
	if errors.Is(err, errNotOwner) {
		return fmt.Errorf("%w: %w", valkey.ErrFenced, err)
	}
	return err
}

// edit changes the partition's metadata if this broker still owns it in epoch.
func (r *replica) edit(ctx context.Context, epoch int32, change func(*meta.Snapshot, *meta.Partition)) error {
	e := &edit{topic: r.topic, id: r.id, epoch: epoch, change: change}
	if err := r.c.edits.do(ctx, e); err != nil || e.made {
		return err
	}
	return errNotOwner
}

func (r *replica) step(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.mu.Lock()
	a := r.assignment
	r.abandon = cancel
	r.mu.Unlock()

	err := r.pursue(ctx, a)
	if err == nil || ctx.Err() != nil || errors.Is(err, errNotOwner) { // a newer assignment is on its way
		r.failingSince = time.Time{}
		return nil
	}
	if r.failingSince.IsZero() {
		r.failingSince = time.Now()
	}
	hasLog := a.Holder == r.c.opts.NodeID && !r.partition.Offline() || r.salvaging
	if !hasLog && r.servingEpoch == noEpoch && time.Since(r.failingSince) > patience {
		return errors.Join(err, r.passOn(ctx, a))
	}
	return err
}

func (r *replica) pursue(ctx context.Context, a meta.Partition) error {
	self := r.c.opts.NodeID
	if cause := r.interruption.Swap(nil); cause != nil {
		r.c.opts.Logger.Debug("a tenure has ended", "partition", r.partition.Name(), "cause", *cause)
		r.resign()
	}
	if r.tier != nil && (a.Owner != self || a.Epoch != r.servingEpoch) {
		r.resign()
	}
	failed := r.loaded && r.partition.Offline() && a.Holder == self && !a.Vouched && !r.repairing.Load()
	switch {
	case a.Owner != self && a.Holder != self: // a later epoch has served
		return r.discard(ctx)
	case a.Owner != self || a.Stranded || failed && !r.c.Replicated():
		return nil
	case failed && a.Epoch == r.spentEpoch && r.c.hasSuccessor():
		// Only once: a broker that finds it stranded sends it back, and then it must be rebuilt or stranded here.
		return r.passOn(ctx, a)
	case r.tier == nil && a.Epoch <= r.spentEpoch:
		return r.edit(ctx, a.Epoch, func(_ *meta.Snapshot, p *meta.Partition) { p.Epoch++ })
	case r.tier == nil:
		if err := r.open(ctx, a); err != nil || r.tier == nil {
			return err
		}
	}
	if a.Target != meta.NoNode {
		return r.handOver(ctx, a)
	}
	return nil
}

func (r *replica) resign() {
	r.partition.Resign()
	if r.tier != nil {
		r.tier.Detach()
	}
	r.tier, r.servingEpoch = nil, noEpoch
}

func (r *replica) unload() {
	r.resign()
	r.partition.Release()
	r.loaded = false
}

func (r *replica) discard(ctx context.Context) error {
	if r.damage.Load() != nil {
		if err := r.setAside(unwanted); err != nil {
			return err
		}
	}
	r.forgetDamage()
	if r.unload(); !r.c.placement.has(r.id) {
		return nil
	}
	return r.c.placement.discard(ctx, r.id)
}

// passOn lets another broker try, if there is one: that which handed the partition over, or else the next.
func (r *replica) passOn(ctx context.Context, a meta.Partition) error {
	if !r.c.hasSuccessor() {
		return nil
	}
	return r.edit(ctx, a.Epoch, func(s *meta.Snapshot, p *meta.Partition) {
		next, ok := plan.Successor(s, p.Owner)
		if holder, live := s.Members[p.Holder]; p.Vouched && live && !holder.Draining && p.Holder != p.Owner {
			next = p.Holder
		}
		if ok {
			p.Owner, p.Epoch, p.Target, p.Pinned = next, p.Epoch+1, meta.NoNode, false
		}
	})
}

func (c *Controller) hasSuccessor() bool {
	_, ok := plan.Successor(c.opts.Store.Snapshot(), c.opts.NodeID)
	return ok
}
