// Package timers orders timeouts. It has no clock and no goroutine: its owner says
// what time it is, and calls it from one thread.
package timers

import (
	"container/heap"
	"time"
)

// Timer is one timeout. It lives inside the thing that it times, so setting it
// allocates nothing.
type Timer struct {
	Fire func(now time.Time)

	deadline time.Time
	position int // in the heap, from one; zero while stopped
}

// Running reports whether the timer is set.
func (t *Timer) Running() bool { return t.position != 0 }

// Queue holds running timers. The zero value is empty.
type Queue struct{ running byDeadline }

// Set starts t, or moves its deadline. The zero time stops it.
func (q *Queue) Set(t *Timer, deadline time.Time) {
	switch {
	case deadline.IsZero():
		q.Stop(t)
	case !t.Running():
		t.deadline = deadline
		heap.Push(&q.running, t)
	case !deadline.Equal(t.deadline):
		t.deadline = deadline
		heap.Fix(&q.running, t.position-1)
	}
}

// Stop stops t if it is running.
func (q *Queue) Stop(t *Timer) {
	if t.Running() {
		heap.Remove(&q.running, t.position-1)
	}
}

// StopAll empties the queue.
func (q *Queue) StopAll() {
	for len(q.running) > 0 {
		q.running.Pop()
	}
}

// Len is the number of running timers.
func (q *Queue) Len() int { return len(q.running) }

// Next returns the soonest deadline, or the zero time if there is none.
func (q *Queue) Next() time.Time {
	if len(q.running) == 0 {
		return time.Time{}
	}
	return q.running[0].deadline
}

// FireNext fires the soonest timer if it is due, and reports whether it was.
func (q *Queue) FireNext(now time.Time) bool {
	if len(q.running) == 0 || q.Next().After(now) {
		return false
	}
	t := q.running[0]
	q.Stop(t)
	t.Fire(now)
	return true
}

// FireDue fires the timers that are due, soonest first, but no more than most.
func (q *Queue) FireDue(now time.Time, most int) {
	for range most {
		if !q.FireNext(now) {
			return
		}
	}
}

// Earlier returns the sooner of two deadlines, taking the zero time for never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// byDeadline is for container/heap.
type byDeadline []*Timer

func (h *byDeadline) Len() int           { return len(*h) }
func (h *byDeadline) Less(i, j int) bool { return (*h)[i].deadline.Before((*h)[j].deadline) }

func (h *byDeadline) Swap(i, j int) {
	timers := *h
	timers[i], timers[j] = timers[j], timers[i]
	timers[i].position, timers[j].position = i+1, j+1
}

func (h *byDeadline) Push(element any) {
	t := element.(*Timer)
	*h = append(*h, t)
	t.position = len(*h)
}

func (h *byDeadline) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], t.position = nil, 0
	*h = (*h)[:last]
	return t
}
