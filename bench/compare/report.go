package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/penstock-io/penstock/bench/figure"
)

// Report holds every run's figures. As JSON it is the raw result.
type Report struct {
	Machine string    `json:"machine"`
	Setup   string    `json:"setup"`
	Servers []Server  `json:"servers"`
	Results []*Result `json:"results"`
}

// Server is a server that took part, in the order in which they alternate.
type Server struct {
	Name               string `json:"name"`
	IdleAnonymousBytes int64  `json:"idle_anonymous_bytes,omitzero"`
}

// Result is one workload's outcome. After a failure it has no samples.
type Result struct {
	Workload              string              `json:"workload"`
	Description           string              `json:"description"`
	Kafka                 Tuning              `json:"kafka,omitzero"`
	PacedRecordsPerSecond float64             `json:"paced_records_per_second,omitzero"`
	Samples               map[string][]Sample `json:"samples"` // by server, or by the series of a Scenario
	Failure               string              `json:"failure,omitzero"`

	goals         []Goal
	scenarioGoals []ScenarioGoal
}

const (
	notMeasured     = "–"
	metWhileWarming = "met, **but Kafka was still warming up**"
)

const legend = `Figures are medians, with the least and the most in brackets. Ratio is how many times better Penstock is than Kafka,
or than the floor or the peer that the goal is about. In the groups workloads a record is a commit, a transaction or a rebalance.
The floor is a bare epoll loop that reads the same requests and does only the unavoidable work.
CPU is a share of one core: the broker's with all its threads, the kernel workers' that wrote the same records to disk
(during the run, or in the sync after it), and the part of its time in which the load generator had work.
Disk bytes are those that the device wrote.
`

// Markdown renders the goals, every figure, and what each workload was.
func (r *Report) Markdown() string {
	sections := []string{fmt.Sprintf("%s. %s\n", r.Machine, r.Setup), r.goalTable(), r.scenarioTable(), r.detailTable(), r.partTable(), legend, r.notes()}
	return strings.Join(slices.DeleteFunc(sections, func(section string) bool { return section == "" }), "\n")
}

func (r *Report) goalTable() string {
	header := []string{"Workload", "Measure"}
	for _, server := range r.Servers {
		header = append(header, server.Name)
	}
	var rows [][]string
	for _, result := range r.Results {
		for _, goal := range result.goals {
			row := []string{result.Workload, goal.Metric.Name}
			for _, server := range r.Servers {
				row = append(row, goal.Metric.withSpread(result.Samples[server.Name]))
			}
			rows = append(rows, append(row, result.verdict(goal)...))
		}
	}
	return table(append(header, "Ratio", "Goal", "Result"), rows)
}

// verdict gives the ratio, the goal, and whether it was met.
func (r *Result) verdict(g Goal) []string {
	median := func(server string) float64 { return g.Metric.over(r.Samples[server]).median }
	kafka, penstock, floor := median(kafkaName), median(penstockName), median(floorName)
	peer := kafka
	if g.OfFloor {
		peer = floor
	}
	switch {
	case r.Failure != "":
		return []string{notMeasured, notMeasured, "**failed**"}
	case peer == 0 || penstock == 0:
		return []string{notMeasured, notMeasured, notMeasured}
	}
	ratio := fmt.Sprintf("%.2f×", g.Metric.advantage(penstock, peer))
	goal, met := g.judge(kafka, penstock, floor)
	switch {
	case !met:
		return []string{ratio, goal, "**missed**"}
	case !r.Kafka.Warm && !g.OfFloor:
		return []string{ratio, goal, metWhileWarming}
	default:
		return []string{ratio, goal, "met"}
	}
}

func (r *Report) scenarioTable() string {
	var rows [][]string
	for _, result := range r.Results {
		for _, g := range result.scenarioGoals {
			row := []string{result.Workload, g.Metric.Name}
			for _, series := range []string{g.Subject, g.Peer} {
				row = append(row, cmp.Or(series, notMeasured), g.Metric.withSpread(result.Samples[series]))
			}
			ratio, outcome := result.scenarioVerdict(g)
			rows = append(rows, append(row, ratio, g.Text, outcome))
		}
	}
	return table([]string{"Workload", "Measure", "Subject", "Figure", "Peer", "Figure", "Ratio", "Goal", "Result"}, rows)
}

