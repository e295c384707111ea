package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/machine"
	"github.com/penstock-io/penstock/tools/servers"
)

// entrant is a broker that a scenario starts for one series, with one topic for all of its runs.
type entrant struct {
	series   string // a broker is Kafka if this is kafkaName, and otherwise Penstock
	shape    load.Shape
	settings map[string]string // the topic's

	shards     int               // Penstock's, if it shares all of the caller's cores; zero for the servers' own
	config     string            // Penstock's
	properties map[string]string // Kafka's, over those of kafkaOptions

	beforeRun func(ctx context.Context) error // may be nil

	*broker
	topic *load.Topic
}

// withEntrant starts the broker in a directory of its own, creates its topic, and removes all of that after use.
func (s *session) withEntrant(ctx context.Context, e *entrant, use func() error) (err error) {
	dir, err := os.MkdirTemp(s.dir, "entrant")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	process, err := s.startEntrant(ctx, e, dir)
	if err != nil {
		return err
	}
	if e.broker, err = connectProcess(e.series, process); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.stop()) }()
	if e.topic, err = e.cluster.CreateTopic(ctx, "measured", e.shape, e.settings); err != nil {
		return fmt.Errorf("%s: %w", e.series, err)
	}
	return use()
}

func (s *session) startEntrant(ctx context.Context, e *entrant, dir string) (*servers.Process, error) {
	if e.series == kafkaName {
		s.progress("starting Apache Kafka %s", servers.KafkaVersion)
		options := kafkaOptions(dir, s.serverCPUList())
		maps.Copy(options.Properties, e.properties)
		return servers.StartKafka(ctx, options)
	}
	options := servers.PenstockOptions{Dir: dir, Shards: cmp.Or(e.shards, s.Shards), Config: e.config}
	if e.shards == 0 {
		options.CPUs = s.serverCPUList()
	}
	return servers.StartPenstock(ctx, options)
}

// withEntrants starts and readies each in turn. They are all held when use begins.
func (s *session) withEntrants(ctx context.Context, entrants []*entrant, ready func(*entrant) error, use func() error) error {
	if len(entrants) == 0 {
		return use()
	}
	e := entrants[0]
	return s.withEntrant(ctx, e, func() error {
		if err := e.awake(ctx, func() error { return ready(e) }); err != nil {
			return err
		}
		return s.withEntrants(ctx, entrants[1:], ready, use)
	})
}

// besideKafka returns Penstock's entrant and, if Kafka takes part, one with the same topic and these properties.
func (s *session) besideKafka(penstock *entrant, properties map[string]string) []*entrant {
	if !s.starts(Kafka) {
		return []*entrant{penstock}
	}
	return []*entrant{penstock, {series: kafkaName, shape: penstock.shape, settings: penstock.settings, properties: properties}}
}

// tuneEntrant warms a Kafka up with the load of its topic.
func (s *session) tuneEntrant(ctx context.Context, result *Result, e *entrant) (err error) {
	t := tuner{
		session: s, workload: &Workload{Name: result.Workload, Brief: true, Goals: []Goal{{Metric: perCPU}}},
		nodes: []*servers.Process{e.process}, admin: e.cluster.Admin(), threads: new(shippedThreads),
		trial: func(ctx context.Context, plan load.Plan) (Sample, error) {
			return s.watch(e.broker).time(ctx, &Workload{Shape: e.shape}, e.topic, plan)
		},
	}
	if result.Kafka, err = t.tune(ctx); err != nil {
		return fmt.Errorf("tune Kafka: %w", err)
	}
	return nil
}

// alternate makes the entrants' runs of the plan, and then reads back what they wrote.
func (s *session) alternate(ctx context.Context, result *Result, entrants []*entrant, plan load.Plan) error {
	for run := 1; run <= s.Runs; run++ {
		for _, e := range entrants {
			err := e.awake(ctx, func() error {
				sample, err := s.timeEntrant(ctx, e, plan, s.profileOf(ctx, result, e, plan.Window, run))
				if err == nil {
					s.record(result, e.series, sample)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	for _, e := range entrants {
		if err := e.awake(ctx, func() error { return e.cluster.Verify(ctx, e.topic) }); err != nil {
			return err
		}
	}
	return nil
}

// timeEntrant runs the plan on the entrant's topic, with nothing left dirty by earlier runs.
func (s *session) timeEntrant(ctx context.Context, e *entrant, plan load.Plan, profile *profile) (Sample, error) {
	if err := machine.Sync(s.dir); err != nil {
		return Sample{}, err
	}
	if e.beforeRun != nil {
		if err := e.beforeRun(ctx); err != nil {
			return Sample{}, err
		}
	}
	watcher := s.watch(e.broker)
	watcher.profile = profile
	return watcher.time(ctx, &Workload{Shape: e.shape}, e.topic, plan)
}

// profileOf is nil unless one is wanted. Its files are named after the workload and the series.
func (s *session) profileOf(ctx context.Context, result *Result, e *entrant, window time.Duration, run int) *profile {
	if s.ProfileDir == "" || e.series == kafkaName {
		return nil
	}
	series := strings.NewReplacer(",", "", " ", "-").Replace(strings.ToLower(e.series))
	return s.newProfile(ctx, e.broker, result.Workload+"-"+series, window, run)
}

// fill writes this much payload to a topic, untimed and as fast as it goes.
func (s *session) fill(ctx context.Context, topic *load.Topic, payloadBytes int64) error {
	plan := s.plan()
	plan.Window, plan.MaxBytes, plan.Strict, plan.Watcher = time.Hour, payloadBytes, true, &watcher{reserve: s.reserve}
	_, err := load.Run(ctx, topic, plan)
	return err
}

// writeOnce has the topic's first producer send one request, and returns when it is acknowledged.
func (s *session) writeOnce(ctx context.Context, topic *load.Topic) error {
	return s.fill(ctx, topic, 1)
}
