// Package trial is the work of penstock bench: it runs workloads on brokers that somebody else has started, and
// gathers the figures.
//
// It touches only topics that it has created, one at a time, and deletes each before the next. A broker has figures
// for a workload only if every record of every run was read back exactly once. A Report never holds a login.
package trial

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/workload"
	"github.com/penstock-io/penstock/cmd/penstock/internal/show"
	"github.com/penstock-io/penstock/core/batch"
)

const (
	maxRuns     = 20
	minDuration = 100 * time.Millisecond
	maxDuration = 10 * time.Minute
	// maxRunBytes keeps the smallest records within a producer's 31-bit sequence.
	maxRunBytes      = 16 << 30
	maxRequestBytes  = 32 << 20
	maxInFlightBytes = 512 << 20
	// minWindowsPerRun is how many times a run must be able to write what it has in flight.
	minWindowsPerRun = 8
	// maxEventBytes is more than any record of a compressed workload has.
	maxEventBytes = 1 << 10
	// idempotentInFlight is how many of a producer's batches a broker remembers.
	idempotentInFlight = 5
)

// Target is a broker, or a cluster, to measure.
type Target struct {
	Name    string
	Addr    string
	Local   bool // it shares this machine with the generator
	Cluster *load.Cluster
}

// Options says what Run measures, and how. Errors name the flags of penstock bench.
type Options struct {
	Workloads []workload.Definition
	Runs      int           // of each phase
	Duration  time.Duration // the timed part of a run
	WarmUp    time.Duration // of an untimed run before each workload; zero for none
	MaxBytes  int64         // of keys and values in one run
	// Rate is the records written per second in the second phase. Zero is half of the slower target's top rate.
	Rate     int64
	Replicas int               // zero for each cluster's default
	Settings map[string]string // of every topic
}

// Check refuses what could not be run, or would give no meaningful figure.
func (o Options) Check() error {
	switch {
	case o.Runs < 1 || o.Runs > maxRuns:
		return fmt.Errorf("--runs must be from 1 to %d", maxRuns)
	case o.Duration < minDuration || o.Duration > maxDuration:
		return fmt.Errorf("--duration must be from %v to %v", minDuration, maxDuration)
	case o.WarmUp < 0 || o.WarmUp > maxDuration:
		return fmt.Errorf("--warm-up must be from 0 to %v", maxDuration)
	case o.MaxBytes < 1 || o.MaxBytes > maxRunBytes:
		return fmt.Errorf("--max-bytes must be above zero and at most %s", show.Size(maxRunBytes))
	case o.Replicas < 0 || o.Replicas > 100:
		return errors.New("--replicas must be from 1 to 100")
	}
	for _, w := range o.Workloads {
		if err := o.checkShape(w.Shape); err != nil {
			return fmt.Errorf("workload %s: %w", w.Name, err)
		}
	}
	return nil
}

func (o Options) checkShape(s load.Shape) error {
	inFlightBytes := int64(s.Producers*s.InFlight) * requestBytes(s)
	switch {
	case requestBytes(s) > maxRequestBytes:
		return fmt.Errorf("a request of %s is larger than %s", show.Size(requestBytes(s)), show.Size(maxRequestBytes))
	case inFlightBytes > maxInFlightBytes:
		return fmt.Errorf("%s would be in flight, which is more than %s", show.Size(inFlightBytes), show.Size(maxInFlightBytes))
	case o.MaxBytes < minWindowsPerRun*inFlightBytes:
		return fmt.Errorf("%s are in flight at once, so --max-bytes must be at least %d", show.Size(inFlightBytes), minWindowsPerRun*inFlightBytes)
	case s.Idempotent && (s.Acks != load.AcksAll || s.InFlight > idempotentInFlight):
		return fmt.Errorf("an idempotent producer needs --acks all, and --in-flight %d or less", idempotentInFlight)
	case o.Rate != 0 && o.Rate < requestRecords(s):
		return fmt.Errorf("--rate must be at least %d, which is one request a second", requestRecords(s))
	}
	return nil
}

func requestRecords(s load.Shape) int64 { return int64(s.BatchesPerRequest * s.RecordsPerBatch) }

// requestBytes is the most that one request adds to a run's keys and values.
func requestBytes(s load.Shape) int64 {
	if s.Codec != batch.None {
		return requestRecords(s) * maxEventBytes
	}
	return requestRecords(s) * int64(s.KeyBytes+s.ValueBytes)
}

// RunsPerTarget counts the warm-ups too. Each run has a topic of its own.
func (o Options) RunsPerTarget() int {
	each := 2 * o.Runs
	if o.WarmUp > 0 {
		each++
	}
	return each * len(o.Workloads)
}

// Notice says what Run will do to the targets.
func (o Options) Notice(targets []Target) string {
	var addrs []string
	for _, target := range targets {
		addrs = append(addrs, show.Text(target.Addr))
	}
	timed := time.Duration(len(o.Workloads)*len(targets)) * (time.Duration(2*o.Runs)*o.Duration + o.WarmUp)
	return fmt.Sprintf("This loads %s as hard as it can, in %d runs each, for %v plus the time to read back.\n"+
		"A run writes at most %s of keys and values to a new topic %s*, and deletes it: at most %s each in all, before replication.\n",
		strings.Join(addrs, " and "), o.RunsPerTarget(), timed,
		show.Size(o.MaxBytes), topicPrefix, show.Size(o.MaxBytes*int64(o.RunsPerTarget())))
}

// WorkloadNames lists what Select knows.
func WorkloadNames() (names []string) {
	for _, w := range workload.All {
		names = append(names, w.Name)
	}
	return names
}

// Select returns the workloads with these names, in that order.
func Select(names []string) (selected []workload.Definition, err error) {
	known := WorkloadNames()
	for i, name := range names {
		switch {
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("no workload is called %q: choose from %s", name, strings.Join(known, ", "))
		case slices.Contains(names[:i], name):
			return nil, fmt.Errorf("--workload has %s twice", name)
		}
		selected = append(selected, workload.All[slices.Index(known, name)])
	}
	if len(selected) == 0 {
		return nil, errors.New("--workload is empty")
	}
	return selected, nil
}

// Custom makes a workload of a shape that came from flags. With consumers, its records are timed to their delivery.
func Custom(s load.Shape) (workload.Definition, error) {
	for _, bound := range []struct {
		flag               string
		value, least, most int
	}{
		{"partitions", s.Partitions, 1, 10_000},
		{"producers", s.Producers, 1, 10_000},
		{"in-flight", s.InFlight, 1, 1000},
		{"batch-records", s.RecordsPerBatch, 1, 100_000},
		{"key-bytes", s.KeyBytes, 0, 1 << 16},
		{"value-bytes", s.ValueBytes, 16, maxRequestBytes},
		{"consumers", s.Consumers, 0, 1000},
	} {
		if bound.value < bound.least || bound.value > bound.most {
			return workload.Definition{}, fmt.Errorf("--%s must be from %d to %d", bound.flag, bound.least, bound.most)
		}
	}
	s.BatchesPerRequest, s.EndToEnd = 1, s.Consumers > 0
	description := "Each request carries one batch of random records for any of the partitions."
	if s.EndToEnd {
		description += " Each consumer reads all of them, and a record counts once for each."
	}
	return workload.Definition{Name: "custom", Description: description, Shape: s}, nil
}
