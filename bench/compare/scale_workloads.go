package compare

import (
	"fmt"

	"github.com/penstock-io/penstock/bench/figure"
)

var (
	recordCPU   = Metric{"CPU per record", true, recordMicros, formatFineMicros}
	backlogRate = Metric{"backlog read", false, func(s Sample) float64 { return s.BytesPerSecond }, formatMBPerSecond}
	stall       = Metric{"longest shard stall, at most", true, func(s Sample) float64 { return s.StallMicros }, figure.Micros}
	startTime   = Metric{"start to first acknowledgement", true, func(s Sample) float64 { return s.StartMicros }, figure.Micros}
	restartTime = Metric{"restart after SIGKILL to first acknowledgement", true, func(s Sample) float64 { return s.RestartMicros }, figure.Micros}
	idleMemory  = Metric{"anonymous memory, idle", true, func(s Sample) float64 { return float64(s.IdleAnonymousBytes) }, formatMiB}
)

func recordMicros(s Sample) float64 {
	if s.RecordsPerCPUSecond == 0 {
		return 0
	}
	return 1e6 / s.RecordsPerCPUSecond
}

func formatMBPerSecond(bytes float64) string { return fmt.Sprintf("%.0f MB/s", bytes/1e6) }

const shardsDescription = " Each broker shares all cores with the load, and has at most 3 runs, half as long as usual."

var shardsGoals = []ScenarioGoal{{Metric: recordCPU, Subject: twoShards, Peer: oneShard, Ratio: 1 / 1.25, Text: "within 25% (0.80×)"}}

var scaleWorkloads = []Workload{
	{
		Name: "catch-up",
		Description: "One consumer reads a backlog of 16 KiB batches in 16 partitions, evicted from the page cache, while the producers of " +
			"`archive-latency` run at a fixed rate. The floor sends each partition's file with `sendfile`. At most 3 runs.",
		Scenario: &Scenario{run: catchUp, Goals: []ScenarioGoal{
			{Metric: backlogRate, Subject: penstockName, Peer: kafkaName, Ratio: 1, Text: "1×"},
			{Metric: p99.called("producers' p99"), Subject: penstockName, Peer: penstockName + undisturbed, Ratio: 0.5, Text: "within 2× (0.50×)"},
		}},
	},
	{
		Name: "wide",
		Description: "The load of `small-1` from 5,000 connections to 10,000 partitions, beside `small-1` itself on another Penstock. " +
			"Each broker keeps one topic for at most 3 runs.",
		Scenario: &Scenario{run: wide, Goals: []ScenarioGoal{
			{Metric: recordCPU, Subject: penstockName, Peer: penstockName + narrow, Ratio: 0.5, Text: "within 2× (0.50×)"},
			{Metric: memory, Subject: penstockName, Peer: kafkaName, Limit: 512 << 20, Text: "under 512 MiB"},
		}},
	},
	{
		Name:        "shards-defaults",
		Description: "The load of `defaults` on two shards and on one." + shardsDescription,
		Scenario:    &Scenario{run: shardsKeyed, Goals: shardsGoals},
	},
	{
		Name: "shards-small",
		Description: "The load of `small-5` on two shards and on one, and on three with each connection writing only to its own shard or only to the others." +
			shardsDescription,
		Scenario: &Scenario{run: shardsSmall, Goals: shardsGoals},
	},
	{
		Name: "steady",
		Description: "One run of the load of `defaults` at a fixed rate, for ten minutes. Each partition seals two segments a minute, and retention " +
			"deletes them after the minute has been read back, for which the load pauses. It fails unless checkpoints and retention ran.",
		Scenario: &Scenario{run: steady, Goals: []ScenarioGoal{
			{Metric: p99, Subject: lastMinute, Peer: firstMinute, Ratio: 1 / 1.5, Text: "within 1.5× (0.67×)"},
			{Metric: stall, Subject: worstMinute, Limit: 5001, Text: "at most 5 ms"},
			{Metric: memory, Subject: lastMinute, Peer: firstMinute, Limit: 256 << 20, Text: "under 256 MiB"},
		}},
	},
	{
		Name: "footprint",
		Description: "In one run, a new broker takes a topic and a write, idles, takes the loads of `defaults` and `bulk-512k`, and gets SIGKILL at once. " +
			"After the restart, with the page cache still warm, every partition must be served before the write. Kafka has Penstock's session timeout.",
		Scenario: &Scenario{run: footprint, Goals: []ScenarioGoal{
			{Metric: startTime, Subject: penstockName, Peer: kafkaName, Ratio: 10, Text: "10×"},
			{Metric: restartTime, Subject: penstockName, Peer: kafkaName, Ratio: 10, Text: "10×"},
			{Metric: idleMemory, Subject: penstockName, Peer: kafkaName, Limit: 64 << 20, Text: "under 64 MiB"},
			{Metric: memory.called("anonymous memory, loaded"), Subject: penstockName, Peer: kafkaName, Limit: 256 << 20, Text: "under 256 MiB"},
		}},
	},
}
