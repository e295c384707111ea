package cold

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	hits, misses, requests, downloadedBytes, failures, damaged prometheus.Counter
}

func opts(name, help string) prometheus.Opts {
	return prometheus.Opts{Namespace: "penstock", Subsystem: "cold", Name: name, Help: help}
}

func newMetrics() *metrics {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts(opts(name, help)))
	}
	return &metrics{
		hits:            counter("cache_hits_total", "Cold reads that found their block in the cache."),
		misses:          counter("cache_misses_total", "Cold reads that did not find their block in the cache."),
		requests:        counter("loads_total", "Blocks and footers requested from the store."),
		downloadedBytes: counter("loaded_bytes_total", "Stored bytes of the blocks and footers that were loaded."),
		failures:        counter("load_failures_total", "Loads that failed, for any reason."),
		damaged:         counter("damaged_total", "Blocks and footers that were found damaged."),
	}
}

// Collectors returns the Reader's metrics.
func (r *Reader) Collectors() []prometheus.Collector {
	m := r.metrics
	cacheBytes := prometheus.NewGaugeFunc(
		prometheus.GaugeOpts(opts("cache_bytes", "Size of the cached blocks, footers and rebuilt batches, and of the loads in flight.")),
		func() float64 {
			if c := r.caches.Load(); c != nil {
				return float64(c.footers.Bytes() + c.blocks.Bytes() + c.pieces.Bytes())
			}
			return 0
		})
	failing := prometheus.NewGaugeFunc(
		prometheus.GaugeOpts(opts("store_failing", "1 while cold reads fail at once because the store fails or hangs.")),
		func() float64 {
			if r.health.isStoreWell() {
				return 0
			}
			return 1
		})
	limit := prometheus.NewGaugeFunc(
		prometheus.GaugeOpts(opts("cache_limit_bytes", "Size that the cache may reach.")), func() float64 { return float64(r.cacheBytes) })
	return []prometheus.Collector{m.hits, m.misses, m.requests, m.downloadedBytes, m.failures, m.damaged, cacheBytes, limit, failing}
}
