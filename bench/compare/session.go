// Package compare measures Penstock beside Apache Kafka and the floor, and
// reports the figures against their goals.
//
// The servers share one core and take turns; the load has another. Only a cluster
// has both. Run pins the calling process, so only a command should call it. No
// run has a figure unless every record that it wrote was read back exactly once,
// or for a stock client counted.
package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/tools/servers"
)

const (
	// ramp gives a fresh topic's partitions and producers their first records.
	ramp = 500 * time.Millisecond
	// fewRuns is enough for a server with no compiler and no collector, and all that there is time for in long workloads.
	fewRuns = 3
	// rateWithoutKafka paces a workload when there is no top rate to halve.
	rateWithoutKafka = 10_000
)

// target is a server under measurement. It is busy only from open to release.
type target interface {
	describe() Server
	// open readies the server for a run, with an empty topic.
	open(ctx context.Context, w *Workload) (*load.Topic, error)
	// pid is the process to measure while a topic is open, or zero.
	pid() int
	// release deletes the topic, and returns once the server is at rest.
	release(ctx context.Context, topic *load.Topic) error
	stop() error
}

type session struct {
	Options
	dir     string
	began   time.Time
	targets []target
	reserve *machine.Reserve
	tls     *tlsListeners // nil unless a workload needs them

	loadCPU    int
	serverCPUs []int // with the load's among them only if the machine has no other

	profileGuide string // how to open the profiles so far

	kafka        *broker // nil unless started
	kafkaThreads Threads
}

// Run starts the servers and measures each workload. A workload that fails is
// marked in the report, and the others still run; the error then comes with
// the report.
func Run(ctx context.Context, opts Options) (report *Report, err error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	s := &session{Options: opts, began: time.Now(), kafkaThreads: shippedThreads}
	if err := os.MkdirAll(opts.Dir, 0o750); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp(opts.Dir, "run-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	// An eighth more than the payload covers the batches' own bytes.
	if s.reserve, err = machine.NewReserve(opts.MaxBytes + opts.MaxBytes/8); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.reserve.Close()) }()
	if err := s.start(ctx); err != nil {
		return nil, err
	}
	if report, err = s.newReport(); err != nil {
		return nil, err
	}
	for i := 0; i < len(opts.Workloads) && ctx.Err() == nil; i++ {
		w := &opts.Workloads[i]
		result := &Result{Workload: w.Name, Description: w.Description, goals: w.Goals}
		if w.TLS && !s.starts(Penstock) && !s.starts(Kafka) {
			continue
		}
		if w.Scenario != nil {
			if !s.starts(Penstock) {
				continue
			}
			result.scenarioGoals = w.Scenario.Goals
		}
		report.Results = append(report.Results, result)
		if failure := s.runWorkload(ctx, w, result); failure != nil {
			s.progress("%s: failed: %v", w.Name, failure)
			result.Samples, result.Failure = nil, failure.Error()
			err = errors.Join(err, fmt.Errorf("%s: %w", w.Name, failure))
		}
	}
	if s.ProfileDir != "" && err == nil && ctx.Err() == nil {
		err = s.explainProfiles()
	}
	return report, err
}

