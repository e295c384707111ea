package jsonschema

import (
	"encoding/binary"
	"math/bits"
)

// names numbers a fixed set of strings. Every member of every body is looked up in one, and a Go map would take a third
// of the time of a validation.
type names struct {
	list    []string
	slots   []int32 // open addressing: an index into list plus one, or zero
	longest int
}

func newNames(list []string) names {
	n := names{list: list, slots: make([]int32, 4<<bits.Len(uint(len(list))))}
	for i, name := range list {
		slot := hashName([]byte(name))
		for n.slots[slot&(len(n.slots)-1)] != 0 {
			slot++
		}
		n.slots[slot&(len(n.slots)-1)] = int32(i + 1)
		n.longest = max(n.longest, len(name))
	}
	return n
}

func hashName(name []byte) int {
	const odd = 0x9e3779b97f4a7c15
	hash := uint64(len(name))
	for ; len(name) >= 8; name = name[8:] {
		hash = bits.RotateLeft64((hash^binary.LittleEndian.Uint64(name))*odd, 32)
	}
	for _, c := range name {
		hash = bits.RotateLeft64(hash, 8) ^ uint64(c)
	}
	high, low := bits.Mul64(hash, odd)
	return int((high ^ low) >> 16)
}

// find returns the number of a string, or -1.
func (n *names) find(key quoted) int {
	if len(n.list) == 0 {
		return -1
	}
	if !key.plain {
		return n.findEncoded(key)
	}
	for slot := hashName(key.raw); ; slot++ {
		if i := int(n.slots[slot&(len(n.slots)-1)]) - 1; i < 0 || n.list[i] == string(key.raw) {
			return i
		}
	}
}

func (n *names) findEncoded(key quoted) int {
	if len(key.raw) > len(`\u0000`)*n.longest {
		return -1
	}
	var scratch [512]byte
	return n.find(quoted{key.text(scratch[:]), true})
}
