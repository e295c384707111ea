package trialpage

import (
	"strings"
	"testing"

	"github.com/penstock-io/penstock/cmd/penstock/internal/trial"
)

func render(t *testing.T, report *trial.Report) string {
	t.Helper()
	var page strings.Builder
	if err := Write(&page, report); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func result(name string, rate float64) trial.Result {
	phase := &trial.Phase{
		RecordsPerSecond: rate, LeastRecordsPerSecond: rate, MostRecordsPerSecond: rate, StepSeconds: 1,
		Runs:    []trial.Sample{{Seconds: 2, Timeline: []int64{0, int64(rate)}}},
		Latency: trial.Latency{Samples: 100, Curve: []trial.Percentile{{Percent: 0, Micros: 100}, {Percent: 90, Micros: 1000}, {Percent: 99, Micros: 1000}}},
	}
	return trial.Result{Broker: name, TopRate: phase, FixedRate: phase}
}

func TestChartsPutFiguresWhereTheAxesSay(t *testing.T) {
	page := render(t, &trial.Report{Workloads: []trial.Outcome{{Results: []trial.Result{result("A", 1000), result("B", 500)}}}})
	for _, want := range []string{
		`y="10" dy="4" text-anchor="end">1k<`, `class="series0" points="165.5,220.0 165.5,220.0 388.5,10.0 "`, `388.5,115.0 "`,
		`y="115" dy="4" text-anchor="end">1 ms<`, `x="277" y="237" text-anchor="middle">p90<`, `54.0,220.0 277.0,115.0 500.0,115.0 "`,
		"width: 50%", "2.00×",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %s in:\n%s", want, page)
		}
	}
}

func TestTextStaysTextAndNothingIsFetched(t *testing.T) {
	const hostile = "\"></title><script src=//x>\u202e"
	empty := &trial.Phase{Runs: []trial.Sample{{Seconds: 1}}}
	page := render(t, &trial.Report{
		Machine: hostile, Version: hostile, Warnings: []string{hostile}, Method: trial.Method{TopicSettings: map[string]string{hostile: hostile}},
		Brokers: []trial.Broker{{Name: hostile, Addr: hostile + "."}, {Name: hostile}},
		Workloads: []trial.Outcome{
			{Results: []trial.Result{result(hostile, 1), {Broker: hostile, Failure: hostile}}},
			{Results: []trial.Result{{Failure: hostile}, {TopRate: empty, FixedRate: empty}}},
			{Results: []trial.Result{{Failure: hostile}, {Failure: hostile}}},
		},
	})
	for _, banned := range []string{"<script", "<link", "<img", "url(", "http:", "https:", "\u202e", "NaN", "Inf", "ZgotmplZ"} {
		if strings.Contains(page, banned) {
			t.Errorf("the page holds %q", banned)
		}
	}
	if !strings.Contains(page, `&lt;script src=//x&gt;\u202e failed:`) {
		t.Errorf("the name is not shown as text:\n%s", page)
	}
}
