package valkey

import (
	"context"
	"errors"
	"time"
)

// The pause after a failure doubles between these.
const (
	minRest = 10 * time.Millisecond
	maxRest = 200 * time.Millisecond
)

// settle acts on what a pipeline did for the stream. Like all of this file, it runs on the shard.
func (s *Stream) settle(p *pipeline, w *write) {
	s.place = idle
	switch {
	case s.ended:
	case p.err != nil:
		s.fail(p.err)
	case errors.Is(w.err, ErrFenced):
		s.lose(w.err)
	case !p.after.continues(s.trusted):
		s.askOwner(p.after.history)
	case w.skipped || p.after.history != p.before.history:
		// Nothing was undone, but the record must name the new history before more is confirmed under it.
		s.suspect()
	case errors.Is(w.err, ErrGone):
		s.lose(w.err)
	case w.err != nil:
		s.fail(w.err)
	case !p.replicated:
		s.fail(errUnreplicated)
	default:
		s.succeed(p, w)
	}
}

func (s *Stream) succeed(p *pipeline, w *write) {
	if w.check {
		s.trusted = p.after.history
		s.checked.Store(new(s.trusted))
	}
	// A check that finds the head missing ends no stall: what refused the head may do so again.
	if w.landed || s.head == nil {
		s.failures = 0
		s.setStalled(false)
	}
	if w.landed {
		s.confirmHead()
	}
	s.schedule()
	if w.landed {
		s.observer.Confirmed()
	}
}

// suspect has the stream checked before it writes again. Producers notice nothing unless that fails.
func (s *Stream) suspect() {
	s.unsure = true
	s.schedule()
}

// fail has the stream checked after a pause. A first failure that came at once, such as a redirect or an
// idle connection that had been closed, is not yet a stall.
func (s *Stream) fail(cause error) {
	lasting := s.failures > 0 || errors.Is(cause, errUnreplicated) || errors.Is(cause, context.DeadlineExceeded) || answered(cause, "OOM")
	s.unsure = true
	s.rest()
	if lasting {
		s.stall(cause)
	}
}

func (s *Stream) rest() {
	k := s.sink
	if len(k.resting) == 0 {
		time.AfterFunc(min(minRest<<min(s.failures, 8), maxRest), func() {
			if k.buffer.ctx.Err() == nil {
				k.host.Post(k.retry)
			}
		})
	}
	s.failures++
	s.place, k.resting = resting, append(k.resting, s)
}

// retry ends the pause of all the streams that rest.
func (k *Sink) retry() {
	streams := k.resting
	k.resting = nil
	var lost bool
	for _, s := range streams {
		if s.place = idle; !s.ended && k.buffer.routes.primary(s.keys.slot) == nil {
			lost = true
			s.fail(errNoPrimary)
		}
		s.schedule()
	}
	if lost {
		k.buffer.spawn(k.buffer.routes.lookAround)
	}
}

func (s *Stream) stall(cause error) {
	if !s.stalled {
		s.buffer.metrics.stalls.Add(1)
		s.buffer.stallWarning.Do(func() {
			s.buffer.log.Warn("the write buffer is not confirming writes", "partition", s.id.String(), "error", cause)
		})
	}
	s.setStalled(true)
	s.observer.Stalled(errStalled)
}

// setStalled keeps a stalled stream's bytes from holding back the shard's other streams. It takes no more anyway.
func (s *Stream) setStalled(stalled bool) {
	if stalled == s.stalled {
		return
	}
	change := int64(1)
	if s.stalled = stalled; !stalled {
		change = -1
	}
	s.sink.unconfirmedBytes -= change * s.unconfirmedBytes()
	s.buffer.metrics.stalledStreams.Add(change)
}

func (s *Stream) lose(err error) {
	s.Close()
	s.observer.Lost(err)
}

// askOwner comes to trust h, from which a later owner's fence could be missing. h had begun before the question
// is put, so if this is still the owner, any later one will set its fence under h or after it.
func (s *Stream) askOwner(h history) {
	b := s.buffer
	ctx, cancel := context.WithCancel(b.ctx)
	s.place, s.unsure, s.stopAsking = asking, true, cancel
	b.spawn(func() {
		defer cancel()
		err := b.insistOnOwner(ctx, s.confirmOwner)
		if ctx.Err() != nil {
			return
		}
		tell([]*Stream{s}, func(s *Stream) {
			if s.place, s.stopAsking = idle, nil; err != nil {
				s.lose(err)
				return
			}
			s.trusted = h
			s.schedule()
		})
	})
	s.stall(errNewHistory)
}

// insistOnOwner asks until the answer is yes or no. It runs off the shard.
func (b *Buffer) insistOnOwner(ctx context.Context, confirmOwner func(context.Context) error) error {
	for {
		select {
		case b.asking <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		err := confirmOwner(ctx)
		<-b.asking
		if err == nil || errors.Is(err, ErrFenced) || !pause(ctx, maxRest, nil) {
			return err
		}
	}
}
