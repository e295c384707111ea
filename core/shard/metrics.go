package shard

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/metrics"
)

// Collectors returns the metrics of all shards.
func (p *Pool) Collectors() []prometheus.Collector {
	shared := &p.Shards[0].shardProducers
	all := []prometheus.Collector{
		metrics.Hits("producers_per_partition", shared.partitionAlarm.Raised),
		metrics.Hits("producer_memory", shared.shardAlarm.Raised),
	}
	for _, s := range p.Shards {
		ring := metrics.Gauge("shard_ring_usage_ratio", "The part of the shard's ring that holds tasks.", s.inbox.usage)
		all = append(all, metrics.Labelled("shard", strconv.Itoa(s.index), ring)...)
		all = append(all, s.Metrics.Collectors(s.index)...)
	}
	return all
}

// sample publishes the sizes that only the shard may look at.
func (s *Shard) sample() {
	s.Metrics.HeldAppends.Store(int64(len(s.throttled)))
	s.Metrics.QueuedCompactions.Store(int64(len(s.compactionQueue)))
	for _, w := range s.writers {
		w.Sample()
	}
}
