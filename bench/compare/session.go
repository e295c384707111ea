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
	err = s.runWorkloads(ctx, report)
	if s.ProfileDir != "" && err == nil {
		err = s.explainProfiles()
	}
	return report, err
}

// runWorkloads leaves out a workload that is interrupted.
func (s *session) runWorkloads(ctx context.Context, report *Report) (err error) {
	for i := range s.Workloads {
		w := &s.Workloads[i]
		if w.TLS && !s.starts(Penstock) && !s.starts(Kafka) || w.Scenario != nil && !s.starts(Penstock) {
			continue
		}
		result, began := &Result{Workload: w.Name, Description: w.Description}, time.Now()
		failure := s.runWorkload(ctx, w, result)
		if failure != nil {
			s.progress("%s: failed: %v", w.Name, failure)
			result.Samples, result.Failure = nil, failure.Error()
			err = errors.Join(err, fmt.Errorf("%s: %w", w.Name, failure))
		}
		if ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		result.Seconds, report.Results = time.Since(began).Seconds(), append(report.Results, result)
		if s.JSONPath != "" {
			if saveErr := report.save(s.JSONPath); saveErr != nil {
				return errors.Join(err, saveErr)
			}
		}
	}
	return err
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
		s.targets = append(s.targets, &floorTarget{dir: filepath.Join(s.dir, Floor), cpus: s.serverCPUList(), tls: s.tls})
	}
	return nil
}

func (s *session) add(b *broker, err error) (*broker, error) {
	if err == nil {
		s.targets = append(s.targets, b)
	}
	return b, err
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
	report.Setup = fmt.Sprintf("Load on CPU %d.", s.loadCPU)
	if len(s.Servers) > 0 {
		report.Setup = fmt.Sprintf("Servers on CPU %s. %s", s.serverCPUList(), report.Setup)
	}
	if s.starts(Kafka) {
		report.KafkaVersion = servers.KafkaVersion
	}
	for _, t := range s.targets {
		report.Servers = append(report.Servers, t.describe())
	}
	return report, nil
}

func (s *session) plan() load.Plan {
	return load.Plan{Ramp: ramp, Window: s.Window, MaxBytes: s.MaxBytes, Sleep: slices.Contains(s.serverCPUs, s.loadCPU)}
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
