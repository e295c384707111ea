package cold

import (
	"context"
	"fmt"
	"sort"
	"sync"

	"github.com/penstock-io/penstock/core/batch"
)

// scanDepth is how many blocks a scan holds: the one that it visits, and those that it downloads meanwhile.
const scanDepth = 4

// Scan visits batches that cover the offsets [from, to), until visit returns an error. None reaches outside that range,
// and the last ends at to, an empty one if need be. A batch is valid only during the call. For Parquet, a batch's
// greatest time stands in for its ingestion time.
func (o *Object) Scan(ctx context.Context, from, to int64, visit func(b batch.Batch, ingestedMs int64) error) error {
	if from < o.file.BaseOffset || to > o.file.EndOffset {
		return fmt.Errorf("offsets %d to %d are not all in %q, which has %d to %d", from, to, o.file.Key, o.file.BaseOffset, o.file.EndOffset)
	}
	var (
		reader     batch.Reader
		ingestedMs int64
	)
	err := o.eachBlock(ctx, from, to, func(s *span) error {
		for whole := range s.overlapping(from, to) {
			next, err := reader.Clip(whole, from, to)
			if err != nil {
				return o.damaged(err)
			}
			from, ingestedMs = next.NextOffset(), o.ingestionTime(next, ingestedMs)
			if err := visit(next, ingestedMs); err != nil {
				return err
			}
		}
		return nil
	})
	for err == nil && from < to {
		gap := batch.Gap(from, to)
		from, err = gap.NextOffset(), visit(gap, o.ingestionTime(gap, ingestedMs))
	}
	return err
}

// ingestionTime returns b's, given that of the batch before it.
func (o *Object) ingestionTime(b batch.Batch, previousMs int64) int64 {
	if len(o.marks) == 0 {
		return max(previousMs, b.MaxTimestamp())
	}
	after := sort.Search(len(o.marks), func(i int) bool { return o.marks[i].Offset > b.BaseOffset() })
	return o.marks[max(after-1, 0)].IngestedMs
}

// eachBlock visits the blocks that cover [from, to). A block is valid only during the call.
func (o *Object) eachBlock(ctx context.Context, from, to int64, visit func(*span) error) error {
	if from >= to {
		return nil
	}
	var slots [scanDepth]struct {
		downloading sync.WaitGroup
		stored      []byte
		err         error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for i := range slots {
			slots[i].downloading.Wait()
		}
	}()
	first, end := o.blockFor(from), min(o.blockFor(to-1)+1, len(o.blocks))
	for number, started := first, first; number < end; number++ {
		for ; started < min(number+scanDepth, end); started++ {
			slot, ahead := &slots[started%scanDepth], started
			slot.downloading.Go(func() { slot.stored, slot.err = o.downloadBlock(ctx, ahead, slot.stored) })
		}
		slot := &slots[number%scanDepth]
		if slot.downloading.Wait(); slot.err != nil {
			return slot.err
		}
		s, err := o.decodeBlock(number, slot.stored)
		if err != nil {
			return err
		}
		if err := visit(s); err != nil {
			return err
		}
	}
	return nil
}
