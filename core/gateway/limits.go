package gateway

import (
	"sync/atomic"
	"time"
)

const (
	maxKeyBytes      = 1024
	maxRecordHeaders = 100

	// What things take of the memory, beside bodies.
	bytesPerConnection = 48 << 10 // its buffers and its goroutine
	bytesPerTLS        = 48 << 10 // more, for a connection's records
	bytesPerRecord     = 512      // of a batch: its bookkeeping, and its part of the answer
	bytesPerTurn       = 4 << 10  // the goroutine of a batch's key

	writeTimeout = 30 * time.Second
	idleTimeout  = 2 * time.Minute
	// drainTimeout is how long Close waits for the bus.
	drainTimeout = 5 * time.Second
)

// limits are those that a small budget, or a test, makes smaller.
type limits struct {
	bodyBytes, headerBytes, batchLines int
	waitingPerKey                      int // requests
	waitingRecords                     int64
	bytesInFlight, connections         int64
	readTimeout, publishTimeout        time.Duration
}

var defaultLimits = limits{
	bodyBytes: 16 << 20, headerBytes: 16 << 10, batchLines: 10_000,
	waitingPerKey: 1024, waitingRecords: 100_000, bytesInFlight: 256 << 20, connections: 4096,
	readTimeout: 30 * time.Second, publishTimeout: 30 * time.Second,
}

// limitsWithin gives a third of the memory to connections and a third to requests. The last is for the copy that the bus
// makes of those.
func limitsWithin(memoryBytes int64, secured bool) limits {
	l, third, connectionBytes := defaultLimits, memoryBytes/3, int64(bytesPerConnection)
	if secured {
		connectionBytes += bytesPerTLS
	}
	l.connections, l.bytesInFlight = min(l.connections, third/connectionBytes), min(l.bytesInFlight, third)
	l.bodyBytes = min(l.bodyBytes, int(l.bytesInFlight/2))
	return l
}

// budget is a quantity that requests share. Nobody waits for it.
type budget struct {
	limit int64
	used  atomic.Int64
}

func (b *budget) take(n int) bool {
	if b.used.Add(int64(n)) > b.limit {
		b.give(n)
		return false
	}
	return true
}

func (b *budget) give(n int) { b.used.Add(-int64(n)) }
