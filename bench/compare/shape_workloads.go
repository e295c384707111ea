package compare

import (
	"github.com/penstock-io/penstock/bench/floor"
	"github.com/penstock-io/penstock/bench/load"
)

const sparsePartitions = 2000

// shapeWorkloads each take one dimension of the usual loads to an extreme.
var shapeWorkloads = []Workload{
	extreme("10b", "16 connections with 5 in flight send batches of 1,000 records of 10 B to 16 partitions, `acks=1`.",
		Workload{Floor: floor.Write, Shape: pipelined(load.Shape{Partitions: 16, Producers: 16, RecordsPerBatch: 1000, ValueBytes: 10})}),
	extreme("900k", "4 connections with 5 in flight send one 900 KiB record per request to 16 partitions, `acks=1`.",
		Workload{Floor: floor.Write, Shape: pipelined(load.Shape{Partitions: 16, Producers: 4, RecordsPerBatch: 1, ValueBytes: 900 << 10})}),
	extreme("one-partition", "256 idempotent producers with 5 in flight send batches of four 256 B records to one partition, `acks=all`.",
		Workload{Floor: floor.Sync, Shape: load.Shape{
			Partitions: 1, Producers: 256, InFlight: 5, Acks: load.AcksAll, Idempotent: true,
			BatchesPerRequest: 1, RecordsPerBatch: 4, ValueBytes: 256,
		}}),
	extreme("sparse", "20 idempotent producers send one 256 B record a second to each of 2,000 partitions, in an open loop, `acks=all`. "+
		"One consumer reads them all in a fetch session, and latency is until it has them.",
		Workload{Floor: floor.Deliver | floor.Sync, Rate: sparsePartitions, OneTopic: true, Shape: load.Shape{
			Partitions: sparsePartitions, Producers: 20, InFlight: 5, Acks: load.AcksAll, Idempotent: true, RoundRobin: true,
			BatchesPerRequest: 1, RecordsPerBatch: 1, ValueBytes: 256, Consumers: 1, Sessions: true, EndToEnd: true,
		}}),
	extreme("headers", "16 connections with 5 in flight send batches of 16 records, each with a 100 B value and 50 headers of 24 B, to 16 partitions, `acks=1`.",
		Workload{Floor: floor.Write, Shape: pipelined(load.Shape{Partitions: 16, Producers: 16, RecordsPerBatch: 16, ValueBytes: 100, Headers: 50})}),
	extreme("slow-consumer", "The load of `fan-out` with 4 consumers at the tail, and a fifth that takes 100 ms over each 1 MiB, and so falls ever further behind. "+
		"Only what the four read counts.",
		Workload{Floor: floor.Deliver, Shape: pipelined(load.Shape{
			Partitions: 1, Producers: 1, RecordsPerBatch: 16, ValueBytes: 1024, Consumers: 4, SlowConsumers: 1,
		})}),
	extreme("old-versions", "Produce 3 and Fetch 4, the oldest that Kafka 4 accepts: 16 connections with 5 in flight send batches of ten 100 B records "+
		"to 16 partitions, `acks=1`, and one consumer reads them.",
		Workload{Floor: floor.Deliver, Shape: pipelined(load.Shape{
			Partitions: 16, Producers: 16, RecordsPerBatch: 10, ValueBytes: 100, Consumers: 1, OldestVersions: true,
		})}),
	extreme("topics", "64 connections with 5 in flight send batches of ten 100 B records to 160 topics of one partition, `acks=1`.",
		Workload{Floor: floor.Write, OneTopic: true, Shape: pipelined(load.Shape{
			Partitions: 160, SeparateTopics: true, Producers: 64, RecordsPerBatch: 10, ValueBytes: 100,
		})}),
	extreme("groups", "The load of `groups-commits` from 1,000 groups. Kafka runs as shipped, and does not sync a commit.",
		Workload{Floor: floor.Sync, OneTopic: true, Shape: load.Shape{Activity: load.Commit, Partitions: 4, Producers: 1000}}),
	extreme("segments", "8 connections with 5 in flight send batches of sixteen 1 KiB records to 4 partitions with segments of 8 MiB, `acks=1`, "+
		"and one consumer reads across them. The floor has one file for each partition.",
		Workload{Floor: floor.Deliver, Shape: pipelined(load.Shape{
			Partitions: 4, SegmentBytes: 8 << 20, Producers: 8, RecordsPerBatch: 16, ValueBytes: 1024, Consumers: 1,
		})}),
}

func extreme(name, description string, w Workload) Workload {
	w.Name, w.Description = "shape-"+name, description
	w.Brief, w.FewRuns, w.Goals = true, true, []Goal{{Metric: perCPU, Ratio: 2}}
	return w
}

func pipelined(s load.Shape) load.Shape {
	s.InFlight, s.Acks, s.BatchesPerRequest = 5, load.AcksLeader, 1
	return s
}
