package shard

import (
	"context"
	"errors"
	"time"

	"github.com/penstock-io/penstock/archive/cold"
	"github.com/penstock-io/penstock/archive/layout"
	"github.com/penstock-io/penstock/wal"
)

// storeTimeout is within the 30 seconds that clients wait for an answer.
const storeTimeout = 20 * time.Second

// tiers is a partition's records at one moment: in the store up to localStart, and then in the local log.
type tiers struct {
	bounds     Bounds
	localStart int64
	reader     *cold.Reader
	files      []layout.File
	local      *wal.View
}

// FindTime returns the first record whose time is ms or later. It is for goroutines that are not shards.
func (p *Partition) FindTime(epoch int32, committedOnly bool, ms int64) (Position, error) {
	return p.search(epoch, committedOnly, func(ctx context.Context, t *tiers) (Position, bool, error) {
		if found, ok, err := t.reader.FindTime(ctx, t.files, t.bounds.Start, t.localStart, ms); err != nil {
			return Nowhere, false, errStore
		} else if ok {
			return found, true, nil
		}
		return t.local.FindTime(ms)
	})
}

// MaxTime returns the first record that has the greatest time. It is for goroutines that are not shards.
func (p *Partition) MaxTime(epoch int32, committedOnly bool) (Position, error) {
	return p.search(epoch, committedOnly, func(ctx context.Context, t *tiers) (Position, bool, error) {
		stored, isStored, err := t.reader.MaxTime(ctx, t.files, t.bounds.Start, t.localStart)
		if err != nil {
			return Nowhere, false, errStore
		}
		local, isLocal, err := t.local.MaxTime()
		if isStored && (!isLocal || stored.TimestampMs >= local.TimestampMs) {
			return stored, true, err
		}
		return local, isLocal, err
	})
}

// search runs find up to the high watermark. As in Kafka, a record that the consumer may not read yet is then not found.
func (p *Partition) search(epoch int32, committedOnly bool, find func(context.Context, *tiers) (Position, bool, error)) (Position, error) {
	var t tiers
	err := p.inspect(epoch, func() {
		bounds := p.bounds()
		t = tiers{bounds, p.log.LocalStart(), p.tier.Reader(), p.history.Files, p.log.View(bounds.HighWatermark)}
	})
	if err != nil {
		return Nowhere, err
	}
	defer t.local.Close()
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	found, ok, err := find(ctx, &t)
	if errors.Is(err, errStore) { // the reader reports the cause, and only once
		return Nowhere, err
	}
	if err != nil {
		p.owner.logger.Error("cannot search the log; penstock wal verify shows whether it is damaged", "partition", p.Name(), "cause", err)
		return Nowhere, errOffline
	}
	if !ok || found.Offset >= t.bounds.Limit(committedOnly) {
		return Nowhere, nil
	}
	return found, nil
}
