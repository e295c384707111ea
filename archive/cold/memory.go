package cold

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// minSpareBytes is the least size that is worth reusing.
const minSpareBytes = 256 << 10

// spares keeps the memory of dropped blocks for the next loads. New memory has to be faulted in or zeroed, which costs
// about as much as decompressing into it.
type spares struct {
	limitBytes int64

	mu      sync.Mutex
	buffers [][]byte // the oldest first
	bytes   int64
}

// capacityFor rounds a size up by at most a sixteenth, so that similar blocks fit each other's memory.
func capacityFor(size int64) int64 {
	if size < minSpareBytes {
		return size
	}
	step := int64(1) << (bits.Len64(uint64(size)) - 5)
	return (size + step - 1) / step * step
}

// take returns an empty buffer of capacityFor(size). It is not zeroed.
func (s *spares) take(size int64) []byte {
	capacity := capacityFor(size)
	if buffer := s.reuse(capacity); buffer != nil {
		return buffer[:0]
	}
	buffer := make([]byte, 0, capacity)
	if capacity >= minSpareBytes {
		adviseHugePages(buffer)
	}
	return buffer
}

// adviseHugePages has the kernel fault in the heap around a new buffer 2 MiB at a time, which is several times cheaper
// than page by page. It is only advice, so a refusal is no error.
func adviseHugePages(buffer []byte) {
	const hugePageBytes = 2 << 20
	address := uintptr(unsafe.Pointer(unsafe.SliceData(buffer)))
	start, end := address&^(hugePageBytes-1), (address+uintptr(cap(buffer))+hugePageBytes-1)&^(hugePageBytes-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_HUGEPAGE)
}

func (s *spares) reuse(capacity int64) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, buffer := range slices.Backward(s.buffers) { // the newest may still be in the CPU's cache
		if int64(cap(buffer)) == capacity {
			s.buffers, s.bytes = slices.Delete(s.buffers, i, i+1), s.bytes-capacity
			return buffer
		}
	}
	return nil
}

// put takes over a buffer that nobody else refers to.
func (s *spares) put(buffer []byte) {
	if cap(buffer) < minSpareBytes || int64(cap(buffer)) > s.limitBytes {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffers, s.bytes = append(s.buffers, buffer), s.bytes+int64(cap(buffer))
	for s.bytes > s.limitBytes {
		s.bytes -= int64(cap(s.buffers[0]))
		s.buffers = slices.Delete(s.buffers, 0, 1)
	}
}

// Pin counts the holders of a block's memory: the cache, and each reader. The last to let go passes the memory on to
// another load, and after that nobody can take hold again. If a holder never lets go, the collector frees the memory
// instead. Any goroutine may use a Pin, and a nil one holds nothing.
type Pin struct {
	holders atomic.Int64
	memory  []byte
	spares  *spares
}

func newPin(memory []byte, s *spares) *Pin {
	p := &Pin{memory: memory, spares: s}
	p.holders.Store(1)
	return p
}

// hold adds a holder, unless the memory has been passed on.
func (p *Pin) hold() bool {
	for holders := p.holders.Load(); holders > 0; holders = p.holders.Load() {
		if p.holders.CompareAndSwap(holders, holders+1) {
			return true
		}
	}
	return false
}

// Share gives a holder a second hold, to be released separately.
func (p *Pin) Share() *Pin {
	if p != nil && !p.hold() {
		panic("cold: pin shared after its release")
	}
	return p
}

// Release gives up one hold.
func (p *Pin) Release() {
	if p == nil {
		return
	}
	switch holders := p.holders.Add(-1); {
	case holders == 0:
		p.spares.put(p.memory)
	case holders < 0:
		panic("cold: pin released more often than it was taken")
	}
}
