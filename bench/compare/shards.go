package compare

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/workload"
)

// The series of the shards workloads.
const (
	oneShard     = "Penstock, one shard"
	twoShards    = "Penstock, two shards"
	noneCrosses  = "Penstock, no request crosses"
	everyCrosses = "Penstock, every request crosses"
)

// crossingShards is the fewest with which every request can cross: a connection that wrote to only one other shard would move there.
const crossingShards = 3

func oneAndTwoShards(shape load.Shape) []*entrant {
	return []*entrant{{series: twoShards, shape: shape, shards: 2}, {series: oneShard, shape: shape, shards: 1}}
}

func shardsKeyed(ctx context.Context, s *session, result *Result) error {
	return s.onAllCores(ctx, result, oneAndTwoShards(keyedShape))
}

func shardsSmall(ctx context.Context, s *session, result *Result) error {
	shape := workload.Small5.Shape
	entrants := oneAndTwoShards(shape)
	// Every shard gets as many of each.
	shape.Partitions, shape.Producers = 6*crossingShards, 21*crossingShards
	for _, series := range []string{noneCrosses, everyCrosses} {
		e := &entrant{series: series, shape: shape, shards: crossingShards}
		e.beforeRun = func(ctx context.Context) error { return s.route(ctx, e, series == everyCrosses) }
		entrants = append(entrants, e)
	}
	if err := s.onAllCores(ctx, result, entrants); err != nil {
		return err
	}
	cost := func(series string) float64 { return recordCPU.over(result.Samples[series]).median }
	result.Description += fmt.Sprintf(" A record took %s of CPU if none crossed, and %s if all did.",
		recordCPU.format(cost(noneCrosses)), recordCPU.format(cost(everyCrosses)))
	return nil
}

// onAllCores lets each broker share all cores with the load, however many shards it has.
func (s *session) onAllCores(ctx context.Context, result *Result, entrants []*entrant) error {
	plan := s.plan()
	plan.Sleep, plan.Ramp, plan.Window = true, plan.Ramp/2, plan.Window/2
	return s.movedTo(s.allCPUs(), func() error {
		return s.withEntrants(ctx, entrants, func(*entrant) error { return nil }, func() error { return s.alternate(ctx, result, entrants, plan) })
	})
}

// route gives each producer of the next run the partitions of its own shard, or those of all the others.
//
// A run deals its producers to the topic's leaders in turn, and the broker deals connections to its shards in turn. So with
// a leader for each shard, and a multiple of that many producers, it is enough to know where the last run's first one landed.
func (s *session) route(ctx context.Context, e *entrant, across bool) error {
	var (
		owned [crossingShards][]int32
		first int
	)
	for partition := range int32(e.shape.Partitions) {
		e.topic.Leaders = []load.Leader{{Addr: e.process.Addr, Partitions: []int32{partition}}}
		growth, err := growthDuring(ctx, e.process, func() error { return s.writeOnce(ctx, e.topic) })
		if err != nil {
			return err
		}
		owner := busiestShard(growth, "penstock_appended_records_total")
		owned[owner], first = append(owned[owner], partition), busiestShard(growth, "penstock_kafka_received_bytes_total")
	}
	e.topic.Leaders = nil
	for i := range crossingShards {
		home := (first + i) % crossingShards
		partitions := owned[home]
		if across {
			partitions = slices.Concat(slices.Concat(owned[:home]...), slices.Concat(owned[home+1:]...))
		}
		e.topic.Leaders = append(e.topic.Leaders, load.Leader{Addr: e.process.Addr, Partitions: partitions})
	}
	return nil
}

func busiestShard(growth readings, metric string) (busiest int) {
	byShard := growth.by(metric, "shard")
	for shard := range crossingShards {
		if byShard[strconv.Itoa(shard)] > byShard[strconv.Itoa(busiest)] {
			busiest = shard
		}
	}
	return busiest
}
