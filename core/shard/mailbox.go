package shard

import "time"

// fullRingPause is how long a sender that may block waits for room.
const fullRingPause = 100 * time.Microsecond

// Defer runs t later in this turn of the loop.
func (s *Shard) Defer(t Task) { s.runnable.push(t) }

// Yield runs t in the next turn, after others have had a chance.
func (s *Shard) Yield(t Task) { s.yielded.push(t) }

// Send runs t on the shard to, which may be s itself. Tasks from one shard to
// another run in the order they were sent.
func (s *Shard) Send(to *Shard, t Task) {
	if to == s {
		s.Defer(t)
		return
	}
	outbox := &s.outboxes[to.index]
	if outbox.empty() {
		s.addressees = append(s.addressees, to)
	}
	outbox.push(t)
	s.Metrics.TasksSent.Add(1)
}

// flushOutboxes keeps what a full ring refuses for the next turn, so that two
// shards can never wait for each other.
func (s *Shard) flushOutboxes() {
	refused := s.addressees[:0]
	for _, to := range s.addressees {
		if outbox := &s.outboxes[to.index]; to.deliver(*outbox) {
			*outbox = chain{}
		} else {
			refused = append(refused, to)
			s.Metrics.FullRings.Add(1)
		}
	}
	s.addressees = refused
}

func (s *Shard) deliver(tasks chain) bool {
	if !s.inbox.offer(tasks) {
		return false
	}
	if s.asleep.Load() && s.asleep.CompareAndSwap(true, false) {
		s.poller.Wake()
	}
	return true
}

// Post runs f on the shard. It is for goroutines that are not shards, and blocks
// while the inbox is full. A stopped shard runs nothing.
func (s *Shard) Post(f func()) { s.PostTask(Func(func(*Shard) { f() })) }

// PostTask is Post that allocates nothing.
func (s *Shard) PostTask(t Task) {
	for !s.deliver(chain{t, t}) {
		select {
		case <-s.stopped:
			return
		case <-time.After(fullRingPause):
		}
	}
}

// Call runs f on the shard as a Paced task, and waits until it has returned.
func (s *Shard) Call(f func()) {
	s.Await(func(done func()) {
		f()
		done()
	})
}

// Await is Call that waits until f, or something that it started, calls done.
func (s *Shard) Await(f func(done func())) {
	finished := make(chan struct{})
	s.PostTask(Paced(func(*Shard) { f(func() { close(finished) }) }))
	<-finished
}

// Background runs work on a goroutine of its own, and then done on the shard.
func (s *Shard) Background(work, done func()) {
	s.background.Go(func() {
		DropLabel()
		work()
		s.Post(done)
	})
}
