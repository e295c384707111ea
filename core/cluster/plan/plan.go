// Package plan decides which broker should own each partition.
//
// core/cluster calls it, and stores what it returns. It is pure: equal inputs give equal plans on every broker. It
// never changes a Snapshot, and never takes a partition from an owner that can still hand it over.
package plan

import (
	"maps"
	"slices"

	"github.com/penstock-io/penstock/core/meta"
)

// Rules is what a plan depends on besides the metadata.
type Rules struct {
	// Takeover says that there is a write buffer, from which another broker can recover a lost owner's newest records.
	Takeover bool
	// Shunned holds the members that are live, but cut off from the write buffer while others are not.
	Shunned map[int32]bool
}

// Next returns new versions of the topics that should change, in order of name. Once they are stored, it returns none
// until something else changes.
func Next(s *meta.Snapshot, r Rules) []*meta.Topic {
	members := newRoster(s, r)
	drafts := make([]draft, 0, len(s.Topics))
	for _, name := range slices.Sorted(maps.Keys(s.Topics)) {
		d := newDraft(s.Topics[name])
		for i, p := range d.topic.Partitions {
			p, d.slots[i] = members.judge(p)
			d.set(i, p)
		}
		drafts = append(drafts, d)
	}
	if len(members.eligible) > 0 {
		b := newBalancer(len(members.eligible), drafts)
		b.evenTotals(b.evenTopics(drafts))
	}
	var changed []*meta.Topic
	for _, d := range drafts {
		for i, slot := range d.slots {
			d.set(i, members.send(d.topic.Partitions[i], slot))
		}
		if d.copied {
			changed = append(changed, d.topic)
		}
	}
	return changed
}

// Place gives an Owner to each partition of topics whose Owner is NoNode, evenly, or self if no member is eligible.
// It changes topics, which are new ones or grown copies of those in s, in place.
func Place(s *meta.Snapshot, topics []*meta.Topic, self int32) {
	members := newRoster(s, Rules{})
	others := make(map[string]*meta.Topic, len(s.Topics))
	maps.Copy(others, s.Topics)
	for _, topic := range topics {
		delete(others, topic.Name)
	}
	var drafts []draft
	for _, topic := range slices.AppendSeq(slices.Clone(topics), maps.Values(others)) {
		d := newDraft(topic)
		for i, p := range topic.Partitions {
			if d.slots[i] = newSlot(fixed, members.seat(destination(p)), noSeat); p.Owner == meta.NoNode {
				d.slots[i] = newSlot(ownerless, noSeat, noSeat)
			}
		}
		drafts = append(drafts, d)
	}
	placed := drafts[:len(topics)]
	if len(members.eligible) > 0 {
		newBalancer(len(members.eligible), drafts).evenTopics(placed)
	}
	for _, d := range placed {
		for i, slot := range d.slots {
			switch {
			case slot.freedom != ownerless:
			case slot.seat == noSeat:
				d.topic.Partitions[i].Owner = self
			default:
				d.topic.Partitions[i].Owner = members.eligible[slot.seat]
			}
		}
	}
}

// Successor returns the member that follows after in the ring of node ids, skipping those that are draining. It is
// never after itself.
func Successor(s *meta.Snapshot, after int32) (int32, bool) {
	others := slices.DeleteFunc(newRoster(s, Rules{}).eligible, func(id int32) bool { return id == after })
	if len(others) == 0 {
		return meta.NoNode, false
	}
	next, _ := slices.BinarySearch(others, after)
	return others[next%len(others)], true
}

// draft is a topic while it is being planned.
type draft struct {
	topic  *meta.Topic
	copied bool   // topic is no longer the Snapshot's
	slots  []slot // by partition
}

func newDraft(topic *meta.Topic) draft {
	return draft{topic: topic, slots: make([]slot, len(topic.Partitions))}
}

// set copies the topic at its first change.
func (d *draft) set(index int, p meta.Partition) {
	if d.topic.Partitions[index] == p {
		return
	}
	if !d.copied {
		topic := *d.topic
		topic.Partitions = slices.Clone(topic.Partitions)
		d.topic, d.copied = &topic, true
	}
	d.topic.Partitions[index] = p
}
