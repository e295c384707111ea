package plan

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/penstock-io/penstock/core/meta"
)

// randomCluster has partitions in every state, including those that no sequence of plans leads to.
func randomCluster(random *rand.Rand, pins bool) (*meta.Snapshot, Rules) {
	s, r := snapshotOf(), Rules{Takeover: random.IntN(3) > 0, Shunned: map[int32]bool{}}
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	nodes := 1 + random.Int32N(7)
	for id := range nodes {
		if !oneIn(6) {
			s.Members[id], r.Shunned[id] = meta.Member{Draining: oneIn(8)}, oneIn(8)
		}
	}
	for range random.IntN(15) {
		topic, favourite := addTopic(s, 1+random.IntN(1<<random.IntN(6)), served(0)), 1+random.Int32N(nodes)
		for i := range topic.Partitions {
			p := served(random.Int32N(favourite))
			if oneIn(4) {
				p.Epoch, p.Holder, p.Vouched = p.Epoch+1, random.Int32N(nodes+1)-1, oneIn(3)
				p.Stranded = pins && p.Holder != none && oneIn(4)
			}
			if oneIn(6) {
				p.Target = random.Int32N(nodes)
			}
			p.Pinned = pins && oneIn(5)
			topic.Partitions[i] = p
		}
	}
	return s, r
}

// work does what owners do, to each partition for which chosen says so: they open it, or hand it over.
func work(s *meta.Snapshot, r Rules, chosen func() bool) (progress bool) {
	members := newRoster(s, r)
	for _, name := range slices.Sorted(maps.Keys(s.Topics)) {
		d := newDraft(s.Topics[name])
		for i, p := range d.topic.Partitions {
			switch {
			case !members.canServe(p.Owner) || p.Stranded || !chosen():
			case p.ServedEpoch < p.Epoch:
				p.Holder, p.ServedEpoch, p.Vouched = p.Owner, p.Epoch, false
			case p.Target != none:
				p.Owner, p.Epoch, p.Target, p.Vouched = p.Target, p.Epoch+1, none, true
			}
			d.set(i, p)
		}
		s.Topics[name], progress = d.topic, progress || d.copied
	}
	return progress
}

func always() bool { return true }

// step applies a plan, and checks what must hold of every plan.
func step(t *testing.T, s *meta.Snapshot, r Rules) *meta.Snapshot {
	t.Helper()
	next, members := apply(t, s, r), newRoster(s, r)
	if !reflect.DeepEqual(next, apply(t, s, r)) {
		t.Fatal("two plans for one snapshot differ")
	}
	if again := Next(next, r); len(again) > 0 {
		t.Fatalf("not a fixed point:\n%+v\n%+v", next.Topics[again[0].Name], again[0])
	}
	for name, topic := range s.Topics {
		for i, before := range topic.Partitions {
			after := next.Topics[name].Partitions[i]
			tailIsSafe := r.Takeover || before.Holder == none || before.Vouched
			mayChangeHands := before.Stranded && after.Owner == before.Holder || !members.canServe(before.Owner) && tailIsSafe
			staysPut := members.seat(before.Owner) != noSeat && before.Target == none && (before.Pinned || before.ServedEpoch < before.Epoch)
			if after.Owner != before.Owner && !mayChangeHands || after.Owner == before.Owner && after.Epoch != before.Epoch ||
				after.Target != none && (after.Stranded || after.Target == after.Owner || members.seat(after.Target) == noSeat) ||
				staysPut && after.Owner == before.Owner && after != before {
				t.Fatalf("%+v became %+v", before, after)
			}
		}
	}
	return next
}

// settle plans and works in turns until neither has anything to do.
func settle(t *testing.T, s *meta.Snapshot, r Rules) *meta.Snapshot {
	t.Helper()
	for range 12 {
		if s = step(t, s, r); !work(s, r, always) {
			return s
		}
	}
	t.Fatal("the cluster does not come to rest")
	return nil
}

// spread returns the difference between the members that own the most and the fewest of the topics' partitions.
func spread(members []int32, topics ...*meta.Topic) int {
	counts, each := map[int32]int{}, make([]int, len(members))
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			counts[p.Owner]++
		}
	}
	for i, id := range members {
		each[i] = counts[id]
	}
	return slices.Max(each) - slices.Min(each)
}

func expectEven(t *testing.T, s *meta.Snapshot, r Rules) {
	t.Helper()
	eligible := newRoster(s, r).eligible
	for _, topic := range s.Topics {
		if spread(eligible, topic) > 1 {
			t.Fatalf("%s is uneven among %v: %v", topic.Name, eligible, destinations(topic))
		}
	}
	if spread(eligible, slices.Collect(maps.Values(s.Topics))...) > 1 {
		t.Fatalf("the totals are uneven among %v: %v", eligible, totals(s))
	}
}

