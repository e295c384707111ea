// Package metatest is the test suite that every meta.Store must pass. Only tests may import it.
package metatest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/penstock-io/penstock/core/meta"
)

// NodeID is the broker for which an Opener opens its store.
const NodeID = 1

// Opener opens a store on the same storage at every call.
type Opener func() (meta.Store, error)

// Run tests a back end. newStorage provides empty storage that lasts as long as t.
func Run(t *testing.T, newStorage func(t *testing.T) Opener) {
	for name, test := range map[string]func(*subject){
		"the cluster id is made once":           clusterIDIsMadeOnce,
		"topics survive a restart":              topicsSurviveARestart,
		"a deleted topic stays until forgotten": deletedTopicWaits,
		"defaults are kept by scope":            defaultsAreKeptByScope,
		"snapshots never change":                snapshotsNeverChange,
		"a conflict stores nothing":             conflictStoresNothing,
		"producer ids are never reissued":       producerIDsAreNeverReissued,
		"concurrent writers lose nothing":       concurrentWritersLoseNothing,
		"a closed store refuses writes":         closedStoreRefusesWrites,
		"every field of a partition is kept":    partitionsAreKeptWhole,
		"an update decides on current metadata": updatesDecideOnCurrentMetadata,
		"decide's error comes back as it is":    decideMayRefuse,
		"other topics keep their pointers":      otherTopicsKeepTheirPointers,
		"a change may name a topic twice":       changeMayNameATopicTwice,
		"a change may have any size":            changeMayHaveAnySize,
		"a member lasts until it closes":        memberLastsUntilItCloses,
		"entries are set and removed":           entriesAreSetAndRemoved,
		"entries stay equal until one changes":  entriesStayEqual,
	} {
		t.Run(name, func(t *testing.T) {
			s := &subject{T: t, open: newStorage(t)}
			s.start()
			defer s.stop()
			test(s)
		})
	}
}

// subject is the store under test.
type subject struct {
	*testing.T
	open  Opener
	store meta.Store
}

func (s *subject) start() {
	s.Helper()
	store, err := s.open()
	if err != nil {
		s.Fatal(err)
	}
	s.store = store
}

func (s *subject) stop() {
	s.Helper()
	if err := s.store.Close(); err != nil {
		s.Error(err)
	}
}

func (s *subject) restart() {
	s.Helper()
	s.stop()
	s.start()
}

// Apply stores a change that does not depend on the metadata.
func Apply(ctx context.Context, store meta.Store, change meta.Change) (*meta.Snapshot, error) {
	return store.Update(ctx, func(*meta.Snapshot) (meta.Change, error) { return change, nil })
}

func (s *subject) apply(change meta.Change) *meta.Snapshot {
	s.Helper()
	snapshot, err := Apply(s.Context(), s.store, change)
	if err != nil {
		s.Fatal(err)
	}
	return snapshot
}

// expect checks the store's content, before and after a restart.
func (s *subject) expect(deleted []*meta.Topic, topics ...*meta.Topic) {
	s.Helper()
	s.compare(s.store.Snapshot(), deleted, topics...)
	s.restart()
	s.compare(s.store.Snapshot(), deleted, topics...)
}

func (s *subject) compare(got *meta.Snapshot, deleted []*meta.Topic, topics ...*meta.Topic) {
	s.Helper()
	if len(got.Topics) != len(topics) || len(got.Deleted) != len(deleted) {
		s.Fatalf("%d topics and %d deleted, want %d and %d", len(got.Topics), len(got.Deleted), len(topics), len(deleted))
	}
	for _, want := range topics {
		s.compareTopic(got.Topics[want.Name], want)
	}
	for _, want := range deleted {
		s.compareTopic(got.Deleted[want.ID], want)
	}
}

func (s *subject) compareTopic(got, want *meta.Topic) {
	s.Helper()
	if got == nil || got.ID != want.ID || got.Name != want.Name ||
		!slices.Equal(got.Partitions, want.Partitions) || !maps.Equal(got.Settings, want.Settings) {
		s.Fatalf("topic is %+v, want %+v", got, want)
	}
}

func topic(id meta.TopicID, name string, epochs ...int32) *meta.Topic {
	t := &meta.Topic{ID: id, Name: name}
	for _, epoch := range epochs {
		t.Partitions = append(t.Partitions, meta.Partition{Epoch: epoch})
	}
	return t
}

func put(topics ...*meta.Topic) meta.Change { return meta.Change{Put: topics} }

func ids(ids ...meta.TopicID) []meta.TopicID { return ids }

var idA, idB, idC, idD = meta.TopicID{'a'}, meta.TopicID{'b'}, meta.TopicID{'c'}, meta.TopicID{'d'}

func clusterIDIsMadeOnce(s *subject) {
	first := s.store.Snapshot().ClusterID
	applied := s.apply(meta.Change{}).ClusterID
	s.expect(nil)
	if again := s.store.Snapshot().ClusterID; len(first) != 22 || applied != first || again != first {
		s.Errorf("cluster id was %q, then %q, then %q", first, applied, again)
	}
}

func topicsSurviveARestart(s *subject) {
	orders, wide := topic(idA, "orders", 0, 3), topic(idB, "wide", make([]int32, 10_000)...)
	orders.Settings = map[string]string{"retention.ms": "5", "cleanup.policy": ""}
	s.compare(s.apply(put(orders, wide)), nil, orders, wide)
	s.expect(nil, orders, wide)

	grown := topic(idA, "orders", 1, math.MaxInt32, 0)
	s.apply(put(grown))
	s.expect(nil, grown, wide)
}

