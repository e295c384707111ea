package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/penstock-io/penstock/bench/figure"
)

const notMeasured = "–"

const goalsLegend = `Figures are medians, with the least and the most in brackets. Ratio is how many times better Penstock is than Kafka, or
than the peer that is named. The floor is a bare epoll loop that reads the same requests and does only the unavoidable work.
`

const detailLegend = `CPU is a share of one core: the broker's with all its threads, the kernel workers' that wrote the same records to disk
(during the run, or in the sync after it), and the part of its time in which the load generator had work. Disk bytes are those that
the device wrote. The stall is the longest turn of a shard's loop in any run, by the clock, so it includes time in which the shard was kept
off its core. Where groups commit, transact or rebalance, each of those counts as a record.
`

const workloadsLegend = `Kafka's threads are its network and I/O threads, the best of a few counts. Unless a load says otherwise, both brokers run as shipped:
for ` + "`acks=all`" + ` Penstock syncs, and Kafka does not.
`

// Markdown renders the goals, every figure, and what each workload was.
func (r *Report) Markdown() string {
	return paragraphs(r.setup()+"\n", r.goalTable(), goalsLegend, r.details(), r.workloads())
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n")
}

func (r *Report) setup() string {
	text := r.Machine + ". " + r.Setup
	if r.KafkaVersion != "" {
		text += fmt.Sprintf(" Apache Kafka %s with a 2 GiB heap and G1.", r.KafkaVersion)
	}
	return text
}

// goalTable has a further column for a broker that somebody else started.
func (r *Report) goalTable() string {
	var others []string
	for _, server := range r.Servers {
		if !slices.Contains(serverNames, server.Name) {
			others = append(others, server.Name)
		}
	}
	var rows [][]string
	for _, v := range r.verdicts() {
		cell := func(series string) string { return v.Metric.withSpread(v.result.Samples[series]) }
		peer := cell(v.Peer)
		if v.Peer == floorName {
			peer = "the floor"
		} else if v.Peer != kafkaName && v.peer != 0 {
			peer = v.Peer + ": " + peer
		}
		row := []string{v.label(), v.Metric.Name, cell(v.Subject), peer, cell(floorName)}
		for _, other := range others {
			row = append(row, cell(other))
		}
		rows = append(rows, append(row, formatRatio(v.ratio()), v.Text, v.describe()))
	}
	return table(slices.Concat([]string{"Workload", "Measure", penstockName, "Kafka, or the peer", floorName}, others, []string{"Ratio", "Goal", "Result"}), rows)
}

func (r *Report) details() string { return paragraphs(r.detailTable(), detailLegend, r.partTable()) }

func (r *Report) detailTable() string {
	metrics := []Metric{rate, perCPU, p50, p99, p999, brokerCPU, writeBack, loadCPU, memory, diskBytes}
	header := []string{"Workload", "Server"}
	for _, metric := range metrics {
		header = append(header, metric.Name)
	}
	var rows [][]string
	addRow := func(workload, server string, samples []Sample) {
		row := []string{workload, server}
		for _, metric := range metrics {
			row = append(row, metric.median(samples))
		}
		if slices.ContainsFunc(row[2:], func(cell string) bool { return cell != notMeasured }) {
			rows = append(rows, append(row, longestStall(samples)))
		}
	}
	for _, result := range r.Results {
		for _, series := range result.series() {
			addRow(result.Workload, series, result.Samples[series])
		}
		for _, series := range result.series() {
			addRow(result.Workload+", consuming", series, consuming(result.Samples[series]))
		}
	}
	return table(append(header, "longest shard stall"), rows)
}

// series has Penstock's first, then Kafka's, the floor's and the rest.
func (r *Result) series() []string {
	rank := func(series string) uint {
		return uint(slices.IndexFunc(serverNames, func(server string) bool { return strings.HasPrefix(series, server) }))
	}
	return slices.SortedFunc(maps.Keys(r.Samples), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
}

func longestStall(samples []Sample) string {
	if most := stall.over(samples).most; most != 0 {
		return "under " + stall.format(most)
	}
	return notMeasured
}

// partTable shows where the CPU went, for the series that have several kinds of process.
func (r *Report) partTable() string {
	var rows [][]string
	for _, result := range r.Results {
		for _, series := range result.series() {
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

func (r *Report) workloads() string {
	var rows [][]string
	for _, result := range r.Results {
		description := result.Description
		if result.PacedRecordsPerSecond > 0 {
			description += fmt.Sprintf(" The rate was %s records/s.", figure.Count(result.PacedRecordsPerSecond))
		}
		if result.Failure != "" {
			description += " **Failed:** " + result.Failure
		}
		rows = append(rows, []string{result.Workload, description, result.describeRuns(), result.Kafka.describe()})
	}
	return paragraphs(table([]string{"Workload", "Load", "Runs", "Kafka's threads, warm-up"}, rows), workloadsLegend)
}

// describeRuns gives the count and the median length of the first series' runs.
func (r *Result) describeRuns() string {
	series := r.series()
	if len(series) == 0 {
		return notMeasured
	}
	samples := r.Samples[series[0]]
	if _, seconds, _ := figure.Spread(samples, func(s Sample) float64 { return s.WindowSeconds }); seconds > 0 {
		return fmt.Sprintf("%d × %.1f s", len(samples), seconds)
	}
	return fmt.Sprint(len(samples))
}

// cellText keeps an error's text inside its cell.
var cellText = strings.NewReplacer("|", `\|`, "\n", " ", "<", "&lt;")

// table is empty if it has no rows.
func table(header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	var text strings.Builder
	for i, row := range slices.Concat([][]string{header}, rows) {
		for _, cell := range row {
			text.WriteString("| " + cellText.Replace(cell) + " ")
		}
		text.WriteString("|\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(header)) + "|\n")
		}
	}
	return text.String()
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

func formatRatio(ratio float64) string {
	if ratio == 0 {
		return notMeasured
	}
	return fmt.Sprintf("%.2f×", ratio)
}

// figure.Count and figure.Micros keep about three significant digits.
func formatFineMicros(micros float64) string { return fmt.Sprintf("%.2f µs", micros) }

func formatMiB(bytes float64) string { return fmt.Sprintf("%.0f MiB", bytes/(1<<20)) }

func formatFactor(factor float64) string { return fmt.Sprintf("%.2f", factor) }
