package wal

import (
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sys/cpu"

	"github.com/penstock-io/penstock/core/metrics"
)

// measuredPerSample keeps Sample short. With more logs than this, their total is that of several calls.
const measuredPerSample = 1024

// writerMetrics are written only by the writer's shard.
type writerMetrics struct {
	_ cpu.CacheLinePad

	commits, syncs, checkpoints      metrics.Histogram
	journaledBytes, checkpointErrors atomic.Int64

	logBytes, unsafeBytes, journalBytes, journalLimitBytes atomic.Int64 // sampled

	_ cpu.CacheLinePad
}

// driveMetrics are those of every writer that a drive has had.
type driveMetrics struct {
	mu      sync.Mutex // no shard takes it
	writers []*writerMetrics
}

func (m *driveMetrics) add() *writerMetrics {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writers = append(m.writers, new(writerMetrics))
	return m.writers[len(m.writers)-1]
}

func (m *driveMetrics) all() []*writerMetrics {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.writers
}

func (m *driveMetrics) sum(of func(*writerMetrics) *atomic.Int64) func() int64 {
	return func() (total int64) {
		for _, w := range m.all() {
			total += of(w).Load()
		}
		return total
	}
}

func (m *driveMetrics) each(of func(*writerMetrics) *metrics.Histogram) func() []*metrics.Histogram {
	return func() (parts []*metrics.Histogram) {
		for _, w := range m.all() {
			parts = append(parts, of(w))
		}
		return parts
	}
}

func (m *driveMetrics) fullestJournal() (ratio float64) {
	for _, w := range m.all() {
		ratio = max(ratio, float64(w.journalBytes.Load())/float64(max(w.journalLimitBytes.Load(), 1)))
	}
	return ratio
}

// Collectors returns the drive's metrics, over all its writers. The caller labels them. Unlike most methods it never blocks.
func (d *Drive) Collectors() []prometheus.Collector {
	m := &d.metrics
	return []prometheus.Collector{
		metrics.Gauge("wal_log_bytes", "Bytes of the segments on the drive.",
			m.sum(func(w *writerMetrics) *atomic.Int64 { return &w.logBytes })),
		metrics.Gauge("wal_unsynced_bytes", "Bytes that are appended and not yet durable.",
			m.sum(func(w *writerMetrics) *atomic.Int64 { return &w.unsafeBytes })),
		metrics.Durations("wal_commit_duration_seconds", "Time that the durable write of a commit group took.",
			m.each(func(w *writerMetrics) *metrics.Histogram { return &w.commits })),
		metrics.Durations("wal_sync_duration_seconds", "Time that syncing a large range in its segment took.",
			m.each(func(w *writerMetrics) *metrics.Histogram { return &w.syncs })),
		metrics.Counter("wal_journaled_bytes_total", "Bytes that commit groups copied to journals.",
			m.sum(func(w *writerMetrics) *atomic.Int64 { return &w.journaledBytes })),
		metrics.Gauge("wal_journal_usage_ratio", "The part of the drive's fullest journal that no checkpoint has freed.", m.fullestJournal),
		metrics.Durations("wal_checkpoint_duration_seconds", "Time that a checkpoint took.",
			m.each(func(w *writerMetrics) *metrics.Histogram { return &w.checkpoints })),
		metrics.Counter("wal_checkpoint_failures_total", "Checkpoints that failed.",
			m.sum(func(w *writerMetrics) *atomic.Int64 { return &w.checkpointErrors })),
	}
}

// Sample publishes the writer's sizes to its drive's Collectors.
func (w *Writer) Sample() {
	used, limit := w.journal.Usage()
	w.metrics.journalBytes.Store(used)
	w.metrics.journalLimitBytes.Store(limit)
	w.metrics.unsafeBytes.Store(w.unsafeBytes)

	for end := min(w.measured+measuredPerSample, len(w.logs)); w.measured < end; w.measured++ {
		if l := w.logs[w.measured]; l.err == nil {
			w.measuredBytes += l.Size()
		}
	}
	if w.measured >= len(w.logs) {
		w.metrics.logBytes.Store(w.measuredBytes)
		w.measured, w.measuredBytes = 0, 0
	}
}
