package partition

import "slices"

// MaxProducers bounds the producers that one partition remembers. One more makes it forget the quarter that
// wrote longest ago, just as if they had expired.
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

func (t *producerTable) add(p producer) *producer {
	if len(t.entries) >= MaxProducers {
		t.evictOldest(len(t.entries) / 4)
	}
	if t.slots == nil {
		t.slots = make(map[int64]int32)
	}
	t.lastSlot = int32(len(t.entries))
	t.slots[p.id] = t.lastSlot
	t.entries = append(t.entries, p)
	return &t.entries[t.lastSlot]
}

// evictOldest goes by offset because offsets, unlike times, never tie and are the same in recovery.
func (t *producerTable) evictOldest(count int) {
	offsets := make([]int64, len(t.entries))
	for i := range t.entries {
		offsets[i] = t.entries[i].recent[0].baseOffset
	}
	slices.Sort(offsets)
	t.drop(func(p *producer) bool { return p.recent[0].baseOffset < offsets[count] })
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

// drop fills each hole with the last entry, so that no other producer moves.
func (t *producerTable) drop(doomed func(*producer) bool) {
	for slot := len(t.entries) - 1; slot >= 0; slot-- {
		if !doomed(&t.entries[slot]) {
			continue
		}
		id, last := t.entries[slot].id, len(t.entries)-1
		t.entries[slot] = t.entries[last]
		t.slots[t.entries[slot].id] = int32(slot)
		t.entries = t.entries[:last]
		delete(t.slots, id)
	}
}
