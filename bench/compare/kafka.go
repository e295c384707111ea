package compare

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/tools/servers"
)

const (
	networkThreads = "num.network.threads"
	ioThreads      = "num.io.threads"
	flushMessages  = "flush.messages"

	trialRamp   = 100 * time.Millisecond
	trialWindow = 900 * time.Millisecond
)

// Threads are the sizes of Kafka's two request thread pools.
type Threads struct {
	Network int `json:"network"`
	IO      int `json:"io"`
}

var shippedThreads = Threads{Network: 3, IO: 8}

// threadChoices are worth trying on one core: few threads switch less, and
// many overlap their syncs.
func threadChoices(w *Workload) []Threads {
	if w.KafkaSyncs {
		return []Threads{shippedThreads, {3, 32}, {1, 16}}
	}
	return []Threads{shippedThreads, {1, 4}, {1, 1}}
}

// Tuning is how Kafka was made ready for a workload.
type Tuning struct {
	Threads       Threads `json:"threads"`
	WarmUpSeconds float64 `json:"warm_up_seconds"`
	Warm          bool    `json:"warm"`                            // false if the warm-up hit its limit
	TopRate       float64 `json:"top_records_per_second,omitzero"` // for a paced workload
}

func (t Tuning) describe() string {
	if t == (Tuning{}) {
		return notMeasured
	}
	text := fmt.Sprintf("%d + %d, %.0f s", t.Threads.Network, t.Threads.IO, t.WarmUpSeconds)
	if !t.Warm {
		text += ", **cut short**"
	}
	return text
}

// internalTopics are where Kafka's coordinators keep what an activity changes.
var internalTopics = map[load.Activity]string{
	load.Commit:    "__consumer_offsets",
	load.Rebalance: "__consumer_offsets",
	load.Transact:  "__transaction_state",
}

var kafkaHeap = []string{"-Xms2g", "-Xmx2g"}

// penstockSession has Kafka miss a broker as soon as Penstock does.
var penstockSession = map[string]string{
	"broker.session.timeout.ms":    fmt.Sprint(brokerSession.Milliseconds()),
	"broker.heartbeat.interval.ms": fmt.Sprint(brokerSession.Milliseconds() / 6),
}

// kafkaOptions are for a Kafka that is held with SIGSTOP during the other servers' runs.
func kafkaOptions(dir, cpus string) servers.KafkaOptions {
	const dayMs = "86400000"
	return servers.KafkaOptions{
		Dir:      dir,
		CPUs:     cpus,
		JVMFlags: kafkaHeap,
		Properties: map[string]string{
			// No node may take itself or another for dead after being held.
			"broker.session.timeout.ms":          dayMs,
			"controller.quorum.fetch.timeout.ms": dayMs,
			"replica.lag.time.max.ms":            dayMs,
			// A deleted topic's files must go before the next run, not a minute into it.
			"log.initial.task.delay.ms":   "100",
			"log.segment.delete.delay.ms": "100",
			// As in Penstock.
			"log.retention.check.interval.ms": "5000",
		},
	}
}

// tuner warms Kafka up and finds its best thread counts, in short closed-loop
// trials whose figures are used for nothing else.
type tuner struct {
	*session
	workload *Workload
	nodes    []*servers.Process
	admin    *kadm.Client
	threads  *Threads // those in force
	trial    func(ctx context.Context, plan load.Plan) (Sample, error)
}

// tuneKafka tunes the single broker. For a stock client it first warms it up with the replay, which gives its compiler
// more to go on in a second than the client does in ten.
func (s *session) tuneKafka(ctx context.Context, w *Workload) (tuning Tuning, err error) {
	warm, began := true, time.Now()
	if w.Stock != nil {
		err := s.rehearse(ctx, w.replayed(), func(t *tuner) (err error) {
			warm, err = t.warmUp(ctx)
			return err
		})
		if err != nil {
			return Tuning{}, err
		}
	}
	replayed := time.Since(began)
	err = s.rehearse(ctx, w, func(t *tuner) (err error) {
		tuning, err = t.tune(ctx)
		return err
	})
	tuning.Warm, tuning.WarmUpSeconds = tuning.Warm && warm, tuning.WarmUpSeconds+replayed.Seconds()
	return tuning, err
}

