package plan

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/core/meta"
)

const none = meta.NoNode

func snapshotOf(live ...int32) *meta.Snapshot {
	s := &meta.Snapshot{Topics: map[string]*meta.Topic{}, Members: map[int32]meta.Member{}}
	for _, id := range live {
		s.Members[id] = meta.Member{}
	}
	return s
}

func served(owner int32) meta.Partition {
	return meta.Partition{Epoch: 4, Owner: owner, Holder: owner, ServedEpoch: 4, Target: none}
}

func newTopic(number, count int, p meta.Partition) *meta.Topic {
	id := meta.TopicID{1, byte(number), byte(number >> 8), byte(number >> 16)}
	return &meta.Topic{ID: id, Name: fmt.Sprintf("t%06d", number), Partitions: slices.Repeat([]meta.Partition{p}, count)}
}

func addTopic(s *meta.Snapshot, count int, p meta.Partition) *meta.Topic {
	topic := newTopic(len(s.Topics), count, p)
	s.Topics[topic.Name] = topic
	return topic
}

// apply stores the plan as a Store would, which checks its epochs.
func apply(tb testing.TB, s *meta.Snapshot, r Rules) *meta.Snapshot {
	tb.Helper()
	next, err := s.With(meta.Change{Put: Next(s, r)})
	if err != nil {
		tb.Fatal(err)
	}
	return next
}

func destinations(topics ...*meta.Topic) map[int32]int {
	counts := map[int32]int{}
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			counts[destination(p)]++
		}
	}
	return counts
}

func totals(s *meta.Snapshot) map[int32]int {
	return destinations(slices.Collect(maps.Values(s.Topics))...)
}

func expectCounts(t *testing.T, got, want map[int32]int) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRulesForOnePartition(t *testing.T) {
	const first, second, draining, shunned, gone = 1, 2, 3, 4, 5
	type marks struct{ pinned, stranded, vouched bool }
	at := func(epoch, owner, holder, target int32, m marks) meta.Partition {
		return meta.Partition{
			Epoch: epoch, Owner: owner, Holder: holder, ServedEpoch: 4, Target: target,
			Pinned: m.pinned, Stranded: m.stranded, Vouched: m.vouched,
		}
	}
	plain, pinned, stranded, vouched := marks{}, marks{pinned: true}, marks{stranded: true}, marks{vouched: true}
	for name, test := range map[string]struct {
		noBuffer     bool
		before, want meta.Partition // want is zero for no change
	}{
		"at rest":                   {before: served(second)},
		"takeover":                  {before: at(4, gone, gone, second, pinned), want: at(5, first, gone, none, plain)},
		"takeover from the shunned": {before: served(shunned), want: at(5, first, shunned, none, plain)},
		"back to the holder":        {before: at(5, gone, second, none, plain), want: at(6, second, second, none, plain)},
		"no takeover":               {noBuffer: true, before: served(gone)},
		"never served":              {noBuffer: true, before: at(5, gone, none, none, plain), want: at(6, first, none, none, plain)},
		"vouched":                   {noBuffer: true, before: at(5, gone, draining, none, vouched), want: at(6, first, draining, none, vouched)},
		"stranded":                  {before: at(5, first, gone, none, stranded)},
		"stranded on its holder":    {before: at(5, first, first, none, stranded)},
		"stranded, owner gone":      {before: at(5, gone, gone, none, stranded)},
		"stranded, owner draining":  {before: at(5, draining, gone, none, stranded)},
		"stranded, holder shunned":  {before: at(5, first, shunned, none, stranded)},
		"stranded with a target":    {before: at(5, first, gone, second, stranded), want: at(5, first, gone, none, stranded)},
		"holder back":               {before: at(5, first, second, none, stranded), want: at(6, second, second, none, plain)},
		"holder back, and draining": {before: at(5, second, draining, none, stranded), want: at(6, draining, draining, first, plain)},
		"drain":                     {before: at(4, draining, draining, none, pinned), want: at(4, draining, draining, first, plain)},
		"drain of a chosen move":    {before: at(4, draining, draining, second, pinned)},
		"drain to one that is gone": {before: at(4, draining, draining, gone, plain), want: at(4, draining, draining, first, plain)},
		"target draining":           {before: at(4, second, second, draining, pinned), want: served(second)},
		"target is the owner":       {before: at(4, second, second, second, pinned), want: at(4, second, second, none, pinned)},
		"move under way":            {before: at(4, first, first, second, plain)},
	} {
		s := snapshotOf(first, second, shunned)
		s.Members[draining] = meta.Member{Draining: true}
		topic := addTopic(s, 1, test.before)
		if test.want == (meta.Partition{}) {
			test.want = test.before
		}
		s = apply(t, s, Rules{Takeover: !test.noBuffer, Shunned: map[int32]bool{shunned: true}})
		if got := s.Topics[topic.Name].Partitions[0]; got != test.want {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, test.want)
		}
	}
}

