package plan

import "slices"

// noSeat stands for a broker that is not eligible, or for none.
const noSeat = -1

// freedom says what the balancer may do with a partition.
type freedom int8

const (
	fixed     freedom = iota // nothing
	waiting                  // nothing until it is served
	movable                  // set or clear its Target
	ownerless                // give it an Owner
)

// slot is a partition as the balancer sees it.
type slot struct {
	freedom freedom
	home    int // its owner's seat
	going   int // the seat at which it ends up if the plan leaves it alone
	seat    int // the seat that the plan has for it
}

func newSlot(f freedom, going, home int) slot {
	return slot{freedom: f, home: home, going: going, seat: going}
}

func (s slot) isFree() bool {
	return s.freedom == movable || s.freedom == ownerless
}

// share is one seat's part of one topic.
type share struct {
	count   int  // the partitions that the plan has for it
	bound   int  // those of them that are not free
	kept    int  // the most that it can have without a move to it
	waiting bool // some that are bound will be free once they are served
}

// shares is a topic's partitions by seat. The balancer chooses counts, and only then the partitions that meet them.
type shares []share

// tally counts slots afresh, and returns how many are free and have no seat.
func (shares shares) tally(slots []slot) (unseated int) {
	clear(shares)
	for _, s := range slots {
		switch {
		case s.seat == noSeat && s.isFree():
			unseated++
		case s.seat == noSeat:
		case s.isFree():
			shares[s.seat].count++
			if s.home != noSeat {
				shares[s.home].kept++
			}
		default:
			share := &shares[s.seat]
			share.count, share.bound, share.kept = share.count+1, share.bound+1, share.kept+1
			share.waiting = share.waiting || s.freedom == waiting
		}
	}
	return unseated
}

// isHeldUp reports whether the topic is uneven only until more of it is served.
func (shares shares) isHeldUp() bool {
	least := slices.MinFunc(shares, func(a, b share) int { return a.count - b.count }).count
	return slices.ContainsFunc(shares, func(s share) bool { return s.waiting && s.count > least+1 })
}

// preferences lists where a free partition should go, in the order in which seats are handed out: it stays at rest, or
// goes on where it was going, or turns back.
var preferences = []func(slot) int{
	func(s slot) int {
		if s.going != s.home {
			return noSeat
		}
		return s.home
	},
	func(s slot) int { return s.going },
	func(s slot) int { return s.home },
}

// deal seats the free slots so that they meet the counts, disturbing as few as it can. It uses the counts up.
func (shares shares) deal(slots []slot) {
	take := func(s *slot, seat int) {
		if seat != noSeat && shares[seat].count > shares[seat].bound {
			shares[seat].count--
			s.seat = seat
		}
	}
	var free []*slot
	for i := range slots {
		if slots[i].isFree() {
			slots[i].seat = noSeat
			free = append(free, &slots[i])
		}
	}
	for _, preferred := range preferences {
		for _, s := range free {
			take(s, preferred(*s))
		}
		free = slices.DeleteFunc(free, func(s *slot) bool { return s.seat != noSeat })
	}
	seat := 0
	for _, s := range free {
		for ; s.seat == noSeat; seat = (seat + 1) % len(shares) { // in turn, so that neighbours part
			take(s, seat)
		}
	}
}
