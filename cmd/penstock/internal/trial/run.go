package trial

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/workload"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
)

const (
	topicPrefix = "penstock-bench-"
	// maxRamp gives a new topic's partitions and producers their first records.
	maxRamp = 500 * time.Millisecond
	// topicLimit bounds the creation or the deletion of a topic, which an interrupt does not cut short.
	topicLimit = time.Minute
	// timelineSteps is finer than a chart needs, since a run that reaches its bytes uses only the first of them.
	timelineSteps = 1000
	maxStep       = 5 * time.Millisecond
)

var errInterrupted = errors.New("interrupted; no topic is left behind")

type leftBehindError struct {
	topic, addr string
	cause       error
}

func (e leftBehindError) Error() string {
	return fmt.Sprintf("topic %s may be left on %s; remove it with penstock topic delete: %v", e.topic, e.addr, e.cause)
}

func (e leftBehindError) Unwrap() error { return e.cause }

type session struct {
	Options
	targets  []Target
	progress func(string)
	id       string // in the names of its topics
	started  int    // runs
}

// Run measures each workload on the targets in turn, and tells progress of each step, never from the timed loop.
//
// A target that fails in a workload is marked in the report, and the rest still runs. An interrupt, or a topic that
// cannot be deleted, ends it all. The error then comes with a report of the workloads that were finished.
func Run(ctx context.Context, opts Options, targets []Target, progress func(string)) (*Report, error) {
	s := &session{Options: opts, targets: targets, progress: progress, id: strings.ToLower(rand.Text()[:10])}
	report, err := newReport(ctx, opts, targets)
	if err != nil {
		return nil, err
	}
	for _, w := range opts.Workloads {
		w.Shape.Replicas = opts.Replicas
		outcome, fatal := s.runWorkload(ctx, w)
		if fatal != nil {
			return report, errors.Join(err, fatal)
		}
		report.Workloads = append(report.Workloads, outcome)
		for _, result := range outcome.Results {
			if result.failure != nil {
				err = errors.Join(err, fmt.Errorf("%s on %s: %w", w.Name, result.Broker, result.failure))
			}
		}
	}
	return report, err
}

// tally is what one target has done in one phase.
type tally struct {
	runs    []measured
	failure error // of this phase or an earlier one
}

type measured struct {
	load.Result
	topic *load.Topic
}

func (s *session) runWorkload(ctx context.Context, w workload.Definition) (Outcome, error) {
	warm := make([]tally, len(s.targets))
	if s.WarmUp > 0 {
		var err error
		if warm, err = s.runPhase(ctx, w, "warming up", s.plan(w.Shape, s.WarmUp, 0), 1, warm); err != nil {
			return Outcome{}, err
		}
	}
	closed := s.plan(w.Shape, s.Duration, 0)
	top, err := s.runPhase(ctx, w, "top rate", closed, s.Runs, warm)
	if err != nil {
		return Outcome{}, err
	}
	rate := cmp.Or(s.Rate, halfOfSlowest(w.Shape, top))
	fixed, err := s.runPhase(ctx, w, "fixed rate", s.plan(w.Shape, s.Duration, rate), s.Runs, top)
	if err != nil {
		return Outcome{}, err
	}
	return s.newOutcome(w, rate, closed.Step, top, fixed), nil
}

func (s *session) plan(shape load.Shape, window time.Duration, rate int64) load.Plan {
	return load.Plan{
		Ramp: min(maxRamp, window/4), Window: window, Step: min(maxStep, window/timelineSteps),
		MaxBytes: s.MaxBytes - requestBytes(shape), Strict: true,
		RecordsPerSecond: float64(rate), Sleep: rate == 0, Resend: true, Watcher: unwatched{},
	}
}

// halfOfSlowest is one rate that every target can keep, and at least a request a second.
func halfOfSlowest(shape load.Shape, top []tally) int64 {
	var rates []float64
	for _, t := range top {
		if t.failure == nil {
			rates = append(rates, medianRate(t.runs)/deliveries(shape))
		}
	}
	if len(rates) == 0 {
		return 0
	}
	return max(int64(slices.Min(rates)/2), requestRecords(shape))
}

// deliveries is how many times a run counts each record that it writes.
func deliveries(shape load.Shape) float64 { return float64(max(1, shape.Consumers)) }

// runPhase lets the targets that have not failed before take turns, so that a change in the machine meets them alike.
func (s *session) runPhase(ctx context.Context, w workload.Definition, phase string, plan load.Plan, runs int, before []tally) ([]tally, error) {
	tallies := make([]tally, len(s.targets))
	for i := range tallies {
		tallies[i].failure = before[i].failure
	}
	for range runs {
		for i, target := range s.targets {
			s.started++
			t := &tallies[i]
			if t.failure != nil {
				continue
			}
			step := fmt.Sprintf("run %d of %d: %s on %.21s, %s", s.started, s.RunsPerTarget()*len(s.targets), w.Name, target.Name, phase)
			run, err := s.runOnce(ctx, target, w.Shape, plan, step)
			switch {
			case errors.As(err, new(leftBehindError)):
				return nil, err
			case ctx.Err() != nil:
				return nil, errInterrupted
			}
			t.runs, t.failure = append(t.runs, run), err
		}
	}
	return tallies, nil
}

func (s *session) runOnce(ctx context.Context, target Target, shape load.Shape, plan load.Plan, step string) (run measured, err error) {
	s.progress(step + ": creating a topic")
	name := fmt.Sprintf("%s%s-%d", topicPrefix, s.id, s.started)
	// A creation that was given up could still take effect after the deletion.
	creating, cancel := context.WithTimeout(context.WithoutCancel(ctx), topicLimit)
	defer cancel()
	run.topic, err = target.Cluster.CreateTopic(creating, name, shape, s.Settings)
	if errors.Is(err, kerr.TopicAlreadyExists) || errors.Is(err, kerr.TopicAuthorizationFailed) && !exists(creating, target, name) {
		return run, err
	}
	defer func() {
		s.progress(step + ": deleting the topic")
		err = errors.Join(err, deleteTopic(ctx, target, name))
	}()
	if err != nil {
		return run, err
	}
	s.progress(step + ": writing")
	if run.Result, err = load.Run(ctx, run.topic, plan); err != nil {
		return run, err
	}
	s.progress(fmt.Sprintf("%s: reading back %s", step, show.Size(run.topic.WrittenBytes())))
	return run, target.Cluster.Verify(ctx, run.topic)
}

func exists(ctx context.Context, target Target, name string) bool {
	topics, err := target.Cluster.Admin().ListTopics(ctx, name)
	return err == nil && topics[name].Err == nil
}

func deleteTopic(ctx context.Context, target Target, name string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), topicLimit)
	defer cancel()
	if _, err := target.Cluster.Admin().DeleteTopic(ctx, name); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return leftBehindError{name, target.Addr, err}
	}
	return nil
}

// unwatched is the load.Watcher of a run whose broker is out of sight.
type unwatched struct{}

func (unwatched) WindowOpened() error { return nil }
func (unwatched) WindowClosed() error { return nil }
func (unwatched) Sent(int64) error    { return nil }
