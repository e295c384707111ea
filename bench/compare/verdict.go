package compare

import (
	"fmt"
	"strings"
)

// floorMargin is how far from the floor Penstock may be where the floor itself misses a goal's ratio.
const floorMargin = 0.15

type outcome int

const (
	unjudged outcome = iota // a figure is lacking
	met
	metWhileWarming
	missed
	failed
)

// verdict is how one goal fared: a row of the table, and a bar of the chart.
type verdict struct {
	ScenarioGoal
	result               *Result
	subject, peer, floor float64 // medians; zero if not measured
	outcome              outcome
}

// allGoals gives every kind of workload's goals in one form.
func (w *Workload) allGoals() (goals []ScenarioGoal) {
	if w.Scenario != nil {
		return w.Scenario.Goals
	}
	for _, g := range w.Goals {
		goal := ScenarioGoal{Metric: g.Metric, Subject: penstockName, Peer: kafkaName, Ratio: g.Ratio, Text: fmt.Sprintf("%g×", g.Ratio)}
		if g.OfFloor {
			goal.Peer, goal.Text = floorName, fmt.Sprintf("within %.0f%% of the floor", 100*(1-g.Ratio))
		}
		goals = append(goals, goal)
	}
	return goals
}

func (r *Report) verdicts() (all []verdict) {
	for _, result := range r.Results {
		for _, goal := range Workloads[result.position()].allGoals() {
			all = append(all, result.judge(goal))
		}
	}
	return all
}

func (r *Result) judge(g ScenarioGoal) verdict {
	median := func(series string) float64 { return g.Metric.over(r.Samples[series]).median }
	v := verdict{ScenarioGoal: g, result: r, subject: median(g.Subject), peer: median(g.Peer), floor: median(floorName)}
	passed := v.ratio() >= g.Ratio
	switch {
	case r.Failure != "":
		v.outcome = failed
		return v
	case v.subject == 0 || g.Limit == 0 && v.peer == 0:
		return v
	case g.Limit != 0:
		passed = v.subject < g.Limit
	case !passed && g.Ratio > 1 && v.floor != 0 && g.Metric.advantage(v.floor, v.peer) < g.Ratio: // the peer shows that there is room to equal it
		v.Text = fmt.Sprintf("within %.0f%% of the floor, which leaves no room for %s", 100*floorMargin, g.Text)
		passed = g.Metric.advantage(v.subject, v.nearFloor()) >= 1
	}
	switch {
	case !passed:
		v.outcome = missed
	case g.Limit == 0 && strings.Contains(g.Peer, kafkaName) && r.Kafka != Tuning{} && !r.Kafka.Warm:
		v.outcome = metWhileWarming
	default:
		v.outcome = met
	}
	return v
}

// nearFloor is the worst figure that is within floorMargin of the floor's.
func (v *verdict) nearFloor() float64 {
	if v.Metric.LowerIsBetter {
		return v.floor * (1 + floorMargin)
	}
	return v.floor * (1 - floorMargin)
}

// ratio is how many times better the subject is than the peer, or zero.
func (v *verdict) ratio() float64 {
	if v.subject == 0 || v.peer == 0 {
		return 0
	}
	return v.Metric.advantage(v.subject, v.peer)
}

// label is the workload, and which of its series is judged if that is not simply Penstock.
func (v *verdict) label() string {
	if variant := strings.TrimLeft(strings.TrimPrefix(v.Subject, penstockName), ", "); variant != "" {
		return v.result.Workload + ": " + variant
	}
	return v.result.Workload
}

func (v *verdict) describe() string {
	switch {
	case v.outcome == missed && v.floor != 0:
		return fmt.Sprintf("**missed**, at %s the floor", formatRatio(v.subject/v.floor))
	case v.outcome == missed:
		return "**missed**"
	case v.outcome == failed:
		return "**failed**"
	case v.outcome == metWhileWarming:
		return "met, **but Kafka was still warming up**"
	case v.outcome == met:
		return "met"
	default:
		return notMeasured
	}
}
