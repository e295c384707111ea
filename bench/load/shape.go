// Package load generates Kafka traffic for benchmarks, against any broker.
//
// One thread drives every connection from one epoll loop. Requests are encoded
// once and patched in place, and only the fields that the loop needs are read
// from the answers, so a request costs two system calls and no allocation.
// Every record carries a unique id, which Verify looks for afterwards.
//
// The package knows nothing of how a broker is started or measured.
package load

// The timed traffic uses the last versions of Produce and Fetch in which every
// field of a successful answer has a fixed place.
const (
	ProduceVersion = 7
	FetchVersion   = 11
)

// The values of Shape.Acks.
const (
	AcksLeader int16 = 1
	AcksAll    int16 = -1
)

// Shape describes a load's traffic.
type Shape struct {
	Partitions int
	Producers  int // one connection each
	InFlight   int // unanswered requests per producer, at most
	Acks       int16
	Idempotent bool

	BatchesPerRequest int // each for a different partition, picked at random
	RecordsPerBatch   int
	KeyBytes          int // zero for records without a key
	ValueBytes        int // at least 16

	// Consumers each read every partition, from its tail. With consumers, a
	// record counts each time that it is delivered, not when it is acknowledged.
	Consumers int
	// EndToEnd times records to their delivery instead of their acknowledgement.
	EndToEnd bool
}

func (s Shape) payloadBytes() int64 { return int64(s.KeyBytes + s.ValueBytes) }

func (s Shape) recordsPerRequest() int64 { return int64(s.BatchesPerRequest * s.RecordsPerBatch) }
