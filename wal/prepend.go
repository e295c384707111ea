package wal

import (
	"fmt"
	"math"
	"sync/atomic"

	"github.com/penstock-io/penstock/core/batch"
)

// prepend writes a segment in front of a log's first. Its files lie below the start
// that the manifest has, and so count as leftovers, until one save lowers that.
type prepend struct {
	segmentBuilder
	endOffset int64
	stopped   atomic.Bool
	err       error // the first that add returned
}

// Prepend brings pruned history back, as one sealed segment from baseOffset to the
// first local one, and cancels earlier calls of Prune. fill runs in the background, and
// adds the batches in order. They have no gaps if generation is 0; otherwise they may,
// as in a compacted segment. No segment is dropped meanwhile.
//
// done always runs, on the owner's thread, after Prepend has returned. Without an error
// the segment is durable and part of the log. An error from fill, batches that do not
// fit, ErrNoSpace and ErrBusy leave the log as it was. Detach and Writer.Close make add
// fail, and wait for fill to return.
func (l *Log) Prepend(baseOffset, generation int64, fill func(add func(b batch.Batch, ingestedMs int64) error) error, done func(error)) {
	endOffset := l.segments[0].base
	if err := l.mayPrepend(baseOffset, endOffset, generation); err != nil {
		l.background(func() {}, func() { done(err) })
		return
	}
	p := &prepend{endOffset: endOffset}
	p.out = emptyImage(l.drive.segments.files(l.id, l.serial, newSegmentKey(baseOffset, endOffset, generation)))
	l.prepending, l.pruned = p, 0
	var err error
	l.background(func() {
		if err = p.finish(p.write(fill)); err == nil {
			err = l.saveFirstSegment(baseOffset)
		}
	}, func() {
		if l.prepending = nil; err == nil {
			l.splice(0, 0, p.out)
		}
		l.dropIfUsable()
		done(err)
	})
}

func (l *Log) mayPrepend(baseOffset, endOffset, generation int64) error {
	switch err := l.usable(); {
	case err != nil:
		return err
	case !l.isPruned():
		return fmt.Errorf("log %v has all its records, from offset %d on", l.id, l.floor)
	case baseOffset < 0 || baseOffset >= endOffset || endOffset-baseOffset > math.MaxUint32 || generation < 0:
		return fmt.Errorf("log %v cannot have a segment of generation %d from offset %d to %d", l.id, generation, baseOffset, endOffset)
	case l.prepending != nil:
		return fmt.Errorf("%w: log %v is taking back another segment", ErrBusy, l.id)
	case l.lingering.Load() > 0:
		// Their files could have the new segment's names, or pass for its neighbours.
		return fmt.Errorf("%w: old segments of log %v are still in use", ErrBusy, l.id)
	}
	return nil
}

func (p *prepend) write(fill func(add func(batch.Batch, int64) error) error) error {
	if err := p.create(); err != nil {
		return err
	}
	err := fill(func(b batch.Batch, ingestedMs int64) error {
		if p.err == nil {
			p.err = p.checkAndAdd(b, ingestedMs)
		}
		return p.err
	})
	switch {
	case err != nil:
		return err
	case p.err != nil:
		return p.err
	case p.out.EndOffset != p.endOffset:
		return fmt.Errorf("the batches for %s end at offset %d, not %d", p.out.files.stem, p.out.EndOffset, p.endOffset)
	}
	return p.complete(nil)
}

func (p *prepend) checkAndAdd(b batch.Batch, ingestedMs int64) error {
	switch {
	case p.stopped.Load():
		return errClosed
	case len(b) < batch.HeaderSize || b.Size() != len(b) || b.Magic() != batchMagic || !b.ChecksumOK():
		return fmt.Errorf("the batch for offset %d of %s is damaged", p.out.EndOffset, p.out.files.stem)
	case !p.out.files.follows(b, p.out.EndOffset) || b.NextOffset() > p.endOffset:
		return fmt.Errorf("%s is at offset %d and ends at %d, so a batch from %d to %d does not fit",
			p.out.files.stem, p.out.EndOffset, p.endOffset, b.BaseOffset(), b.NextOffset())
	}
	return p.add(b, ingestedMs)
}

// saveFirstSegment lowers the log's start in the manifest. It blocks. After an error
// nobody knows which start a restart would find, so the drive must not go on.
func (l *Log) saveFirstSegment(baseOffset int64) error {
	err := l.drive.manifest.update(func(c *catalog) {
		if record := c.find(l.id, l.serial); record != nil {
			record.Start = baseOffset
		}
	})
	if err != nil {
		return l.drive.fail(err)
	}
	return nil
}
