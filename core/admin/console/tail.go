package console

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/partition"
	"github.com/penstock-io/penstock/core/shard"
)

const (
	recordsShown = 25

	// One broker reads for tailTimeout, which leaves time to answer with what it has. In each partition it reads
	// peekBytes at a time, until it has read tailBytes.
	tailTimeout = answerTimeout - time.Second
	peekBytes   = 256 << 10
	tailBytes   = 4 << 20
)

var errReadEnough = errors.New("the limit on bytes is reached")

// tail is the last records of a partition below some offset.
type tail struct {
	Records []record // newest first
	Older   int64    // the offset below which nothing is shown, or 0 if there is nothing below it
	Problem string
}

// peeker is shard.Partition.Peek.
type peeker func(ctx context.Context, offset int64, maxBytes int) (shard.Peeked, error)

// tailReader reads one partition backwards.
type tailReader struct {
	peek      peeker
	index     int32
	start     int64 // of the partition
	readBytes int
	decoder   *batch.Reader
}

func (c *Console) ownTails(ctx context.Context, refs []partitionRef, before int64) []tail {
	ctx, cancel := context.WithTimeout(ctx, tailTimeout)
	defer cancel()
	d, tails, decoder := c.controller.Directory(), make([]tail, len(refs)), new(batch.Reader)
	for i, f := range c.ownFigures(refs) {
		p := d.ByID[refs[i].Topic].Partition(refs[i].Index)
		if p == nil || !f.Known {
			tails[i].Problem = c.unserved()
			continue
		}
		reader := tailReader{peek: p.Peek, index: refs[i].Index, start: f.Start, decoder: decoder}
		tails[i] = reader.below(ctx, min(before, f.Stable))
	}
	return tails
}

// below steps back from end in windows that double, since a log can only be read forwards, and its offsets may hold
// large records or none.
func (t *tailReader) below(ctx context.Context, end int64) (found tail) {
	for width := int64(1); end > t.start && len(found.Records) < recordsShown; width *= 2 {
		records, first, err := t.window(ctx, max(end-width, t.start), end, recordsShown-len(found.Records))
		if errors.Is(err, errReadEnough) {
			break
		}
		if err != nil {
			found.Problem = err.Error()
			break
		}
		slices.Reverse(records)
		found.Records, end = append(found.Records, records...), first
	}
	if len(found.Records) == recordsShown {
		end = found.Records[recordsShown-1].Offset
	}
	if end > t.start {
		found.Older = end
	}
	return found
}

// window returns the last wanted records below end, in order. It takes the whole batch that holds from, so that none is
// decoded twice, and returns where that starts.
func (t *tailReader) window(ctx context.Context, from, end int64, wanted int) (records []record, first int64, err error) {
	for first = from; from < end; {
		if t.readBytes >= tailBytes {
			return nil, 0, errReadEnough
		}
		if err := ctx.Err(); err != nil {
			return nil, 0, fmt.Errorf("ran out of time: %w", err)
		}
		peeked, err := t.peek(ctx, from, peekBytes)
		if err != nil {
			return nil, 0, err
		}
		if len(peeked.Batches) == 0 {
			return nil, 0, fmt.Errorf("offset %d can no longer be read", from)
		}
		for _, b := range peeked.Batches {
			if from = b.NextOffset(); b.BaseOffset() >= end {
				break
			}
			first, t.readBytes = min(first, b.BaseOffset()), t.readBytes+len(b)
			if records, err = t.keepLast(records, wanted, b, end, peeked); err != nil {
				return nil, 0, err
			}
		}
	}
	return records, first, nil
}

// keepLast adds b's committed records below end to kept, and drops all but the last wanted.
func (t *tailReader) keepLast(kept []record, wanted int, b batch.Batch, end int64, source shard.Peeked) ([]record, error) {
	if !b.ChecksumOK() {
		return nil, fmt.Errorf("the batch at offset %d fails its checksum", b.BaseOffset())
	}
	aborted := b.IsTransactional() && slices.ContainsFunc(source.Aborted, func(a partition.Aborted) bool {
		return a.ProducerID == b.ProducerID() && a.FirstOffset <= b.LastOffset() && b.BaseOffset() <= a.LastOffset
	})
	if aborted || b.IsControl() {
		return kept, nil
	}
	// Each offset that is missing from the batch may bring one more of its records among the last.
	missing := int64(b.LastOffsetDelta()) + 1 - int64(b.Count())
	earliest := max(t.start, min(end, b.NextOffset())-int64(wanted)-missing)
	err := t.decoder.Each(b, func(r *batch.Record) bool {
		if r.Offset >= earliest && r.Offset < end {
			kept = append(kept[max(len(kept)+1-wanted, 0):], recordOf(t.index, r, source.Local))
		}
		return r.Offset < end
	})
	return kept, err
}
