// Package assignor decides which member of a consumer group should own each partition. The group
// coordinator calls it. Its functions are pure: the same input always gives the same assignment.
package assignor

import (
	"bytes"
	"cmp"
)

// Topic is a topic whose partitions are to be assigned.
type Topic struct {
	ID         [16]byte
	Partitions int32
}

// Partition is one partition of a topic.
type Partition struct {
	Topic [16]byte
	Index int32
}

// Compare orders partitions by topic, then by index.
func Compare(a, b Partition) int {
	if a.Topic == b.Topic {
		return cmp.Compare(a.Index, b.Index)
	}
	return bytes.Compare(a.Topic[:], b.Topic[:])
}

// Member is a member of the group.
type Member struct {
	// Topics is its subscription, as indexes into the topics, each at most once.
	Topics []int
	// Previous is what it was last assigned. Partitions that it can no longer have are ignored.
	Previous []Partition
}

// Func gives each partition to exactly one of its topic's subscribers, if there are any. It returns
// the partitions of each member, in the order of the topics and then by index.
type Func func(topics []Topic, members []Member) [][]Partition

// subscribers lists the members that subscribe to each topic, in their order.
func subscribers(topics []Topic, members []Member) [][]int {
	byTopic := make([][]int, len(topics))
	for m := range members {
		for _, t := range members[m].Topics {
			byTopic[t] = append(byTopic[t], m)
		}
	}
	return byTopic
}
