// Package assignor decides which member of a consumer group should own each partition. The group
// coordinator calls it. Its functions are pure: the same input always gives the same assignment.
package assignor

import (
	"bytes"
	"cmp"
	"slices"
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

// SameList is slices.Equal, but takes no time for two slices of the same memory.
func SameList[T comparable](a, b []T) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}

// subscribers lists the members that subscribe to each topic, in their order. Topics may share a list.
func subscribers(topics []Topic, members []Member) [][]int {
	byTopic := make([][]int, len(topics))
	if len(members) > 0 && !slices.ContainsFunc(members, func(m Member) bool { return !SameList(m.Topics, members[0].Topics) }) {
		everyone := make([]int, len(members))
		for m := range everyone {
			everyone[m] = m
		}
		for _, t := range members[0].Topics {
			byTopic[t] = everyone
		}
		return byTopic
	}
	for m := range members {
		for _, t := range members[m].Topics {
			byTopic[t] = append(byTopic[t], m)
		}
	}
	return byTopic
}
