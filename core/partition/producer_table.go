package partition

import (
	"iter"
	"maps"
	"slices"
)

const (
	// MaxProducers is the default for State.LimitProducers.
	MaxProducers = 100_000
	// ProducerBytes is about what a remembered producer takes of the heap, with the spare room of its table.
	ProducerBytes = 256
)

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

// keepNewest keeps count producers beside those with an open transaction. It goes by offset because offsets, unlike
// times, never tie and are the same in recovery.
func (t *producerTable) keepNewest(count int) {
	offsets := make([]int64, 0, len(t.entries))
	for i := range t.entries {
		if p := &t.entries[i]; !p.inTransaction() {
			offsets = append(offsets, p.lastOffset)
		}
	}
	if surplus := len(offsets) - count; surplus > 0 {
		slices.Sort(offsets)
		t.drop(func(p *producer) bool { return p.lastOffset <= offsets[surplus-1] })
	}
}

func (t *producerTable) expire(idleSinceMs int64) {
	t.drop(func(p *producer) bool { return p.lastWriteMs < idleSinceMs })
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
	if len(t.entries) < cap(t.entries)/2 {
		// Neither a slice nor a map shrinks by itself.
		shrunk := producerTable{entries: make([]producer, 0, len(t.entries))}
		for _, p := range t.entries {
			shrunk.add(p)
		}
		*t = shrunk
	}
}
