package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/penstock-io/penstock/bench/floor"
	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/stock"
	"github.com/penstock-io/penstock/bench/workload"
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
	// Rate, if set, runs the load in an open loop at so many records a second.
	Rate float64
	// Brief halves the runs and the limit of Kafka's warm-up, where the figures settle quickly.
	Brief bool
	// FewRuns allows no more than three runs, as every Scenario has.
	FewRuns bool
	// OneTopic has each server make its runs in a row, on one topic, where that takes long to create.
	OneTopic bool
	// Stock, if set, takes the place of the load generator. It produces
	// PassesPerSecond for each second of the window, however long that takes.
	Stock           stock.Client
	PassesPerSecond float64
	// Replay has the load generator send batches like the stock client's, and then read them. A stock client cannot
	// talk to the floor, and is too slow to warm Kafka up.
	Replay    load.Shape
	replaying bool
	// TLS has the stock client use it. Only brokers that are started here take part.
	TLS bool
	// KafkaSyncs gives Kafka's topic, and the internal one that the load writes
	// to, flush.messages=1: Penstock's durability.
	KafkaSyncs bool
	Floor      floor.Work // zero if there is none
	Goals      []Goal
	// Scenario, if set, takes the place of all of the above but the name and the description.
	Scenario *Scenario
}

// Workloads are all of them, in the order of the table. What most users will
// see comes first.
var Workloads = slices.Concat(brokerWorkloads, tlsWorkloads(), shapeWorkloads, scaleWorkloads, []Workload{httpWorkload}, historyWorkloads, replicatedWorkloads)

var brokerWorkloads = []Workload{
	shared(workload.Defaults, Workload{
		Floor: floor.Sync,
		Goals: []Goal{{Metric: rate, Ratio: 2}},
	}),
	{
		Name:        "durable",
		Description: "The load of `defaults`, with `flush.messages=1` on Kafka's topic, so that both brokers sync before they answer.",
		Shape:       keyedShape,
		KafkaSyncs:  true,
		Floor:       floor.Sync,
		Goals:       []Goal{{Metric: rate, Ratio: 10}},
	},
	cheaper(workload.Small1, floor.Answer, 4),
	cheaper(workload.Small5, floor.Answer, 4),
	cheaper(workload.Bulk16k, floor.Write, 2),
	cheaper(workload.Bulk512k, floor.Write, 2),
	cheaper(workload.FanOut, floor.Deliver, 2),
	shared(workload.Latency, Workload{
		Description: " The rate is fixed at half of the most that Kafka sustains in this shape.",
		Paced:       true,
		Floor:       floor.Deliver,
		Goals:       []Goal{{Metric: p99, Ratio: 2}, {Metric: p999, Ratio: 2}},
	}),
	compressed(workload.LZ4, Goal{Metric: perCPU, Ratio: 2}),
	compressed(workload.Zstd, Goal{Metric: perCPU, Ratio: 1}, Goal{Metric: perCPU, Ratio: 0.75, OfFloor: true}),
	stockClient("franz-go", "With its default settings, franz-go (idempotent, snappy, `acks=all`) produces JSON events to 16 partitions, then consumes them "+
		"as a group of one. The client's start and Kafka's compiler threads are not counted. A stock client cannot talk to the floor, so there the "+
		"load generator replays batches of the same codec and size. The floor decompresses them, writes them to the page cache and "+
		"to a synced journal, and serves them with `sendfile`.",
		stock.FranzGo{}, 24, load.Shape{Codec: batch.Snappy, BatchesPerRequest: 1, RecordsPerBatch: 1024}),
	stockClient("librdkafka", "As `stock-franz-go`, with librdkafka through kcat, which does not compress.",
		stock.Librdkafka{}, 16, load.Shape{BatchesPerRequest: 1, RecordsPerBatch: 1400, ValueBytes: eventBytes}),
	stockClient("java", "As `stock-franz-go`, with Kafka's own pair of performance tools, which do not compress.",
		stock.Java{}, 16, load.Shape{BatchesPerRequest: 16, RecordsPerBatch: 33, ValueBytes: eventBytes}),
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

var keyedShape = workload.Defaults.Shape

// shared completes w with a load that penstock bench has too. The description of w follows that load's.
func shared(d workload.Definition, w Workload) Workload {
	w.Name, w.Description, w.Shape = d.Name, d.Description+w.Description, d.Shape
	return w
}

// cheaper asks for ratio times Kafka's records per CPU-second.
func cheaper(d workload.Definition, work floor.Work, ratio float64) Workload {
	return shared(d, Workload{Floor: work, Goals: []Goal{{Metric: perCPU, Ratio: ratio}}})
}

func compressed(d workload.Definition, goals ...Goal) Workload {
	return shared(d, Workload{
		Description: " The floor decompresses each batch with the library that Penstock uses, and stores nothing.",
		Brief:       true,
		Floor:       floor.Decompress,
		Goals:       goals,
	})
}

// eventBytes is the mean size of the JSON events.
const eventBytes = 475

// stockClient takes a request with batches of the size that the client sends when it runs flat out.
func stockClient(name, description string, client stock.Client, passesPerSecond float64, request load.Shape) Workload {
	request.Partitions, request.Producers, request.InFlight, request.Acks = 16, 1, 5, load.AcksAll
	return Workload{
		Name:            "stock-" + name,
		Description:     description,
		Shape:           load.Shape{Activity: load.External, Partitions: request.Partitions},
		Brief:           true,
		FewRuns:         true,
		Stock:           client,
		PassesPerSecond: passesPerSecond,
		Replay:          request,
		Floor:           floor.Decompress | floor.Deliver | floor.Sync,
		Goals:           []Goal{{Metric: producedPerCPU, Ratio: 2}, {Metric: consumedPerCPU, Ratio: 2}},
	}
}

// replayed has the load generator in the place of the stock client, if there is one.
func (w Workload) replayed() *Workload {
	if w.Stock != nil {
		w.Shape, w.Stock, w.replaying = w.Replay, nil, true
	}
	return &w
}

// tlsWorkloads are those of the stock clients again, as the family "tls".
func tlsWorkloads() (workloads []Workload) {
	for _, w := range brokerWorkloads {
		if w.Stock != nil {
			w.Description = fmt.Sprintf("`%s` over TLS; the floor has crypto/tls.", w.Name)
			if len(workloads) == 0 {
				w.Description += " All have one certificate, and Kafka is held to AES-128-GCM, which costs it less than its own choice."
			}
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
