package group

import (
	"slices"
	"strings"
)

// offsetKey is the key of an offset's record.
type offsetKey struct {
	group, topic string
	partition    int32
}

// pendingOffset is an offset in a transaction that is still open.
type pendingOffset struct {
	committedOffset
	producerID int64
	// overtaken says that a later record for the key has taken effect. Compaction keeps the last
	// record of a key, wherever the markers lie, so this one must never replace it.
	overtaken bool
}

// pendingOffsets holds the offsets of open transactions. No inner map or slice is empty.
type pendingOffsets struct {
	byGroup    map[string]map[offsetKey][]pendingOffset // in log order, one for each producer
	byProducer map[int64]map[offsetKey]bool
}

func newPendingOffsets() pendingOffsets {
	return pendingOffsets{
		byGroup:    make(map[string]map[offsetKey][]pendingOffset),
		byProducer: make(map[int64]map[offsetKey]bool),
	}
}

func (p *pendingOffsets) at(key offsetKey) []pendingOffset { return p.byGroup[key.group][key] }

func (p *pendingOffsets) has(key offsetKey) bool { return len(p.at(key)) > 0 }

// put copies the strings that it keeps.
func (p *pendingOffsets) put(producerID int64, key offsetKey, offset committedOffset) {
	key.group, key.topic = strings.Clone(key.group), strings.Clone(key.topic)
	offset.metadata = strings.Clone(offset.metadata)
	if p.byGroup[key.group] == nil {
		p.byGroup[key.group] = make(map[offsetKey][]pendingOffset)
	}
	if p.byProducer[producerID] == nil {
		p.byProducer[producerID] = make(map[offsetKey]bool)
	}
	others := slices.DeleteFunc(p.at(key), func(o pendingOffset) bool { return o.producerID == producerID })
	p.byGroup[key.group][key] = append(others, pendingOffset{committedOffset: offset, producerID: producerID})
	p.byProducer[producerID][key] = true
}

func overtake(earlier []pendingOffset) {
	for i := range earlier {
		earlier[i].overtaken = true
	}
}

// end closes a producer's transaction. If it commits, its offsets go to the store.
func (p *pendingOffsets) end(producerID int64, commit bool, store *offsetStore) {
	for key := range p.byProducer[producerID] {
		queue := p.at(key)
		i := slices.IndexFunc(queue, func(o pendingOffset) bool { return o.producerID == producerID })
		if commit && !queue[i].overtaken {
			store.put(key.group, key.topic, key.partition, queue[i].committedOffset)
			overtake(queue[:i])
		}
		if len(queue) == 1 {
			p.deleteQueue(key)
		} else {
			p.byGroup[key.group][key] = slices.Delete(queue, i, i+1)
		}
	}
	delete(p.byProducer, producerID)
}

// remove takes the key out of every open transaction.
func (p *pendingOffsets) remove(key offsetKey) {
	for _, o := range p.at(key) {
		if delete(p.byProducer[o.producerID], key); len(p.byProducer[o.producerID]) == 0 {
			delete(p.byProducer, o.producerID)
		}
	}
	p.deleteQueue(key)
}

func (p *pendingOffsets) deleteQueue(key offsetKey) {
	if delete(p.byGroup[key.group], key); len(p.byGroup[key.group]) == 0 {
		delete(p.byGroup, key.group)
	}
}
