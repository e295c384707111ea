package partition

import (
	"iter"
	"maps"
	"slices"
)

// MaxProducers bounds the producers that one partition remembers, apart from those with an open transaction, which
// the coordinator bounds. One more makes it forget the quarter that wrote longest ago, just as if they had expired.
const MaxProducers = 100_000

// producerTable keeps producers side by side in one slice. The zero value is empty and has allocated nothing.
type producerTable struct {
	entries []producer
	slots   map[int64]int32 // producer id to position in entries
	// lastSlot is where the last lookup ended, so that Apply does not repeat Check's. It is only a guess.
	lastSlot int32
}

// find returns nil for an unknown producer. The pointer is valid until a producer is added or dropped.
func (t *producerTable) find(id int64) *producer {
	if int(t.lastSlot) >= len(t.entries) || t.entries[t.lastSlot].id != id {
		slot, ok := t.slots[id]
		if !ok {
			return nil
		}
		t.lastSlot = slot
	}
	return &t.entries[t.lastSlot]
}

// byID yields every producer, by rising id.
func (t *producerTable) byID() iter.Seq[*producer] {
	return func(yield func(*producer) bool) {
		for _, id := range slices.Sorted(maps.Keys(t.slots)) {
			if !yield(t.find(id)) {
				return
			}
		}
	}
}

func (t *producerTable) add(p producer) *producer {
	if t.slots == nil {
		t.slots = make(map[int64]int32)
	}
	t.lastSlot = int32(len(t.entries))
	t.slots[p.id] = t.lastSlot
	t.entries = append(t.entries, p)
	return &t.entries[t.lastSlot]
}

// evictOldest goes by offset because offsets, unlike times, never tie and are the same in recovery.
func (t *producerTable) evictOldest() {
	offsets := make([]int64, 0, len(t.entries))
	for i := range t.entries {
		if p := &t.entries[i]; !p.inTransaction() {
			offsets = append(offsets, p.lastOffset)
		}
	}
	slices.Sort(offsets)
	t.drop(func(p *producer) bool { return p.lastOffset < offsets[len(offsets)/4] })
}

func (t *producerTable) expire(idleSinceMs int64) {
	t.drop(func(p *producer) bool { return p.lastWriteMs < idleSinceMs })
	if len(t.entries) < cap(t.entries)/4 {
		// Neither a slice nor a map shrinks by itself.
		var shrunk producerTable
		for _, p := range t.entries {
			shrunk.add(p)
		}
		*t = shrunk
	}
}

// drop spares producers with an open transaction. It fills each hole with the last entry, so that no other producer moves.
func (t *producerTable) drop(doomed func(*producer) bool) {
	for slot := len(t.entries) - 1; slot >= 0; slot-- {
		if p := &t.entries[slot]; p.inTransaction() || !doomed(p) {
			continue
		}
		id, last := t.entries[slot].id, len(t.entries)-1
		t.entries[slot] = t.entries[last]
		t.slots[t.entries[slot].id] = int32(slot)
		t.entries = t.entries[:last]
		delete(t.slots, id)
	}
}
