package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/errcode"
)

// Requests may name a thing twice. Some APIs refuse that, and some answer once.
var errRepeated = errcode.New(kerr.InvalidRequest, "the request names this more than once")

// repeats returns the keys that occur more than once among items.
func repeats[Item any, Key comparable](items []Item, keyOf func(Item) Key) map[Key]bool {
	repeated := make(map[Key]bool, len(items))
	for _, item := range items {
		key := keyOf(item)
		_, seen := repeated[key]
		repeated[key] = seen
	}
	return repeated
}

// distinctBy keeps the first item with each key. It reuses items.
func distinctBy[Item any, Key comparable](items []Item, keyOf func(Item) Key) []Item {
	repeat := alreadyIn(make(map[Key]bool, len(items)))
	return slices.DeleteFunc(items, func(item Item) bool { return repeat(keyOf(item)) })
}

// alreadyIn returns a function that adds a key to seen, and reports whether it was there.
func alreadyIn[Key comparable](seen map[Key]bool) func(Key) bool {
	return func(key Key) bool {
		repeat := seen[key]
		seen[key] = true
		return repeat
	}
}

func distinct[Key comparable](keys []Key) []Key {
	return distinctBy(keys, func(key Key) Key { return key })
}

// mergeTopics rebuilds a request's topics as Kafka reads them, into a table: each
// topic once, each partition once with its last entry, and no topic without any.
func mergeTopics[Topic, Partition any](topics []Topic, open func(*Topic) (string, *[]Partition), indexOf func(Partition) int32) (merged []Topic) {
	topicAt, partitionAt := make(map[string]int), make(map[topicPartition]int)
	for _, t := range topics {
		name, partitions := open(&t)
		asked := *partitions
		if _, known := topicAt[name]; !known && len(asked) > 0 {
			*partitions = nil
			topicAt[name], merged = len(merged), append(merged, t)
		}
		for _, p := range asked {
			_, into := open(&merged[topicAt[name]])
			key := topicPartition{name, indexOf(p)}
			if at, known := partitionAt[key]; known {
				(*into)[at] = p
			} else {
				partitionAt[key], *into = len(*into), append(*into, p)
			}
		}
	}
	return merged
}
