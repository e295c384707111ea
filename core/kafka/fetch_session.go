package kafka

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/shard"
)

const (
	noSession = 0

	openSessionEpoch  = 0
	closeSessionEpoch = -1
)

var noBounds = shard.Bounds{Start: -1, Stable: -1, HighWatermark: -1}

// fetchSession lets a consumer send, and be sent, only what has changed. It
// belongs to its connection, so it needs no lock, no cache and no eviction; a
// client that reconnects is told that it is gone, and opens another.
type fetchSession struct {
	fetchSet
	id        int32
	nextEpoch int32
	byID      bool
}

// chooseSet decides which partitions the request's own are applied to.
func (f *fetcher) chooseSet(opts fetchOptions, version int16) {
	s, byID := &f.session, version >= topicIDsFrom
	f.set, f.incremental, f.sessionID, f.err = &f.sessionless, false, noSession, nil
	f.sessionless.reset()
	switch {
	case opts.sessionEpoch == closeSessionEpoch:
		if opts.sessionID == s.id {
			s.id = noSession
		}
	case opts.sessionEpoch == openSessionEpoch:
		s.reset()
		s.id, s.nextEpoch, s.byID = 1+rand.Int32N(math.MaxInt32), 1, byID
		f.set, f.sessionID = &s.fetchSet, s.id
	case s.id == noSession || opts.sessionID != s.id:
		f.err = kerr.FetchSessionIDNotFound
	case opts.sessionEpoch != s.nextEpoch:
		f.err = kerr.InvalidFetchSessionEpoch
	case byID != s.byID:
		f.err = kerr.FetchSessionTopicIDError
	default:
		s.nextEpoch = s.nextEpoch%math.MaxInt32 + 1
		f.set, f.sessionID, f.incremental = &s.fetchSet, s.id, true
	}
}

// settleSession runs once the request's partitions have been applied.
func (f *fetcher) settleSession() {
	size := len(f.set.partitions)
	if f.incremental && size > maxPartitionsPerRequest {
		f.err = kerr.FetchSessionIDNotFound
	}
	if f.incremental && (size == 0 || f.err != nil) {
		f.session.id, f.sessionID = noSession, noSession
	}
	if f.err != nil {
		f.set.reset()
	}
}

// fetchSet is the partitions that a fetch reads, in order and without repeats.
type fetchSet struct {
	partitions []fetchPartition
	positions  map[fetchKey]int
	turn       int                // where reading starts
	resolvedIn *cluster.Directory // nil when some partition has not been looked up
}

type fetchKey struct {
	ref   topicRef
	index int32
}

// fetchPartition has a nil Partition, and Err says why, if there is no such one.
type fetchPartition struct {
	shard.Read
	fetchKey
	told shard.Bounds // as last sent to the consumer
}

func (s *fetchSet) reset() {
	clear(s.positions)
	s.partitions, s.turn = s.partitions[:0], 0
}

// entry returns the partition with the given key, adding it if it is new.
func (s *fetchSet) entry(key fetchKey) *fetchPartition {
	position, known := s.positions[key]
	if !known {
		if s.positions == nil {
			s.positions = make(map[fetchKey]int)
		}
		position = len(s.partitions)
		s.positions[key] = position
		s.partitions = append(s.partitions, fetchPartition{fetchKey: key, told: noBounds})
		s.resolvedIn = nil
	}
	return &s.partitions[position]
}

// forget marks a partition, which stays until the next compact.
func (s *fetchSet) forget(key fetchKey) { delete(s.positions, key) }

func (s *fetchSet) compact() {
	if len(s.positions) == len(s.partitions) {
		return
	}
	s.partitions = slices.DeleteFunc(s.partitions, func(p fetchPartition) bool {
		_, kept := s.positions[p.fetchKey]
		return !kept
	})
	for position := range s.partitions {
		s.positions[s.partitions[position].fetchKey] = position
	}
}

func (s *fetchSet) resolve(topics *cluster.Directory) {
	if s.resolvedIn == topics {
		return
	}
	s.resolvedIn = topics
	for i := range s.partitions {
		p := &s.partitions[i]
		p.Partition, p.Err = p.ref.partition(p.ref.lookup(topics), p.index)
	}
}

// inTurn returns the i-th partition to read.
func (s *fetchSet) inTurn(i int) *fetchPartition {
	return &s.partitions[(s.turn+i)%len(s.partitions)]
}
