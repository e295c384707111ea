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

// dialect is a version of Produce and of Fetch, and the sizes that differ between versions.
type dialect struct {
	produceVersion, fetchVersion int16

	ackBytes       int // of one partition in a Produce answer
	fetchHeadBytes int // of a Fetch answer, with the count of its topics
	fetchedBytes   int // of one partition in it, before the batches
}

var (
	usual  = dialect{ProduceVersion, FetchVersion, 30, 22, 42}
	oldest = dialect{3, 4, 22, 16, 30}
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

	// SeparateTopics makes each partition a topic of its own. A request then has one batch, and there are no consumers.
	SeparateTopics bool
	// SegmentBytes, if set, is the topic's segment.bytes.
	SegmentBytes int
	// OldestVersions speaks Produce 3 and Fetch 4, the first that Kafka 4 accepts.
	OldestVersions bool
	// RoundRobin has the producers go through the partitions in order, instead of picking at random.
	RoundRobin bool

	BatchesPerRequest int // each for a different partition, picked at random
	RecordsPerBatch   int
	KeyBytes          int // zero for records without a key
	ValueBytes        int // at least 8, or 16 with EndToEnd
	Headers           int // of each record, each with an 8 B key and a 16 B value
	// Codec, if set, makes the records JSON events of their own size, in one
	// compressed batch per request. Producers must not be idempotent, nor have consumers.
	Codec batch.Codec

	// Consumers each read every partition, from its tail. With consumers, a
	// record counts each time that it is delivered, not when it is acknowledged.
	Consumers int
	// SlowConsumers pause after each answer, and so fall behind. What they read does not count.
	SlowConsumers int
	// Sessions has consumers use incremental fetch sessions, as a client of many partitions does.
	Sessions bool
	// EndToEnd times records to their delivery instead of their acknowledgement.
	EndToEnd bool
}

func (s Shape) payloadBytes() int64 {
	return int64(s.KeyBytes + s.ValueBytes + s.Headers*(headerKeyBytes+headerValueBytes))
}

func (s Shape) dialect() dialect {
	if s.OldestVersions {
		return oldest
	}
	return usual
}

func (s Shape) stampBytes() int {
	if s.EndToEnd {
		return stampDueAt + 8
	}
	return stampDueAt
}

// recordsPerRequest takes a commit, a transaction or a rebalance as one record.
func (s Shape) recordsPerRequest() int64 {
	if s.Activity != Produce {
		return 1
	}
	return int64(s.BatchesPerRequest * s.RecordsPerBatch)
}
