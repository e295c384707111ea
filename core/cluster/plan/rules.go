package plan

import (
	"slices"

	"github.com/penstock-io/penstock/core/meta"
)

// roster applies the rules that look at one partition at a time.
type roster struct {
	Rules
	live     map[int32]meta.Member
	eligible []int32 // the members that may be given partitions, ascending; a seat is an index into it
}

func newRoster(s *meta.Snapshot, r Rules) *roster {
	members := &roster{Rules: r, live: s.Members}
	for id, member := range s.Members {
		if !member.Draining && !r.Shunned[id] {
			members.eligible = append(members.eligible, id)
		}
	}
	slices.Sort(members.eligible)
	return members
}

// seat returns noSeat for a broker that is not eligible.
func (r *roster) seat(id int32) int {
	if i, found := slices.BinarySearch(r.eligible, id); found {
		return i
	}
	return noSeat
}

// canServe is true of a draining member too.
func (r *roster) canServe(id int32) bool {
	_, live := r.live[id]
	return live && !r.Shunned[id]
}

// judge makes the changes to p that leave no choice, and says what is left for the balancer to choose.
func (r *roster) judge(p meta.Partition) (meta.Partition, slot) {
	switch {
	case p.Target == meta.NoNode:
	case p.Target == p.Owner:
		p.Target = meta.NoNode
	case p.Stranded || r.seat(p.Target) == noSeat:
		p.Target, p.Pinned = meta.NoNode, false
	}
	// A shunned holder is not asked: it would lose the partition again at once, to a member that finds it stranded.
	if p.Stranded && p.Holder != p.Owner && r.canServe(p.Holder) {
		p = givenTo(p, p.Holder)
	}
	if p.Stranded {
		return p, newSlot(waiting, r.seat(p.Owner), noSeat)
	}
	if !r.canServe(p.Owner) {
		switch {
		case !r.Takeover && p.Holder != meta.NoNode && !p.Vouched: // only the holder's disk has its newest records
			return p, newSlot(fixed, noSeat, noSeat)
		case r.seat(p.Holder) == noSeat:
			return p, newSlot(ownerless, noSeat, noSeat)
		}
		p = givenTo(p, p.Holder)
	}
	return p, r.slotOf(p)
}

// slotOf is for a partition whose owner can serve it, and whose Target, if it has one, is eligible.
func (r *roster) slotOf(p meta.Partition) slot {
	going, home := r.seat(destination(p)), r.seat(p.Owner)
	switch {
	case p.Pinned && going != noSeat:
		return newSlot(fixed, going, home)
	case p.ServedEpoch < p.Epoch && home != noSeat:
		return newSlot(waiting, going, home)
	default:
		return newSlot(movable, going, home)
	}
}

// send writes the balancer's choice into p.
func (r *roster) send(p meta.Partition, s slot) meta.Partition {
	switch {
	case s.seat == s.going:
	case s.freedom == ownerless:
		p = givenTo(p, r.eligible[s.seat])
	case s.seat == s.home:
		p.Target = meta.NoNode
	default:
		p.Target, p.Pinned = r.eligible[s.seat], false
	}
	return p
}

func givenTo(p meta.Partition, owner int32) meta.Partition {
	p.Owner, p.Epoch = owner, p.Epoch+1
	p.Target, p.Pinned, p.Stranded = meta.NoNode, false, false
	return p
}

// destination returns the broker that has p once a move under way is over.
func destination(p meta.Partition) int32 {
	if p.Target != meta.NoNode {
		return p.Target
	}
	return p.Owner
}
