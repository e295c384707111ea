// Package workload names the loads that penstock bench and make bench have in common, so that a name means the same
// traffic in both. It says nothing of how a broker is set up or judged.
package workload

import (
	"fmt"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/core/batch"
)

// Definition is a named shape of traffic.
type Definition struct {
	Name        string
	Description string // with code between backticks
	Shape       load.Shape
}

// The workloads.
var (
	Defaults = Definition{
		Name: "defaults",
		Description: "100 idempotent producers, `acks=all`, 256 partitions, records with a 16 B key and a 1 KiB value. " +
			"Like a client with little linger, each keeps 5 requests in flight, and each request carries a one-record batch for 4 partitions.",
		Shape: load.Shape{
			Partitions: 256, Producers: 100, InFlight: 5, Acks: load.AcksAll, Idempotent: true,
			BatchesPerRequest: 4, RecordsPerBatch: 1, KeyBytes: 16, ValueBytes: 1024,
		},
	}
	Small1   = small(1)
	Small5   = small(5)
	Bulk16k  = bulk(16, 16, 5)
	Bulk512k = bulk(512, 8, 2)
	FanOut   = Definition{
		Name: "fan-out",
		Description: "One producer with 5 requests in flight sends batches of sixteen 1 KiB records to one partition, `acks=1`. " +
			"16 consumers each read all of it at the tail; the producer pauses if they fall 20 batches behind. " +
			"A record counts once for each consumer. Latency is the producer's.",
		Shape: load.Shape{
			Partitions: 1, Producers: 1, InFlight: 5, Acks: load.AcksLeader,
			BatchesPerRequest: 1, RecordsPerBatch: 16, ValueBytes: 1024, Consumers: 16,
		},
	}
	Latency = Definition{
		Name: "latency",
		Description: "8 producers with up to 5 requests in flight send one 1 KiB record per request to 4 partitions, `acks=1`, " +
			"and one consumer reads them all. A record is timed from when it was due to be sent until the consumer has it.",
		Shape: load.Shape{
			Partitions: 4, Producers: 8, InFlight: 5, Acks: load.AcksLeader,
			BatchesPerRequest: 1, RecordsPerBatch: 1, ValueBytes: 1024, Consumers: 1, EndToEnd: true,
		},
	}
	LZ4  = compressed(batch.LZ4)
	Zstd = compressed(batch.Zstd)

	All = []Definition{Defaults, Small1, Small5, Bulk16k, Bulk512k, FanOut, Latency, LZ4, Zstd}
)

func small(inFlight int) Definition {
	return Definition{
		Name: fmt.Sprintf("small-%d", inFlight),
		Description: fmt.Sprintf("64 connections, each with %d in flight, send one 100 B record per request "+
			"to any of 16 partitions, `acks=1`.", inFlight),
		Shape: load.Shape{
			Partitions: 16, Producers: 64, InFlight: inFlight, Acks: load.AcksLeader,
			BatchesPerRequest: 1, RecordsPerBatch: 1, ValueBytes: 100,
		},
	}
}

func bulk(batchKiB, producers, inFlight int) Definition {
	return Definition{
		Name: fmt.Sprintf("bulk-%dk", batchKiB),
		Description: fmt.Sprintf("%d connections, each with %d in flight, send one batch of %d records of 1 KiB per request "+
			"to any of 16 partitions, `acks=1`.", producers, inFlight, batchKiB),
		Shape: load.Shape{
			Partitions: 16, Producers: producers, InFlight: inFlight, Acks: load.AcksLeader,
			BatchesPerRequest: 1, RecordsPerBatch: batchKiB, ValueBytes: 1024,
		},
	}
}

func compressed(codec batch.Codec) Definition {
	return Definition{
		Name: fmt.Sprintf("compressed-%v", codec),
		Description: fmt.Sprintf("16 connections, each with 5 in flight, send one %v batch of 128 JSON events of about 475 B per request "+
			"to any of 16 partitions, `acks=1`.", codec),
		Shape: load.Shape{
			Partitions: 16, Producers: 16, InFlight: 5, Acks: load.AcksLeader,
			BatchesPerRequest: 1, RecordsPerBatch: 128, Codec: codec,
		},
	}
}
