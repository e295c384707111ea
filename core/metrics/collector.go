package metrics

import (
	"strconv"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Collectors returns the Prometheus view of the shard with the given index.
func (s *Shard) Collectors(index int) []prometheus.Collector {
	labels := prometheus.Labels{"shard": strconv.Itoa(index)}
	counter := func(name, help string, value *atomic.Uint64) prometheus.Collector {
		return prometheus.NewCounterFunc(
			prometheus.CounterOpts{Namespace: "penstock", Name: name, Help: help, ConstLabels: labels},
			func() float64 { return float64(value.Load()) })
	}
	requests := prometheus.NewDesc("penstock_kafka_requests_total", "Kafka requests received.", []string{"api"}, labels)
	return []prometheus.Collector{
		counter("shard_turns_total", "Turns of the shard's loop.", &s.Turns),
		counter("shard_tasks_sent_total", "Tasks sent to other shards.", &s.TasksSent),
		counter("appended_records_total", "Records appended to logs.", &s.RecordsAppended),
		counter("appended_bytes_total", "Bytes appended to logs.", &s.BytesAppended),
		counter("append_failures_total", "Appends refused by a full or failed disk.", &s.AppendFailures),
		counter("rejected_batches_total", "Produced batches that failed validation.", &s.BatchesRejected),
		counter("cold_reads_total", "Reads that waited for the disk, off the shard.", &s.ColdReads),
		counter("kafka_received_bytes_total", "Bytes read from Kafka clients.", &s.BytesReceived),
		counter("kafka_sent_bytes_total", "Bytes written to Kafka clients.", &s.BytesSent),
		counter("kafka_sendfile_bytes_total", "Bytes written to Kafka clients by sendfile.", &s.SendfileBytes),
		counter("kafka_connection_moves_total", "Connections handed to the shard that does their work.", &s.ConnectionsMoved),
		counter("kafka_malformed_requests_total", "Requests that closed their connection.", &s.MalformedRequests),
		counter("kafka_failed_logins_total", "SASL logins that were refused.", &s.FailedLogins),
		counter("kafka_throttles_total", "Pauses that quotas asked of clients.", &s.Throttles),
		counter("kafka_memory_waits_total", "Times that a connection was not read from for lack of memory.", &s.MemoryWaits),
		counter("kafka_shed_connections_total", "Stalled connections closed for lack of memory.", &s.ConnectionsShed),
		prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: "penstock_kafka_connections", Help: "Open Kafka connections.", ConstLabels: labels},
			func() float64 { return float64(s.Connections.Load()) }),
		requestCollector{desc: requests, shard: s},
		s.ProduceLatency.Collector("penstock_kafka_produce_duration_seconds", "Time from taking a Produce request to having its answer.", labels),
		s.Stall.Collector("penstock_shard_stall_seconds", "Time that one turn of the loop held the shard.", labels),
		prometheus.NewCounterFunc(
			prometheus.CounterOpts{Name: "penstock_shard_busy_seconds_total", Help: "Time that the shard did not wait for events.", ConstLabels: labels},
			func() float64 { return s.Stall.Sum().Seconds() }),
	}
}

// requestCollector shows only the APIs that have been used.
type requestCollector struct {
	desc  *prometheus.Desc
	shard *Shard
}

func (c requestCollector) Describe(out chan<- *prometheus.Desc) { out <- c.desc }

func (c requestCollector) Collect(out chan<- prometheus.Metric) {
	for key := range c.shard.Requests {
		if count := c.shard.Requests[key].Load(); count > 0 {
			out <- prometheus.MustNewConstMetric(c.desc, prometheus.CounterValue, float64(count), kmsg.Key(key).Name())
		}
	}
}
