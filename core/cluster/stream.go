package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/wal/valkey"
)

const (
	// replayPageBytes bounds how long one call holds the shard.
	replayPageBytes = 512 << 10
	// maxRefillBytes is the most that a new stream gets of one log. More goes to the next tier instead.
	maxRefillBytes = 16 << 20
)

var errEnough = errors.New("scan ended early")

// outdated says why this broker's log cannot be the one that last served, as happens when a disk is put back from a
// copy. Two logs that have one offset from the same epoch are equal up to there.
func (o *opening) outdated(ctx context.Context) (reason, err error) {
	log, err := o.partition.Extent()
	if err != nil {
		return nil, err
	}
	if reach := max(o.claim.EndOffset, o.tail.FirstOffset); log.EndOffset < reach {
		return fmt.Errorf("its log ends at offset %d, though it had reached %d", log.EndOffset, reach), nil
	}
	if reason, err := o.replacedInStore(); reason != nil || err != nil {
		return reason, err
	}
	shared := min(log.EndOffset, o.tail.EndOffset) - 1
	if shared < o.tail.FirstOffset {
		return nil, nil
	}
	ours, err := o.partition.EpochAt(shared)
	if err != nil || ours < 0 {
		return nil, err
	}
	theirs := ours
	err = o.stream.Scan(ctx, shared, func(b batch.Batch, _ int64) error {
		theirs = b.LeaderEpoch()
		return errEnough
	})
	switch {
	case errors.Is(err, valkey.ErrGone):
		o.tail = valkey.Tail{Doubt: err}
	case !errors.Is(err, errEnough):
		return nil, err
	case theirs > ours:
		return replaced(shared, ours, theirs), nil
	case theirs < ours:
		o.tail = valkey.Tail{Doubt: errors.New("the buffer's stream is of an older history")}
	}
	return nil, nil
}

// replacedInStore compares the log with the store's last record, which may be all that shows a later history.
func (o *opening) replacedInStore() (reason, err error) {
	if len(o.claim.State) == 0 {
		return nil, nil
	}
	stored, last := partition.New(), o.claim.EndOffset-1
	if err := stored.Restore(o.claim.State); err != nil {
		return nil, err
	}
	ours, err := o.partition.EpochAt(last)
	if theirs := stored.EpochAt(last); err == nil && ours >= 0 && theirs > ours {
		return replaced(last, ours, theirs), nil
	}
	return nil, err
}

func replaced(offset int64, ours, theirs int32) error {
	return fmt.Errorf("its log has offset %d from leader epoch %d, which epoch %d has replaced", offset, ours, theirs)
}

// replay appends to the log what the stream has beyond it.
func (o *opening) replay(ctx context.Context) error {
	log, err := o.partition.Extent()
	if err != nil || log.EndOffset < o.tail.FirstOffset || log.EndOffset >= o.tail.EndOffset {
		return err
	}
	if err := o.c.recoveries.Acquire(ctx, 1); err != nil {
		return err
	}
	defer o.c.recoveries.Release(1)
	p := pager{partition: o.partition, next: log.EndOffset}
	err = o.stream.Scan(ctx, p.next, func(b batch.Batch, ingestedMs int64) error {
		if b.BaseOffset() != p.next {
			return fmt.Errorf("%w: it has a batch at offset %d, where the log goes on at %d", valkey.ErrGone, b.BaseOffset(), p.next)
		}
		return p.add(b, ingestedMs)
	})
	if failure := p.flush(); failure != nil {
		return failure
	}
	return err
}

// beginStream returns once the stream has confirmed the whole log, or all that the next tier lacks of it.
func (o *opening) beginStream(ctx context.Context) error {
	log, err := o.partition.Extent()
	if err != nil {
		return err
	}
	from := o.tail.EndOffset
	keep := o.tail.Doubt == nil && from >= log.LocalStart && from <= log.EndOffset
	if !keep {
		if from, err = o.refillOffset(ctx, log.LocalStart, log.SettledOffset); err != nil {
			return err
		}
	}
	return o.stream.Begin(ctx, keep, from, log.EndOffset, func(add func(batch.Batch, int64) error) error {
		return o.partition.ScanLocal(from, add)
	})
}

// refillOffset returns where a new stream starts: where the next tier ends, after moving there what would be too much
// for the buffer, or may have been deleted or compacted while there was none.
func (o *opening) refillOffset(ctx context.Context, localStart, settledOffset int64) (int64, error) {
	from := settledOffset
	if o.c.opts.Archiver.Durable {
		from = o.claim.EndOffset
	}
	bytes, err := o.partition.BytesFrom(from)
	if err != nil {
		return 0, err
	}
	if from < max(localStart, settledOffset) || bytes > maxRefillBytes {
		return o.tier.Secure(ctx)
	}
	return from, nil
}
