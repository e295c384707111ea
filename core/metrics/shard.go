// Package metrics holds the counters that shards keep, and shows them to
// Prometheus. Each shard writes only its own, so counting never makes two cores
// share a cache line.
package metrics

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// APIKeys bounds the Kafka API keys that are counted.
const APIKeys = 128

// Shard is one shard's counters. The shard adds to them; anyone may read.
type Shard struct {
	_ cpu.CacheLinePad

	Turns     atomic.Uint64
	TasksSent atomic.Uint64
	// Stall is how long each turn held the shard, so its sum is the time that the shard was busy.
	Stall Histogram

	RecordsAppended atomic.Uint64
	BytesAppended   atomic.Uint64
	AppendFailures  atomic.Uint64
	BatchesRejected atomic.Uint64
	ColdReads       atomic.Uint64

	BytesReceived     atomic.Uint64
	BytesSent         atomic.Uint64
	SendfileBytes     atomic.Uint64
	Connections       atomic.Int64
	ConnectionsMoved  atomic.Uint64
	MalformedRequests atomic.Uint64
	FailedLogins      atomic.Uint64
	Throttles         atomic.Uint64
	MemoryWaits       atomic.Uint64
	ConnectionsShed   atomic.Uint64
	Requests          [APIKeys]atomic.Uint64
	// ProduceLatency runs from the turn that took a request to the turn that had its answer.
	ProduceLatency Histogram

	_ cpu.CacheLinePad
}
