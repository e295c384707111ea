package kafka

import "github.com/penstock-io/penstock/core/shard"

// A connection moves when, of a window of votes, one shard leads all the others
// together by this much: about seven votes in ten. Even traffic rarely gets there.
const (
	affinityWindow = 128
	affinityLead   = 48
)

// affinity finds the shard that does most of a connection's work, by majority
// vote in constant space.
type affinity struct {
	votes       int
	leader      *shard.Shard
	lead        int
	destination *shard.Shard // set while the connection drains to move there
}

// vote counts one append or read that owner did for the connection.
func (c *conn) vote(owner *shard.Shard) {
	a := &c.affinity
	switch {
	case a.lead == 0:
		a.leader, a.lead = owner, 1
	case a.leader == owner:
		a.lead++
	default:
		a.lead--
	}
	if a.votes++; a.votes < affinityWindow {
		return
	}
	if a.lead >= affinityLead && a.leader != c.shard() {
		a.destination = a.leader
	}
	a.votes, a.lead = 0, 0
}

// move hands over a connection that has nothing in flight. The new poller reports
// it as ready, which resumes its input.
func (c *conn) move() {
	from, to := c.shard(), c.server.stations[c.affinity.destination.Index()]
	from.Metrics.ConnectionsMoved.Add(1)
	c.leave()
	c.sock.Detach()
	c.affinity, c.scheduled = affinity{}, false
	from.Send(to.shard, shard.Func(func(*shard.Shard) { c.arrive(to) }))
}
