package gateway

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/metrics"
)

// counters carry no topic names, which clients can make up.
type counters struct {
	records, bytes prometheus.Counter
	refusals       *prometheus.CounterVec
	seconds        prometheus.Histogram
	all            []prometheus.Collector
}

func newMetrics(s *Server) *counters {
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: "penstock_http_" + name, Help: help}
	}
	gauge := func(name, help string, b *budget) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts(counter(name, help)), func() float64 { return float64(b.used.Load()) })
	}
	m := &counters{
		records:  prometheus.NewCounter(counter("published_records_total", "Records that the bus acknowledged.")),
		bytes:    prometheus.NewCounter(counter("published_bytes_total", "Bytes in the values of those records.")),
		refusals: prometheus.NewCounterVec(counter("refusals_total", "Requests, and records of batches, that got an error."), []string{"code"}),
		seconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "penstock_http_publish_seconds", Help: "Time from the end of a request's body to the outcome of its last record.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
		}),
	}
	m.all = []prometheus.Collector{
		m.records, m.bytes, m.refusals, m.seconds,
		gauge("waiting_records", "Records that wait for their key's turn, or for the bus.", &s.records),
		gauge("held_bytes", "Memory that requests in flight and their answers take.", &s.bodyBytes),
		gauge("connections", "Open connections.", &s.listener.open),
		prometheus.NewCounterFunc(counter("refused_connections_total", "Connections above the limit."),
			func() float64 { return float64(s.listener.refused.Load()) }),
		metrics.Usage("http_waiting_records", s.records.used.Load, s.records.limit),
		metrics.Usage("http_memory", s.bodyBytes.used.Load, s.bodyBytes.limit),
		metrics.Usage("http_connections", s.listener.open.used.Load, s.listener.open.limit),
	}
	return m
}

func (m *counters) count(rec *record) {
	if rec.err != nil {
		m.refusals.WithLabelValues(verdictOf(rec.err).code).Inc()
		return
	}
	m.records.Inc()
	m.bytes.Add(float64(len(rec.Value)))
}

// Collectors returns the gateway's metrics.
func (s *Server) Collectors() []prometheus.Collector { return s.metrics.all }
