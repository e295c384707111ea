package cache

import (
	"container/list"
	"context"
	"time"
)

const (
	maxLoads = 64

	// lease is how long a value is safe from queued loads after it was loaded or looked up.
	lease = 2 * time.Second
	// grace is how long a queued load waits before it takes the room of an expired lease. A slow reader asks for many
	// values at once, and its misses must not evict what it is about to hit.
	grace = 20 * time.Millisecond
	// abandonedAfter is when a lease gives way to any load, a prefetch too.
	abandonedAfter = 20 * time.Second
	// maxTurn is how long a lease can be renewed while loads are queued.
	maxTurn = 10 * time.Second
)

// entry goes from the queue through its load to the window, where it is leased or released. Cache.mu guards it, and
// must be held for everything in this file but run. Once done is closed, value and err never change.
type entry[K comparable, V any] struct {
	key   K
	load  Load[V]
	bytes int64
	done  chan struct{}
	value V
	err   error

	waiters int
	list    *list.List
	element *list.Element
	joined  time.Time // its list
	touched time.Time // by a reader
}

// moveTo puts e at the back of a list, or in none.
func (e *entry[K, V]) moveTo(to *list.List) {
	e.touched = time.Now()
	if to != nil && to == e.list {
		to.MoveToBack(e.element)
		return
	}
	if e.list != nil {
		e.list.Remove(e.element)
	}
	if e.list, e.element, e.joined = to, nil, e.touched; to != nil {
		e.element = to.PushBack(e)
	}
}

func (c *Cache[K, V]) front(l *list.List) *entry[K, V] { return l.Front().Value.(*entry[K, V]) }

func (c *Cache[K, V]) isLoaded(e *entry[K, V]) bool {
	return e.list == &c.leased || e.list == &c.released
}

func (c *Cache[K, V]) add(key K, load Load[V]) *entry[K, V] {
	e := &entry[K, V]{key: key, load: load, bytes: load.Bytes, done: make(chan struct{})}
	c.entries[key] = e
	return e
}

func (c *Cache[K, V]) remove(e *entry[K, V]) {
	e.moveTo(nil)
	delete(c.entries, e.key)
}

func (c *Cache[K, V]) fail(e *entry[K, V], err error) {
	c.remove(e)
	e.err = err
	close(e.done)
}

func (c *Cache[K, V]) renew(e *entry[K, V]) {
	if c.queued.Len() > 0 && e.list == &c.leased && time.Since(e.joined) > maxTurn {
		c.release(e)
		return
	}
	e.moveTo(&c.leased)
}

func (c *Cache[K, V]) release(e *entry[K, V]) {
	if e.moveTo(&c.released); c.released.Len() > c.maxReleased {
		c.evict(c.front(&c.released))
	}
	c.dispatch()
}

// dispatch starts queued loads in order, for as long as there is room.
func (c *Cache[K, V]) dispatch() {
	for c.queued.Len() > 0 && c.loading < maxLoads {
		e := c.front(&c.queued)
		if e.waiters == 0 && time.Since(e.touched) > lease {
			c.fail(e, context.Canceled) // its reader has stopped asking
			continue
		}
		idle, graceLeft := lease, grace-time.Since(e.joined)
		if graceLeft > 0 {
			idle = abandonedAfter
		}
		if !c.makeRoom(e.bytes, idle) {
			if c.leased.Len() > 0 {
				c.dispatchAfter(max(graceLeft, lease-time.Since(c.front(&c.leased).touched)))
			}
			return
		}
		c.start(e)
	}
}

func (c *Cache[K, V]) dispatchAfter(wait time.Duration) {
	if c.alarm != nil {
		c.alarm.Reset(wait)
		return
	}
	c.alarm = time.AfterFunc(wait, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.dispatch()
	})
}

// makeRoom evicts released values, and then those whose lease has been idle for a time, until bytes more fit.
func (c *Cache[K, V]) makeRoom(bytes int64, idle time.Duration) bool {
	for c.usedBytes > 0 && c.usedBytes+bytes > c.windowBytes {
		switch {
		case c.released.Len() > 0:
			c.evict(c.front(&c.released))
		case c.leased.Len() > 0 && time.Since(c.front(&c.leased).touched) >= idle:
			c.evict(c.front(&c.leased))
		default:
			return false
		}
	}
	return true
}

func (c *Cache[K, V]) evict(e *entry[K, V]) {
	c.remove(e)
	c.usedBytes -= e.bytes
	if !c.popular.Set(c.hash(e.key), e, e.bytes) {
		c.drop(e.value)
	}
}

func (c *Cache[K, V]) start(e *entry[K, V]) {
	e.moveTo(nil)
	c.loading++
	c.usedBytes += e.bytes
	c.loads.Go(func() { c.run(e) })
}

func (c *Cache[K, V]) run(e *entry[K, V]) {
	c.popular.Wait() // until it has decided on the values that made room, they are in no count
	value, bytes, err := e.load.Run(c.ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.loading--
	c.usedBytes -= e.bytes
	if err != nil {
		c.fail(e, err)
	} else {
		c.makeRoom(bytes, abandonedAfter) // in case it is larger than expected
		c.usedBytes += bytes
		e.value, e.bytes, e.load = value, bytes, Load[V]{}
		e.moveTo(&c.leased)
		close(e.done)
	}
	c.dispatch()
}
