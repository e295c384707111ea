package crashfs

import "slices"

// A tick orders the changes to one file system.
type tick int64

type version[T any] struct {
	at    tick
	value T
}

// A history lists the values that power loss may leave in one place: the durable
// one first, the current one last. It is never empty and never changed in place,
// so snapshots share it.
type history[T any] []version[T]

func settled[T any](value T) history[T] { return history[T]{{value: value}} }

func (h history[T]) current() T { return h[len(h)-1].value }

func (h history[T]) with(at tick, value T) history[T] {
	return append(slices.Clip(h), version[T]{at, value})
}

// settle makes the value that was current at a tick the durable one.
func (h history[T]) settle(at tick) history[T] {
	for len(h) > 1 && h[1].at <= at {
		h = h[1:]
	}
	return h
}
