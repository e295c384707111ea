package valkey

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/penstock-io/penstock/core/metrics"
)

type counters struct {
	heldBytes, unreleasedBytes, stalledStreams atomic.Int64

	writtenBytes, readBytes                    atomic.Int64
	pipelines, pipelineNanoseconds             atomic.Int64
	failures, waitTimeouts, stalls, earlySeals atomic.Int64
}

// Collectors returns the buffer's metrics.
func (b *Buffer) Collectors() []prometheus.Collector {
	m := &b.metrics
	return []prometheus.Collector{
		metrics.Flag("write_buffer_up", "0 once no Valkey primary has been usable for a couple of seconds.", func() bool { return !b.Down() }),
		metrics.Gauge("write_buffer_bytes", "Bytes that this broker's partitions hold in Valkey.", m.heldBytes.Load),
		metrics.Gauge("write_buffer_unreleased_bytes", "Bytes in Valkey that the next tier does not hold yet.", m.unreleasedBytes.Load),
		metrics.Gauge("write_buffer_limit_bytes", "Bytes in Valkey at which producers are refused.", func() int64 { return b.budget.limitBytes }),
		metrics.Gauge("write_buffer_stalled_partitions", "Partitions that refuse writes because Valkey is not confirming them.", m.stalledStreams.Load),
		metrics.Counter("write_buffer_written_bytes_total", "Bytes written to Valkey for producers.", m.writtenBytes.Load),
		metrics.Counter("write_buffer_read_bytes_total", "Bytes read from Valkey for consumers.", m.readBytes.Load),
		metrics.Counter("write_buffer_pipelines_total", "Pipelines of writes sent to Valkey.", m.pipelines.Load),
		metrics.Counter("write_buffer_pipeline_seconds_total", "Time that pipelines of writes took, WAIT included.",
			func() float64 { return time.Duration(m.pipelineNanoseconds.Load()).Seconds() }),
		metrics.Counter("write_buffer_failures_total", "Calls to Valkey that failed or were refused.", m.failures.Load),
		metrics.Counter("write_buffer_wait_timeouts_total",
			"WAITs that too few replicas answered. With on_wait_timeout: ack, their writes were acknowledged.", m.waitTimeouts.Load),
		metrics.Counter("write_buffer_stalls_total", "Times that a partition began to refuse writes.", m.stalls.Load),
		metrics.Counter("write_buffer_early_seals_total", "Segments asked to seal early, to make room in Valkey.", m.earlySeals.Load),
	}
}
