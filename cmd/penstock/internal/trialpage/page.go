// Package trialpage writes the report of penstock bench as one HTML file, with no scripts and no outside assets.
//
// Every text reaches the page through html/template, and the charts reach it as numbers. Nothing here may mark a
// string as safe.
package trialpage

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/penstock-io/penstock/bench/figure"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/cmd/penstock/internal/trial"
)

//go:embed page.html
var source string

// Write renders a report of one broker or two.
func Write(out io.Writer, report *trial.Report) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"text":       show.Text,
		"size":       show.Size,
		"exact":      show.Count[int64],
		"count":      figure.Count,
		"share":      figure.Share,
		"spans":      spans,
		"bar":        bar,
		"ratio":      ratio,
		"readBack":   readBack,
		"throughput": throughputChart,
		"latency":    latencyChart,
	}).Parse(source)
	if err != nil {
		return err
	}
	return page.Execute(out, report)
}

// span is a piece of a description.
type span struct {
	Text string
	Code bool
}

func spans(description string) (pieces []span) {
	for i, text := range strings.Split(description, "`") {
		pieces = append(pieces, span{text, i%2 == 1})
	}
	return pieces
}

// bar is a top rate in percent of the workload's best.
func bar(w trial.Outcome, result trial.Result) int {
	best := 1.0
	for _, other := range w.Results {
		if other.TopRate != nil {
			best = max(best, other.TopRate.RecordsPerSecond)
		}
	}
	return int(100 * result.TopRate.RecordsPerSecond / best)
}

// ratio says by how much a broker's top rate beats the other's. It is empty unless all of its runs beat all of those.
func ratio(w trial.Outcome, result trial.Result) string {
	for _, other := range w.Results {
		if top := other.TopRate; top != nil && top.RecordsPerSecond > 0 && result.TopRate.LeastRecordsPerSecond > top.MostRecordsPerSecond {
			return fmt.Sprintf("%.2f×", result.TopRate.RecordsPerSecond/top.RecordsPerSecond)
		}
	}
	return ""
}

func readBack(result trial.Result) (records int64) {
	for _, phase := range []*trial.Phase{result.TopRate, result.FixedRate} {
		for _, run := range phase.Runs {
			records += run.RecordsReadBack
		}
	}
	return records
}
