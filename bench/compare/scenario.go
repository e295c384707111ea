package compare

import "context"

// Scenario is a workload that starts servers of its own, and names its series of samples itself.
type Scenario struct {
	run   func(ctx context.Context, s *session, result *Result) error
	Goals []ScenarioGoal
}

// ScenarioGoal sets one series of samples against another, or against a limit.
type ScenarioGoal struct {
	Metric        Metric
	Subject, Peer string
	Text          string
	// Ratio is how many times better than the peer the subject must be. With a Limit it must stay below that instead.
	Ratio, Limit float64
}

// record adds a run's sample to a series.
func (s *session) record(result *Result, series string, sample Sample) {
	result.Samples[series] = append(result.Samples[series], sample)
	s.progress("%s: run %d: %-20s %s", result.Workload, len(result.Samples[series]), series, sample.summary())
}