func forSeeds(t *testing.T, count uint64, test func(t *testing.T, random *rand.Rand)) {
	for seed := uint64(0); seed < count && !t.Failed(); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func TestAnyClusterComesToRestAndIsEven(t *testing.T) {
	forSeeds(t, 1500, func(t *testing.T, random *rand.Rand) {
		pins := random.IntN(2) == 0
		s, r := randomCluster(random, pins)
		for range random.IntN(6) { // owners are slow, and plans see their work half done
			s = step(t, s, r)
			work(s, r, func() bool { return random.IntN(3) == 0 })
		}
		s = settle(t, s, r)
		members := newRoster(s, r)
		if len(members.eligible) == 0 {
			return
		}
		for _, topic := range s.Topics {
			for _, p := range topic.Partitions {
				if !p.Stranded && members.seat(p.Owner) == noSeat && (r.Takeover || members.canServe(p.Owner)) {
					t.Fatalf("left behind: %+v", p)
				}
			}
		}
		if !pins {
			expectEven(t, s, r)
		}
	})
}

// evenCluster creates topics one by one, which must never call for a move.
func evenCluster(t *testing.T, random *rand.Rand, nodes int32) *meta.Snapshot {
	t.Helper()
	s := snapshotOf()
	for id := range nodes {
		s.Members[id] = meta.Member{}
	}
	for number := range 1 + random.IntN(60) {
		topic := newTopic(number, 1+random.IntN(1<<random.IntN(6)), meta.NewPartition(none))
		Place(s, []*meta.Topic{topic}, 0)
		s.Topics[topic.Name] = topic
	}
	expectEven(t, s, Rules{})
	work(s, Rules{}, always)
	return s
}

// moves counts the changes of owner between two snapshots.
func moves(before, after *meta.Snapshot) (count int) {
	for name, topic := range before.Topics {
		for i, p := range topic.Partitions {
			count += int(after.Topics[name].Partitions[i].Epoch - p.Epoch)
		}
	}
	return count
}

// The least that can move is what the broker gains or loses. Topics that do not divide evenly may force a little more.
func TestFewPartitionsMove(t *testing.T) {
	var allMoves, allNeeded int
	forSeeds(t, 300, func(t *testing.T, random *rand.Rand) {
		nodes, r := 2+random.Int32N(7), Rules{Takeover: true}
		s, node := evenCluster(t, random, nodes), random.Int32N(nodes)
		switch random.IntN(3) {
		case 0:
			node = nodes
			s.Members[node] = meta.Member{}
		case 1:
			s.Members[node] = meta.Member{Draining: true}
		default:
			delete(s.Members, node)
		}
		after := settle(t, s, r)
		expectEven(t, after, r)
		moved, needed := moves(s, after), totals(s)[node]+totals(after)[node]
		if moved > needed+int(nodes) {
			t.Errorf("%d partitions moved, where %d had to", moved, needed)
		}
		allMoves, allNeeded = allMoves+moved, allNeeded+needed
	})
	if allMoves*100 > allNeeded*102 {
		t.Errorf("%d partitions moved in all, where %d had to", allMoves, allNeeded)
	}
}

// largeCluster has 200,000 partitions on ten brokers, one of which has been replaced by another.
func largeCluster(topicSize int) *meta.Snapshot {
	s := snapshotOf(1, 2, 3, 4, 5, 6, 7, 8, 9, 10)
	for first := 0; first < 200_000; first += topicSize {
		topic := addTopic(s, topicSize, served(0))
		for i := range topic.Partitions {
			topic.Partitions[i] = served(int32((first + i) % 10))
		}
	}
	return s
}

var largeTopicSizes = []int{1, 16, 200_000}

// A plan that took time in the square of the partitions or topics would not finish.
func TestLargeClusters(t *testing.T) {
	for _, size := range largeTopicSizes {
		before, r := largeCluster(size), Rules{Takeover: true}
		after := apply(t, before, r)
		if counts, moved := totals(after), moves(before, after); counts[10] != 20_000 || counts[9] != 20_000 || moved != 20_000 {
			t.Errorf("topics of %d: %d moved, which gives %v", size, moved, counts)
		}
	}
}

func BenchmarkNext(b *testing.B) {
	for _, size := range largeTopicSizes {
		b.Run(fmt.Sprint("topics of ", size), func(b *testing.B) {
			s := largeCluster(size)
			for b.Loop() {
				Next(s, Rules{Takeover: true})
			}
		})
	}
}
