// Package coordinator runs pure state machines, such as the group coordinator,
// on the partitions of an internal topic. Each machine lives on the shard that
// owns its partition, is loaded from that log, and writes only to it, so its
// state is as durable as any record.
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
)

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
}

// NewService starts loading the machines, if their topic exists, and as soon as
// it does otherwise. It must return before anyone else changes topics.
func NewService[M Machine](controller *cluster.Controller, topic string, build func(*Log) M, logger *slog.Logger) *Service[M] {
	s := &Service[M]{controller: controller, topic: topic, build: build, logger: logger}
	controller.OnChange(s.topicsChanged)
	s.topicsChanged()
	return s
}

func (s *Service[M]) topicsChanged() {
	if hosts := s.Hosts(); hosts != nil {
		for _, h := range hosts {
			h.Shard().Post(h.topicsChanged)
		}
		return
	}
	topic := s.controller.Directory().ByName[s.topic]
	if topic == nil {
		return
	}
	hosts := make([]*Host[M], len(topic.Partitions))
	for i, p := range topic.Partitions {
		hosts[i] = newHost(p, s.build)
		s.loading.Go(func() { hosts[i].load(s.logger) })
	}
	s.hosts.Store(&hosts)
}

// Ensure creates the topic if it does not exist. It blocks.
func (s *Service[M]) Ensure() error {
	if s.Hosts() != nil {
		return nil
	}
	err := s.controller.CreateTopics([]cluster.TopicSpec{cluster.DefaultSpec(s.topic)}, false)[0].Err
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return nil
	}
	return err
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
	s.loading.Wait()
	for _, h := range s.Hosts() {
		h.Shard().Call(func() { h.abandon(kerr.NotCoordinator) })
	}
}
