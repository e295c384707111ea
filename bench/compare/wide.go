package compare

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/penstock-io/penstock/bench/floor"
	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/workload"
)

// narrow follows a server's name in the series that `wide` is compared with.
const narrow = ", small-1"

const (
	widePartitions  = 10_000
	wideConnections = 5_000
	// touchRecords for each partition, placed at random, leave none of them empty.
	touchRecords = 15
	// wideRamp reaches nearly every partition again before a window opens.
	wideRamp = 3 * ramp
)

func wide(ctx context.Context, s *session, result *Result) error {
	narrowShape, wideShape := workload.Small1.Shape, workload.Small1.Shape
	wideShape.Partitions, wideShape.Producers = widePartitions, wideConnections
	// With its default queue of 50, Kafka drops connections that arrive together.
	entrants := s.besideKafka(&entrant{series: penstockName, shape: wideShape}, map[string]string{"socket.listen.backlog.size": fmt.Sprint(wideConnections)})
	slices.Reverse(entrants) // Kafka takes long to get ready, and a Penstock that waited would close its idle segments
	entrants = append(entrants, &entrant{series: penstockName + narrow, shape: narrowShape})
	ready := func(e *entrant) error {
		s.progress("%s: %s has its %d partitions", result.Workload, e.series, e.shape.Partitions)
		if e.series == kafkaName {
			return s.tuneEntrant(ctx, result, e)
		}
		return s.fill(ctx, e.topic, int64(touchRecords*e.shape.Partitions*e.shape.ValueBytes))
	}
	plan := s.plan()
	plan.Ramp = wideRamp
	err := s.withEntrants(ctx, entrants, ready, func() error { return s.alternate(ctx, result, entrants, plan) })
	if err != nil || !s.starts(Floor) {
		return err
	}
	if err := s.timeFloor(ctx, result, floorName, wideShape); err != nil {
		return err
	}
	return s.timeFloor(ctx, result, floorName+narrow, narrowShape)
}

func (s *session) newFloor() *floorTarget {
	return &floorTarget{dir: filepath.Join(s.dir, Floor), cpus: s.serverCPUList()}
}

func (s *session) timeFloor(ctx context.Context, result *Result, series string, shape load.Shape) (err error) {
	server, w := s.newFloor(), &Workload{Shape: shape, Floor: floor.Answer}
	topic, err := server.open(ctx, w)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.release(ctx, topic)) }()
	for range s.Runs {
		sample, err := s.watch(server).time(ctx, w, topic, s.plan())
		if err != nil {
			return fmt.Errorf("%s: %w", series, err)
		}
		s.record(result, series, sample)
	}
	return nil
}
