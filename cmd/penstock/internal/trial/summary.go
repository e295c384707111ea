package trial

import (
	"math"
	"slices"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/penstock-io/penstock/bench/figure"
	"github.com/penstock-io/penstock/bench/workload"
)

const (
	// timelinePoints is the most that a run has in a report.
	timelinePoints = 40
	// A latency curve goes from 0 through 90, 99 and so on, in this many steps for each further nine.
	stepsPerNine = 8
	maxNines     = 5
)

func (s *session) newOutcome(w workload.Definition, rate int64, step time.Duration, top, fixed []tally) Outcome {
	outcome := Outcome{Name: w.Name, Description: w.Description, Shape: describeShape(w.Shape), FixedRate: rate}
	for i, target := range s.targets {
		result := Result{Broker: target.Name, failure: fixed[i].failure}
		if result.failure != nil {
			result.Failure = result.failure.Error()
		} else {
			result.Replicas = top[i].runs[0].topic.Replicas
			result.TopRate, result.FixedRate = summarize(top[i].runs, step, stepsPerPoint(top)), summarize(fixed[i].runs, step, stepsPerPoint(fixed))
			result.Warnings = s.warnings(top[i].runs, fixed[i].runs, float64(rate)*deliveries(w.Shape))
		}
		outcome.Results = append(outcome.Results, result)
	}
	return outcome
}

func (m measured) rate() float64      { return float64(m.Records) / m.Window.Seconds() }
func (m measured) busyShare() float64 { return m.Busy.Seconds() / m.Window.Seconds() }

func (m measured) bytesPerSecond() float64 {
	return m.rate() * float64(m.topic.WrittenBytes()) / float64(m.topic.Written())
}

func median(runs []measured, of func(measured) float64) float64 {
	_, middle, _ := figure.Spread(runs, of)
	return middle
}

func medianRate(runs []measured) float64 { return median(runs, measured.rate) }

func summarize(runs []measured, step time.Duration, stepsPerPoint int) *Phase {
	p := &Phase{
		BytesPerSecond: median(runs, measured.bytesPerSecond), GeneratorBusy: median(runs, measured.busyShare),
		StepSeconds: step.Seconds() * float64(stepsPerPoint),
	}
	p.LeastRecordsPerSecond, p.RecordsPerSecond, p.MostRecordsPerSecond = figure.Spread(runs, measured.rate)
	all := hdrhistogram.Import(runs[0].Latency.Export())
	for _, run := range runs[1:] {
		all.Merge(run.Latency)
	}
	p.Latency = describeLatency(all)
	for _, run := range runs {
		p.Runs = append(p.Runs, Sample{
			Seconds: run.Window.Seconds(), RecordsPerSecond: run.rate(), RecordsReadBack: run.topic.Written(),
			BytesWritten: run.topic.WrittenBytes(), Timeline: coarsen(run.Timeline, stepsPerPoint, p.StepSeconds),
		})
	}
	return p
}

// stepsPerPoint is the same for every target, so that no line is smoothed more than another.
func stepsPerPoint(tallies []tally) int {
	longest := 0
	for _, t := range tallies {
		for _, run := range t.runs {
			longest = max(longest, len(run.Timeline)-1)
		}
	}
	return max(1, (longest+timelinePoints-1)/timelinePoints)
}

// coarsen turns records per step into rates per point. It leaves out the point that the run's end cut short.
func coarsen(steps []int64, stepsPerPoint int, pointSeconds float64) []int64 {
	rates := []int64{}
	for point := range slices.Chunk(steps[:max(0, len(steps)-1)/stepsPerPoint*stepsPerPoint], stepsPerPoint) {
		var records int64
		for _, n := range point {
			records += n
		}
		rates = append(rates, int64(math.Round(float64(records)/pointSeconds)))
	}
	return rates
}

func describeLatency(h *hdrhistogram.Histogram) Latency {
	micros := func(percent float64) float64 { return float64(h.ValueAtPercentile(percent)) / 1e3 }
	l := Latency{Samples: h.TotalCount(), Curve: []Percentile{}}
	if l.Samples == 0 {
		return l
	}
	l.P50Micros, l.P99Micros, l.P999Micros, l.MaxMicros = micros(50), micros(99), micros(99.9), float64(h.Max())/1e3
	l.Curve = append(l.Curve, Percentile{0, float64(h.Min()) / 1e3})
	for step := 1.0; step <= stepsPerNine*min(maxNines, math.Log10(float64(l.Samples))); step++ {
		percent := 100 - 100*math.Pow(10, -step/stepsPerNine)
		l.Curve = append(l.Curve, Percentile{percent, micros(percent)})
	}
	return l
}
