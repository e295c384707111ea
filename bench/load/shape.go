// Package load generates Kafka traffic for benchmarks, against any broker.
//
// One thread drives every connection from one epoll loop. Requests are encoded
// once and patched in place, and only the fields that the loop needs are read
// from the answers, so a request costs two system calls and no allocation.
// Every record has a unique id, which Verify looks for afterwards. The same loop
// also commits offsets, commits transactions, rebalances a group and publishes over HTTP.
//
// The package knows nothing of how a broker is started or measured. It is part of the penstock command, so it must
// import no tools.
package load

import "github.com/penstock-io/penstock/core/batch"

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

// Activity is what a load's connections do, and so what a run counts.
type Activity int

// The activities. Commit, Transact, Rebalance and Publish have one request in flight on
// each connection, run in a closed loop, and need a cluster of one broker.
const (
	// Produce counts records.
	Produce Activity = iota
	// Commit counts offset commits. Each connection is a group, and commits for every partition.
	Commit
	// Transact counts transactions. Each holds the batches of one request.
	Transact
	// Rebalance counts rebalances of a classic group. Each connection is a member.
	Rebalance
	// Publish counts JSON records, each posted to Topic.Gateway in a request of its own.
	Publish
	// External leaves the writing to another client, whose records Verify only counts.
	External
)

// Shape describes a load's traffic.
type Shape struct {
	Activity   Activity
	Partitions int
	Replicas   int // zero for the cluster's default
	Producers  int // one connection each
	InFlight   int // unanswered requests per producer, at most
	Acks       int16
	Idempotent bool

	BatchesPerRequest int // each for a different partition, picked at random
	RecordsPerBatch   int
	KeyBytes          int // zero for records without a key
	ValueBytes        int // at least 16
	// Codec, if set, makes the records JSON events of their own size, in one
	// compressed batch per request. Producers must not be idempotent, nor have consumers.
	Codec batch.Codec

	// Consumers each read every partition, from its tail. With consumers, a
	// record counts each time that it is delivered, not when it is acknowledged.
	Consumers int
	// EndToEnd times records to their delivery instead of their acknowledgement.
	EndToEnd bool
}

func (s Shape) payloadBytes() int64 { return int64(s.KeyBytes + s.ValueBytes) }

// recordsPerRequest takes a commit, a transaction or a rebalance as one record.
func (s Shape) recordsPerRequest() int64 {
	if s.Activity != Produce {
		return 1
	}
	return int64(s.BatchesPerRequest * s.RecordsPerBatch)
}