// start pins this process last, so that builds and downloads have every core.
func (s *session) start(ctx context.Context) error {
	if err := s.divideCPUs(); err != nil {
		return err
	}
	if s.starts(Penstock) { // first, since its build can fail
		s.progress("building Penstock")
		if _, err := servers.PenstockBinary(ctx); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(s.Workloads, func(w Workload) bool { return w.Scenario == nil }) {
		if err := s.startTargets(ctx); err != nil {
			return err
		}
	}
	// The load never yields its P, so a profile's download needs another.
	runtime.GOMAXPROCS(2)
	return machine.Pin(os.Getpid(), s.loadCPU)
}

func (s *session) startTargets(ctx context.Context) (err error) {
	if slices.ContainsFunc(s.Workloads, func(w Workload) bool { return w.TLS }) {
		if s.tls, err = newTLSListeners(filepath.Join(s.dir, "tls")); err != nil {
			return err
		}
	}
	if s.starts(Penstock) {
		if _, err := s.add(s.startPenstock(ctx)); err != nil {
			return err
		}
	}
	if s.starts(Kafka) {
		if s.kafka, err = s.add(s.startKafka(ctx)); err != nil {
			return err
		}
	}
	if s.Addr != "" {
		if _, err := s.add(connectBroker(s.Addr, s.PID)); err != nil {
			return err
		}
	}
	if s.starts(Floor) {
		s.targets = append(s.targets, &floorTarget{dir: filepath.Join(s.dir, Floor), cpus: s.serverCPUList()})
	}
	return nil
}

func (s *session) add(b *broker, err error) (*broker, error) {
	if err == nil {
		s.targets = append(s.targets, b)
	}
	return b, err
}

// divideCPUs gives the load the first core, and the servers the last ones.
func (s *session) divideCPUs() error {
	cpus, err := machine.AllowedCPUs()
	if err != nil {
		return err
	}
	s.loadCPU, s.serverCPUs = cpus[0], cpus[max(0, len(cpus)-s.Shards):]
	return nil
}

func (s *session) allCPUs() []int { return append([]int{s.loadCPU}, s.serverCPUs...) }

// movedTo runs work with this process on other cores than the load's. What it starts meanwhile inherits them.
func (s *session) movedTo(cpus []int, work func() error) error {
	if err := machine.Pin(os.Getpid(), cpus...); err != nil {
		return err
	}
	return errors.Join(work(), machine.Pin(os.Getpid(), s.loadCPU))
}

// serverCPUList is in taskset's form.
func (s *session) serverCPUList() string {
	var list []string
	for _, cpu := range s.serverCPUs {
		list = append(list, strconv.Itoa(cpu))
	}
	return strings.Join(list, ",")
}

func (s *session) close() (err error) {
	for _, t := range s.targets {
		err = errors.Join(err, t.stop())
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

func (s *session) newReport() (*Report, error) {
	description, err := machine.Describe()
	if err != nil {
		return nil, err
	}
	report := &Report{Machine: description}
	report.Setup = fmt.Sprintf("Load on CPU %d. Runs: %d, alternating, each of %v or %d MiB.", s.loadCPU, s.Runs, s.Window, s.MaxBytes>>20)
	if len(s.Servers) > 0 {
		report.Setup = fmt.Sprintf("Servers on CPU %s. %s", s.serverCPUList(), report.Setup)
	}
	if s.kafka != nil {
		report.Setup += fmt.Sprintf(" Apache Kafka %s with a 2 GiB heap and G1.", servers.KafkaVersion)
	}
	for _, t := range s.targets {
		report.Servers = append(report.Servers, t.describe())
	}
	return report, nil
}

func (s *session) plan() load.Plan {
	return load.Plan{Ramp: ramp, Window: s.Window, MaxBytes: s.MaxBytes, Sleep: slices.Contains(s.serverCPUs, s.loadCPU)}
}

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
			if t.describe().Name == floorName && (turn >= fewRuns || w.Floor == 0) || w.TLS && tlsOf(t) == nil {
				continue
			}
			if err := s.takeTurn(ctx, t, w, plan, runsPerTurn, result, t.describe().Name); err != nil {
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

func (s Sample) summary() string {
	run := []Sample{s}
	if s.PauseMicros > 0 {
		return "paused for " + pause.median(run)
	}
	text := fmt.Sprintf("%6s records/s, %6s per CPU-second", rate.median(run), perCPU.median(run))
	if s.Consuming != nil {
		return text + "; consuming: " + s.Consuming.summary()
	}
	if s.P99Micros > 0 {
		text += ", p99 " + p99.median(run)
	}
	return text
}

func (s *session) progress(format string, args ...any) {
	elapsed := int(time.Since(s.began).Seconds())
	s.Progress.Printf("%2d:%02d %s", elapsed/60, elapsed%60, fmt.Sprintf(format, args...))
}
