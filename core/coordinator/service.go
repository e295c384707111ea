// Package coordinator runs pure state machines, such as the group coordinator,
// on the partitions of an internal topic. Each machine lives on the broker and
// the shard that serve its partition, is loaded from that log, and writes only to
// it, so its state is as durable as any record and moves as any partition does.
package coordinator

import (
	"errors"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/errcode"
	"github.com/penstock-io/penstock/core/meta"
	"github.com/penstock-io/penstock/core/shard"
)

var errOffline = errcode.New(kerr.CoordinatorNotAvailable, "the coordinator's partition is offline")

// Machine is a state machine that is built from a log.
type Machine interface {
	Replay(batch.Batch) error
	Start(now time.Time)
	Deadline() time.Time
	Tick(now time.Time)
	TopicsChanged(now time.Time)
	Abandon(error)
}

// Service is one machine for each partition of an internal topic.
type Service[M Machine] struct {
	controller *cluster.Controller
	topic      string
	build      func(*Log) M
	logger     *slog.Logger

	hosts   atomic.Pointer[[]*Host[M]] // nil until the topic exists
	loading sync.WaitGroup

	mu     sync.Mutex // held to make the hosts
	closed bool
}

func newService[M Machine](controller *cluster.Controller, topic string, build func(*Log) M, logger *slog.Logger) *Service[M] {
	return &Service[M]{controller: controller, topic: topic, build: build, logger: logger}
}

// start follows the topic's partitions, from now or from when it is created.
func (s *Service[M]) start() {
	s.controller.OnChange(s.topicsChanged)
	s.topicsChanged()
}

func (s *Service[M]) topicsChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	topic := s.controller.Directory().ByName[s.topic]
	if s.closed || topic == nil {
		return
	}
	if hosts := s.Hosts(); hosts != nil {
		for _, h := range hosts {
			if !h.told.Swap(true) {
				h.Shard().PostTask(shard.Paced(h.topicsChanged))
			}
		}
		return
	}
	hosts := make([]*Host[M], len(topic.Partitions))
	for i, p := range topic.Partitions {
		h := &Host[M]{service: s, partition: p}
		h.Shard().Call(func() { p.OnTenure(h.began, h.ended) })
		hosts[i] = h
	}
	s.hosts.Store(&hosts)
}

// Locate returns the broker that coordinates key, creating the topic if it must. It blocks.
func (s *Service[M]) Locate(key string) (node int32, err error) {
	if s.Hosts() == nil {
		err := s.controller.CreateTopics([]cluster.TopicSpec{cluster.DefaultSpec(s.topic)}, false)[0].Err
		if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return meta.NoNode, errcode.Newf(kerr.CoordinatorNotAvailable, "create the coordinator's topic: %v", err)
		}
		s.controller.CatchUp()
	}
	if node = s.leaderOf(s.controller.Directory(), key); node == meta.NoNode {
		return node, errOffline
	}
	return node, nil
}

func (s *Service[M]) leaderOf(topics *cluster.Directory, key string) int32 {
	topic := topics.ByName[s.topic]
	if topic == nil {
		return meta.NoNode
	}
	node, _ := topics.Leader(topic, int32(hashTo(key, len(topic.Partitions))))
	return node
}

// Gather joins the lists of the machines that this broker is to run. It fails
// rather than leave one out. It blocks.
func Gather[M Machine, Item any](s *Service[M], list Op[M, []Item]) (all []Item, err error) {
	hosts := s.Hosts()
	topic := s.controller.Directory().ByName[s.topic]
	for i, host := range hosts {
		if topic.Assignments[i].Owner != s.controller.NodeID() {
			continue
		}
		items, err := Await(host, list)
		switch {
		case errors.Is(err, kerr.NotCoordinator):
			return nil, kerr.CoordinatorLoadInProgress // it is on its way here, or away
		case err != nil:
			return nil, err
		}
		all = append(all, items...)
	}
	return all, nil
}

// Hosts returns every machine's host, or nil if the topic does not exist.
func (s *Service[M]) Hosts() []*Host[M] {
	if hosts := s.hosts.Load(); hosts != nil {
		return *hosts
	}
	return nil
}

// For returns the host in charge of key, or nil if the topic does not exist.
func (s *Service[M]) For(key string) *Host[M] {
	hosts := s.Hosts()
	if hosts == nil {
		return nil
	}
	return hosts[hashTo(key, len(hosts))]
}

// PartitionFor returns the partition that holds key, or will once the topic exists.
func (s *Service[M]) PartitionFor(key string) int {
	if hosts := s.Hosts(); hosts != nil {
		return hashTo(key, len(hosts))
	}
	return hashTo(key, int(cluster.DefaultSpec(s.topic).Partitions))
}

// hashTo hashes as Kafka does, with Java's String.hashCode, so that tools
// that read an internal topic find a key where they expect it.
func hashTo(key string, partitions int) int {
	var hash int32
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return int(max(hash, -hash)) % partitions
}

// Close stops the machines, and answers what waits on them. The shards must still run.
func (s *Service[M]) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	for _, h := range s.Hosts() {
		h.Shard().Call(h.close)
	}
	s.loading.Wait()
}
