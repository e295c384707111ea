package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/archive"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/valkey"
)

const (
	// A broker that has a partition's log waits this long for the store, and after a failure not at all for a while.
	optionalClaimTimeout = 2 * time.Second
	storeDownPause       = 5 * time.Second
	// claimTimeout lets a broker whose way to the store has gone silent pass partitions on.
	claimTimeout = 10 * time.Second
)

// errTailGone means that no broker can know that it has all of a partition's acknowledged records.
var errTailGone = errors.New("not all of its records can be found")

// opening is one attempt to serve a partition. The order of its steps is what makes a takeover safe: earlier owners are
// fenced out of the manifest and then the stream, both are read only then, and the metadata confirms the epoch last, so
// a broker that was paused on the way never serves.
type opening struct {
	*replica
	a meta.Partition

	claim    archive.Claim
	claimErr error
	stream   *valkey.Stream // nil without a buffer
	tail     valkey.Tail
	remains  remains
}

func (r *replica) open(ctx context.Context, a meta.Partition) error {
	o := &opening{replica: r, a: a}
	err := o.run(ctx)
	if err == nil {
		r.forgetDamage()
		if r.servingEpoch = a.Epoch; a.Holder != r.c.opts.NodeID {
			r.movePause, r.moveAfter = 0, time.Time{}
		}
		return nil
	}
	if r.resign(); o.stream != nil {
		o.stream.Close()
	}
	if !errors.Is(err, errTailGone) {
		return err
	}
	r.loss.Store(&err)
	r.c.opts.Logger.Error("partition is offline", "partition", r.partition.Name(), "cause", err,
		"remedy", "bring its drive or files back and restart, or go on without those records: "+r.command("accept-loss"))
	if !r.loaded || r.damage.Load() != nil {
		r.partition.TakeOffline()
	}
	return r.edit(ctx, a.Epoch, func(_ *meta.Snapshot, p *meta.Partition) {
		// An operator who accepted the loss meanwhile has the last word.
		if p.Vouched == a.Vouched && p.VouchedOffset == a.VouchedOffset {
			p.Stranded, p.Vouched, p.Target = true, false, meta.NoNode
		}
	})
}

func (o *opening) run(ctx context.Context) error {
	noLog := o.loadOwn(ctx)
	if err := ctx.Err(); err != nil {
		return err
	}
	// A log that has been through a restart may be an old copy, which only the store or the buffer can show.
	if noLog != nil || !o.c.alone() || o.c.opts.Archiver.Durable && o.a.Epoch > 0 {
		if err := o.rebuild(ctx, noLog); err != nil {
			return err
		}
	}
	var err error
	o.spentEpoch = o.a.Epoch
	if o.tier, err = o.partition.Keep(o.c.opts.Archiver, o.a.Epoch); err != nil {
		return err
	}
	if o.stream != nil {
		if err := o.beginStream(ctx); err != nil {
			return err
		}
	}
	if settled := noLog == nil && o.c.alone() && !o.a.Vouched && o.a.ServedEpoch == o.a.Epoch; !settled {
		if err := o.confirm(ctx); err != nil {
			return err
		}
	}
	return o.partition.Serve(o.stream)
}

// loadOwn loads this broker's log if that is the partition's, or says why there is none.
func (o *opening) loadOwn(ctx context.Context) error {
	switch damage := o.damage.Load(); {
	case o.a.Holder == meta.NoNode:
		return errors.New("no broker has its log")
	case o.a.Holder != o.c.opts.NodeID:
		return fmt.Errorf("broker %d has its log", o.a.Holder)
	case o.loaded && damage != nil:
		return *damage
	case o.loaded && o.partition.Offline():
		return errors.New("its log has failed")
	case o.loaded:
		return nil
	}
	return o.load(ctx)
}

func (r *replica) load(ctx context.Context) error {
	drive, err := r.c.placement.holder(r.id)
	if err == nil {
		err = r.c.recoveries.Acquire(ctx, 1)
	}
	if err != nil {
		return err
	}
	defer r.c.recoveries.Release(1)
	state := partition.New()
	state.LimitProducers(r.c.opts.Limits.ProducersPerPartition)
	log, err := drive.OpenLog(r.id, state)
	if errors.Is(err, wal.ErrCorrupt) {
		r.damage.Store(&err)
	}
	if err != nil {
		return err
	}
	r.damage.Store(nil)
	r.partition.Load(shard.Storage{Log: log, State: state, Writer: drive.writers[r.partition.Owner().Index()]}, r)
	r.loaded = true
	return nil
}

func (o *opening) fence(ctx context.Context, storeOptional bool) (err error) {
	c := o.c
	switch {
	case neverServed(o.a):
		o.claim.Whole = true
	case !storeOptional:
		bounded, cancel := context.WithTimeout(ctx, claimTimeout)
		defer cancel()
		if o.claim, err = c.opts.Archiver.Claim(bounded, o.id, o.a.Epoch); err != nil {
			return err
		}
	case time.Now().UnixMilli() < c.storeDownUntil.Load():
		o.claimErr = errors.New("the store does not answer")
	default:
		brief, cancel := context.WithTimeout(ctx, optionalClaimTimeout)
		defer cancel()
		claim := c.opts.Archiver.Peek
		if c.Clustered() {
			claim = c.opts.Archiver.Claim
		}
		if o.claim, o.claimErr = claim(brief, o.id, o.a.Epoch); errors.Is(o.claimErr, archive.ErrFenced) {
			return o.claimErr
		} else if o.claimErr != nil && ctx.Err() == nil {
			c.storeDownUntil.Store(time.Now().Add(storeDownPause).UnixMilli())
		}
	}
	if c.opts.Buffer == nil {
		o.tail.Doubt = errors.New("there is no write buffer")
		return nil
	}
	if o.stream, o.tail, err = c.opts.Buffer.Fence(ctx, o.id, o.a.Epoch); err != nil {
		return err
	}
	// Such a stream may be whole and yet of another history, so only an operator's word makes use of it.
	if o.tail.WriterEpoch < o.a.ServedEpoch {
		doubt := cmp.Or(o.tail.Doubt, fmt.Errorf("the buffer's stream is of leader epoch %d, not %d", o.tail.WriterEpoch, o.a.ServedEpoch))
		if o.tail.Doubt = doubt; !o.lossAccepted() {
			o.tail = valkey.Tail{Doubt: doubt}
		}
	}
	return nil
}

// confirm makes this broker the holder, which lets the last one discard its log.
func (o *opening) confirm(ctx context.Context) error {
	if err := o.partition.Sync(ctx); err != nil {
		return err
	}
	err := o.edit(ctx, o.a.Epoch, func(_ *meta.Snapshot, p *meta.Partition) {
		p.Holder, p.ServedEpoch, p.Stranded, p.Vouched, p.VouchedOffset = p.Owner, p.Epoch, false, false, 0
	})
	if err == nil && o.a.Holder != o.c.opts.NodeID && !neverServed(o.a) {
		o.c.takeovers.Add(1)
	}
	return err
}
