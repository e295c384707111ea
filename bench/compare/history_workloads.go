package compare

import (
	"fmt"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/servers"
)

var (
	rowsPerCPU = perCPU.called("rows per CPU-second")
	peakMemory = memory.called("peak anonymous memory")
)

var historyWorkloads = []Workload{
	{
		Name: "archive-rows",
		Description: "A backlog of JSON events of about 475 B in 4 partitions is archived to a local directory, as raw values with Snappy. " +
			"Penstock's CPU is the broker's and the pool's during a flush. The peer is Iceberg " + servers.SinkVersion + "'s Kafka Connect sink, " +
			"with one task and a 2 GiB heap. It writes the value, partition, offset and time, and commits every 3 s. " +
			"Neither its compiler threads nor the broker that it reads from are counted.",
		Scenario: &Scenario{run: archiveRows, Goals: []ScenarioGoal{
			{Metric: rowsPerCPU, Subject: toParquet, Peer: toSink, Ratio: 2, Text: "2×"},
			{Metric: rowsPerCPU, Subject: toIceberg, Peer: toSink, Ratio: 2, Text: "2×"},
		}},
	},
	{
		Name: "archive-typed",
		Description: "The events of `archive-rows` become 15 columns, nested and repeated. Penstock has their JSON Schema in its registry, " +
			"and writes the raw value as well. The sink parses them with Connect's JSON converter, infers the same columns, and keeps no raw value. " +
			"Every field of every row is read back.",
		Scenario: &Scenario{run: archiveTyped, Goals: []ScenarioGoal{{Metric: rowsPerCPU, Subject: toIceberg, Peer: toSink, Ratio: 2, Text: "2×"}}},
	},
	{
		Name: "archive-latency",
		Description: "8 producers with up to 5 requests in flight send one 1 KiB record per request to 4 partitions at a fixed rate, `acks=all`: " +
			"first alone, then while another topic is archived to Parquet on the same core and disk, which outlasts the window. " +
			"CPU and memory are the broker's alone.",
		Scenario: &Scenario{run: archiveLatency, Goals: []ScenarioGoal{
			{Metric: p99.called("producers' p99"), Subject: archiving, Peer: quiet, Ratio: 1 / 1.25, Text: "within 1.25× (0.80×)"},
		}},
	},
	{
		Name:        "archive-memory",
		Description: "One archive of one partition, once. The memory of the broker and the pool is summed every 10 ms.",
		Scenario: &Scenario{run: archiveMemory, Goals: []ScenarioGoal{
			{Metric: peakMemory, Subject: toIceberg, Limit: 512 << 20, Text: "under 512 MiB"},
		}},
	},
	coldWorkload("flat", config.Flat, backlogPartitions),
	coldWorkload("parquet", config.Parquet, backlogPartitions),
	coldWorkload("wide", config.Parquet, 64), // their blocks do not all fit in the cache
}

func coldWorkload(name string, kind config.ArchiveKind, partitions int) Workload {
	floor, floorWork := bareDownload, "downloads the same objects, 16 ranges of 4 MiB at a time"
	if kind == config.Parquet {
		floor, floorWork = bareScan, "downloads the same files, 4 at a time, and decodes their pages with parquet-go"
	}
	return Workload{
		Name: "cold-read-" + name,
		Description: fmt.Sprintf("One consumer fetches 1 MiB at a time from each of %d partitions of JSON events that are only in MinIO, as %s archives, "+
			"starting with an empty cache. A proxy adds %v to each request. MinIO and the proxy share the consumer's core. "+
			"The floor, on the broker's core and with its S3 client, %s.", partitions, kind, storeLatency, floorWork),
		Scenario: &Scenario{run: coldRead(kind, partitions), Goals: []ScenarioGoal{{Metric: rate, Subject: fromStore, Peer: floor, Ratio: 0.8, Text: "0.8×"}}},
	}
}
