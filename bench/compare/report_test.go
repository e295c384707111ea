package compare

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGoals(t *testing.T) {
	cases := []struct {
		name                   string
		goal                   Goal
		kafka, penstock, floor float64
		want                   outcome
		byFloor                bool
	}{
		{"at the ratio", Goal{Metric: perCPU, Ratio: 4}, 100, 400, 900, met, false},
		{"below the ratio", Goal{Metric: perCPU, Ratio: 4}, 100, 399, 400, missed, false},
		{"no floor", Goal{Metric: perCPU, Ratio: 4}, 100, 399, 0, missed, false},
		{"no peer", Goal{Metric: perCPU, Ratio: 4}, 0, 399, 400, unjudged, false},
		{"near a low floor", Goal{Metric: perCPU, Ratio: 4}, 100, 260, 300, met, true},
		{"far from a low floor", Goal{Metric: perCPU, Ratio: 4}, 100, 250, 300, missed, true},
		{"behind Kafka, near a lower floor", Goal{Metric: perCPU, Ratio: 1}, 100, 89, 90, missed, false},
		{"within a margin of the floor", Goal{Metric: perCPU, Ratio: 0.75, OfFloor: true}, 900, 75, 100, met, true},
		{"outside it", Goal{Metric: perCPU, Ratio: 0.75, OfFloor: true}, 10, 74, 100, missed, true},
		{"half the latency", Goal{Metric: p99, Ratio: 2}, 100, 50, 10, met, false},
		{"too slow", Goal{Metric: p99, Ratio: 2}, 100, 51, 10, missed, false},
		{"near a slow floor", Goal{Metric: p99, Ratio: 2}, 100, 68, 60, met, true},
		{"far from a slow floor", Goal{Metric: p99, Ratio: 2}, 100, 70, 60, missed, true},
	}
	run := func(figure float64) []Sample { return []Sample{{RecordsPerCPUSecond: figure, P99Micros: figure}} }
	for _, c := range cases {
		result := Result{Samples: map[string][]Sample{kafkaName: run(c.kafka), penstockName: run(c.penstock), floorName: run(c.floor)}}
		v := result.judge((&Workload{Goals: []Goal{c.goal}}).allGoals()[0])
		if v.outcome != c.want || strings.Contains(v.Text, "floor") != c.byFloor {
			t.Errorf("%s: goal %q, outcome %v; want %v, by the floor %v", c.name, v.Text, v.outcome, c.want, c.byFloor)
		}
	}
}

func runsAt(rates ...float64) (samples []Sample) {
	for _, r := range rates {
		samples = append(samples, Sample{WindowSeconds: 2, RecordsPerSecond: r, RecordsPerCPUSecond: r})
	}
	return samples
}

