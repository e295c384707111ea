package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-io/penstock/bench/floor"
	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/stock"
	"github.com/penstock-io/penstock/core/batch"
)

// Workload is one row of the table.
type Workload struct {
	Name        string
	Description string
	Shape       load.Shape
	// Paced runs the load in an open loop at half of Kafka's top rate for the
	// shape, for twice as long, since a p99.9 needs the samples.
	Paced bool
	// Brief halves the runs and the limit of Kafka's warm-up, where the figures settle quickly.
	Brief bool
	// Stock, if set, takes the place of the load generator. It produces
	// PassesPerSecond for each second of the window, however long that takes.
	Stock           stock.Client
	PassesPerSecond float64
	// TLS has the stock client use it. Only brokers that are started here take part.
	TLS bool
	// KafkaSyncs gives Kafka's topic, and the internal one that the load writes
	// to, flush.messages=1: Penstock's durability.
	KafkaSyncs bool
	Floor      floor.Work // empty if there is none
	Goals      []Goal
	// Scenario, if set, takes the place of all of the above but the name and the description.
	Scenario *Scenario
}

// Workloads are all of them, in the order of the table. What most users will
// see comes first.
var Workloads = slices.Concat(brokerWorkloads, tlsWorkloads(), []Workload{httpWorkload}, historyWorkloads, replicatedWorkloads)

var brokerWorkloads = []Workload{
	{
		Name:        "defaults",
		Description: keyedDescription + " Both brokers run as shipped: Penstock syncs before it answers, and Kafka does not.",
		Shape:       keyedShape,
		Floor:       floor.Sync,
		Goals:       []Goal{{Metric: rate, Ratio: 2}},
	},
	{
		Name:        "durable",
		Description: "The load of `defaults`, with `flush.messages=1` on Kafka's topic, so that both brokers sync before they answer.",
		Shape:       keyedShape,
		KafkaSyncs:  true,
		Floor:       floor.Sync,
		Goals:       []Goal{{Metric: rate, Ratio: 10}},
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
		Goals: []Goal{{Metric: perCPU, Ratio: 2}},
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
		Goals: []Goal{{Metric: p99, Ratio: 2}, {Metric: p999, Ratio: 2}},
	},
	compressed(batch.LZ4, Goal{Metric: perCPU, Ratio: 2}),
	compressed(batch.Zstd, Goal{Metric: perCPU, Ratio: 1}, Goal{Metric: perCPU, Ratio: 0.75, OfFloor: true}),
	stockClient("franz-go", "franz-go (idempotent, snappy)", stock.FranzGo{}, 24),
	stockClient("librdkafka", "librdkafka, through kcat,", stock.Librdkafka{}, 16),
	stockClient("java", "Kafka's own pair of performance tools (idempotent)", stock.Java{}, 16),
	{
		Name: "groups-commits",
		Description: "100 consumers, each a group of its own without joining it, commit the offsets of 4 partitions " +
			"and wait for the answer. Kafka has `flush.messages=1` on `__consumer_offsets`.",
		Shape:      load.Shape{Activity: load.Commit, Partitions: 4, Producers: 100},
		Brief:      true,
		KafkaSyncs: true,
		Floor:      floor.Sync,
		Goals:      []Goal{{Metric: commitRate, Ratio: 2}},
	},
	{
		Name: "groups-transactions",
		Description: "50 producers each commit one transaction after another, in version 2 of the protocol: a Produce request with " +
			"two 100 B records for each of 4 of 16 partitions, then EndTxn. Kafka has `flush.messages=1` on the topic and on " +
			"`__transaction_state`. The floor syncs once for each of the two requests.",
		Shape: load.Shape{
			Activity: load.Transact, Partitions: 16, Producers: 50, InFlight: 1,
			BatchesPerRequest: 4, RecordsPerBatch: 2, ValueBytes: 100,
		},
		KafkaSyncs: true,
		Floor:      floor.Sync,
		Goals:      []Goal{{Metric: transactionRate, Ratio: 2}},
	},
	{
		Name: "groups-rebalance",
		Description: "The 100 members of a classic group rejoin at once, again and again. A rebalance is timed from the first JoinGroup " +
			"until the last member has its assignment, so the wait for a heartbeat is no part of it. " +
			"Kafka has `flush.messages=1` on `__consumer_offsets`.",
		Shape:      load.Shape{Activity: load.Rebalance, Partitions: 100, Producers: 100},
		Brief:      true,
		KafkaSyncs: true,
		Goals:      []Goal{{Metric: rebalanceTime, Ratio: 2}},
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
		Goals: []Goal{{Metric: perCPU, Ratio: 4}},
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
		Goals: []Goal{{Metric: perCPU, Ratio: 2}},
	}
}

func compressed(codec batch.Codec, goals ...Goal) Workload {
	return Workload{
		Name: fmt.Sprintf("compressed-%v", codec),
		Description: fmt.Sprintf("16 connections, each with 5 in flight, send one %v batch of 128 JSON events of about 475 B per request "+
			"to any of 16 partitions, `acks=1`. The floor decompresses each batch with the library that Penstock uses, and stores nothing.", codec),
		Shape: load.Shape{
			Partitions: 16, Producers: 16, InFlight: 5, Acks: load.AcksLeader,
			BatchesPerRequest: 1, RecordsPerBatch: 128, Codec: codec,
		},
		Brief: true,
		Floor: floor.Decompress,
		Goals: goals,
	}
}

func stockClient(name, subject string, client stock.Client, passesPerSecond float64) Workload {
	return Workload{
		Name: "stock-" + name,
		Description: "With its default settings, " + subject + " produces JSON events to 16 partitions, then consumes them as a group of one. " +
			"That means `acks=all`, for which Penstock syncs and Kafka does not. The client's start and Kafka's compiler threads are not counted.",
		Shape:           load.Shape{Activity: load.External, Partitions: 16},
		Brief:           true,
		Stock:           client,
		PassesPerSecond: passesPerSecond,
		Goals:           []Goal{{Metric: producedPerCPU, Ratio: 2}, {Metric: consumedPerCPU, Ratio: 2}},
	}
}

// tlsWorkloads are those of the stock clients again, as the family "tls".
func tlsWorkloads() (workloads []Workload) {
	for _, w := range brokerWorkloads {
		if w.Stock != nil {
			w.Description = fmt.Sprintf("The load of `%s`, over TLS 1.3. Both brokers have the same certificate, "+
				"and Kafka is held to AES-128-GCM, which costs it less than its own choice.", w.Name)
			w.Name, w.TLS = strings.Replace(w.Name, "stock", "tls", 1), true
			workloads = append(workloads, w)
		}
	}
	return workloads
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
