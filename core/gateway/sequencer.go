package gateway

import (
	"bytes"
	"hash/maphash"
	"sync"
)

const (
	keyBuckets = 8192
	// maxJoinedTurns bounds the requests that go to the bus together.
	maxJoinedTurns = 256
)

// sequencer keeps a first-in, first-out queue of turns for each key of each target. The first turn of a queue delivers,
// for itself and for those right behind it, and the rest wait until the bus has settled that.
//
// It is a hash table of fixed size whose links are in the turns. So it allocates nothing, and a key for which no request
// waits takes no memory.
type sequencer struct {
	seed      maphash.Seed
	maxPerKey int
	buckets   [keyBuckets]bucket
}

type bucket struct {
	mu    sync.Mutex
	heads *turn // the first turn of each key, linked by nextKey
}

// queueLinks is a turn's place in the sequencer. The bucket's lock guards it.
type queueLinks struct {
	bucket *bucket
	next   *turn // of the same key
	// Only the first turn of a key has these.
	nextKey, last *turn
	length        int
}

func newSequencer(maxPerKey int) *sequencer {
	return &sequencer{seed: maphash.MakeSeed(), maxPerKey: maxPerKey}
}

// enter queues t, unless too many wait with its key. After that, t must run.
func (q *sequencer) enter(t *turn) bool {
	b := &q.buckets[maphash.Bytes(q.seed, t.key())%keyBuckets]
	t.bucket = b
	b.mu.Lock()
	defer b.mu.Unlock()
	link := b.find(t)
	switch head := *link; {
	case head == nil:
		*link, t.last, t.length = t, t, 1
		t.wake <- leads
	case head.length == q.maxPerKey:
		return false
	default:
		head.last.next, head.last = t, t
		head.length++
	}
	return true
}

// find returns the link to the first turn with the target and key of t, or the nil link at the end of the bucket.
func (b *bucket) find(t *turn) **turn {
	link := &b.heads
	for *link != nil && ((*link).route.target != t.route.target || !bytes.Equal((*link).key(), t.key())) {
		link = &(*link).nextKey
	}
	return link
}

// company appends to group the first turn of a key, and those behind it that can go with it.
func (b *bucket) company(head *turn, group []*turn) []*turn {
	b.mu.Lock()
	defer b.mu.Unlock()
	group = append(group, head)
	for t := head.next; t != nil && !head.alone && !t.alone && t.route == head.route && len(group) < maxJoinedTurns; t = t.next {
		group = append(group, t)
	}
	return group
}

// leave takes the first turns of a key out of its queue, tells them so, and lets the next one lead.
func (b *bucket) leave(head *turn, count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	link, links, t := b.find(head), head.queueLinks, head
	for range count {
		next := t.next
		t.wake <- isSettled // from here on its request may reuse it
		t = next
	}
	if t == nil {
		*link = links.nextKey
		return
	}
	*link, t.nextKey, t.last, t.length = t, links.nextKey, links.last, links.length-count
	t.wake <- leads
}
