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

// Observe counts d.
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

// Alone is for Durations of just this histogram.
func (h *Histogram) Alone() []*Histogram { return []*Histogram{h} }

// Durations shows some histograms as one, in seconds.
func Durations(name, help string, parts func() []*Histogram) prometheus.Collector {
	desc := prometheus.NewDesc(prefix+name, help, nil, nil)
	return collector{desc, func(out chan<- prometheus.Metric) {
		var (
			counts  [len(bounds) + 1]uint64
			seconds float64
		)
		for _, h := range parts() {
			seconds += h.Sum().Seconds()
			for i := range counts {
				counts[i] += h.counts[i].Load()
			}
		}
		upTo := make(map[float64]uint64, len(bounds))
		for i, bound := range bounds {
			upTo[bound.Seconds()] = counts[i]
			counts[i+1] += counts[i]
		}
		out <- prometheus.MustNewConstHistogram(desc, counts[len(bounds)], seconds, upTo)
	}}
}
