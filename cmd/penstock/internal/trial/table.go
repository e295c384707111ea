package trial

import (
	"fmt"
	"strings"

	"github.com/penstock-io/penstock/bench/figure"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

// Table is the report for a terminal.
func (r *Report) Table() string {
	rows := [][]string{{"WORKLOAD", "BROKER", "TOP RECORDS/S", "RANGE", "BYTES/S", "FIXED RECORDS/S", "P50", "P99", "P99.9", "MAX"}}
	var notes strings.Builder
	for _, warning := range r.Warnings {
		notes.WriteString(show.Text(warning) + "\n")
	}
	for _, w := range r.Workloads {
		for _, result := range w.Results {
			row := []string{w.Name, result.Broker}
			if top := result.TopRate; top == nil {
				row = append(row, "failed", "-", "-", "-", "-", "-", "-", "-")
			} else {
				row = append(row, figure.Count(top.RecordsPerSecond), top.Range(), top.Bytes(), figure.Count(float64(w.FixedRate)))
				row = append(row, result.FixedRate.Latency.Cells()...)
			}
			rows = append(rows, row)
			if len(result.Warnings) > 0 {
				fmt.Fprintf(&notes, "\nWarnings for %s on %s:\n  %s\n", w.Name, show.Text(result.Broker), strings.Join(result.Warnings, "\n  "))
			}
		}
	}
	return show.Table(rows) + "\nLatency is at the fixed rate. Every record behind a figure was read back exactly once.\n" + notes.String()
}

// Range is from the slowest run to the fastest.
func (p *Phase) Range() string {
	return figure.Count(p.LeastRecordsPerSecond) + " to " + figure.Count(p.MostRecordsPerSecond)
}

// Bytes is BytesPerSecond, rounded.
func (p *Phase) Bytes() string { return show.Size(int64(p.BytesPerSecond)) }

// Cells are the p50, the p99, the p99.9 and the maximum.
func (l Latency) Cells() []string {
	if l.Samples == 0 {
		return []string{"-", "-", "-", "-"}
	}
	return []string{figure.Micros(l.P50Micros), figure.Micros(l.P99Micros), figure.Micros(l.P999Micros), figure.Micros(l.MaxMicros)}
}
