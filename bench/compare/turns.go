package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/bench/load"
)

// runWorkload has the servers take turns at a workload.
func (s *session) runWorkload(ctx context.Context, w *Workload, result *Result) (err error) {
	result.Samples = make(map[string][]Sample)
	if w.FewRuns || w.Scenario != nil {
		defer func(runs int) { s.Runs = runs }(s.Runs)
		s.Runs = min(s.Runs, fewRuns)
	}
	if w.Scenario != nil {
		return w.Scenario.run(ctx, s, result)
	}
	if s.kafka != nil {
		if result.Kafka, err = s.tuneKafka(ctx, w); err != nil {
			return fmt.Errorf("tune Kafka: %w", err)
		}
	}
	if w.TLS {
		result.Description += s.describeTLS()
	}
	plan := s.planFor(w, result.Kafka)
	result.PacedRecordsPerSecond = plan.RecordsPerSecond
	turns, runsPerTurn := s.Runs, 1
	if w.OneTopic {
		turns, runsPerTurn = 1, s.Runs
	}
	for turn := range turns {
		for _, t := range s.targets {
			switch name := t.describe().Name; {
			case name == floorName && turn < fewRuns && w.Floor != 0:
				err = s.takeTurn(ctx, t, w.replayed(), floorPlan(plan), min(runsPerTurn, fewRuns), result, name)
			case name != floorName && (!w.TLS || tlsOf(t) != nil):
				err = s.takeTurn(ctx, t, w, plan, runsPerTurn, result, name)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) planFor(w *Workload, kafka Tuning) load.Plan {
	plan := s.plan()
	if w.Paced {
		plan.RecordsPerSecond, plan.Window = cmp.Or(s.PacedRate, kafka.TopRate/2, rateWithoutKafka), 2*plan.Window
	}
	if w.Brief {
		plan.Ramp, plan.Window, plan.MaxBytes = plan.Ramp/2, plan.Window/2, plan.MaxBytes/2
	}
	if w.Rate > 0 { // the ramp must reach every partition
		plan.RecordsPerSecond, plan.Ramp = w.Rate, plan.Ramp+time.Duration(float64(w.Shape.Partitions)/w.Rate*float64(time.Second))
	}
	return plan
}

// floorPlan shortens a closed loop, since the floor's figures settle at once.
func floorPlan(plan load.Plan) load.Plan {
	if plan.RecordsPerSecond == 0 {
		plan.Ramp, plan.Window = min(plan.Ramp, ramp/2), min(plan.Window, time.Second)
	}
	return plan
}

// takeTurn makes some runs on one server, on a topic of their own.
func (s *session) takeTurn(ctx context.Context, t target, w *Workload, plan load.Plan, runs int, result *Result, series string) (err error) {
	topic, err := t.open(ctx, w)
	if err != nil {
		return fmt.Errorf("%s: %w", series, err)
	}
	defer func() { err = errors.Join(err, t.release(context.WithoutCancel(ctx), topic)) }()
	for range runs {
		run := len(result.Samples[series]) + 1
		sample, err := s.measure(ctx, t, w, topic, plan, run)
		if err != nil {
			return fmt.Errorf("%s, run %d: %w", series, run, err)
		}
		s.record(result, series, sample)
	}
	return nil
}