func TestNothingMovesWhileNoMemberIsEligible(t *testing.T) {
	s := snapshotOf()
	s.Members[1] = meta.Member{Draining: true}
	addTopic(s, 2, served(1)).Partitions[0].Pinned = true
	addTopic(s, 2, served(2))
	if changed := Next(s, Rules{Takeover: true}); len(changed) > 0 {
		t.Errorf("changed %+v", changed[0])
	}
}

func TestBalanceGoesAroundPinnedPartitions(t *testing.T) {
	s := snapshotOf(1, 2, 3)
	topic := addTopic(s, 9, served(1))
	for i := range 5 {
		topic.Partitions[i].Pinned = true
	}
	addTopic(s, 2, served(1))
	expectCounts(t, totals(apply(t, s, Rules{})), map[int32]int{1: 5, 2: 3, 3: 3})
}

func TestOtherTopicsDoNotMakeUpForOneThatIsNotServedYet(t *testing.T) {
	s := snapshotOf(1, 2)
	addTopic(s, 20, meta.NewPartition(1))
	for i := range 10 {
		addTopic(s, 1, served(1+int32(i%2)))
	}
	if changed := Next(s, Rules{}); len(changed) > 0 {
		t.Errorf("changed %+v", changed[0])
	}
}

func TestPlace(t *testing.T) {
	s := snapshotOf(1, 2, 3)
	s.Members[4] = meta.Member{Draining: true}
	old := addTopic(s, 2, served(1))
	old.Partitions[1].Target = 2
	owners := func(topics ...*meta.Topic) (owners []int32) {
		Place(s, topics, 9)
		for _, topic := range topics {
			for _, p := range topic.Partitions {
				owners = append(owners, p.Owner)
			}
		}
		return owners
	}
	expect := func(got []int32, want ...int32) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	unplaced := meta.NewPartition(none)
	expect(owners(newTopic(1, 7, unplaced)), 1, 2, 3, 1, 2, 3, 3)
	expect(owners(newTopic(1, 1, unplaced), newTopic(2, 1, unplaced), newTopic(3, 1, unplaced)), 3, 1, 2)
	grown := newTopic(0, 4, unplaced)
	copy(grown.Partitions, old.Partitions)
	grown.Partitions[2].Owner = 4
	expect(owners(grown), 1, 1, 4, 3)
	clear(s.Members)
	expect(owners(newTopic(1, 2, unplaced)), 9, 9)
}

func TestSuccessor(t *testing.T) {
	s := snapshotOf(0, 2, 7)
	s.Members[5] = meta.Member{Draining: true}
	for after, want := range map[int32]int32{0: 2, 1: 2, 2: 7, 5: 7, 7: 0, 9: 0} {
		if got, found := Successor(s, after); got != want || !found {
			t.Errorf("after %d: %d, %t; want %d", after, got, found, want)
		}
	}
	if got, found := Successor(snapshotOf(2), 2); found {
		t.Errorf("a lone member is followed by %d", got)
	}
}
