package compare

import (
	"bytes"
	_ "embed"
	"html/template"
	"math"
	"slices"
)

//go:embed chart.svg.tmpl
var chartText string

// The chart's measures, in pixels. The template has the rest.
const (
	axisLeft    = 470
	axisWidth   = 400
	chartTop    = 44
	rowHeight   = 18
	titleHeight = 48
)

// A ratio beyond the axis is drawn at its end.
const leastRatio, mostRatio = 1.0 / 8, 128

var sectionTitles = []string{
	"Times better than Kafka, or the peer",
	"Against bare I/O, or Penstock's own figure",
	"Times below a limit",
}

type chartSection struct {
	Title       string
	Top, Height int
	Bars        []chartBar
}

// chartBar runs from 1× to its ratio. Its Y counts from the top of its section.
type chartBar struct {
	Label, Measure, Ratio string
	Missed                bool
	Y, X, Width           int
	GoalX, FloorX         int // FloorX is zero without a floor
}

type chartTick struct {
	X     int
	Ratio float64
}

// chart draws each goal that was judged as a bar on a logarithmic axis.
func (r *Report) chart() ([]byte, error) {
	layout := struct {
		Height   int
		Ticks    []chartTick
		Sections []chartSection
	}{Height: chartTop}
	for ratio := 2 * leastRatio; ratio < mostRatio; ratio *= 2 {
		layout.Ticks = append(layout.Ticks, chartTick{axisX(ratio), ratio})
	}
	verdicts := slices.DeleteFunc(r.verdicts(), func(v verdict) bool { return v.outcome == unjudged || v.outcome == failed })
	for i, title := range sectionTitles {
		section := chartSection{Title: title, Top: layout.Height, Height: titleHeight}
		for _, v := range verdicts {
			if v.section() == i {
				section.Bars = append(section.Bars, v.bar(section.Height))
				section.Height += rowHeight
			}
		}
		if len(section.Bars) > 0 {
			layout.Sections, layout.Height = append(layout.Sections, section), layout.Height+section.Height
		}
	}
	layout.Height += rowHeight
	var svg bytes.Buffer
	err := template.Must(template.New("chart").Parse(chartText)).Execute(&svg, layout)
	return svg.Bytes(), err
}

// section is an index of sectionTitles.
func (v *verdict) section() int {
	switch {
	case v.Limit != 0:
		return 2
	case v.Ratio < 1:
		return 1
	default:
		return 0
	}
}

func (v *verdict) bar(y int) chartBar {
	against, goal := v.peer, v.Ratio
	if v.Limit != 0 {
		against, goal = v.Limit, 1
	}
	ratio := v.Metric.advantage(v.subject, against)
	from, to := axisX(min(1, ratio)), axisX(max(1, ratio))
	bar := chartBar{
		Label: v.label(), Measure: v.Metric.Name, Ratio: formatRatio(ratio), Missed: v.outcome == missed,
		Y: y, X: from, Width: max(1, to-from), GoalX: axisX(goal),
	}
	if v.floor != 0 && v.Limit == 0 {
		bar.FloorX = axisX(v.Metric.advantage(v.floor, against))
	}
	return bar
}

func axisX(ratio float64) int {
	share := math.Log(ratio/leastRatio) / math.Log(mostRatio/leastRatio)
	return axisLeft + int(math.Round(axisWidth*min(max(share, 0), 1)))
}
