package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// bounds are the upper edges of every Histogram's buckets.
var bounds = [...]time.Duration{
	25 * time.Microsecond, 50 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second,
}

// Histogram counts durations. Unlike Prometheus's own it lies inside its owner's cache lines, and a reader writes
// nothing to it. The zero value is ready.
type Histogram struct {
	sumNanos atomic.Uint64
	counts   [len(bounds) + 1]atomic.Uint64 // not cumulative; the last has no upper edge
}

// Observe counts d, which is not negative.
func (h *Histogram) Observe(d time.Duration) {
	bucket := 0
	for bucket < len(bounds) && d > bounds[bucket] {
		bucket++
	}
	h.counts[bucket].Add(1)
	if d > 0 {
		h.sumNanos.Add(uint64(d))
	}
}

// Sum is all the observed durations together.
func (h *Histogram) Sum() time.Duration { return time.Duration(h.sumNanos.Load()) }

// Collector shows the histogram in seconds.
func (h *Histogram) Collector(name, help string, labels prometheus.Labels) prometheus.Collector {
	desc := prometheus.NewDesc(name, help, nil, labels)
	return collector{descs: []*prometheus.Desc{desc}, collect: func(out chan<- prometheus.Metric) {
		var count uint64
		upTo := make(map[float64]uint64, len(bounds))
		for i, bound := range bounds {
			count += h.counts[i].Load()
			upTo[bound.Seconds()] = count
		}
		out <- prometheus.MustNewConstHistogram(desc, count+h.counts[len(bounds)].Load(), h.Sum().Seconds(), upTo)
	}}
}

// collector is a prometheus.Collector whose metrics are made at each scrape.
type collector struct {
	descs   []*prometheus.Desc
	collect func(chan<- prometheus.Metric)
}

func (c collector) Collect(out chan<- prometheus.Metric) { c.collect(out) }

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
}