// rehearse gives use a tuner of the single broker, on a topic that it deletes afterwards.
func (s *session) rehearse(ctx context.Context, w *Workload, use func(*tuner) error) (err error) {
	r := &rehearsal{session: s, workload: w}
	if r.topic, err = s.kafka.open(ctx, w); err != nil {
		return err
	}
	defer func() {
		if r.topic != nil {
			err = errors.Join(err, s.kafka.release(ctx, r.topic))
		}
	}()
	return use(&tuner{s, w, []*servers.Process{s.kafka.process}, s.kafka.cluster.Admin(), &s.kafkaThreads, r.trial})
}

// tune leaves Kafka warm, and with its best thread counts.
func (t *tuner) tune(ctx context.Context) (tuning Tuning, err error) {
	choices := threadChoices(t.workload)
	if t.KafkaThreads != (Threads{}) {
		choices = []Threads{t.KafkaThreads}
	}
	// The fewer threads it competes with, the sooner the compiler is done.
	if err := t.setThreads(ctx, choices[len(choices)-1]); err != nil {
		return Tuning{}, err
	}
	began := time.Now()
	if tuning.Warm, err = t.warmUp(ctx); err != nil {
		return Tuning{}, err
	}
	tuning.WarmUpSeconds = time.Since(began).Seconds()
	plan := t.plan()
	plan.RecordsPerSecond = t.workload.Rate
	if t.workload.Paced {
		if _, tuning.TopRate, err = t.probe(ctx, choices, plan, []Goal{{Metric: rate}}); err != nil {
			return Tuning{}, err
		}
		plan.RecordsPerSecond = t.planFor(t.workload, tuning).RecordsPerSecond
	}
	if tuning.Threads, _, err = t.probe(ctx, choices, plan, t.workload.Goals); err != nil {
		return Tuning{}, err
	}
	return tuning, t.setThreads(ctx, tuning.Threads)
}

// probe returns the choice that does best at the goals' metrics together, and that choice's rate.
func (t *tuner) probe(ctx context.Context, choices []Threads, plan load.Plan, goals []Goal) (Threads, float64, error) {
	var best Threads
	var bestSample Sample
	for _, threads := range slices.Backward(choices) {
		if err := t.setThreads(ctx, threads); err != nil {
			return Threads{}, 0, err
		}
		sample, err := t.trial(ctx, plan)
		if err != nil {
			return Threads{}, 0, err
		}
		t.progress("%s: Kafka with %d network and %d I/O threads: %s", t.workload.Name, threads.Network, threads.IO, sample.summary())
		if best == (Threads{}) || beats(sample, bestSample, goals) {
			best, bestSample = threads, sample
		}
	}
	return best, bestSample.RecordsPerSecond, nil
}

func beats(sample, other Sample, goals []Goal) bool {
	advantage := 1.0
	for _, g := range goals {
		advantage *= g.Metric.advantage(g.Metric.of(sample), g.Metric.of(other))
	}
	return advantage > 1
}

// rehearsal runs the single broker's trials.
type rehearsal struct {
	*session
	workload *Workload
	topic    *load.Topic
}

// trial keeps its topic until that holds half of a run's bytes. A stock
// client and its replay need an empty one.
func (r *rehearsal) trial(ctx context.Context, plan load.Plan) (_ Sample, err error) {
	if full := r.topic; full.WrittenBytes() > r.MaxBytes/2 && !r.workload.OneTopic || r.workload.Replay != (load.Shape{}) && full.Written() > 0 {
		r.topic = nil
		if err := r.kafka.release(ctx, full); err != nil {
			return Sample{}, err
		}
		if r.topic, err = r.kafka.open(ctx, r.workload); err != nil {
			return Sample{}, err
		}
	}
	plan.Ramp, plan.Window = trialRamp, trialWindow
	return r.watch(r.kafka).time(ctx, r.workload, r.topic, plan)
}
