package compare

import (
	"strings"
	"testing"
)

func TestGoals(t *testing.T) {
	cases := []struct {
		name                   string
		goal                   Goal
		kafka, penstock, floor float64
		met, byFloor           bool
	}{
		{"at the ratio", Goal{Metric: perCPU, Ratio: 4}, 100, 400, 900, true, false},
		{"below the ratio", Goal{Metric: perCPU, Ratio: 4}, 100, 399, 400, false, false},
		{"no floor", Goal{Metric: perCPU, Ratio: 4}, 100, 399, 0, false, false},
		{"near a low floor", Goal{Metric: perCPU, Ratio: 4}, 100, 260, 300, true, true},
		{"far from a low floor", Goal{Metric: perCPU, Ratio: 4}, 100, 250, 300, false, true},
		{"behind Kafka, near a lower floor", Goal{Metric: perCPU, Ratio: 1}, 100, 89, 90, false, false},
		{"within a margin of the floor", Goal{Metric: perCPU, Ratio: 0.75, OfFloor: true}, 900, 75, 100, true, true},
		{"outside it", Goal{Metric: perCPU, Ratio: 0.75, OfFloor: true}, 10, 74, 100, false, true},
		{"half the latency", Goal{Metric: p99, Ratio: 2}, 100, 50, 10, true, false},
		{"too slow", Goal{Metric: p99, Ratio: 2}, 100, 51, 10, false, false},
		{"near a slow floor", Goal{Metric: p99, Ratio: 2}, 100, 68, 60, true, true},
		{"far from a slow floor", Goal{Metric: p99, Ratio: 2}, 100, 70, 60, false, true},
	}
	for _, c := range cases {
		goal, met := c.goal.judge(c.kafka, c.penstock, c.floor)
		if met != c.met || strings.Contains(goal, "floor") != c.byFloor {
			t.Errorf("%s: goal %q, met %v; want met %v, by the floor %v", c.name, goal, met, c.met, c.byFloor)
		}
	}
}

func TestMarkdownGivesMediansAndVerdicts(t *testing.T) {
	runs := func(rates ...float64) (samples []Sample) {
		for _, r := range rates {
			samples = append(samples, Sample{RecordsPerSecond: r})
		}
		return samples
	}
	goals := []Goal{{Metric: rate, Ratio: 2}}
	report := Report{
		Servers: []Server{{Name: penstockName}, {Name: kafkaName}},
		Results: []*Result{
			{Workload: "cold", goals: goals, Samples: map[string][]Sample{penstockName: runs(300), kafkaName: runs(100)}},
			{Workload: "fast", goals: goals, Kafka: Tuning{Warm: true},
				Samples: map[string][]Sample{penstockName: runs(9e5, 2e5, 3e5), kafkaName: runs(5e4, 7e4)}},
			{Workload: "slow", goals: goals, Samples: map[string][]Sample{penstockName: runs(150), kafkaName: runs(100)}},
			{Workload: "zstd", goals: []Goal{{Metric: rate, Ratio: 0.75, OfFloor: true}},
				Samples: map[string][]Sample{penstockName: runs(80), floorName: runs(100)}},
			{Workload: "stock", goals: []Goal{{Metric: consumedPerCPU, Ratio: 2}}, Samples: map[string][]Sample{
				penstockName: {{RecordsPerCPUSecond: 900, Consuming: &Sample{RecordsPerCPUSecond: 30}}},
				kafkaName:    {{RecordsPerCPUSecond: 100, Consuming: &Sample{RecordsPerCPUSecond: 20}}},
			}},
			{Workload: "lossy", goals: goals, Failure: "record 7 is lost"},
		},
	}
	text := report.Markdown()
	for _, want := range []string{
		"| fast | records/s | 300k (200k to 900k) | 60.0k (50.0k to 70.0k) | 5.00× | 2× | met |\n",
		"| cold | records/s | 300 | 100 | 3.00× | 2× | met, **but Kafka was still warming up** |\n",
		"| slow | records/s | 150 | 100 | 1.50× | 2× | **missed** |\n",
		"| lossy | records/s | – | – | – | – | **failed** |\n",
		"| zstd | records/s | 80 | – | 0.80× | within 25% of the floor | met |\n",
		"| stock | records consumed per CPU-second | 30 | 20 | 1.50× | 2× | **missed** |\n",
		"| stock, consuming | Kafka | – | 20 | – |",
		"**Failed:** record 7 is lost",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestSelectWorkloads(t *testing.T) {
	selected, err := SelectWorkloads([]string{"small", "defaults"})
	var names []string
	for _, w := range selected {
		names = append(names, w.Name)
	}
	if got := strings.Join(names, ","); err != nil || got != "defaults,small-1,small-5" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := SelectWorkloads([]string{"smal"}); err == nil || !strings.Contains(err.Error(), `"smal"`) {
		t.Errorf("an unknown name gave %v", err)
	}
}

func TestMarkdownSetsSeriesAgainstEachOther(t *testing.T) {
	result := func(name string, samples map[string][]Sample) *Result {
		selected, err := SelectWorkloads([]string{name})
		if err != nil {
			t.Fatal(err)
		}
		return &Result{Workload: name, scenarioGoals: selected[0].Scenario.Goals, Samples: samples}
	}
	report := Report{Results: []*Result{
		result("archive-rows", map[string][]Sample{toParquet: {{RecordsPerCPUSecond: 400}}, toSink: {{RecordsPerCPUSecond: 200}}}),
		result("archive-latency", map[string][]Sample{archiving: {{P99Micros: 130}}, quiet: {{P99Micros: 100}}}),
		result("archive-memory", map[string][]Sample{toIceberg: {{AnonymousBytes: 511 << 20}}}),
		result("archive-memory", map[string][]Sample{toIceberg: {{AnonymousBytes: 512 << 20}}}),
		result("cluster-failover", map[string][]Sample{
			penstockName + killed: {{PauseMicros: 4e6}}, kafkaName + killed: {{PauseMicros: 2e6}},
			penstockName + drained: {{PauseMicros: 1e6}}, kafkaName + drained: {{PauseMicros: 9e6}},
		}),
		result("cluster-load", map[string][]Sample{penstockName: {{PartMicros: map[string]float64{brokersPart: 9, storePart: 2.5}, ResentShare: 0.03}}}),
	}}
	text := report.Markdown()
	for _, want := range []string{
		"| 4000 ms | Kafka, SIGKILL | 2000 ms | 0.50× | under 5 s | met |\n",
		"| 1000 ms | Kafka, SIGTERM | 9000 ms | 9.00× | under 1 s | **missed** |\n",
		"| cluster-load | Penstock | 9.00 µs | – | – | – | – | – | 2.50 µs | 3% |\n",
		"| Penstock to Parquet | 400 | Iceberg's Connect sink | 200 | 2.00× | 2× | met |\n",
		"| Penstock to Iceberg | – | Iceberg's Connect sink | 200 | – | 2× | – |\n",
		"| While archiving | 130 µs | With no archive | 100 µs | 0.77× | within 1.25× (0.80×) | **missed** |\n",
		"| 511 MiB | – | – | – | under 512 MiB | met |\n",
		"| 512 MiB | – | – | – | under 512 MiB | **missed** |\n",
		"| archive-rows | Iceberg's Connect sink | – | 200 | – |",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the report lacks %q:\n%s", want, text)
		}
	}
}
