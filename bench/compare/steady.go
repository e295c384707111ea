package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/penstock-io/penstock/bench/load"
)

// The series of `steady`. The worst minute is the one with the longest stall.
const (
	firstMinute = "Penstock, first minute"
	lastMinute  = "Penstock, last minute"
	worstMinute = "Penstock, worst minute"
)

const (
	steadyMinutes = 10
	// minuteWindows make a minute, at the default length of a window.
	minuteWindows     = 30
	steadyRate        = 20_000
	segmentsPerMinute = 2 // of each partition
	// readBackTime is how long retention spares a minute's records after its end.
	readBackTime = 10 * time.Second
	// unlimited is a Plan.MaxBytes that no run reaches.
	unlimited = math.MaxInt64
)

func steady(ctx context.Context, s *session, result *Result) error {
	minute := minuteWindows * s.Window
	plan := s.plan()
	plan.RecordsPerSecond, plan.MaxBytes, plan.Sleep = cmp.Or(s.PacedRate, steadyRate), unlimited, true
	plan.Ramp = min(plan.Ramp, minute/10)
	plan.Window = minute - plan.Ramp
	result.PacedRecordsPerSecond = plan.RecordsPerSecond
	if minute != time.Minute {
		result.Description += fmt.Sprintf(" Here a minute lasted %v.", minute)
	}

	partitionBytes := plan.RecordsPerSecond * minute.Seconds() * float64(keyedShape.ValueBytes) / float64(keyedShape.Partitions)
	e := &entrant{
		series: penstockName, shape: keyedShape,
		config:   fmt.Sprintf("storage.wal.rotation.max_bytes: %.0f\n", partitionBytes/segmentsPerMinute),
		settings: map[string]string{"retention.ms": fmt.Sprint((minute + readBackTime).Milliseconds())},
	}
	return s.withEntrant(ctx, e, func() error {
		var minutes []Sample
		for i := 1; i <= steadyMinutes; i++ {
			sample, err := s.timeMinute(ctx, e, plan, s.profileOf(ctx, result, e, s.Window, i))
			if err != nil {
				return fmt.Errorf("minute %d: %w", i, err)
			}
			minutes = append(minutes, sample)
			s.progress("%s: minute %d: %s", result.Workload, i, sample.summary())
		}
		result.Samples[firstMinute], result.Samples[lastMinute] = minutes[:1], minutes[steadyMinutes-1:]
		result.Samples[worstMinute] = []Sample{slices.MaxFunc(minutes, func(a, b Sample) int { return cmp.Compare(a.StallMicros, b.StallMicros) })}
		return e.checkRetention(ctx)
	})
}

// timeMinute reads the minute's records back afterwards, before retention takes them.
func (s *session) timeMinute(ctx context.Context, e *entrant, plan load.Plan, profile *profile) (sample Sample, err error) {
	watcher := s.watch(e.broker)
	watcher.profile = profile
	growth, err := growthDuring(ctx, e.process, func() (err error) {
		sample, err = watcher.time(ctx, &Workload{Shape: e.shape}, e.topic, plan)
		return err
	})
	if err != nil {
		return Sample{}, err
	}
	if growth.sum("penstock_wal_checkpoint_duration_seconds_count") == 0 {
		return Sample{}, errors.New("no checkpoint ran")
	}
	stallSeconds, err := growth.ceiling("penstock_shard_stall_seconds")
	sample.StallMicros = 1e6 * stallSeconds
	err = errors.Join(err, e.verify(ctx, e.topic))
	e.topic.Forget()
	return sample, err
}

// checkRetention fails unless every partition has sealed a segment and deleted it.
func (e *entrant) checkRetention(ctx context.Context) error {
	starts, err := e.cluster.Admin().ListStartOffsets(ctx, e.topic.Name)
	if err != nil {
		return err
	}
	for partition := range int32(e.shape.Partitions) {
		if start, _ := starts.Lookup(e.topic.Name, partition); start.Offset <= 0 {
			return fmt.Errorf("retention deleted nothing from partition %d: the run is too short", partition)
		}
	}
	return nil
}
