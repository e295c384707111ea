package wal

import (
	"context"
	"errors"
	"slices"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/wal/compact"
)

// Compactor bounds the compactions of any number of logs. It is safe for
// concurrent use, and holds no memory while none is running.
type Compactor struct {
	running  chan struct{} // holds a token for each
	mapBytes int
}

// NewCompactor lets so many compactions run at once, each with a map of keys of
// up to mapBytes.
func NewCompactor(concurrency, mapBytes int) *Compactor {
	return &Compactor{running: make(chan struct{}, concurrency), mapBytes: mapBytes}
}

// compaction is one pass over a log. It is a chain of steps in the background,
// between which the owner swaps in what was written. It goes from the oldest segment
// to the newest, each durable before the next, so that wherever it stops no
// tombstone or marker is gone while a record that it stands against is left.
type compaction struct {
	log       *Log
	compactor *Compactor
	stopped   <-chan struct{}
	stop      func()
	done      func(error)

	admitted bool // it holds one of the compactor's tokens
	holding  bool // a step is using the segments, so none may expire
	policy   compact.Policy
	pass     *compact.Pass
	target   int64      // where the pass ends unless its map fills up
	pending  []*segment // yet to be rewritten
}

// CleanedOffset returns the offset below which compaction has been through the log.
// No record of an aborted transaction is left there. The owner must forget the
// transactions whose markers lie below it, when it opens the log and after each
// Compact, since the next one may remove those markers.
func (l *Log) CleanedOffset() int64 { return l.cleaned }

func (l *Log) dirtyOffset() int64 { return max(l.cleaned, l.StartOffset()) }

// CompactionDue reports whether Compact has enough to do. It also rolls an active
// segment that is overdue, which becomes cleanable within seconds. A log with
// pruned records is never due: its tombstones and markers may stand against them.
func (l *Log) CompactionDue(policy compact.Policy, stableOffset, nowMs int64) bool {
	if l.usable() != nil || l.isPruned() {
		return false
	}
	if l.active.Size > 0 && policy.Overdue(l.active.FirstMs, nowMs) {
		l.roll()
	}
	cleanable := l.cleanable(policy, stableOffset, nowMs)
	if l.compaction != nil || len(cleanable) == 0 {
		return false
	}
	unfinished := l.dirtyOffset() < min(l.cleanTarget, cleanable[len(cleanable)-1].EndOffset)
	return unfinished || policy.Due(cleanable, l.dirtyOffset(), l.limits.SegmentBytes, nowMs)
}

// cleanable describes the leading segments that a pass may replace. Neither the
// journal nor a checkpoint will ever write to them again.
func (l *Log) cleanable(policy compact.Policy, stableOffset, nowMs int64) []compact.Segment {
	if l.isPruned() {
		return nil
	}
	return policy.Cleanable(describe(l.segmentsBelow(min(l.settled, l.hold))), l.dirtyOffset(), stableOffset, nowMs)
}

func describe(segments []*segment) []compact.Segment {
	described := make([]compact.Segment, len(segments))
	for i, s := range segments {
		described[i] = compact.Segment{BaseOffset: s.base, EndOffset: s.EndOffset, Bytes: s.Size, FirstMs: s.FirstMs, NewestMs: s.NewestMs}
	}
	return described
}

