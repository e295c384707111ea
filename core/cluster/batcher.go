package cluster

import (
	"context"
	"sync"
)

// batcher lets the callers that arrive during one slow write share the next. Hundreds of partitions change hands at once.
type batcher[Item any] struct {
	write func([]Item) error

	mu      sync.Mutex
	next    *batchOf[Item] // nil while nobody waits
	writing bool
}

type batchOf[Item any] struct {
	items []Item
	done  chan struct{}
	err   error
}

// do returns the outcome of the write that took item. If ctx ends first, that write still happens.
func (b *batcher[Item]) do(ctx context.Context, item Item) error {
	b.mu.Lock()
	if b.next == nil {
		b.next = &batchOf[Item]{done: make(chan struct{})}
	}
	batch := b.next
	batch.items = append(batch.items, item)
	if !b.writing {
		b.writing = true
		go b.drain()
	}
	b.mu.Unlock()
	select {
	case <-batch.done:
		return batch.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *batcher[Item]) drain() {
	for {
		b.mu.Lock()
		batch := b.next
		b.next, b.writing = nil, batch != nil
		b.mu.Unlock()
		if batch == nil {
			return
		}
		batch.err = b.write(batch.items)
		close(batch.done)
	}
}
