package valkey

import (
	"math/bits"

	"github.com/penstock-io/penstock/core/batch"
)

const (
	minPooledShift = 11 // 2 KiB
	maxPooledShift = 21 // 2 MiB
	maxPooledBytes = 32 << 20
)

// tip is the end of a stream.
type tip struct{ offset, entries, position int64 }

// entry is one that is being filled or has yet to be confirmed.
type entry struct {
	value     []byte // its header and batches
	endOffset int64
	second    int64 // of ingestion
	sent      bool  // it may be in Valkey, so it never changes again
	next      *entry
}

func (e *entry) takes(b batch.Batch, nowMs int64) bool {
	return !e.sent && e.second == nowMs/1000 && len(e.value)+len(b) <= maxEntryBytes
}

// extend adds b to e, which is the stream's last entry or, if it is empty, becomes that. It returns the weight added.
func (s *Stream) extend(e *entry, b batch.Batch, nowMs int64) int64 {
	added := int64(len(b))
	if len(e.value) == 0 {
		s.appended.entries++
		e.value, e.second = append(e.value, make([]byte, headerBytes)...), nowMs/1000
		header{s.appended.offset, s.appended.entries, s.appended.position, nowMs}.put(e.value)
		added += weight(headerBytes)
	}
	e.value, e.endOffset = append(e.value, b...), b.NextOffset()
	s.appended.offset = e.endOffset
	s.appended.position += added
	return added
}

// entryPool keeps one shard's unused entries, by capacity in powers of two.
type entryPool struct {
	free      [maxPooledShift + 1]*entry
	freeBytes int
}

// get returns an empty entry with room for sizeBytes.
func (p *entryPool) get(sizeBytes int) *entry {
	shift := max(minPooledShift, bits.Len(uint(sizeBytes-1)))
	if shift > maxPooledShift {
		return &entry{value: make([]byte, 0, sizeBytes)}
	}
	e := p.free[shift]
	if e == nil {
		return &entry{value: make([]byte, 0, 1<<shift)}
	}
	p.free[shift], p.freeBytes = e.next, p.freeBytes-cap(e.value)
	*e = entry{value: e.value[:0]}
	return e
}

func (p *entryPool) put(e *entry) {
	shift := bits.Len(uint(cap(e.value) - 1))
	if shift <= maxPooledShift && p.freeBytes+cap(e.value) <= maxPooledBytes {
		e.next, p.free[shift] = p.free[shift], e
		p.freeBytes += cap(e.value)
	}
}

// grow gives e room for sizeBytes in all.
func (p *entryPool) grow(e *entry, sizeBytes int) {
	if sizeBytes > cap(e.value) {
		spare := p.get(sizeBytes)
		e.value, spare.value = append(spare.value, e.value...), e.value
		p.put(spare)
	}
}
