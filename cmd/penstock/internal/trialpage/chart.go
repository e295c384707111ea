package trialpage

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/penstock-io/penstock/cmd/penstock/internal/trial"
)

// The plot's edges, in the units of the viewBox in page.html.
const (
	plotLeft, plotRight = 54.0, 500.0
	plotTop, plotBottom = 10.0, 220.0
	runGap              = 10.0
)

// chart is laid out and ready to draw.
type chart struct {
	Title   string
	Rows    []tick // across, at a y
	Columns []tick // upright, at an x
	Labels  []tick // below, at an x
	Lines   []line
}

type tick struct {
	At    int
	Label string
}

type line struct {
	Series int // the broker's index
	Points string
}

// add repeats a first point, so that a line of one shows as a dot.
func (l *line) add(x, y float64) {
	point := fmt.Sprintf("%.1f,%.1f ", x, y)
	if l.Points == "" {
		l.Points = point
	}
	l.Points += point
}

func height(share float64) float64 { return plotBottom - share*(plotBottom-plotTop) }

// throughputChart puts the runs at the top rate next to each other. It is nil if no broker has figures.
func throughputChart(w trial.Outcome) *chart {
	runs, seconds, most := 0, 0.0, 1.0
	for _, result := range w.Results {
		if result.TopRate == nil {
			continue
		}
		runs = len(result.TopRate.Runs)
		for _, run := range result.TopRate.Runs {
			seconds = max(seconds, run.Seconds)
			for _, rate := range run.Timeline {
				most = max(most, float64(rate))
			}
		}
	}
	if runs == 0 {
		return nil
	}
	c := &chart{Title: "Records per second over time"}
	step := roundStep(max(1, most/5))
	ceiling := math.Ceil(most/step) * step
	for rate := 0.0; rate <= ceiling; rate += step {
		value, prefix := humanize.ComputeSI(rate)
		c.Rows = append(c.Rows, tick{int(height(rate / ceiling)), humanize.FtoaWithDigits(value, 2) + prefix})
	}
	width := (plotRight - plotLeft + runGap) / float64(runs)
	for run := range runs {
		c.addRun(w, run, plotLeft+float64(run)*width, width-runGap, seconds, ceiling)
	}
	return c
}

func (c *chart) addRun(w trial.Outcome, run int, left, width, seconds, ceiling float64) {
	label := strconv.Itoa(run + 1)
	if width > 90 {
		label = fmt.Sprintf("run %s, %s s", label, humanize.FtoaWithDigits(seconds+0.005, 2))
	}
	c.Columns = append(c.Columns, tick{At: int(left)}, tick{At: int(left + width)})
	c.Labels = append(c.Labels, tick{int(left + width/2), label})
	for series, result := range w.Results {
		if top := result.TopRate; top != nil {
			l := line{Series: series}
			for i, rate := range top.Runs[run].Timeline {
				l.add(left+width*(float64(i)+0.5)*top.StepSeconds/seconds, height(float64(rate)/ceiling))
			}
			c.Lines = append(c.Lines, l)
		}
	}
}

// roundStep is the first of 1, 2, 5, 10, 20 and so on that is no less than least.
func roundStep(least float64) float64 {
	decade := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*decade >= least {
			return factor * decade
		}
	}
	return 10 * decade
}

// latencyChart has the same width for each further nine, and the same height for each power of ten. It is nil if no
// broker has figures.
func latencyChart(w trial.Outcome) *chart {
	low, high, widest := math.Inf(1), 0.0, 1.0
	for _, result := range w.Results {
		for _, p := range curve(result) {
			low, high = min(low, math.Floor(decades(p))), max(high, math.Floor(decades(p))+1)
			widest = max(widest, math.Ceil(nines(p.Percent)-1e-6))
		}
	}
	if low > high {
		return nil
	}
	c := &chart{Title: "Latency by percentile"}
	x := func(percent float64) float64 { return plotLeft + (plotRight-plotLeft)*nines(percent)/widest }
	for decade := low; decade <= high; decade++ {
		unit := min(int(decade)/3, 2)
		label := fmt.Sprintf("%.0f %s", math.Pow(10, decade-float64(3*unit)), []string{"µs", "ms", "s"}[unit])
		c.Rows = append(c.Rows, tick{int(height((decade - low) / (high - low))), label})
	}
	for _, percent := range []float64{0, 50, 90, 99, 99.9, 99.99, 99.999}[:int(widest)+2] {
		c.Columns = append(c.Columns, tick{int(x(percent)), strings.Replace(fmt.Sprint("p", percent), "p0", "min", 1)})
	}
	c.Labels = c.Columns
	for series, result := range w.Results {
		l := line{Series: series}
		for _, p := range curve(result) {
			l.add(x(p.Percent), height((decades(p)-low)/(high-low)))
		}
		c.Lines = append(c.Lines, l)
	}
	return c
}

func curve(result trial.Result) []trial.Percentile {
	if result.FixedRate == nil {
		return nil
	}
	return result.FixedRate.Latency.Curve
}

func nines(percent float64) float64      { return -math.Log10(1 - percent/100) }
func decades(p trial.Percentile) float64 { return math.Log10(max(1, p.Micros)) }