func (r *Result) scenarioVerdict(g ScenarioGoal) (ratio, outcome string) {
	subject, peer := g.Metric.over(r.Samples[g.Subject]).median, g.Metric.over(r.Samples[g.Peer]).median
	ratio, met := notMeasured, subject < g.Limit
	switch {
	case r.Failure != "":
		return ratio, "**failed**"
	case subject == 0 || g.Limit == 0 && peer == 0:
		return ratio, notMeasured
	case peer != 0:
		advantage := g.Metric.advantage(subject, peer)
		ratio, met = fmt.Sprintf("%.2f×", advantage), met || g.Limit == 0 && advantage >= g.Ratio
	}
	switch {
	case !met:
		return ratio, "**missed**"
	case r.Kafka != Tuning{} && !r.Kafka.Warm:
		return ratio, metWhileWarming
	default:
		return ratio, "met"
	}
}

func (r *Report) detailTable() string {
	metrics := []Metric{rate, perCPU, p50, p99, p999, brokerCPU, writeBack, loadCPU, memory, diskBytes}
	header := []string{"Workload", "Server"}
	for _, metric := range metrics {
		header = append(header, metric.Name)
	}
	var rows [][]string
	addRow := func(workload, server string, samples []Sample) {
		if len(samples) == 0 || samples[0].PauseMicros > 0 {
			return
		}
		row := []string{workload, server}
		for _, metric := range metrics {
			row = append(row, metric.median(samples))
		}
		rows = append(rows, row)
	}
	for _, result := range r.Results {
		if result.scenarioGoals != nil {
			for _, series := range slices.Sorted(maps.Keys(result.Samples)) {
				addRow(result.Workload, series, result.Samples[series])
			}
			continue
		}
		for _, server := range r.Servers {
			addRow(result.Workload, server.Name, result.Samples[server.Name])
		}
		for _, server := range r.Servers {
			addRow(result.Workload+", consuming", server.Name, consuming(result.Samples[server.Name]))
		}
	}
	return table(header, rows)
}

// partTable shows where the CPU went, for the series that have several kinds of process.
func (r *Report) partTable() string {
	var rows [][]string
	for _, result := range r.Results {
		for _, series := range slices.Sorted(maps.Keys(result.Samples)) {
			samples := result.Samples[series]
			if len(samples) == 0 || samples[0].PartMicros == nil {
				continue
			}
			row := []string{result.Workload, series}
			for _, part := range partNames {
				row = append(row, partCPU(part).median(samples))
			}
			rows = append(rows, append(row, resent.median(samples)))
		}
	}
	return table(slices.Concat([]string{"Workload", "CPU per record"}, partNames, []string{resent.Name}), rows)
}

func consuming(samples []Sample) (phases []Sample) {
	for _, sample := range samples {
		if sample.Consuming != nil {
			phases = append(phases, *sample.Consuming)
		}
	}
	return phases
}

func (r *Report) notes() string {
	var notes []string
	for _, server := range r.Servers {
		if server.IdleAnonymousBytes > 0 {
			notes = append(notes, fmt.Sprintf("%s, idle after its start, had %s of anonymous memory.",
				server.Name, formatMiB(float64(server.IdleAnonymousBytes))))
		}
	}
	for _, result := range r.Results {
		note := fmt.Sprintf("`%s`: %s", result.Workload, result.Description)
		if result.PacedRecordsPerSecond > 0 {
			note += fmt.Sprintf(" The rate was %s records/s.", figure.Count(result.PacedRecordsPerSecond))
		}
		if result.Kafka != (Tuning{}) {
			note += " " + result.Kafka.describe()
		}
		if result.Failure != "" {
			note += " **Failed:** " + result.Failure
		}
		notes = append(notes, note)
	}
	return "- " + strings.Join(notes, "\n- ") + "\n"
}

// table is empty if it has no rows.
func table(header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	lines := []string{line(header), strings.Repeat("|---", len(header)) + "|\n"}
	for _, row := range rows {
		lines = append(lines, line(row))
	}
	return strings.Join(lines, "")
}

func (m Metric) median(samples []Sample) string {
	if s := m.over(samples); s.median != 0 {
		return m.format(s.median)
	}
	return notMeasured
}

func (m Metric) withSpread(samples []Sample) string {
	s := m.over(samples)
	if s.least == s.most {
		return m.median(samples)
	}
	return fmt.Sprintf("%s (%s to %s)", m.median(samples), m.format(s.least), m.format(s.most))
}

// figure.Count and figure.Micros keep about three significant digits.
func formatFineMicros(micros float64) string { return fmt.Sprintf("%.2f µs", micros) }

func formatMiB(bytes float64) string { return fmt.Sprintf("%.0f MiB", bytes/(1<<20)) }

func formatFactor(factor float64) string { return fmt.Sprintf("%.2f", factor) }
