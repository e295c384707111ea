package archive

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/metrics"
)

// Wait times a backlog, from when it arose or last moved on. Only the partition's shard calls Look.
type Wait struct {
	offset  int64
	sinceMs atomic.Int64 // 0 while nothing waits
}

// Look takes in whether there is a backlog, and the offset up to which the work is done.
func (w *Wait) Look(waiting bool, doneOffset, nowMs int64) {
	switch sinceMs := w.sinceMs.Load(); {
	case !waiting && sinceMs != 0:
		w.sinceMs.Store(0)
	case waiting && (sinceMs == 0 || doneOffset != w.offset):
		w.offset = doneOffset
		w.sinceMs.Store(nowMs)
	}
}

func (w *Wait) seconds(nowMs int64) float64 {
	sinceMs := w.sinceMs.Load()
	if sinceMs == 0 {
		return 0
	}
	return float64(max(nowMs-sinceMs, 0)) / 1000
}

// Collectors returns the archiver's metrics. Reading them asks nothing of a shard or of the store.
func (a *Archiver) Collectors() []prometheus.Collector {
	return []prometheus.Collector{
		metrics.Gauge("archive_local_bytes", "Bytes of segments on the local drives.",
			a.sum(func(p *Partition) int64 { return p.backlog.Load().LocalBytes })),
		metrics.Gauge("archive_stored_bytes", "Bytes of the live objects in the store.",
			a.sum(func(p *Partition) int64 { return p.storedBytes.Load() })),
		metrics.Gauge("archive_unexported_bytes", "Bytes of sealed segments that wait to be copied to the store.",
			a.sum(func(p *Partition) int64 { return p.backlog.Load().UnexportedBytes })),
		metrics.Gauge("archive_export_wait_seconds", "The longest that a partition has had segments to export, and exported none.",
			a.longest(func(p *Partition) *Wait { return &p.ExportWait })),
		metrics.Counter("archive_exported_bytes_total", "Bytes of segments copied to the store.", a.exportedBytes.Load),
		metrics.Gauge("archive_lag_bytes", "Bytes of segments that no completed archive holds yet.",
			a.sum(func(p *Partition) int64 { return p.backlog.Load().LagBytes })),
		metrics.Gauge("archive_overdue_seconds", "The longest that a partition has had a Parquet archive due, and finished none.",
			a.longest(func(p *Partition) *Wait { return &p.ArchiveWait })),
		metrics.Counter("archive_rows_total", "Records written to completed Parquet archives.", a.archivedRows.Load),
		metrics.Gauge("archive_failing_topics", "Topics whose last export or archive failed.", a.failingTopics),
		metrics.Counter("archive_failures_total", "Attempts to export, archive or delete that failed.", a.failures.Load),
		metrics.Counter("archive_pool_starts_total", "Times that the archive pool was started.", a.Pool.Starts),
		metrics.Counter("archive_pool_jobs_total", "Jobs given to the archive pool.", a.Pool.Jobs),
		metrics.Gauge("archive_pool_running_jobs", "Jobs that the archive pool has now.", a.Pool.Running),
	}
}

func (a *Archiver) eachPartition(yield func(*Partition) bool) {
	for _, t := range a.allTopics() {
		for _, p := range t.partitions() {
			if !yield(p) {
				return
			}
		}
	}
}

func (a *Archiver) sum(of func(*Partition) int64) func() int64 {
	return func() (total int64) {
		for p := range a.eachPartition {
			total += of(p)
		}
		return total
	}
}

func (a *Archiver) longest(of func(*Partition) *Wait) func() float64 {
	return func() (seconds float64) {
		nowMs := time.Now().UnixMilli()
		for p := range a.eachPartition {
			seconds = max(seconds, of(p).seconds(nowMs))
		}
		return seconds
	}
}

func (a *Archiver) failingTopics() (count int) {
	for _, t := range a.allTopics() {
		if t.archiver.Err() != nil || slices.ContainsFunc(t.partitions(), func(p *Partition) bool { return p.exporter.Err() != nil }) {
			count++
		}
	}
	return count
}