func deletedTopicWaits(s *subject) {
	orders := topic(idA, "orders", 4)
	orders.Settings = map[string]string{"retention.ms": "5"}
	s.apply(put(orders))
	recreated := topic(idB, "orders", 0)
	s.apply(meta.Change{Delete: ids(idA), Put: []*meta.Topic{recreated}})
	s.expect([]*meta.Topic{orders}, recreated)
	for range 2 {
		s.apply(meta.Change{Forget: ids(idA)})
		s.expect(nil, recreated)
	}
}

func snapshotsNeverChange(s *subject) {
	s.apply(put(topic(idA, "a", 0), topic(idB, "b", 0), topic(idC, "c", 0)))
	old := s.apply(meta.Change{Delete: ids(idC)})
	s.apply(meta.Change{Put: []*meta.Topic{topic(idA, "a", 1)}, Delete: ids(idB), Forget: ids(idC)})
	s.restart()
	s.compare(old, []*meta.Topic{topic(idC, "c", 0)}, topic(idA, "a", 0), topic(idB, "b", 0))
}

func conflictStoresNothing(s *subject) {
	orders, usurped := topic(idA, "orders", 2, 2), topic(idA, "orders", 3, 2)
	usurped.Partitions[1].Owner = 7
	s.apply(put(orders, topic(idB, "gone", 0)))
	s.apply(meta.Change{Delete: ids(idB)})
	for name, change := range map[string]meta.Change{
		"a taken name":               put(topic(idC, "orders", 2, 2)),
		"a taken id":                 put(topic(idA, "renamed", 2, 2)),
		"a deleted id":               put(topic(idB, "gone", 0)),
		"one name twice":             put(topic(idC, "fine", 0)),
		"no id":                      put(topic(meta.TopicID{}, "new", 0)),
		"no name":                    put(topic(idC, "", 0)),
		"no partitions":              put(topic(idC, "new")),
		"fewer partitions":           put(topic(idA, "orders", 2)),
		"a falling epoch":            put(topic(idA, "orders", 3, 1)),
		"an owner in the same epoch": put(usurped),
		"an entry without a name":    {Entries: map[string]string{"": "1"}},
		"an entry that is not text":  {Entries: map[string]string{"a": "\xff"}},
		"deleting a stranger":        {Delete: ids(idC)},
		"deleting twice":             {Delete: ids(idA, idA)},
		"forgetting the live":        {Forget: ids(idB, idA)},
	} {
		change.Put = append(change.Put, topic(idD, "fine", 0))
		if _, err := Apply(s.Context(), s.store, change); !errors.Is(err, meta.ErrConflict) {
			s.Errorf("%s: %v, want a conflict", name, err)
		}
	}
	s.expect([]*meta.Topic{topic(idB, "gone", 0)}, orders)
}

func producerIDsAreNeverReissued(s *subject) {
	unused := int64(0)
	for _, count := range []int64{1000, 1, 7} {
		for range 2 {
			first, err := s.store.ReserveProducerIDs(s.Context(), count)
			if err != nil || first < unused {
				s.Fatalf("first id %d, %v; want at least %d", first, err, unused)
			}
			unused = first + count
		}
		s.restart()
	}
	for _, count := range []int64{0, -1, math.MaxInt64} {
		if first, err := s.store.ReserveProducerIDs(s.Context(), count); err == nil {
			s.Errorf("reserved %d ids from %d", count, first)
		}
	}
}

func concurrentWritersLoseNothing(s *subject) {
	const writers = 16
	topics, firsts := make([]*meta.Topic, writers), make([]int64, writers)
	var group sync.WaitGroup
	for i := range writers {
		topics[i] = topic(meta.TopicID{1, byte(i)}, fmt.Sprint("topic-", i), 0)
		group.Go(func() {
			_, applyErr := Apply(s.Context(), s.store, put(topics[i]))
			first, reserveErr := s.store.ReserveProducerIDs(s.Context(), 1)
			firsts[i] = first
			if err := errors.Join(applyErr, reserveErr); err != nil || s.store.Snapshot().Topics[topics[i].Name] == nil {
				s.Errorf("%s is missing: %v", topics[i].Name, err)
			}
		})
	}
	group.Wait()
	s.expect(nil, topics...)
	slices.Sort(firsts)
	if distinct := len(slices.Compact(firsts)); distinct != writers {
		s.Errorf("%d writers got %d distinct producer ids", writers, distinct)
	}
}

func closedStoreRefusesWrites(s *subject) {
	s.stop()
	_, applyErr := Apply(s.Context(), s.store, put(topic(idA, "orders", 0)))
	_, reserveErr := s.store.ReserveProducerIDs(s.Context(), 1)
	for _, err := range []error{applyErr, reserveErr, s.store.Announce(s.Context(), meta.Member{})} {
		if !errors.Is(err, meta.ErrClosed) {
			s.Errorf("got %v, want ErrClosed", err)
		}
	}
	s.expect(nil)
}

func defaultsAreKeptByScope(s *subject) {
	for _, defaults := range []map[meta.Scope]map[string]string{
		{meta.AllBrokers: {"retention.ms": "1"}, 1: {"segment.ms": "2"}},
		{meta.AllBrokers: {"retention.bytes": "3"}},
	} {
		if _, err := Apply(s.Context(), s.store, meta.Change{Defaults: defaults}); err != nil {
			s.Fatal(err)
		}
	}
	s.stop()
	s.start()
	want := map[meta.Scope]map[string]string{meta.AllBrokers: {"retention.bytes": "3"}, 1: {"segment.ms": "2"}}
	if got := s.store.Snapshot().Defaults; !maps.EqualFunc(got, want, maps.Equal) {
		s.Errorf("defaults are %v, want %v", got, want)
	}
}
