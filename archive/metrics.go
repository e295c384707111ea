package archive

import "github.com/prometheus/client_golang/prometheus"

// Collectors returns the archiver's metrics. Reading them asks nothing of a shard or of the store.
func (a *Archiver) Collectors() []prometheus.Collector {
	gauge := func(name, help string, of func(Status) int64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "penstock", Subsystem: "archive", Name: name, Help: help}, func() (sum float64) {
			for _, t := range a.allTopics() {
				sum += float64(of(t.status(false)))
			}
			return sum
		})
	}
	counter := func(name, help string, count func() uint64) prometheus.Collector {
		opts := prometheus.CounterOpts{Namespace: "penstock", Subsystem: "archive", Name: name, Help: help}
		return prometheus.NewCounterFunc(opts, func() float64 { return float64(count()) })
	}
	return []prometheus.Collector{
		gauge("lag_bytes", "Bytes of segments that no completed archive holds yet.", func(s Status) int64 { return s.LagBytes }),
		gauge("unexported_bytes", "Bytes of sealed segments that wait to be copied to the store.", func(s Status) int64 { return s.UnexportedBytes }),
		gauge("local_bytes", "Bytes of segments on the local drives.", func(s Status) int64 { return s.LocalBytes }),
		gauge("stored_bytes", "Bytes of the live objects in the store.", func(s Status) int64 { return s.StoredBytes }),
		gauge("failing_topics", "Topics whose last export or archive failed.", func(s Status) int64 { return min(int64(len(s.Error)), 1) }),
		counter("failures_total", "Attempts to export, archive or delete that failed.", a.failures.Load),
		counter("exported_bytes_total", "Bytes of segments copied to the store.", a.exportedBytes.Load),
		counter("rows_total", "Records written to completed Parquet archives.", a.archivedRows.Load),
		counter("pool_starts_total", "Times that the archive pool was started.", a.Pool.Starts),
	}
}