func exampleReport() *Report {
	return &Report{Machine: "A machine", Setup: "Load on CPU 0.", Results: []*Result{
		{Workload: "defaults", Description: "A load.", Kafka: Tuning{Threads: Threads{1, 4}, WarmUpSeconds: 9, Warm: true},
			Samples: map[string][]Sample{penstockName: runsAt(9e5, 2e5, 3e5), kafkaName: runsAt(5e4, 7e4)}},
		{Workload: "durable", Kafka: Tuning{WarmUpSeconds: 30}, Samples: map[string][]Sample{penstockName: runsAt(300), kafkaName: runsAt(10)}},
		{Workload: "small-1", Samples: map[string][]Sample{penstockName: runsAt(150), kafkaName: runsAt(100), floorName: runsAt(600)}},
		{Workload: "small-5", Failure: "record 7 | 8\nis lost"},
		{Workload: "compressed-zstd", Samples: map[string][]Sample{
			penstockName: {{RecordsPerCPUSecond: 80, StallMicros: 500}, {RecordsPerCPUSecond: 80, StallMicros: 2500}}, floorName: runsAt(100),
		}},
		{Workload: "stock-java", Samples: map[string][]Sample{
			penstockName: {{RecordsPerCPUSecond: 900, Consuming: &Sample{RecordsPerCPUSecond: 30}}},
			kafkaName:    {{RecordsPerCPUSecond: 100, Consuming: &Sample{RecordsPerCPUSecond: 20}}},
		}},
		{Workload: "archive-rows", Samples: map[string][]Sample{toParquet: runsAt(400), toSink: runsAt(200)}},
		{Workload: "archive-latency", Samples: map[string][]Sample{archiving: {{P99Micros: 130}}, quiet: {{P99Micros: 100}}}},
		{Workload: "archive-memory", Samples: map[string][]Sample{toIceberg: {{AnonymousBytes: 512 << 20}}}},
		{Workload: "cluster-load", Samples: map[string][]Sample{
			penstockName: {{PartMicros: map[string]float64{brokersPart: 9, storePart: 2.5}, ResentShare: 0.03}},
		}},
		{Workload: "cluster-failover", Samples: map[string][]Sample{penstockName + killed: {{PauseMicros: 4e6}}, kafkaName + killed: {{PauseMicros: 2e6}}}},
	}}
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestMarkdownGivesMediansAndVerdicts(t *testing.T) {
	wantParts(t, exampleReport().Markdown(),
		"| defaults | records/s | 300k (200k to 900k) | 60.0k (50.0k to 70.0k) | – | 5.00× | 2× | met |\n",
		"| 30.00× | 10× | met, **but Kafka was still warming up** |\n",
		"| 150 | 100 | 600 | 1.50× | 4× | **missed**, at 0.25× the floor |\n",
		"| – | – | – | – | 4× | **failed** |\n",
		"| 80 | the floor | 100 | 0.80× | within 25% of the floor | met |\n",
		"| stock-java | records consumed per CPU-second | 30 | 20 | – | 1.50× | 2× | **missed** |\n",
		"| archive-rows: to Parquet | rows per CPU-second | 400 | Iceberg's Connect sink: 200 | – | 2.00× | 2× | met |\n",
		"| archive-rows: to Iceberg | rows per CPU-second | – | Iceberg's Connect sink: 200 | – | – | 2× | – |\n",
		"| 130 µs | With no archive: 100 µs | – | 0.77× | within 1.25× (0.80×) | **missed** |\n",
		"| 512 MiB | – | – | – | under 512 MiB | **missed** |\n",
		"| 4000 ms | Kafka, SIGKILL: 2000 ms | – | 0.50× | under 5 s | met |\n",
		"| stock-java, consuming | Kafka | – | 20 | – |",
		"| – | under 2.5 ms |\n",
		"| 9.00 µs | – | – | – | – | – | 2.50 µs | 3% |\n",
		"| defaults | A load. | 3 × 2.0 s | 1 + 4, 9 s |\n",
		`**Failed:** record 7 \| 8 is lost |`,
	)
}

func TestLaterReportsReplaceEarlierWorkloads(t *testing.T) {
	later, elsewhere, unknown := exampleReport(), exampleReport(), exampleReport()
	later.Results = []*Result{{Workload: "defaults", Samples: map[string][]Sample{penstockName: runsAt(7)}}}
	elsewhere.Machine = "Another machine"
	unknown.Results[0].Workload = "gone"
	var paths []string
	for _, report := range []*Report{exampleReport(), later, elsewhere, unknown} {
		paths = append(paths, filepath.Join(t.TempDir(), "report.json"))
		if err := report.save(paths[len(paths)-1]); err != nil {
			t.Fatal(err)
		}
	}
	merged, err := LoadReports(paths[:2])
	if err != nil {
		t.Fatal(err)
	}
	want := exampleReport()
	want.Results[0] = later.Results[0]
	if merged.Markdown() != want.Markdown() {
		t.Errorf("got:\n%s\nwant:\n%s", merged.Markdown(), want.Markdown())
	}
	for path, want := range map[string]string{paths[2]: "Another machine", paths[3]: "a workload that is not one of"} {
		if _, err := LoadReports([]string{paths[0], path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// rewritten returns a page after RewritePage.
func rewritten(t *testing.T, path, page string) (string, error) {
	t.Helper()
	if err := os.WriteFile(path, []byte(page), 0o600); err != nil {
		t.Fatal(err)
	}
	rewriteErr := exampleReport().RewritePage(path)
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text), rewriteErr
}

func TestRewritePageKeepsTheProse(t *testing.T) {
	dir := t.TempDir()
	page, err := rewritten(t, filepath.Join(dir, "page.md"), "Before.\n<!-- bench setup -->\nstale\n<!-- /bench -->\nBetween.\n"+
		"<!-- bench headline small-1 -->\n<!-- /bench -->\n<!-- bench chart -->\n<!-- /bench -->\nAfter.\n")
	if err != nil {
		t.Fatal(err)
	}
	wantParts(t, page, "Before.\n<!-- bench setup -->\n\nA machine. Load on CPU 0.\n\n<!-- /bench -->\nBetween.\n",
		"|---|\n| small-1 |", "the floor |\n\n<!-- /bench -->", "](page.svg)\n\n<!-- /bench -->\nAfter.\n")
	if again, err := rewritten(t, filepath.Join(dir, "page.md"), page); again != page || err != nil {
		t.Errorf("a second time gave %v and:\n%s", err, again)
	}

	svg, err := os.ReadFile(filepath.Join(dir, "page.svg"))
	if err == nil {
		err = xml.Unmarshal(svg, new(struct{}))
	}
	if err != nil {
		t.Fatal(err)
	}
	// 1× is at 590, and each doubling takes 40 pixels: small-1 has 1.5×, a goal of 4× and a floor of 6×.
	wantParts(t, string(svg), `<rect class="missed" x="590" y="3" width="23" height="12"/>`+"\n"+
		`<path class="goal" d="M670 1v16"/><circle class="floor" cx="693"`)
}

func TestRewritePageLeavesAFaultyPageAlone(t *testing.T) {
	for page, want := range map[string]string{
		"Prose.\n": "has no part",
		"<!-- bench setup -->\nProse.\n<!-- bench goals -->\n<!-- /bench -->\n": "lacks its",
		"<!-- bench gaols -->\n<!-- /bench -->\n":                               `no part is called "gaols"`,
		"<!-- bench goals smal -->\n<!-- /bench -->\n":                          `no workload is called "smal"`,
	} {
		if got, err := rewritten(t, filepath.Join(t.TempDir(), "page.md"), page); got != page || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q became %q with %v, want %q", page, got, err, want)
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
