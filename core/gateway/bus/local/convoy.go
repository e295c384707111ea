package local

import (
	"runtime"
	"sync"

	"github.com/penstock-io/penstock/core/shard"
)

// convoys take the flights that are ready at about the same time to their shard as one task. Waking a shard costs more
// than the small batch that each of many partitions has.
type convoys struct {
	mu    sync.Mutex
	lasts map[*shard.Shard]*flight // of each convoy that is forming
}

// send has the owner of the flight's partition submit it. The first flight of a convoy sends it off.
func (c *convoys) send(f *flight) {
	owner := f.Partition.Owner()
	if first := c.join(owner, f); !first {
		return
	}
	runtime.Gosched() // lanes that are ready to run join in
	c.mu.Lock()
	delete(c.lasts, owner)
	c.mu.Unlock()
	owner.PostTask(f.submit)
}

func (c *convoys) join(owner *shard.Shard, f *flight) (first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.lasts[owner]
	if c.lasts[owner] = f; last != nil {
		last.next = f
	}
	return last == nil
}

// submitConvoy submits f and those behind it. It runs on the shard.
func submitConvoy(owner *shard.Shard, f *flight) {
	for f != nil {
		next := f.next // once it has landed, f is its lane's again
		f.next = nil
		owner.Submit(&f.Append)
		f = next
	}
}
