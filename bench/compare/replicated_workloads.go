package compare

import "fmt"

const (
	clusterDescription = "Three Penstock brokers have etcd, MinIO, and Valkey with two replicas and `wait_replicas: 1`. Three Kafka brokers, which are " +
		"also the controllers, have three replicas and `min.insync.replicas=2`, and do not sync. Every process and the load share all cores."
	resendDescription = " A request that is refused is sent again after 100 ms."
)

var replicatedWorkloads = []Workload{
	{
		Name: "buffer",
		Description: "The load of `durable` on one broker in local mode, with Valkey, one replica and `wait_replicas: 1`." + resendDescription +
			" The broker or the floor has the servers' core; both Valkey processes share the load's. " +
			"The floor is one connection that sends pre-encoded XADDs of as many records as the load keeps in flight, to 256 keys, and a WAIT. " +
			"It empties the streams in turn, to hold as much as the broker does. It sends an entry for each record, or merges a key's records " +
			"into one entry as the broker does. CPU and memory are those of the broker and Valkey; the floor's own are not counted.",
		Scenario: &Scenario{run: buffer, Goals: []ScenarioGoal{
			{Metric: rate, Subject: penstockName, Peer: bareRecords, Ratio: 0.8, Text: "0.8×"},
			{Metric: rate, Subject: penstockName, Peer: bareMerged, Ratio: 0.8, Text: "0.8×"},
		}},
	},
	{
		Name: "cluster-load",
		Description: clusterDescription + " The load is that of `durable`." + resendDescription +
			" CPU and memory are those of all server processes; Kafka's compiler threads are not counted.",
		Scenario: &Scenario{run: clusterLoad, Goals: []ScenarioGoal{{Metric: perCPU, Subject: penstockName, Peer: kafkaName, Ratio: 2, Text: "2×"}}},
	},
	{
		Name: "cluster-failover",
		Description: fmt.Sprintf("The clusters of `cluster-load`, with Penstock's default budget, and with its session of %v for Kafka too. "+
			"franz-go, idempotent and retrying after 10 ms, writes a 1 KiB record to each of 256 partitions every %v, `acks=all`. "+
			"A broker gets SIGTERM, starts again and takes its share back; then it gets SIGKILL. Each run takes the next broker, and Kafka has one run. "+
			"A pause is the time between two acknowledgements of one partition.", brokerSession, trickleInterval),
		Scenario: &Scenario{run: clusterFailover, Goals: []ScenarioGoal{
			{Metric: pause, Subject: penstockName + killed, Peer: kafkaName + killed, Limit: 5e6, Text: "under 5 s"},
			{Metric: pause, Subject: penstockName + drained, Peer: kafkaName + drained, Limit: 1e6, Text: "under 1 s"},
		}},
	},
}
