package shard

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

const ringSlots = 1024

// ring is a shard's bounded inbox: many senders, one receiver. A slot holds all
// that one sender had for this shard in one turn of its loop.
//
// A slot's turn counts how often it has been filled and emptied, so on lap n it
// is free at 2n and full at 2n+1.
type ring struct {
	slots [ringSlots]struct {
		turn  atomic.Uint64
		tasks chain
	}
	_    cpu.CacheLinePad
	tail atomic.Uint64
	_    cpu.CacheLinePad
	head uint64 // the receiver's
}

// offer adds tasks unless the ring is full.
func (r *ring) offer(tasks chain) bool {
	for {
		tail := r.tail.Load()
		slot, free := &r.slots[tail%ringSlots], 2*(tail/ringSlots)
		switch turn := slot.turn.Load(); {
		case turn < free:
			return false
		case turn == free && r.tail.CompareAndSwap(tail, tail+1):
			slot.tasks = tasks
			slot.turn.Store(free + 1)
			return true
		}
	}
}

func (r *ring) empty() bool {
	return r.slots[r.head%ringSlots].turn.Load()%2 == 0
}

// usage is the part of the slots that is full. Any goroutine may ask.
func (r *ring) usage() float64 {
	var full uint64
	for i := range r.slots {
		full += r.slots[i].turn.Load() % 2
	}
	return float64(full) / ringSlots
}

// drainInto moves at most one lap of the ring to the end of tasks.
func (r *ring) drainInto(tasks *chain) {
	for range ringSlots {
		if r.empty() {
			return
		}
		slot := &r.slots[r.head%ringSlots]
		tasks.join(slot.tasks)
		slot.tasks = chain{}
		slot.turn.Add(1)
		r.head++
	}
}
