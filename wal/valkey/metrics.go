package valkey

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	heldBytes, unreleasedBytes, stalledStreams atomic.Int64

	writtenBytes, readBytes          atomic.Int64
	pipelines, pipelineNanoseconds   atomic.Int64
	waitTimeouts, stalls, earlySeals atomic.Int64
}

// Collectors returns the buffer's metrics.
func (b *Buffer) Collectors() []prometheus.Collector {
	named := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Namespace: "penstock", Subsystem: "write_buffer", Name: name, Help: help}
	}
	gauge := func(name, help string, value *atomic.Int64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts(named(name, help)), func() float64 { return float64(value.Load()) })
	}
	counter := func(name, help string, value *atomic.Int64) prometheus.Collector {
		return prometheus.NewCounterFunc(prometheus.CounterOpts(named(name, help)), func() float64 { return float64(value.Load()) })
	}
	m := &b.metrics
	return []prometheus.Collector{
		gauge("bytes", "Bytes that this broker's partitions hold in Valkey.", &m.heldBytes),
		gauge("unreleased_bytes", "Those of them that the next tier does not hold yet.", &m.unreleasedBytes),
		gauge("stalled_partitions", "Partitions that refuse writes because Valkey is not confirming them.", &m.stalledStreams),
		counter("written_bytes_total", "Bytes written to Valkey for producers.", &m.writtenBytes),
		counter("read_bytes_total", "Bytes read from Valkey for consumers.", &m.readBytes),
		counter("pipelines_total", "Pipelines of writes sent to Valkey.", &m.pipelines),
		counter("wait_timeouts_total", "WAITs that too few replicas answered. With on_wait_timeout: ack, their writes were acknowledged.", &m.waitTimeouts),
		counter("stalls_total", "Times that a partition began to refuse writes.", &m.stalls),
		counter("early_seals_total", "Segments asked to seal early, to make room in Valkey.", &m.earlySeals),
		prometheus.NewCounterFunc(prometheus.CounterOpts(named("pipeline_seconds_total", "Time that those pipelines took, WAIT included.")),
			func() float64 { return time.Duration(m.pipelineNanoseconds.Load()).Seconds() }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts(named("up", "0 once no Valkey primary has been usable for a couple of seconds.")), func() float64 {
			if b.Down() {
				return 0
			}
			return 1
		}),
	}
}
