package metatest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/penstock-io/penstock/core/meta"
)

// Topics returns count topics of three partitions, named topic-0 and up.
func Topics(count int) []*meta.Topic {
	topics := make([]*meta.Topic, count)
	for i := range topics {
		topics[i] = &meta.Topic{
			ID: meta.TopicID{1, byte(i >> 8), byte(i)}, Name: fmt.Sprint("topic-", i),
			Partitions: slices.Repeat([]meta.Partition{meta.NewPartition(NodeID)}, 3),
		}
	}
	return topics
}

// RaiseEpoch returns a decision that adds one to the epoch of a topic's first partition.
func RaiseEpoch(name string) func(*meta.Snapshot) (meta.Change, error) {
	return func(s *meta.Snapshot) (meta.Change, error) {
		raised := *s.Topics[name]
		raised.Partitions = slices.Clone(raised.Partitions)
		raised.Partitions[0].Epoch++
		return put(&raised), nil
	}
}

func partitionsAreKeptWhole(s *subject) {
	orders := &meta.Topic{ID: idA, Name: "orders", Partitions: []meta.Partition{
		meta.NewPartition(meta.NoNode),
		{Epoch: 9, Owner: math.MaxInt32, Holder: 3, ServedEpoch: 8, Target: 4, Pinned: true},
		{Stranded: true},
		{Vouched: true, VouchedOffset: math.MaxInt64},
	}}
	s.apply(put(orders))
	s.expect(nil, orders)
}

func updatesDecideOnCurrentMetadata(s *subject) {
	const writers = 16
	s.apply(put(topic(idA, "counter", 0)))
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			if _, err := s.store.Update(s.Context(), RaiseEpoch("counter")); err != nil {
				s.Error(err)
			}
		})
	}
	group.Wait()
	s.expect(nil, topic(idA, "counter", writers))
}

func decideMayRefuse(s *subject) {
	refusal := errors.New("not today")
	_, err := s.store.Update(s.Context(), func(*meta.Snapshot) (meta.Change, error) { return put(topic(idA, "a", 0)), refusal })
	if !errors.Is(err, refusal) || err.Error() != refusal.Error() {
		s.Errorf("got %v", err)
	}
	s.expect(nil)
}

func otherTopicsKeepTheirPointers(s *subject) {
	before := s.apply(put(topic(idA, "a", 0), topic(idB, "b", 0)))
	<-s.store.Changed()
	after := s.apply(put(topic(idA, "a", 1)))
	<-s.store.Changed()
	if after.Topics["a"] == before.Topics["a"] || after.Topics["b"] != before.Topics["b"] {
		s.Errorf("the topics were %v, and are %v", before.Topics, after.Topics)
	}
}

func changeMayNameATopicTwice(s *subject) {
	s.apply(put(topic(idA, "a", 0), topic(idA, "a", 1), topic(idB, "b", 0)))
	s.apply(meta.Change{Delete: ids(idB), Forget: ids(idB, idB, idC)})
	s.expect(nil, topic(idA, "a", 1))
}

func changeMayHaveAnySize(s *subject) {
	old, recreated := Topics(10_000), Topics(10_000)
	s.apply(put(old...))
	change := put(recreated...)
	for i := range old {
		recreated[i].ID[0]++
		change.Delete = append(change.Delete, old[i].ID)
	}
	s.apply(change)
	s.expect(old, recreated...)
}

func memberLastsUntilItCloses(s *subject) {
	for _, member := range []meta.Member{
		{KafkaAddr: "a:1", PeerAddr: "a:2", AdminAddr: "a:3"},
		{KafkaAddr: "a:1", PeerAddr: "a:2", AdminAddr: "a:3", Listeners: map[string]string{"external": "b:1"}},
		{KafkaAddr: "a:1", Draining: true},
		{BufferDown: true},
	} {
		if err := s.store.Announce(s.Context(), member); err != nil {
			s.Fatal(err)
		}
		<-s.store.Changed()
		if got := s.apply(put(topic(idA, "a", 0))).Members; !maps.EqualFunc(got, map[int32]meta.Member{NodeID: member}, meta.Member.Equal) {
			s.Errorf("the members are %v, want only %v", got, member)
		}
	}
	s.restart()
	if got := s.store.Snapshot().Members; len(got) != 0 {
		s.Errorf("after a restart the members are %v", got)
	}
}
