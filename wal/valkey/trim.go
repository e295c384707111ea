package valkey

import (
	"slices"
	"time"
)

// maxCachedReleases bounds a ledger. Beyond it, neighbouring releases are dropped together.
const maxCachedReleases = 16

// ledger is the budget's knowledge of a stream. Its positions keep the order
// trimmed <= first <= released <= the confirmed end.
type ledger struct {
	trimmed, released int64
	located           int64     // the offset for which released was found
	cache             []release // between first and released, oldest first
	crowded           int64     // the position at which it was last asked to seal
	crowdedAt         time.Time
	known             bool // it counts in the budget
	busy              bool // a goroutine is locating or trimming
}

// release is the end of a stretch of entries that the next tier holds in full.
type release struct {
	cut
	age int64
}

func newLedger(first cut) ledger {
	return ledger{trimmed: first.position, released: first.position, located: first.offset}
}

// releasable stops at the confirmed offset, which is all that a check compares.
func (s *Stream) releasable() int64 { return min(s.releasedOffset.Load(), s.ConfirmedOffset()) }

// dropOldest hides the oldest release from readers, for tidy to trim, and returns its weight.
func (s *Stream) dropOldest() int64 {
	oldest := s.ledger.cache[0].cut
	s.ledger.cache = slices.Delete(s.ledger.cache, 0, 1)
	return oldest.position - s.first.Swap(&oldest).position
}

// tidy starts what the stream needs of Valkey, if anything. A failure is left to a later pass.
func (g *budget) tidy(s *Stream) {
	l := &s.ledger
	switch first, offset := *s.first.Load(), s.releasable(); {
	case l.busy:
	case first.position > l.trimmed:
		g.attempt(l, func() error { return s.trim(first) }, func() { l.trimmed = first.position })
	case offset > l.located:
		var at cut
		g.attempt(l, func() (err error) {
			at, err = s.locate(offset)
			return err
		}, func() { g.noteRelease(l, offset, at) })
	}
}

// attempt runs work on a goroutine and then, if it succeeded, record under the lock.
func (g *budget) attempt(l *ledger, work func() error, record func()) {
	l.busy = true
	g.buffer.spawn(func() {
		err := work()
		if err != nil {
			g.buffer.log.Debug("cannot trim the write buffer", "error", err)
			pause(g.buffer.ctx, budgetInterval, nil)
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		if l.busy, l.known = false, true; err == nil {
			record()
			g.wake.raise()
		}
	})
}

func (g *budget) noteRelease(l *ledger, offset int64, at cut) {
	if l.located = offset; at.position <= l.released {
		return
	}
	g.releases++
	l.released, l.cache = at.position, append(l.cache, release{at, g.releases})
	if len(l.cache) <= maxCachedReleases {
		return
	}
	// Forget the cut whose neighbours are closest.
	span := func(i int) int64 { return l.cache[i+1].position - l.cache[i-1].position }
	best := 1
	for i := 2; i < len(l.cache)-1; i++ {
		if span(i) < span(best) {
			best = i
		}
	}
	l.cache = slices.Delete(l.cache, best, best+1)
}

// locate finds the last cut at or below offset. An entry that straddles offset is still needed.
func (s *Stream) locate(offset int64) (at cut, err error) {
	err = s.walk(s.buffer.ctx, s.buffer.insist, offset-1, offset, func(e storedEntry, _ int64) error {
		if at = e.after(); at.offset > offset {
			at = e.before()
		}
		return nil
	})
	return at, err
}

func (s *Stream) trim(to cut) error {
	for {
		r, _, err := s.runScript(s.buffer.ctx, request{
			command: s.script(trimScript, s.token, to.minID.String()),
			// Few at a time, so that writes get their turn.
			sizeBytes: maxPipelineBytes / 8, within: s.checked.Load(),
		})
		if err != nil || r["result"] != "more" {
			return err
		}
	}
}
