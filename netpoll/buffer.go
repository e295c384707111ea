package netpoll

import "math/bits"

const (
	smallestBufferShift = 16 // 64 KiB
	bufferClasses       = 8  // up to 8 MiB, which a request for many partitions reaches; larger buffers are not kept
	largestPooledBytes  = 1 << (smallestBufferShift + bufferClasses - 1)
	maxPooledBytes      = 32 << 20
)

// Buffer is input that stays valid until its last holder releases it. Holders
// are counted on the poller's thread; other threads may only use the bytes.
type Buffer struct {
	bytes   []byte
	holders int
	owner   *Conn // whose HeldBytes it counts toward
}

// bufferPool hands out the most recently used buffer first, since that one is
// still in the processor's cache.
type bufferPool struct {
	free      [bufferClasses][]*Buffer
	freeBytes int
}

func classOf(size int) int {
	return max(bits.Len(uint(size-1))-smallestBufferShift, 0)
}

// capacityFor is the size of the buffer that get returns.
func capacityFor(size int) int {
	if size > largestPooledBytes {
		return size
	}
	return 1 << (smallestBufferShift + classOf(size))
}

func (p *bufferPool) get(size int) *Buffer {
	if size > largestPooledBytes {
		return &Buffer{bytes: make([]byte, size)}
	}
	class := classOf(size)
	last := len(p.free[class]) - 1
	if last < 0 {
		return &Buffer{bytes: make([]byte, capacityFor(size))}
	}
	b := p.free[class][last]
	p.free[class][last] = nil
	p.free[class] = p.free[class][:last]
	p.freeBytes -= len(b.bytes)
	return b
}

// put keeps b if it has the size of a class, and there is room.
func (p *bufferPool) put(b *Buffer) {
	size := len(b.bytes)
	if size > largestPooledBytes || size != capacityFor(size) || p.freeBytes+size > maxPooledBytes {
		return
	}
	class := classOf(size)
	p.free[class] = append(p.free[class], b)
	p.freeBytes += size
}

// own makes the connection b's first holder.
func (c *Conn) own(b *Buffer) *Buffer {
	b.holders, b.owner = 1, c
	c.account(len(b.bytes))
	return b
}

// Release gives up one hold on b.
func (p *Poller) Release(b *Buffer) {
	if b.holders--; b.holders > 0 {
		return
	}
	// The owner may have been closed, and have no poller.
	b.owner.heldBytes -= len(b.bytes)
	p.heldBytes -= len(b.bytes)
	b.owner = nil
	p.buffers.put(b)
}
