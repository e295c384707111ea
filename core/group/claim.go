package group

import "strings"

const (
	leastHeadroomBytes = 4 << 10
	mostHeadroomBytes  = 4 << 20
	// A group is weighed again once it may have grown by this fraction of its headroom.
	creditDivisor = 8
)

// claim is the memory that is set aside for one group: its weight, and headroom to double. So on a
// full broker a group can still replace its members and commit, whatever the others do.
//
// Requests say how much they may add, and nothing reports what it frees. Weighing the group now and
// then finds that out, so the count cannot drift from the state.
type claim struct {
	bytes       int
	creditBytes int // the growth that needs no weighing
}

func withHeadroom(weightBytes int) int {
	return weightBytes + min(weightBytes, mostHeadroomBytes) + leastHeadroomBytes
}

// makeRoom comes before a request adds up to growthBytes to a group, or creates it. If the group
// may then not exist, releaseIfGone must follow.
func (c *Coordinator) makeRoom(id string, growthBytes int) error {
	held := c.claims[id]
	switch {
	case held == nil:
		weight := c.weigh(id) + growthBytes
		if !c.groupCount.Fits(1) {
			return c.groupCount.Refuse(id)
		}
		if !c.memory.Fits(withHeadroom(weight)) {
			return c.memory.Refuse(id)
		}
		c.stakeClaim(id, weight)
	case growthBytes <= held.creditBytes:
		held.creditBytes -= max(growthBytes, 0)
	default:
		weight := c.weigh(id) + growthBytes
		if c.fitClaim(held, weight); weight > held.bytes {
			return c.memory.Refuse(id)
		}
	}
	return nil
}

func (c *Coordinator) stakeClaim(id string, weightBytes int) {
	held := &claim{bytes: withHeadroom(weightBytes)}
	c.claims[strings.Clone(id)] = held
	c.groupCount.Add(1)
	c.memory.Add(held.bytes)
	c.fitClaim(held, weightBytes)
}

// fitClaim restores the headroom if there is room for that. It never gives any up.
func (c *Coordinator) fitClaim(held *claim, weightBytes int) {
	if more := withHeadroom(weightBytes) - held.bytes; more > 0 && c.memory.Fits(more) {
		held.bytes += more
		c.memory.Add(more)
	}
	held.creditBytes = max(held.bytes-weightBytes, 0) / creditDivisor
}

// trimClaim gives back what a group no longer needs.
func (c *Coordinator) trimClaim(id string) {
	c.releaseIfGone(id)
	if held := c.claims[id]; held != nil {
		if spare := held.bytes - withHeadroom(c.weigh(id)); spare > 0 {
			*held = claim{bytes: held.bytes - spare}
			c.memory.Add(-spare)
		}
	}
}

// releaseIfGone is not part of dropping a group, since that is also how one changes its protocol.
func (c *Coordinator) releaseIfGone(id string) {
	if c.group(id) != nil {
		return
	}
	if held := c.claims[id]; held != nil {
		delete(c.claims, id)
		c.groupCount.Add(-1)
		c.memory.Add(-held.bytes)
	}
}
