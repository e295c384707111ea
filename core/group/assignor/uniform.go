package assignor

import (
	"cmp"
	"slices"
)

const (
	nobody = -1

	// maxDescents bounds the work on a long chain of overlapping subscriptions, along which load
	// spreads slowly. Equal subscriptions are level after one.
	maxDescents = 32
)

// Uniform evens out how many partitions each member has, over all topics together, and otherwise
// leaves them where they were.
//
// If all members have the same subscription, their loads differ by at most one and no such
// assignment moves fewer partitions. If not, partitions move until none could go to a subscriber
// that has two fewer than its owner.
func Uniform(topics []Topic, members []Member) [][]Partition {
	b := newBoard(topics, members)
	b.keepPrevious(members)
	b.dealUnowned()
	for range maxDescents {
		if !b.descend() {
			break
		}
	}
	return b.assignment()
}

// slot is a Partition that names its topic by index.
type slot struct {
	topic int
	index int32
}

// board is an assignment under construction.
type board struct {
	topics      []Topic
	subscribers [][]int  // by topic
	owners      [][]int  // by topic and partition
	held        [][]slot // by member, the latest last
}

func newBoard(topics []Topic, members []Member) *board {
	b := &board{
		topics:      topics,
		subscribers: subscribers(topics, members),
		owners:      make([][]int, len(topics)),
		held:        make([][]slot, len(members)),
	}
	for t, topic := range topics {
		b.owners[t] = slices.Repeat([]int{nobody}, int(topic.Partitions))
	}
	return b
}

func (b *board) load(member int) int { return len(b.held[member]) }

func (b *board) give(s slot, member int) {
	b.owners[s.topic][s.index] = member
	b.held[member] = append(b.held[member], s)
}

func (b *board) subscribes(member, topic int) bool {
	if everyone := len(b.held); len(b.subscribers[topic]) == everyone {
		return true
	}
	_, found := slices.BinarySearch(b.subscribers[topic], member)
	return found
}

// lightest returns the first of the topic's subscribers with the least load.
func (b *board) lightest(topic int) int {
	best := b.subscribers[topic][0]
	least := b.load(best)
	for _, m := range b.subscribers[topic] {
		if load := b.load(m); load < least {
			best, least = m, load
		}
	}
	return best
}

func (b *board) keepPrevious(members []Member) {
	byID := make(map[[16]byte]int, len(b.topics))
	for t, topic := range b.topics {
		byID[topic.ID] = t
	}
	count := 0
	for m := range members {
		count += len(members[m].Previous)
	}
	room := make([]slot, count) // one allocation for all; a member that outgrows its part moves out
	for m := range members {
		size := len(members[m].Previous)
		b.held[m], room = room[:0:size], room[size:]
		for _, p := range members[m].Previous {
			t, exists := byID[p.Topic]
			if !exists || p.Index < 0 || p.Index >= b.topics[t].Partitions || b.owners[t][p.Index] != nobody {
				continue
			}
			if b.subscribes(m, t) {
				b.give(slot{t, p.Index}, m)
			}
		}
	}
}

// dealUnowned starts with the topics that have the least choice of owner.
func (b *board) dealUnowned() {
	var order []int
	for t := range b.topics {
		if len(b.subscribers[t]) > 0 {
			order = append(order, t)
		}
	}
	slices.SortStableFunc(order, func(x, y int) int { return cmp.Compare(len(b.subscribers[x]), len(b.subscribers[y])) })
	var room []slot
	for _, t := range order {
		unowned := room[:0]
		for index, owner := range b.owners[t] {
			if owner == nobody {
				unowned = append(unowned, slot{t, int32(index)})
			}
		}
		room = unowned
		for len(unowned) > 0 {
			least := b.load(b.lightest(t))
			for _, m := range b.subscribers[t] {
				if b.load(m) == least && len(unowned) > 0 {
					b.give(unowned[0], m)
					unowned = unowned[1:]
				}
			}
		}
	}
}

// descend visits each level of load from the top down, and has the members at that level shed one
// partition each. Taking only from the heaviest is what keeps a member from giving a partition away
// and then needing another. It reports whether anything moved.
func (b *board) descend() (moved bool) {
	d := descent{board: b, floors: make([]int, len(b.topics)), untried: make([]int, len(b.held))}
	level := 0
	for m := range b.held {
		d.untried[m] = b.load(m)
		level = max(level, b.load(m))
	}
	for level >= 2 {
		for m := range b.held {
			if b.load(m) == level && d.shed(m) {
				moved = true
			}
		}
		level = b.levelBelow(level)
	}
	return moved
}

func (b *board) levelBelow(level int) (next int) {
	for m := range b.held {
		if b.load(m) < level {
			next = max(next, b.load(m))
		}
	}
	return next
}

// descent remembers what was found not to move. While the level falls, that does not change.
type descent struct {
	*board
	floors  []int // by topic: the least load seen among its subscribers
	untried []int // by member: how many slots at the start of held may yet move
}

// shed moves one partition from a member to a subscriber with at least two fewer, if there is one.
func (d *descent) shed(from int) bool {
	held := d.held[from]
	for d.untried[from] > 0 {
		d.untried[from]--
		i := d.untried[from]
		s := held[i]
		if d.floors[s.topic]+2 > len(held) {
			continue
		}
		to := d.lightest(s.topic)
		if d.floors[s.topic] = d.load(to); d.load(to)+2 <= len(held) {
			held[i] = held[len(held)-1]
			d.held[from] = held[:len(held)-1]
			d.give(s, to)
			return true
		}
	}
	return false
}

func (b *board) assignment() [][]Partition {
	assigned := make([][]Partition, len(b.held))
	count := 0
	for m := range assigned {
		count += b.load(m)
	}
	room := make([]Partition, count)
	for m := range assigned {
		if load := b.load(m); load > 0 {
			assigned[m], room = room[:0:load], room[load:]
		}
	}
	for t, owners := range b.owners {
		for index, m := range owners {
			if m != nobody {
				assigned[m] = append(assigned[m], Partition{b.topics[t].ID, int32(index)})
			}
		}
	}
	return assigned
}
