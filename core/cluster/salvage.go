package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/shard"
	"github.com/penstock-io/penstock/wal"
)

// salvageSyncBytes bounds what a salvage leaves unsynced, which would hold up the shard's producers.
const salvageSyncBytes = 32 << 20

// pager gathers the batches that go to a partition's log in one call.
type pager struct {
	partition *shard.Partition
	page      []byte
	pageMs    int64
	next      int64 // the offset behind the page
}

func (p *pager) add(b batch.Batch, ingestedMs int64) error {
	if len(p.page) >= replayPageBytes || len(p.page) > 0 && ingestedMs/1000 != p.pageMs/1000 {
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.page, p.pageMs, p.next = append(p.page, b...), ingestedMs, b.NextOffset()
	return nil
}

func (p *pager) flush() error {
	defer func() { p.page = p.page[:0] }()
	return p.partition.Replay(p.page, p.pageMs)
}

// salvager copies intact batches to a rebuilt log. Batches without records stand for the others, so that no offset
// is used again.
type salvager struct {
	pager
	limitOffset   int64
	epoch         int32 // of the last batch
	unsyncedBytes int
	reader        batch.Reader
}

// salvage brings the log up to limitOffset with what the remains have.
func (o *opening) salvage(ctx context.Context, limitOffset int64) error {
	log, err := o.partition.Extent()
	if err != nil || log.EndOffset >= limitOffset {
		return err
	}
	s := &salvager{pager: pager{partition: o.partition, next: log.EndOffset}, limitOffset: limitOffset}
	if s.epoch, err = o.partition.EpochAt(log.EndOffset); err != nil {
		return err
	}
	// What was intact a moment ago may not be now, and the stream may have broken off.
	mayLose := func(lost wal.Offsets) error {
		if lost = (wal.Offsets{Start: max(lost.Start, s.next), End: min(lost.End, limitOffset)}); lost.Empty() || o.lossAccepted() {
			return nil
		}
		return fmt.Errorf("%w: offsets %v would be lost", errTailGone, lost)
	}
	reached := s.next
	if source := o.remains.log; source != nil {
		if err := mayLose(wal.Offsets{End: source.LocalStart()}); err != nil {
			return err
		}
		reached, err = source.Walk(s.next, wal.Visitor{
			Batch:   func(b wal.Located) error { return s.copy(ctx, b) },
			Finding: func(f wal.Finding) error { return mayLose(f.Lost) },
		})
		if errors.Is(err, errEnough) {
			reached = limitOffset
		} else if err != nil {
			return err
		}
	}
	// This walk decides, not the survey: new damage behind the durable offset looks like a torn write, and ends it quietly.
	if err := mayLose(wal.Offsets{Start: reached, End: limitOffset}); err != nil {
		return err
	}
	if err := s.skipTo(limitOffset, time.Now().UnixMilli()); err != nil {
		return err
	}
	return s.flush()
}

func (s *salvager) copy(ctx context.Context, found wal.Located) error {
	if found.BaseOffset() >= s.limitOffset {
		return errEnough
	} else if found.NextOffset() <= s.next {
		return ctx.Err()
	}
	b, err := s.reader.Clip(found.Batch, s.next, s.limitOffset)
	if err != nil {
		return fmt.Errorf("%s, byte %d: %w", found.File, found.Position, err)
	}
	if err := cmp.Or(ctx.Err(), s.skipTo(b.BaseOffset(), found.IngestedMs)); err != nil {
		return err
	}
	if err := s.add(b, found.IngestedMs); err != nil {
		return err
	}
	if s.epoch, s.unsyncedBytes = b.LeaderEpoch(), s.unsyncedBytes+len(b); s.unsyncedBytes < salvageSyncBytes {
		return nil
	}
	s.unsyncedBytes = 0
	return s.partition.Sync(ctx)
}

func (s *salvager) skipTo(offset, ingestedMs int64) error {
	for s.next < offset {
		gap := batch.Gap(s.next, offset)
		gap.SetLeaderEpoch(s.epoch)
		if err := s.add(gap, ingestedMs); err != nil {
			return err
		}
	}
	return nil
}
