package compare

import (
	"context"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/bench/workload"
)

const (
	// storedRuns is how many times the payload of a run a broker holds when it is killed.
	storedRuns = 5
	// idleAfter lets a broker finish what its start and its first topic set off.
	idleAfter = time.Second
)

// footprint takes one broker after the other, so that the disk never holds the data of both.
func footprint(ctx context.Context, s *session, result *Result) error {
	result.Description += fmt.Sprintf(" It stores %s.", formatMiB(float64(storedRuns*s.MaxBytes)))
	// Kafka does not let a broker back in before the session of its last life has ended.
	for _, e := range s.besideKafka(&entrant{series: penstockName, shape: workload.Bulk512k.Shape}, penstockSession) {
		err := s.withEntrant(ctx, e, func() error {
			sample, err := s.measureFootprint(ctx, e)
			if err != nil {
				return fmt.Errorf("%s: %w", e.series, err)
			}
			s.record(result, e.series, sample)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// measureFootprint takes a broker that has just started. The sample's rate is that of filling it.
func (s *session) measureFootprint(ctx context.Context, e *entrant) (Sample, error) {
	startMicros, err := s.timeFirstWrite(ctx, e)
	if err != nil {
		return Sample{}, err
	}
	time.Sleep(idleAfter)
	idleBytes, err := machine.AnonymousBytes(e.pid())
	if err != nil {
		return Sample{}, err
	}
	keyed, err := e.cluster.CreateTopic(ctx, "keyed", keyedShape, nil)
	if err != nil {
		return Sample{}, err
	}
	busy, err := s.watch(e.broker).time(ctx, &Workload{Shape: keyedShape}, keyed, s.plan())
	if err != nil {
		return Sample{}, err
	}
	rest := max(1, storedRuns*s.MaxBytes-keyed.WrittenBytes())
	sample, err := timeFamily(e.pid(), rest/int64(e.shape.ValueBytes), func() error { return s.fill(ctx, e.topic, rest) })
	if err != nil {
		return Sample{}, err
	}
	sample.StartMicros, sample.IdleAnonymousBytes, sample.AnonymousBytes = startMicros, idleBytes, max(sample.AnonymousBytes, busy.AnonymousBytes)

	s.progress("killing %s", e.series)
	if err := e.process.Kill(); err != nil {
		return Sample{}, err
	}
	if err := e.restart(ctx, e.topic, keyed); err != nil {
		return Sample{}, err
	}
	if sample.RestartMicros, err = s.timeFirstWrite(ctx, e); err != nil {
		return Sample{}, err
	}
	s.progress("reading %s back", e.series)
	return sample, e.verify(ctx, e.topic, keyed)
}

func (s *session) timeFirstWrite(ctx context.Context, e *entrant) (micros float64, err error) {
	err = s.writeOnce(ctx, e.topic)
	return float64(time.Since(e.process.Started).Microseconds()), err
}
