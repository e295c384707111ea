package peer

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/metrics"
)

// callCounts are of all the Clients of one broker.
type callCounts struct{ begun, waiting, failed atomic.Int64 }

// Collectors returns the metrics of this broker's calls to others.
func (s *Server) Collectors() []prometheus.Collector {
	return []prometheus.Collector{
		metrics.Counter("peer_calls_total", "Calls to other brokers.", s.calls.begun.Load),
		metrics.Gauge("peer_waiting_calls", "Calls to other brokers that have no answer yet.", s.calls.waiting.Load),
		metrics.Counter("peer_call_failures_total", "Calls to other brokers that got no answer.", s.calls.failed.Load),
	}
}
