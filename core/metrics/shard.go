// Package metrics holds the counters that shards keep, and turns any package's figures into Prometheus's collectors.
// Each shard writes only its own, so counting never makes two cores share a cache line.
//
// A scrape reads atomics and immutable snapshots. What only a shard may look at, the shard copies into an atomic every
// SampleInterval, or a Survey fetches. So a scrape costs a shard next to nothing, and works while one hangs.
package metrics

import (
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/cpu"
)

const (
	// SampleInterval is how often a shard publishes the sizes that change too often to be counted.
	SampleInterval = time.Second

	// APIKeys bounds the Kafka API keys that are counted.
	APIKeys = 128
)

// Shard is one shard's counters. The shard writes them; anyone may read.
type Shard struct {
	_ cpu.CacheLinePad

	Turns     atomic.Uint64
	TasksSent atomic.Uint64
	FullRings atomic.Uint64
	// Stall is how long each turn held the shard, so its sum is the time that the shard was busy.
	Stall Histogram

	RecordsAppended atomic.Uint64
	BytesAppended   atomic.Uint64
	AppendFailures  atomic.Uint64
	BatchesRejected atomic.Uint64
	HeldAppends     atomic.Int64 // sampled
	ColdReads       atomic.Uint64
	WaitingFetches  atomic.Int64

	Compactions        atomic.Uint64
	CompactionFailures atomic.Uint64
	QueuedCompactions  atomic.Int64 // sampled

	BytesReceived     atomic.Uint64
	BytesSent         atomic.Uint64
	SendfileBytes     atomic.Uint64
	Connections       atomic.Int64
	ConnectionsMoved  atomic.Uint64
	MalformedRequests atomic.Uint64
	FailedLogins      atomic.Uint64
	Throttles         atomic.Uint64
	MemoryBytes       atomic.Int64 // sampled
	MemoryLimitBytes  atomic.Int64
	MemoryWaits       atomic.Uint64
	ConnectionsShed   atomic.Uint64
	Requests          [APIKeys]atomic.Uint64
	// ProduceLatency runs from the turn that took a request to the turn that had its answer.
	ProduceLatency Histogram
	// ProduceErrors is by Kafka's error code, cut to a byte: the codes run from -1 to below 255.
	ProduceErrors [256]atomic.Uint64

	_ cpu.CacheLinePad
}

// Collectors returns the Prometheus view of the shard with the given index.
func (s *Shard) Collectors(index int) []prometheus.Collector {
	return Labelled("shard", strconv.Itoa(index),
		Counter("shard_turns_total", "Turns of the shard's loop.", s.Turns.Load),
		Durations("shard_stall_seconds", "Time that one turn of the loop held the shard.", s.Stall.Alone),
		Counter("shard_busy_seconds_total", "Time that the shard did not wait for events.", func() float64 { return s.Stall.Sum().Seconds() }),
		Counter("shard_tasks_sent_total", "Tasks sent to other shards.", s.TasksSent.Load),
		Counter("shard_full_rings_total", "Times that the shard kept tasks back because another's ring was full.", s.FullRings.Load),

		Counter("appended_records_total", "Records appended to logs.", s.RecordsAppended.Load),
		Counter("appended_bytes_total", "Bytes appended to logs.", s.BytesAppended.Load),
		Counter("append_failures_total", "Appends refused by a full or failed disk.", s.AppendFailures.Load),
		Counter("rejected_batches_total", "Produced batches that failed validation.", s.BatchesRejected.Load),
		Gauge("held_appends", "Appends whose answers are held back because the disk or the write buffer is behind.", s.HeldAppends.Load),
		Counter("cold_reads_total", "Reads that waited for the disk, the write buffer or the store, off the shard.", s.ColdReads.Load),
		Gauge("waiting_fetches", "Fetches that wait for records.", s.WaitingFetches.Load),
		Counter("compactions_total", "Passes of compaction that have ended.", s.Compactions.Load),
		Counter("compaction_failures_total", "Passes of compaction that failed.", s.CompactionFailures.Load),
		Gauge("queued_compactions", "Partitions that are being compacted, or wait to be.", s.QueuedCompactions.Load),

		CountersBy("api", "kafka_requests_total", "Kafka requests received.",
			used(s.Requests[:], func(key int) string { return kmsg.Key(key).Name() })),
		Durations("kafka_produce_duration_seconds", "Time from taking a Produce request to having its answer.", s.ProduceLatency.Alone),
		CountersBy("error", "kafka_produce_errors_total", "Partitions of Produce requests that got an error.", used(s.ProduceErrors[:], errorName)),
		Counter("kafka_received_bytes_total", "Bytes read from Kafka clients.", s.BytesReceived.Load),
		Counter("kafka_sent_bytes_total", "Bytes written to Kafka clients.", s.BytesSent.Load),
		Counter("kafka_sendfile_bytes_total", "Bytes written to Kafka clients by sendfile.", s.SendfileBytes.Load),
		Gauge("kafka_connections", "Open Kafka connections.", s.Connections.Load),
		Counter("kafka_connection_moves_total", "Connections handed to the shard that does their work.", s.ConnectionsMoved.Load),
		Counter("kafka_malformed_requests_total", "Requests that closed their connection.", s.MalformedRequests.Load),
		Counter("kafka_failed_logins_total", "SASL logins that were refused.", s.FailedLogins.Load),
		Counter("kafka_throttles_total", "Pauses that quotas asked of clients.", s.Throttles.Load),
		Gauge("kafka_memory_bytes", "Memory that requests and answers take.", s.MemoryBytes.Load),
		Gauge("kafka_memory_limit_bytes", "The shard's share of the memory for requests and answers.", s.MemoryLimitBytes.Load),
		Counter("kafka_memory_waits_total", "Times that a connection was not read from for lack of memory.", s.MemoryWaits.Load),
		Counter("kafka_shed_connections_total", "Stalled connections closed for lack of memory.", s.ConnectionsShed.Load),
	)
}

// used names the counters that have counted something.
func used(counters []atomic.Uint64, name func(index int) string) func() map[string]uint64 {
	return func() map[string]uint64 {
		counts := map[string]uint64{}
		for i := range counters {
			if count := counters[i].Load(); count > 0 {
				counts[name(i)] += count
			}
		}
		return counts
	}
}

// errorName takes 255, like any code that Kafka lacks, for UNKNOWN_SERVER_ERROR.
func errorName(code int) string { return kerr.TypedErrorForCode(int16(code)).Message }
