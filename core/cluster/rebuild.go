package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/wal/valkey"
)

// rebuild leaves a loaded log that has all that the store, the buffer and the remains of this broker's own log have.
func (o *opening) rebuild(ctx context.Context, noLog error) error {
	// Without a buffer such a partition is offline unless the store shows otherwise, so it does not wait for the store.
	unaided := noLog != nil && o.c.opts.Buffer == nil && !o.a.Vouched && !neverServed(o.a)
	if err := o.fence(ctx, noLog == nil || unaided); err != nil {
		return err
	}
	if unaided && o.claimErr != nil {
		return fmt.Errorf("%w: %w, and the store cannot say what it has: %w", errTailGone, noLog, o.claimErr)
	}
	var err error
	if noLog == nil {
		noLog, err = o.outdated(ctx)
	} else if err = o.examine(ctx, noLog); err != nil && ctx.Err() == nil && !o.a.Vouched {
		err = fmt.Errorf("%w: %w, and what is left of it cannot be read: %w", errTailGone, noLog, err)
	}
	if err != nil {
		return err
	}
	if noLog != nil {
		return o.replace(ctx, noLog)
	}
	// A gap in the stream costs nothing where there is a log that had everything.
	if err = o.replay(ctx); !errors.Is(err, valkey.ErrGone) {
		return err
	}
	o.tail.Doubt = err
	return nil
}

// replace makes a new log from the store's end on: of the stream where that has the records, and else of the remains.
func (o *opening) replace(ctx context.Context, noLog error) error {
	if o.remains.log != nil && o.tail.WriterEpoch < o.a.ServedEpoch { // unlike the remains, it may be of another history
		o.tail = valkey.Tail{Doubt: o.tail.Doubt}
	}
	if err := o.adopt(ctx, noLog); err != nil {
		return err
	}
	lost, endOffset := o.lost()
	if err := o.salvage(ctx, o.tail.FirstOffset); err != nil {
		return err
	}
	if err := o.replay(ctx); errors.Is(err, valkey.ErrGone) {
		if o.tail.Doubt = err; !o.lossAccepted() && !o.remains.sure {
			return fmt.Errorf("%w: %w, and %w", errTailGone, noLog, err)
		}
	} else if err != nil {
		return err
	}
	if len(lost) > 0 {
		o.c.opts.Logger.Warn("a partition goes on without some of its records", "partition", o.partition.Name(), "offsets", nameRanges(lost))
	}
	return o.salvage(ctx, endOffset)
}

func (o *opening) lossAccepted() bool { return o.a.Vouched && o.a.VouchedOffset == 0 }

// adopt replaces whatever log this broker has by one that starts where the store ends, if that can be completed.
func (o *opening) adopt(ctx context.Context, noLog error) error {
	err := o.claimErr
	if hole := o.tail.FirstOffset > o.claim.EndOffset; err == nil && hole && o.lossAccepted() && o.remains.log == nil {
		o.claim, err = o.c.opts.Archiver.Forgo(ctx, o.id, o.a.Epoch, o.tail.FirstOffset)
	}
	if err != nil {
		return err
	}
	if lack := o.lack(); lack != nil {
		return fmt.Errorf("%w: %w (%w)", errTailGone, lack, noLog)
	}
	if !o.c.placement.works() { // the old log may work again after a restart, so it is not given up for nothing
		return errNoDrive
	}
	if o.holds() {
		o.c.opts.Logger.Warn("rebuilding a partition", "partition", o.partition.Name(), "cause", noLog)
		if err := o.disown(ctx); err != nil {
			return err
		}
	} else if o.a.Holder != meta.NoNode && o.damage.Load() != nil { // the partition is back before its old log was discarded
		if err := o.setAside(unwanted); err != nil {
			return err
		}
	}
	o.unload()
	if err := o.c.placement.adopt(ctx, o.id, o.origin()); err != nil {
		return err
	}
	if o.salvaging = o.remains.log != nil; o.salvaging {
		if o.remains.log, err = o.remains.log.Moved(); err != nil {
			return err
		}
	}
	return o.load(ctx)
}

// disown keeps the old log's files, and sees to it that the new one cannot pass for it until it is complete.
func (o *opening) disown(ctx context.Context) error {
	tag := int32(unwanted)
	if o.remains.log != nil {
		tag = o.servedEpoch()
	}
	if err := o.setAside(tag); err != nil {
		return err
	}
	return o.edit(ctx, o.a.Epoch, func(_ *meta.Snapshot, p *meta.Partition) { p.Holder, p.ServedEpoch = meta.NoNode, o.servedEpoch() })
}
