package plan

import "slices"

// balancer evens out first each topic and then the totals.
//
// Every move lowers the sum of the squares of a topic's counts, or leaves those alone and lowers that of the totals.
// A partition counts where it is going, so neither sum changes when it arrives or is served. Plans therefore end, and
// never undo each other.
type balancer struct {
	totals []int  // by seat
	shares shares // of the topic in hand
}

func newBalancer(seats int, drafts []draft) *balancer {
	b := &balancer{totals: make([]int, seats), shares: make(shares, seats)}
	for _, d := range drafts {
		b.addToTotals(d, 1)
	}
	return b
}

func (b *balancer) addToTotals(d draft, each int) {
	for _, s := range d.slots {
		if s.seat != noSeat {
			b.totals[s.seat] += each
		}
	}
}

func (b *balancer) add(seat, count int) {
	b.shares[seat].count += count
	b.totals[seat] += count
}

// isLighter compares seats by their share of the topic in hand, and then by their total.
func (b *balancer) isLighter(seat, other int) bool {
	if count, otherCount := b.shares[seat].count, b.shares[other].count; count != otherCount {
		return count < otherCount
	}
	return b.totals[seat] < b.totals[other]
}

func (b *balancer) lightest() int {
	best := 0
	for seat := range b.shares {
		if b.isLighter(seat, best) {
			best = seat
		}
	}
	return best
}

// heaviest considers only the seats that have a free partition, and returns noSeat if there are none.
func (b *balancer) heaviest() int {
	best := noSeat
	for seat, share := range b.shares {
		if share.count > share.bound && (best == noSeat || b.isLighter(best, seat)) {
			best = seat
		}
	}
	return best
}

// evenTopics seats every free partition, and evens out each topic. It returns the topics that now make up the totals.
// One that is held up is left out: it will be even soon, and moves that made up for it would have to be undone.
func (b *balancer) evenTopics(drafts []draft) (counted []draft) {
	for _, d := range drafts {
		unseated := b.shares.tally(d.slots)
		for range unseated {
			b.add(b.lightest(), 1)
		}
		moved := b.moveWhile(func(from, to int) bool { return b.shares[from].count > b.shares[to].count+1 })
		heldUp := b.shares.isHeldUp()
		if moved || unseated > 0 {
			b.shares.deal(d.slots)
		}
		if heldUp {
			b.addToTotals(d, -1)
		} else {
			counted = append(counted, d)
		}
	}
	return counted
}

// moveWhile moves partitions of the topic in hand from the heaviest seat to the lightest for as long as that helps.
func (b *balancer) moveWhile(helps func(from, to int) bool) (moved bool) {
	for {
		from, to := b.heaviest(), b.lightest()
		if from == noSeat || !helps(from, to) {
			return moved
		}
		b.add(from, -1)
		b.add(to, 1)
		moved = true
	}
}

// evenTotals changes which seats get the remainders of topics that do not divide evenly. It tries the cheapest moves
// first. The last kind is needed only around partitions that are not free.
func (b *balancer) evenTotals(drafts []draft) {
	sum, seats := 0, len(b.totals)
	for _, total := range b.totals {
		sum += total
	}
	crossesTheMean := func(from, to int) bool { return b.totals[from]*seats > sum && b.totals[to]*seats < sum }
	addsNoMove := func(from, to int) bool {
		return crossesTheMean(from, to) && (b.shares[from].count > b.shares[from].kept || b.shares[to].count < b.shares[to].kept)
	}
	for b.sweep(drafts, addsNoMove) || b.sweep(drafts, crossesTheMean) || b.sweep(drafts, func(_, _ int) bool { return true }) {
		continue // from the cheapest again, for which a move may have made room
	}
}

// sweep makes, in each topic, the allowed moves that bring two totals closer and leave the topic as even as it was.
func (b *balancer) sweep(drafts []draft, allowed func(from, to int) bool) (moved bool) {
	helps := func(from, to int) bool {
		return b.shares[from].count > b.shares[to].count && b.totals[from] > b.totals[to]+1 && allowed(from, to)
	}
	for _, d := range drafts {
		if slices.Max(b.totals) <= slices.Min(b.totals)+1 {
			break
		}
		if b.shares.tally(d.slots); b.moveWhile(helps) {
			b.shares.deal(d.slots)
			moved = true
		}
	}
	return moved
}
