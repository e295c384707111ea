package group

import (
	"container/heap"
	"time"
)

// timer is one timeout. It lives inside the thing that it times, so setting it allocates nothing.
type timer struct {
	fire     func(now time.Time)
	deadline time.Time
	position int // index in the heap plus one; 0 while stopped
}

func (t *timer) running() bool { return t.position != 0 }

// timerHeap holds the running timers, soonest first.
type timerHeap []*timer

// set starts t, or moves its deadline if it is running.
func (h *timerHeap) set(t *timer, deadline time.Time) {
	t.deadline = deadline
	if t.position == 0 {
		heap.Push(h, t)
	} else {
		heap.Fix(h, t.position-1)
	}
}

func (h *timerHeap) stop(t *timer) {
	if t.running() {
		heap.Remove(h, t.position-1)
	}
}

func (h *timerHeap) stopAll() {
	for len(*h) > 0 {
		h.Pop()
	}
}

func (h *timerHeap) next() time.Time {
	if len(*h) == 0 {
		return time.Time{}
	}
	return (*h)[0].deadline
}

func (h *timerHeap) fireDue(now time.Time) {
	for len(*h) > 0 && !h.next().After(now) {
		t := (*h)[0]
		h.stop(t)
		t.fire(now)
	}
}

// The remaining methods are for container/heap.

func (h *timerHeap) Len() int { return len(*h) }

func (h *timerHeap) Less(i, j int) bool { return (*h)[i].deadline.Before((*h)[j].deadline) }

func (h *timerHeap) Swap(i, j int) {
	timers := *h
	timers[i], timers[j] = timers[j], timers[i]
	timers[i].position, timers[j].position = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	t := x.(*timer)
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
