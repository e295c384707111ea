// Package cache keeps values that are slow to load within a bound in bytes, which counts loads in flight too.
//
// It has two parts. Every load lands in the window, where its reader has a lease on it, so nothing is dropped between
// being loaded and being read. While the window is full of leases, further loads wait their turn: many readers take
// turns instead of evicting each other's values. What leaves the window is offered to ristretto, which keeps the values
// that are read most often.
//
// Any goroutine may call it, but a shard must not wait for a load. Values are shared and must never be changed.
package cache

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"sync"
	"time"

	"github.com/dgraph-io/ristretto/v2"
)

// ErrClosed is the result of a load that Close has prevented.
var ErrClosed = errors.New("the cache is closed")

const (
	// popularShare is the part of the capacity, as a divisor, that is ristretto's.
	popularShare = 4
	// bytesPerCounter gives ristretto the ten counters for each value that it asks for, down to values of 10 KiB.
	bytesPerCounter = 1 << 10
)

// Load says how to make a value.
type Load[V any] struct {
	// Bytes is the memory that Run is expected to need.
	Bytes int64
	// Run returns the value and its size. It has a goroutine of its own, and its context ends only at Close.
	Run func(ctx context.Context) (value V, bytes int64, err error)
}

// Cache maps keys to values. It does not remember errors.
type Cache[K comparable, V any] struct {
	ctx    context.Context
	cancel context.CancelFunc
	loads  sync.WaitGroup
	seed   maphash.Seed
	drop   func(V)

	mu      sync.Mutex
	entries map[K]*entry[K, V] // those that are queued, loading or in the window
	// An entry that is not loading is in one of these lists, which have the oldest in front.
	queued, leased, released list.List
	loading, maxReleased     int
	usedBytes, windowBytes   int64
	popular                  *ristretto.Cache[uint64, *entry[K, V]] // a nil one keeps nothing
	alarm                    *time.Timer                            // for when a lease stops keeping the queue waiting
}

// New returns an empty cache. A value that is larger than the window is let in alone.
//
// drop hears, at most once, that the cache has let go of a value. It runs on any goroutine and must not call the cache.
// Lookup or Wait may be returning that value at the same time.
func New[K comparable, V any](capacityBytes int64, drop func(V)) (*Cache[K, V], error) {
	popularBytes := capacityBytes / popularShare
	popular, err := ristretto.NewCache(&ristretto.Config[uint64, *entry[K, V]]{
		NumCounters: min(max(popularBytes/bytesPerCounter, 1<<10), 1<<20), MaxCost: popularBytes, BufferItems: 64,
		OnExit: func(e *entry[K, V]) {
			if e != nil { // ristretto also reports keys that it did not have
				drop(e.value)
			}
		},
	})
	if err != nil {
		return nil, fmt.Errorf("making a cache of %d bytes: %w", capacityBytes, err)
	}
	c := NewWindow[K](capacityBytes-popularBytes, math.MaxInt, drop)
	c.popular = popular
	return c, nil
}

// NewWindow is New for values that are cheap to load again. All of it is the window, which keeps only the last few that
// were released.
func NewWindow[K comparable, V any](capacityBytes int64, maxReleased int, drop func(V)) *Cache[K, V] {
	c := &Cache[K, V]{seed: maphash.MakeSeed(), drop: drop, entries: map[K]*entry[K, V]{}, windowBytes: capacityBytes, maxReleased: maxReleased}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Lookup returns a value if it is loaded, and takes or renews the lease on it.
func (c *Cache[K, V]) Lookup(key K) (value V, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return value, false
	}
	// Ristretto is asked first because it counts the questions, and later admits by that count.
	if e, ok := c.popular.Get(c.hash(key)); ok && e.key == key {
		return e.value, true
	}
	e := c.entries[key]
	if e == nil || !c.isLoaded(e) {
		return value, false
	}
	c.renew(e)
	return e.value, true
}

// Request queues the load of a value that Lookup did not find, once for all who ask.
func (c *Cache[K, V]) Request(key K, load Load[V]) Pending[K, V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	switch {
	case e == nil && c.ctx.Err() != nil:
		e = c.add(key, load)
		c.fail(e, ErrClosed)
	case e == nil:
		e = c.add(key, load)
		e.moveTo(&c.queued)
		c.dispatch()
	case e.list == &c.queued:
		e.touched = time.Now()
	}
	return Pending[K, V]{c, e}
}

// Pending is a value that has been requested.
type Pending[K comparable, V any] struct {
	cache *Cache[K, V]
	entry *entry[K, V]
}

// Wait returns the load's result, whatever the cache has done with it since. If ctx ends first it returns ctx's
// error, and the load goes on.
func (p Pending[K, V]) Wait(ctx context.Context) (value V, err error) {
	e := p.entry
	p.cache.countWaiters(e, 1)
	defer p.cache.countWaiters(e, -1)
	select {
	case <-e.done:
	case <-ctx.Done():
	}
	select {
	case <-e.done:
		return e.value, e.err
	default:
		return value, ctx.Err()
	}
}

func (c *Cache[K, V]) countWaiters(e *entry[K, V], more int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.waiters += more; e.list == &c.queued {
		e.touched = time.Now()
	}
}

// Prefetch starts to load a value that will soon be read, or keeps it if it is loaded, and returns the bytes that it
// takes. It never waits, and refuses if that would take room from another reader.
func (c *Cache[K, V]) Prefetch(key K, load Load[V]) (bytes int64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return 0, false
	}
	if e := c.entries[key]; e != nil {
		if c.isLoaded(e) {
			c.renew(e)
		}
		return e.bytes, true
	}
	if _, ok := c.popular.GetTTL(c.hash(key)); ok { // unlike Get, it does not count as a read
		return load.Bytes, true
	}
	if c.queued.Len() > 0 || c.loading >= maxLoads/2 || load.Bytes > c.windowBytes || !c.makeRoom(load.Bytes, abandonedAfter) {
		return 0, false
	}
	c.start(c.add(key, load))
	return load.Bytes, true
}

// Release ends the lease on a value. It stays until its room is needed.
func (c *Cache[K, V]) Release(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[key]; e != nil && c.isLoaded(e) {
		c.release(e)
	}
}

// WindowBytes is the room for loads and leases.
func (c *Cache[K, V]) WindowBytes() int64 { return c.windowBytes }

// Bytes is the size of the values and the loads in flight.
func (c *Cache[K, V]) Bytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.usedBytes + c.popular.MaxCost() - c.popular.RemainingCost()
}

// Close ends the loads and waits for them.
func (c *Cache[K, V]) Close() {
	c.mu.Lock()
	c.cancel()
	for c.queued.Len() > 0 {
		c.fail(c.front(&c.queued), ErrClosed)
	}
	if c.alarm != nil {
		c.alarm.Stop()
	}
	c.mu.Unlock()
	c.loads.Wait()
	c.popular.Close()
}

func (c *Cache[K, V]) hash(key K) uint64 { return maphash.Comparable(c.seed, key) }
