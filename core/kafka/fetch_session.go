package kafka

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/auth"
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

// fetchSet is the partitions that a fetch reads, without repeats.
type fetchSet struct {
	partitions []fetchPartition
	positions  map[fetchKey]int32
	order      []int32            // the positions, as they take their turns
	spare      []int32            // scratch space
	nameBytes  int                // of the partitions' topics, which a client can make up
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
	told     shard.Bounds // as last sent to the consumer
	lastName string       // of the topic, when it was last found
}

// standing is where in an answer Kafka puts a partition.
type standing int8

const (
	located standing = iota // or one of a topic that has been deleted and made again
	unknownID
	unknownName
)

func (p *fetchPartition) standing() standing {
	switch {
	case p.Partition != nil || errors.Is(p.Err, kerr.InconsistentTopicID):
		return located
	case errors.Is(p.Err, kerr.UnknownTopicID):
		return unknownID
	default:
		return unknownName
	}
}

func (p *fetchPartition) hasRecords() bool { return len(p.Range.Bytes) > 0 }

func (s *fetchSet) reset() {
	clear(s.positions)
	clear(s.partitions)
	s.partitions, s.order, s.nameBytes = s.partitions[:0], s.order[:0], 0
}

// entry returns the partition with the given key, adding it if it is new.
func (s *fetchSet) entry(key fetchKey) *fetchPartition {
	position, known := s.positions[key]
	if !known {
		if s.positions == nil {
			s.positions = make(map[fetchKey]int32)
		}
		position = int32(len(s.partitions))
		s.positions[key], s.order = position, append(s.order, position)
		s.partitions = append(s.partitions, fetchPartition{fetchKey: key, told: noBounds})
		s.resolvedIn, s.nameBytes = nil, s.nameBytes+len(key.ref.name)
	}
	return &s.partitions[position]
}

// forget marks a partition, which stays until the next compact.
func (s *fetchSet) forget(key fetchKey) { delete(s.positions, key) }

func (s *fetchSet) compact() {
	if len(s.positions) == len(s.partitions) {
		return
	}
	const forgotten = -1
	kept, movedTo := s.partitions[:0], s.spare[:0]
	for _, p := range s.partitions {
		position := int32(forgotten)
		if _, stays := s.positions[p.fetchKey]; stays {
			position = int32(len(kept))
			s.positions[p.fetchKey], kept = position, append(kept, p)
		} else {
			s.nameBytes -= len(p.ref.name)
		}
		movedTo = append(movedTo, position)
	}
	for i, position := range s.order {
		s.order[i] = movedTo[position]
	}
	clear(s.partitions[len(kept):])
	s.partitions, s.spare = kept, movedTo
	s.order = slices.DeleteFunc(s.order, func(position int32) bool { return position == forgotten })
}

func (s *fetchSet) resolve(topics *cluster.Directory) {
	if s.resolvedIn == topics {
		return
	}
	s.resolvedIn = topics
	for i := range s.partitions {
		p := &s.partitions[i]
		topic := p.ref.lookup(topics)
		switch p.Partition, p.Err = p.ref.partition(topic, p.index); {
		case topic != nil:
			p.lastName = topic.Name
		case p.lastName == "":
		case topics.ByName[p.lastName].Partition(p.index) == nil:
			p.Err = kerr.UnknownTopicOrPartition
		default:
			p.Err = kerr.InconsistentTopicID
		}
	}
}

// authorize takes out what who may not read, until the next resolve. topics is what the last one was given.
func (s *fetchSet) authorize(who auth.Subject, topics *cluster.Directory) (anyRefused bool) {
	var (
		last    *topicRef
		refused bool
	)
	for i := range s.partitions {
		p := &s.partitions[i]
		if last == nil || p.ref != *last {
			last, refused = &p.ref, p.ref.denied(who, kmsg.ACLOperationRead, p.ref.lookup(topics))
		}
		if refused {
			p.Release()
			p.Partition, p.Err, s.resolvedIn, anyRefused = nil, kerr.TopicAuthorizationFailed, nil, true
		}
	}
	return anyRefused
}

// sendToBack gives the last turns to the chosen partitions, and otherwise keeps the order.
func (s *fetchSet) sendToBack(chosen func(*fetchPartition) bool) {
	front, back := s.order[:0], s.spare[:0]
	for _, position := range s.order {
		if chosen(&s.partitions[position]) {
			back = append(back, position)
		} else {
			front = append(front, position)
		}
	}
	copy(s.order[len(front):], back)
	s.spare = back
}
