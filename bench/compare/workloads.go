package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-io/penstock/bench/floor"
	"github.com/penstock-io/penstock/bench/load"
)

// Workload is one row of the table.
type Workload struct {
	Name        string
	Description string
	Shape       load.Shape
	// Paced runs the load in an open loop at half of Kafka's top rate for the
	// shape, for twice as long, since a p99.9 needs the samples.
	Paced bool
	// KafkaSyncs gives Kafka's topic flush.messages=1: Penstock's durability.
	KafkaSyncs bool
	Floor      floor.Work
	Goals      []Goal
}

// Workloads are all of them, in the order of the table. What most users will
// see comes first.
var Workloads = []Workload{
	{
		Name:        "defaults",
		Description: keyedDescription + " Both brokers run as shipped: Penstock syncs before it answers, and Kafka does not.",
		Shape:       keyedShape,
		Floor:       floor.Sync,
		Goals:       []Goal{{rate, 2}},
	},
	{
		Name:        "durable",
		Description: "The load of `defaults`, with `flush.messages=1` on Kafka's topic, so that both brokers sync before they answer.",
		Shape:       keyedShape,
		KafkaSyncs:  true,
		Floor:       floor.Sync,
		Goals:       []Goal{{rate, 10}},
	},
	small(1),
	small(5),
	bulk(16, 16, 5),
	bulk(512, 8, 2),
	{
		Name: "fan-out",
		Description: "One producer with 5 requests in flight sends batches of sixteen 1 KiB records to one partition, `acks=1`. " +
			"16 consumers each read all of it at the tail; the producer pauses if they fall 20 batches behind. " +
			"A record counts once for each consumer. Latency is the producer's.",
		Shape: load.Shape{
			Partitions: 1, Producers: 1, InFlight: 5, Acks: load.AcksLeader,
			BatchesPerRequest: 1, RecordsPerBatch: 16, ValueBytes: 1024, Consumers: 16,
		},
		Floor: floor.Deliver,
		Goals: []Goal{{perCPU, 2}},
	},
	{
		Name: "latency",
		Description: "8 producers with up to 5 requests in flight send one 1 KiB record per request to 4 partitions, `acks=1`, " +
			"and one consumer reads them all. The rate is fixed at half of the most that Kafka sustains in this shape. " +
			"A record is timed from when it was due to be sent until the consumer has it.",
		Shape: load.Shape{
			Partitions: 4, Producers: 8, InFlight: 5, Acks: load.AcksLeader,
			BatchesPerRequest: 1, RecordsPerBatch: 1, ValueBytes: 1024, Consumers: 1, EndToEnd: true,
		},
		Paced: true,
		Floor: floor.Deliver,
		Goals: []Goal{{p99, 2}, {p999, 2}},
	},
}

const keyedDescription = "100 idempotent producers, `acks=all`, 256 partitions, records with a 16 B key and a 1 KiB value. " +
	"Like a client with little linger, each keeps 5 requests in flight, and each request carries a one-record batch for 4 partitions."

var keyedShape = load.Shape{
	Partitions: 256, Producers: 100, InFlight: 5, Acks: load.AcksAll, Idempotent: true,
	BatchesPerRequest: 4, RecordsPerBatch: 1, KeyBytes: 16, ValueBytes: 1024,
}

func small(inFlight int) Workload {
	return Workload{
		Name: fmt.Sprintf("small-%d", inFlight),
		Description: fmt.Sprintf("64 connections, each with %d in flight, send one 100 B record per request "+
			"to any of 16 partitions, `acks=1`.", inFlight),
		Shape: load.Shape{
			Partitions: 16, Producers: 64, InFlight: inFlight, Acks: load.AcksLeader,
			BatchesPerRequest: 1, RecordsPerBatch: 1, ValueBytes: 100,
		},
		Floor: floor.Answer,
		Goals: []Goal{{perCPU, 4}},
	}
}

func bulk(batchKiB, producers, inFlight int) Workload {
	return Workload{
		Name: fmt.Sprintf("bulk-%dk", batchKiB),
		Description: fmt.Sprintf("%d connections, each with %d in flight, send one batch of %d records of 1 KiB per request "+
			"to any of 16 partitions, `acks=1`.", producers, inFlight, batchKiB),
		Shape: load.Shape{
			Partitions: 16, Producers: producers, InFlight: inFlight, Acks: load.AcksLeader,
			BatchesPerRequest: 1, RecordsPerBatch: batchKiB, ValueBytes: 1024,
		},
		Floor: floor.Write,
		Goals: []Goal{{perCPU, 2}},
	}
}

// SelectWorkloads returns the workloads with these names, in the table's
// order. A family's name, such as "small", stands for all of its members.
func SelectWorkloads(names []string) ([]Workload, error) {
	for _, name := range names {
		if !slices.ContainsFunc(Workloads, func(w Workload) bool { return w.isCalled(name) }) {
			return nil, fmt.Errorf("no workload is called %q: choose from %s", name, WorkloadNames())
		}
	}
	return slices.DeleteFunc(slices.Clone(Workloads), func(w Workload) bool {
		return !slices.ContainsFunc(names, w.isCalled)
	}), nil
}

// WorkloadNames lists every workload, with commas between.
func WorkloadNames() string {
	var names []string
	for _, w := range Workloads {
		names = append(names, w.Name)
	}
	return strings.Join(names, ",")
}

func (w Workload) isCalled(name string) bool {
	return w.Name == name || strings.HasPrefix(w.Name, name+"-")
}
