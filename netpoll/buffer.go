package netpoll

import "math/bits"

const (
	smallestBufferShift = 16 // 64 KiB
	bufferClasses       = 6  // up to 2 MiB; larger buffers are not kept
	largestPooledBytes  = 1 << (smallestBufferShift + bufferClasses - 1)
	maxPooledBytes      = 32 << 20
)

// Buffer is input that stays valid until its last holder releases it. Holders
// are counted on the poller's thread; other threads may only use the bytes.
type Buffer struct {
	bytes   []byte
	holders int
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

func (p *bufferPool) get(size int) *Buffer {
	if size > largestPooledBytes {
		return &Buffer{bytes: make([]byte, size), holders: 1}
	}
	class := classOf(size)
	last := len(p.free[class]) - 1
	if last < 0 {
		return &Buffer{bytes: make([]byte, 1<<(smallestBufferShift+class)), holders: 1}
	}
	b := p.free[class][last]
	p.free[class][last] = nil
	p.free[class] = p.free[class][:last]
	p.freeBytes -= len(b.bytes)
	b.holders = 1
	return b
}

// Release gives up one hold on b.
func (p *Poller) Release(b *Buffer) {
	b.holders--
	pool, size := &p.buffers, len(b.bytes)
	if b.holders > 0 || size > largestPooledBytes || pool.freeBytes+size > maxPooledBytes {
		return
	}
	class := classOf(size)
	pool.free[class] = append(pool.free[class], b)
	pool.freeBytes += size
}
