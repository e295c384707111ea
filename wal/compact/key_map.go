package compact

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
)

const (
	slotBytes = 24
	// A map is full when it has three keys for every four slots.
	keysPerGroup, slotsPerGroup = 3, 4
)

// keyDigest stands for a key. It is half of a salted SHA-256, so two keys collide
// neither by chance nor by design.
type keyDigest [2]uint64

// slot has no pointers, so the garbage collector never scans a map.
type slot struct {
	digest     keyDigest
	nextOffset int64 // after the key's latest record; 0 in a free slot
}

// keyMap is an open-addressed table of the latest offset of each key. It never grows.
type keyMap struct {
	slots []slot
	room  int // for further keys

	hash hash.Hash
	salt [16]byte
	sum  [sha256.Size]byte
}

// newKeyMap makes room for so many keys, or as many as fit in maxBytes.
func newKeyMap(keys int64, maxBytes int) *keyMap {
	groups := max(int(min(keys/keysPerGroup+1, int64(maxBytes/(slotsPerGroup*slotBytes)))), 1)
	m := &keyMap{slots: make([]slot, groups*slotsPerGroup), room: groups * keysPerGroup, hash: sha256.New()}
	_, _ = rand.Read(m.salt[:]) // it never fails
	return m
}

// put reports false if the key is new and the map is full.
func (m *keyMap) put(key []byte, offset int64) bool {
	s, digest := m.find(key)
	if s.nextOffset == 0 {
		if m.room == 0 {
			return false
		}
		m.room--
	}
	*s = slot{digest, offset + 1}
	return true
}

// latest returns -1 for a key that was never put.
func (m *keyMap) latest(key []byte) int64 {
	s, _ := m.find(key)
	return s.nextOffset - 1
}

// find returns the key's slot, or the free one that would be.
func (m *keyMap) find(key []byte) (*slot, keyDigest) {
	m.hash.Reset()
	m.hash.Write(m.salt[:])
	m.hash.Write(key)
	sum := m.hash.Sum(m.sum[:0])
	digest := keyDigest{binary.LittleEndian.Uint64(sum), binary.LittleEndian.Uint64(sum[8:])}
	for i := int(digest[0] % uint64(len(m.slots))); ; i++ {
		if i == len(m.slots) {
			i = 0
		}
		if s := &m.slots[i]; s.nextOffset == 0 || s.digest == digest {
			return s, digest
		}
	}
}
