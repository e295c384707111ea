package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/penstock-io/penstock/bench/floor"
	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/bench/workload"
)

// undisturbed follows a broker's name in the series of its producers alone.
const undisturbed = ", quiet"

const (
	// catchUpRate leaves Kafka, and a disk that syncs each request, room for the consumer.
	catchUpRate = 2000
	// coldShare is the part of a backlog that must come from the disk for a run to count.
	coldShare = 0.9
	readLimit = 10 * time.Minute
)

var backlogShape = workload.Bulk16k.Shape

// coldRun is a server that has a backlog, and a topic for producers.
type coldRun struct {
	pid            int
	dir            string
	topic, backlog *load.Topic
	profile        *profile
}

func catchUp(ctx context.Context, s *session, result *Result) error {
	result.Description += fmt.Sprintf(" The backlog is %s.", formatMiB(float64(s.backlogBytes())))
	plan := s.plan()
	plan.RecordsPerSecond, plan.Sleep = cmp.Or(s.PacedRate, catchUpRate), true
	result.PacedRecordsPerSecond = plan.RecordsPerSecond

	entrants, backlogs := s.besideKafka(&entrant{series: penstockName, shape: producersShape}, nil), make(map[*entrant]*load.Topic)
	ready := func(e *entrant) (err error) {
		backlogs[e], err = s.readyBacklog(ctx, result, e)
		return err
	}
	err := s.withEntrants(ctx, entrants, ready, func() error {
		for run := 1; run <= s.Runs; run++ {
			for _, e := range entrants {
				err := e.awake(ctx, func() error {
					if err := s.timeCatchUp(ctx, result, e, backlogs[e], plan, run); err != nil || run < s.Runs {
						return err
					}
					return e.verify(ctx, e.topic, backlogs[e])
				})
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil || !s.starts(Floor) {
		return err
	}
	return s.catchUpFloor(ctx, result, plan)
}

func (s *session) backlogBytes() int64 { return s.MaxBytes / 2 }

func (s *session) readyBacklog(ctx context.Context, result *Result, e *entrant) (*load.Topic, error) {
	backlog, err := e.cluster.CreateTopic(ctx, backlogName, backlogShape, nil)
	if err != nil {
		return nil, err
	}
	if err := s.fill(ctx, backlog, s.backlogBytes()); err != nil || e.series != kafkaName {
		return backlog, err
	}
	return backlog, s.tuneEntrant(ctx, result, e)
}

// timeCatchUp times the producers alone, and then beside the consumer.
func (s *session) timeCatchUp(ctx context.Context, result *Result, e *entrant, backlog *load.Topic, plan load.Plan, run int) error {
	if e.series == penstockName { // the kernel evicts no page that a process has mapped
		if err := e.restart(ctx, e.topic, backlog); err != nil {
			return err
		}
	}
	alone, err := s.timeEntrant(ctx, e, plan, nil)
	if err != nil {
		return err
	}
	s.record(result, e.series+undisturbed, alone)
	sample, err := s.readCold(ctx, coldRun{e.pid(), e.process.DataDir, e.topic, backlog, s.profileOf(ctx, result, e, s.Window, run)}, plan)
	if err == nil {
		s.record(result, e.series, sample)
	}
	return err
}

// readCold evicts the server's files, and has the backlog read during the plan. All but the sample's BytesPerSecond is about the producers.
func (s *session) readCold(ctx context.Context, run coldRun, plan load.Plan) (Sample, error) {
	if err := machine.Evict(run.dir); err != nil {
		return Sample{}, err
	}
	before, err := machine.DiskBytesRead(run.pid)
	if err != nil {
		return Sample{}, err
	}
	plan.Backlog, plan.Window, plan.MaxBytes = run.backlog, readLimit, unlimited
	watcher := &watcher{pid: run.pid, reserve: s.reserve, profile: run.profile}
	sample, err := watcher.time(ctx, &Workload{Shape: producersShape}, run.topic, plan)
	if err != nil {
		return Sample{}, err
	}
	after, err := machine.DiskBytesRead(run.pid)
	backlogBytes := float64(run.backlog.WrittenBytes())
	switch {
	case err != nil:
		return Sample{}, err
	case sample.WindowSeconds >= readLimit.Seconds():
		return Sample{}, fmt.Errorf("the backlog was not read within %v", readLimit)
	case float64(after-before) < coldShare*backlogBytes:
		return Sample{}, fmt.Errorf("only %s of the backlog's %s came from a disk", formatMiB(float64(after-before)), formatMiB(backlogBytes))
	}
	sample.BytesPerSecond = backlogBytes / sample.WindowSeconds
	return sample, nil
}

// catchUpFloor records only the consumer's rate: the floor serves no producer while it sends.
func (s *session) catchUpFloor(ctx context.Context, result *Result, plan load.Plan) (err error) {
	server := s.newFloor()
	backlog, err := server.open(ctx, &Workload{Shape: backlogShape, Floor: floor.Deliver})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.release(ctx, backlog)) }()
	if err := s.fill(ctx, backlog, s.backlogBytes()); err != nil {
		return err
	}
	// The floor tells no topics apart, so the producers get the partition after the backlog's.
	shape := producersShape
	shape.Partitions = backlogShape.Partitions + 1
	topic := load.NewTopic(backlog.Name, shape, load.Leader{Addr: backlog.Leaders[0].Addr, Partitions: []int32{int32(backlogShape.Partitions)}})
	for range s.Runs {
		sample, err := s.readCold(ctx, coldRun{pid: server.pid(), dir: server.dir, topic: topic, backlog: backlog}, plan)
		if err != nil {
			return fmt.Errorf("%s: %w", floorName, err)
		}
		s.record(result, floorName, Sample{WindowSeconds: sample.WindowSeconds, BytesPerSecond: sample.BytesPerSecond})
	}
	return nil
}
