package assignor

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func topicsOf(sizes ...int32) []Topic {
	topics := make([]Topic, len(sizes))
	for t, size := range sizes {
		topics[t] = Topic{ID: [16]byte{byte(t)}, Partitions: size}
	}
	return topics
}

// names writes partition 2 of the first topic as "a2".
func names(assigned [][]Partition) []string {
	named := make([]string, len(assigned))
	for m, partitions := range assigned {
		for _, p := range partitions {
			named[m] += fmt.Sprintf("%c%d", 'a'+p.Topic[0], p.Index)
		}
	}
	return named
}

func TestRangeCutsEqualTopicsAlike(t *testing.T) {
	members := []Member{{Topics: []int{0, 1}}, {Topics: []int{0, 1, 2}}, {}, {Topics: []int{1, 0, 2}}}
	got := names(Range(topicsOf(5, 5, 1, 3), members))
	if want := []string{"a0a1b0b1", "a2a3b2b3c0", "", "a4b4"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUniformLeavesASharedTopicToThoseWithNoOther(t *testing.T) {
	got := names(Uniform(topicsOf(3, 3), []Member{{Topics: []int{0, 1}}, {Topics: []int{0}}}))
	if want := []string{"b0b1b2", "a0a1a2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUniformIgnoresWhatAMemberCanNoLongerHave(t *testing.T) {
	a, b, gone := [16]byte{0}, [16]byte{1}, [16]byte{9}
	got := names(Uniform(topicsOf(2, 1), []Member{
		{Topics: []int{0}, Previous: []Partition{{a, -1}, {a, 1}, {a, 2}, {b, 0}, {gone, 0}}},
		{Topics: []int{0}, Previous: []Partition{{a, 1}}},
	}))
	if want := []string{"a1", "a0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRandomGroupsAreCoveredBalancedAndSticky(t *testing.T) {
	for seed := range uint64(300) {
		rng, alike := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
		topics := topicsOf(1+rng.Int32N(30), 1+rng.Int32N(5), 1+rng.Int32N(60), 1)
		var members []Member
		for range 20 {
			members = slices.DeleteFunc(members, func(Member) bool { return rng.IntN(6) == 0 })
			for range 1 + rng.IntN(3) {
				subscription := slices.DeleteFunc([]int{0, 1, 2, 3}, func(int) bool { return !alike && rng.IntN(2) == 0 })
				members = slices.Insert(members, rng.IntN(len(members)+1), Member{Topics: subscription})
			}
			topics[rng.IntN(len(topics))].Partitions += rng.Int32N(2)

			assigned := Uniform(topics, members)
			for _, problem := range []string{
				uncovered(topics, members, Range(topics, members)), uncovered(topics, members, assigned), unbalanced(members, assigned),
			} {
				if problem != "" {
					t.Fatalf("seed %d: %s", seed, problem)
				}
			}
			if got, want := kept(members, assigned), mostKept(topics, members); alike && got != want {
				t.Fatalf("seed %d: %d partitions stayed, and %d could have", seed, got, want)
			}
			for m := range members {
				members[m].Previous = assigned[m]
			}
			if again := Uniform(topics, members); !reflect.DeepEqual(again, assigned) {
				t.Fatalf("seed %d: with no change, %q became %q", seed, names(assigned), names(again))
			}
		}
	}
}

func uncovered(topics []Topic, members []Member, assigned [][]Partition) string {
	owners := make(map[Partition]int)
	for m, partitions := range assigned {
		for _, p := range partitions {
			owners[p]++
			if !slices.Contains(members[m].Topics, int(p.Topic[0])) || p.Index >= topics[p.Topic[0]].Partitions {
				return fmt.Sprintf("member %d cannot have %v", m, p)
			}
		}
		if !slices.IsSortedFunc(partitions, Compare) {
			return fmt.Sprintf("the partitions of member %d are not sorted", m)
		}
	}
	for t, takers := range subscribers(topics, members) {
		for index := range topics[t].Partitions {
			if count := owners[Partition{topics[t].ID, index}]; count != min(len(takers), 1) {
				return fmt.Sprintf("partition %d of topic %d has %d owners", index, t, count)
			}
		}
	}
	return ""
}

func unbalanced(members []Member, assigned [][]Partition) string {
	for from, partitions := range assigned {
		for to := range members {
			wanted := func(p Partition) bool { return slices.Contains(members[to].Topics, int(p.Topic[0])) }
			if len(assigned[to])+2 <= len(partitions) && slices.ContainsFunc(partitions, wanted) {
				return fmt.Sprintf("member %d could give to member %d: %q", from, to, names(assigned))
			}
		}
	}
	return ""
}

func kept(members []Member, assigned [][]Partition) (count int) {
	for m := range members {
		for _, p := range members[m].Previous {
			if slices.Contains(assigned[m], p) {
				count++
			}
		}
	}
	return count
}

// mostKept is the best that a balanced assignment can do when all members subscribe to everything.
func mostKept(topics []Topic, members []Member) (count int) {
	total := 0
	for _, topic := range topics {
		total += int(topic.Partitions)
	}
	share, extras := total/len(members), total%len(members)
	for _, m := range members {
		count += min(len(m.Previous), share)
		if len(m.Previous) > share && extras > 0 {
			count, extras = count+1, extras-1
		}
	}
	return count
}