// Compact runs one pass, once the compactor has room for it. Only then does it ask
// for the facts, and it does nothing if there are none. If the dirty keys do not
// all fit in the map, the log is due again at once.
//
// done always runs, after Compact has returned. Detach and Writer.Close cut the pass
// short, which is no error. Whatever happens, what was swapped in stays and the rest
// is as it was. ErrNoSpace leaves the log usable; other errors take it offline.
func (l *Log) Compact(compactor *Compactor, facts func() (compact.Facts, bool), done func(error)) {
	if l.compaction != nil {
		panic("wal: log " + l.id.String() + " is being compacted already")
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &compaction{log: l, compactor: compactor, stopped: ctx.Done(), stop: stop, done: done}
	if l.compaction = c; l.usable() != nil {
		stop()
	}
	c.step(c.waitForTurn, func() {
		if known, ok := facts(); ok {
			c.begin(known)
		} else {
			c.finish(nil)
		}
	})
}

func (l *Log) stopCompaction() {
	if l.compaction != nil {
		l.compaction.stop()
	}
}

// step runs work in the background, and then next on the owner's thread unless the
// compaction has failed or been stopped.
func (c *compaction) step(work func() error, next func()) {
	var err error
	c.log.background(func() { err = work() }, func() {
		if err != nil || c.log.usable() != nil {
			c.finish(err)
		} else {
			next()
		}
	})
}

func (c *compaction) waitForTurn() error {
	select {
	case c.compactor.running <- struct{}{}:
		c.admitted = true
		return nil
	case <-c.stopped:
		return errClosed
	}
}

func (c *compaction) begin(facts compact.Facts) {
	l := c.log
	c.policy, c.pending = facts.Policy, slices.Clone(l.segments[:len(l.cleanable(facts.Policy, facts.StableOffset, facts.NowMs))])
	if len(c.pending) == 0 {
		c.finish(nil)
		return
	}
	c.target = c.pending[len(c.pending)-1].EndOffset
	bounds, segments := compact.Range{Start: l.StartOffset(), Dirty: l.dirtyOffset(), End: c.target}, c.hold(c.pending)
	c.step(func() error {
		c.pass = compact.NewPass(facts, bounds, c.compactor.mapBytes)
		return ignoreEnough(c.learn(segments, bounds.Dirty))
	}, c.rewriteNext)
}

// hold keeps the log's segments from expiring, and returns images of some.
func (c *compaction) hold(segments []*segment) []segmentImage {
	c.holding = true
	images := make([]segmentImage, len(segments))
	for i, s := range segments {
		images[i] = s.segmentImage
	}
	return images
}

// letExpire gives retention and pruning their turn.
func (c *compaction) letExpire() {
	if c.holding = false; c.log.err == nil {
		c.log.dropSegments()
	}
}

func (c *compaction) learn(segments []segmentImage, from int64) error {
	for _, s := range segments {
		if s.EndOffset <= from {
			continue
		}
		err := c.scan(&s, from, func(b batch.Batch) error {
			more, err := c.pass.Learn(b)
			if err == nil && !more {
				return errEnough
			}
			return s.files.undecodable(b, err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// scan is scanFrom that ends as soon as the compaction is stopped.
func (c *compaction) scan(s *segmentImage, from int64, visit func(batch.Batch) error) error {
	return s.scanFrom(from, func(b batch.Batch) error {
		if err := c.interrupted(); err != nil {
			return err
		}
		return visit(b)
	})
}

func (c *compaction) interrupted() error {
	select {
	case <-c.stopped:
		return errClosed
	default:
		return nil
	}
}

func (c *compaction) rewriteNext() {
	l := c.log
	if c.letExpire(); l.isPruned() {
		c.finish(nil)
		return
	}
	for len(c.pending) > 0 && c.pending[0].gone {
		c.pending = c.pending[1:]
	}
	if len(c.pending) == 0 || c.pending[0].base >= c.pass.End() {
		l.cleanTarget = c.target
		c.finish(nil)
		return
	}
	group := c.pending[:c.policy.Group(describe(c.pending), l.limits.SegmentBytes)]
	c.pending = c.pending[len(group):]
	r := newRewrite(c, c.hold(group))
	var err error
	l.background(func() { err = r.run() }, func() {
		if err != nil {
			c.finish(err)
		} else {
			c.swap(group, r)
		}
	})
}

// swap follows a rewrite that is durable, so it happens even if the log is closing.
func (c *compaction) swap(group []*segment, r *rewrite) {
	l, before := c.log, c.log.cleaned
	cleaned := max(before, min(r.out.EndOffset, c.pass.End()))
	var replaced []*segmentFiles
	if r.started {
		l.pruned = min(l.pruned, r.out.base) // no other tier has this one
		replaced = l.splice(slices.Index(l.segments, group[0]), len(group), r.out)
	}
	c.step(func() error {
		for _, files := range replaced {
			if files.release() {
				files.discard()
			}
		}
		if cleaned == before {
			return nil
		}
		return l.drive.manifest.update(func(catalog *catalog) {
			catalog.advance(logRecord{ID: l.id, Serial: l.serial, Cleaned: cleaned})
		})
	}, func() {
		l.cleaned = cleaned
		c.rewriteNext()
	})
}

func (c *compaction) finish(err error) {
	if c.stop(); c.admitted {
		<-c.compactor.running
	}
	if errors.Is(err, errClosed) {
		err = nil
	}
	err = c.log.check(err)
	c.letExpire()
	c.log.compaction = nil
	c.done(err)
}
