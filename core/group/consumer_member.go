package group

import (
	"bytes"
	"maps"
	"slices"

	"github.com/penstock-io/penstock/core/group/assignor"
	"github.com/penstock-io/penstock/core/timers"
)

// The member epochs that a heartbeat uses as commands.
const (
	joinEpoch  = 0
	leaveEpoch = -1
	// awayEpoch is also the epoch of a static member that has left and is expected back. It keeps
	// its partitions until its session ends.
	awayEpoch = -2
)

// consumerMember is one member of a consumerGroup. Each of its three parts is one record. Responses
// share its slices and pointers, so those are replaced and never written through.
type consumerMember struct {
	id string
	profile
	target []partition // sorted; what it should own at the group's target epoch
	progress

	view view

	session timers.Timer
	// rebalance runs while the group waits for the member: to revoke partitions or, in the classic
	// protocol, to join or to sync.
	rebalance timers.Timer
}

// profile is what a member has said of itself.
type profile struct {
	instanceID         *string // nil unless the member is static
	rackID             *string
	client             Client
	topics             []string // sorted, each once
	regex              string
	assignor           string // empty if it has no preference
	rebalanceTimeoutMs int32

	// Only a member on the classic protocol has these.
	sessionTimeoutMs int32
	protocols        []protocol
}

func (p *profile) isClassic() bool { return len(p.protocols) > 0 }

func (p *profile) sameSubscription(other *profile) bool {
	return p.regex == other.regex && assignor.SameList(p.topics, other.topics)
}

func (p *profile) equal(other *profile) bool {
	return p.sameSubscription(other) && sameName(p.instanceID, other.instanceID) && sameName(p.rackID, other.rackID) &&
		p.client.ID == other.client.ID && p.client.Host == other.client.Host &&
		p.assignor == other.assignor && p.rebalanceTimeoutMs == other.rebalanceTimeoutMs &&
		p.sessionTimeoutMs == other.sessionTimeoutMs && sameProtocols(p.protocols, other.protocols)
}

func sameName(a, b *string) bool { return (a == nil) == (b == nil) && !differ(a, b) }

// memberState says what keeps a member from its target. The values are those of the record.
type memberState int8

const (
	memberStable     memberState = 0 // nothing, as of its epoch
	memberRevoking   memberState = 1 // it must give up partitions, and keeps its old epoch until it has
	memberUnreleased memberState = 2 // others must give up partitions
)

// progress is how far a member has come towards its target.
type progress struct {
	epoch         int32
	previousEpoch int32
	state         memberState
	assigned      holdings // what it may consume
	revoking      holdings // what it has been told to give up, and still owns
}

func (p *progress) equal(other *progress) bool {
	return p.epoch == other.epoch && p.previousEpoch == other.previousEpoch && p.state == other.state &&
		maps.Equal(p.assigned, other.assigned) && maps.Equal(p.revoking, other.revoking)
}

// owned returns what the member has, or has yet to give up, sorted.
func (p *progress) owned() []partition {
	both := make([]partition, 0, len(p.assigned)+len(p.revoking))
	both = slices.AppendSeq(slices.AppendSeq(both, maps.Keys(p.assigned)), maps.Keys(p.revoking))
	slices.SortFunc(both, assignor.Compare)
	return slices.Compact(both)
}

// ownsExactly reports whether the member has these distinct partitions and no others.
func (p *progress) ownsExactly(partitions []partition) bool {
	return len(p.revoking) == 0 && len(p.assigned) == len(partitions) && report{true, partitions}.ownsOnly(p.assigned)
}

// heldAt reports whether the member has owned a partition without a break since the given epoch.
func (p *progress) heldAt(epoch int32, owned partition) bool {
	since, held := p.assigned[owned]
	if !held {
		since, held = p.revoking[owned]
	}
	return held && since <= epoch
}

type partition = assignor.Partition

// holdings maps each partition to the member epoch at which its owner got it.
type holdings map[partition]int32

func (h holdings) has(p partition) bool {
	_, held := h[p]
	return held
}

func (h holdings) sorted() []partition { return slices.SortedFunc(maps.Keys(h), assignor.Compare) }

// topicRun is the partitions of one topic.
type topicRun struct {
	topic   [16]byte
	indexes []int32
}

// runs is byTopic(h.sorted()), but compares topic ids only once for each topic.
func (h holdings) runs() []topicRun {
	var runs []topicRun
	places := make(map[[16]byte]int)
	for p := range h {
		i, found := places[p.Topic]
		if !found {
			i, places[p.Topic] = len(runs), len(runs)
			runs = append(runs, topicRun{topic: p.Topic})
		}
		runs[i].indexes = append(runs[i].indexes, p.Index)
	}
	for _, run := range runs {
		slices.Sort(run.indexes)
	}
	slices.SortFunc(runs, func(a, b topicRun) int { return bytes.Compare(a.topic[:], b.topic[:]) })
	return runs
}

func byTopic(sorted []partition) []topicRun {
	indexes, topics := make([]int32, len(sorted)), 0
	endsRun := func(i int) bool { return i+1 == len(sorted) || sorted[i].Topic != sorted[i+1].Topic }
	for i, p := range sorted {
		if indexes[i] = p.Index; endsRun(i) {
			topics++
		}
	}
	runs, start := slices.Grow([]topicRun(nil), topics), 0
	for i, p := range sorted {
		if endsRun(i) {
			runs = append(runs, topicRun{p.Topic, slices.Clip(indexes[start : i+1])})
			start = i + 1
		}
	}
	return runs
}
