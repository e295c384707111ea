package shard

import (
	"container/heap"
	"time"
)

// Timer runs Fire on a shard at a set time. It belongs to that shard while armed.
type Timer struct {
	Fire func()

	at       time.Time
	position int // in the heap, from one; zero when not armed
}

// Arm sets or moves t's time. The zero time disarms it.
func (s *Shard) Arm(t *Timer, at time.Time) {
	armed := t.position > 0
	switch {
	case at.IsZero():
		s.Disarm(t)
	case !armed:
		t.at = at
		heap.Push(&s.timers, t)
	case !at.Equal(t.at):
		t.at = at
		heap.Fix(&s.timers, t.position-1)
	}
}

// Disarm stops t if it is armed.
func (s *Shard) Disarm(t *Timer) {
	if t.position > 0 {
		heap.Remove(&s.timers, t.position-1)
	}
}

// Every runs f on the shard each time interval has passed.
func (s *Shard) Every(interval time.Duration, f func()) {
	t := new(Timer)
	t.Fire = func() {
		s.Arm(t, s.now.Add(interval))
		f()
	}
	s.Arm(t, s.now.Add(interval))
}

func (s *Shard) fireTimers() {
	// Bounded, so that a timer that re-arms in the past cannot hold the loop.
	for range len(s.timers) {
		if len(s.timers) == 0 || s.timers[0].at.After(s.now) {
			return
		}
		t := s.timers[0]
		s.Disarm(t)
		t.Fire()
	}
}

type timerHeap []*Timer

func (h *timerHeap) Len() int           { return len(*h) }
func (h *timerHeap) Less(i, j int) bool { return (*h)[i].at.Before((*h)[j].at) }

func (h *timerHeap) Swap(i, j int) {
	timers := *h
	timers[i], timers[j] = timers[j], timers[i]
	timers[i].position, timers[j].position = i+1, j+1
}

func (h *timerHeap) Push(element any) {
	t := element.(*Timer)
	*h = append(*h, t)
	t.position = len(*h)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], t.position = nil, 0
	*h = (*h)[:last]
	return t
}
