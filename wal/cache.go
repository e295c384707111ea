package wal

import (
	"container/list"
	"errors"
	"hash/crc32"
	"sync/atomic"

	"github.com/penstock-io/penstock/wal/vfs"
)

// Pin keeps a segment's descriptor and mapping open, even after its deletion.
type Pin struct {
	drive   *Drive
	file    vfs.File
	mapping vfs.Mapping
	bytes   []byte
	holders atomic.Int32
}

func (f *segmentFiles) openPin(mode vfs.Mode, mappingBytes int64) (*Pin, error) {
	d := f.drive
	file, err := d.fs.Open(f.stem+dataSuffix, mode)
	if err != nil {
		return nil, d.check(err)
	}
	if mode&vfs.Create != 0 {
		d.segments.changed()
	}
	mapping, err := file.Map(mappingBytes)
	if err != nil {
		return nil, d.check(errors.Join(err, file.Close()))
	}
	pin := &Pin{drive: d, file: file, mapping: mapping, bytes: mapping.Bytes()}
	return pin.acquire(), nil
}

func (p *Pin) acquire() *Pin {
	p.holders.Add(1)
	return p
}

// Release gives up one Range's hold. Any goroutine may call it. It never blocks.
func (p *Pin) Release() {
	if p.release() {
		go p.close()
	}
}

// release reports whether the caller was the last holder, and so must close.
func (p *Pin) release() bool {
	holders := p.holders.Add(-1)
	if holders < 0 {
		panic("wal: pin released more often than it was taken")
	}
	return holders == 0
}

// close unmaps one segment at a time, or a wave of evictions would take a thread each.
func (p *Pin) close() {
	err := p.file.Close()
	p.drive.unmapping.Lock()
	defer p.drive.unmapping.Unlock()
	if err = errors.Join(err, p.mapping.Close()); err != nil {
		p.drive.logger.Warn("cannot close a segment", "error", err)
	}
}

// openWriters share the process's limits on descriptors and mappings.
var openWriters atomic.Int64

// segmentCache bounds a writer's open segments and the memory of their indexes.
type segmentCache struct {
	recent        list.List // of *segment, the most recently used first
	processBudget int
	indexBytes    int
	tick          uint32
	crowded       bool // it has run out of room in this tick
}

// insert gives s a pin, in place of any that it has.
func (c *segmentCache) insert(s *segment, pin *Pin) {
	if s.pin != nil {
		s.pin.Release()
	} else {
		s.cached = c.recent.PushFront(s)
	}
	s.pin = pin
	c.touch(s)
}

// touch notes a use of s, which is in the cache and stays there. While there is room
// only its first use in a tick moves it up, since that touches three other segments' memory.
func (c *segmentCache) touch(s *segment) {
	indexBytes := cap(s.entries)*indexEntryBytes + cap(s.offsetSums)*crc32.Size
	c.indexBytes += indexBytes - s.cachedBytes
	s.cachedBytes = indexBytes
	if c.crowded = c.crowded || c.overfull(); c.crowded || s.usedTick != c.tick {
		c.recent.MoveToFront(s.cached)
		s.usedTick = c.tick
	}
	for c.recent.Len() > 1 && c.overfull() {
		c.evict(c.oldest())
	}
}

func (c *segmentCache) overfull() bool {
	open := c.recent.Len()
	return c.indexBytes > cachedIndexBytes || open > minOpenSegments && open*int(openWriters.Load()) > c.processBudget
}

func (c *segmentCache) oldest() *segment { return c.recent.Back().Value.(*segment) }

// evict closes s, if it is open, and frees what it can of its index.
func (c *segmentCache) evict(s *segment) {
	if s.pin != nil {
		s.pin.Release()
		c.recent.Remove(s.cached)
		c.indexBytes -= s.cachedBytes
		s.pin, s.cached, s.cachedBytes = nil, nil, 0
	}
	s.dropStoredEntries()
}

// evictIdle closes the segments that have not been used since its last call.
func (c *segmentCache) evictIdle() {
	for c.recent.Len() > 0 && c.oldest().usedTick != c.tick {
		c.evict(c.oldest())
	}
	c.tick, c.crowded = c.tick+1, false
}

// drain empties the cache, and hands its holds on the pins to the caller.
func (c *segmentCache) drain() (pins []*Pin) {
	for c.recent.Len() > 0 {
		s := c.oldest()
		pins = append(pins, s.pin.acquire())
		c.evict(s)
	}
	return pins
}
