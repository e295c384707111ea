package compare

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/bench/workload"
	"github.com/penstock-io/penstock/tools/servers"
)

// The series of the http workload.
const (
	plainPublishes     = "Penstock, plain"
	validatedPublishes = "Penstock, validated"
	orderedPublishes   = "Penstock, ordered"
	plainBridge        = "Bridge and Kafka, plain"
	orderedBridge      = "Bridge and Kafka, ordered"
)

const gatewayConfig = `topics:
  plain: {acks: "1"}
  validated: {acks: "1", validation: {required_fields: [event_id, type, time, note]}}
  ordered: {acks: "1", ordering: {enabled: true}}
`

// bridgeLingers each have a bridge, which is idle unless a route has chosen it.
var bridgeLingers = []time.Duration{0, time.Millisecond, 5 * time.Millisecond}

var httpWorkload = Workload{
	Name: "http",
	Description: fmt.Sprintf("64 keep-alive connections each post one 1 KiB JSON document at a time, for 16 partitions, `acks=1`: as it is, "+
		"checked for four required fields, or ordered by one of %d keys. The bridge is net/http with a franz-go producer that has the best "+
		"of a few lingers and does not compress. It validates nothing, and shares the servers' core with Kafka. CPU and memory are those of all "+
		"server processes; Kafka's compiler threads are not counted. Its runs are half as long. "+
		"The floor finds the end of each plain publish, drops it and gives a fixed answer.", load.PublishKeys),
	Scenario: &Scenario{run: publishOverHTTP, Goals: []ScenarioGoal{
		{Metric: perCPU, Subject: plainPublishes, Peer: plainBridge, Ratio: 3, Text: "3×"},
		{Metric: perCPU, Subject: validatedPublishes, Peer: plainBridge, Ratio: 3, Text: "3×"},
		{Metric: perCPU, Subject: orderedPublishes, Peer: orderedBridge, Ratio: 3, Text: "3×"},
		{Metric: perCPU, Subject: validatedPublishes, Peer: plainPublishes, Ratio: 1 / 1.2, Text: "under 20% more CPU (0.83×)"},
	}},
}

func publishShape(keyBytes int) load.Shape {
	return load.Shape{Activity: load.Publish, Partitions: 16, Producers: 64, KeyBytes: keyBytes, ValueBytes: 1024}
}

// route is a name to publish to, and the series that its runs belong to.
type route struct {
	name, series string
	keyBytes     int
	topic        *load.Topic
}

// gateway is a deployment that takes publishes.
type gateway struct {
	*deployment
	routes []route
}

func publishOverHTTP(ctx context.Context, s *session, result *Result) error {
	return s.withDeployment(func(own *deployment) error {
		return s.withDeployment(func(peer *deployment) error {
			penstock, kafka := &gateway{deployment: own}, &gateway{deployment: peer}
			if s.starts(Kafka) {
				if err := s.readyBridge(ctx, result, kafka); err != nil {
					return err
				}
			}
			err := kafka.held(func() error { return s.readyGateway(ctx, penstock) })
			for run := 1; run <= s.Runs && err == nil; run++ {
				if err = kafka.held(func() error { return s.runRoutes(ctx, result, penstock, run) }); err == nil {
					err = penstock.held(func() error { return s.runRoutes(ctx, result, kafka, run) })
				}
			}
			if err == nil && s.starts(Floor) {
				err = kafka.held(func() error { return s.timeFloor(ctx, result, floorName, publishShape(0)) })
			}
			if err != nil {
				return err
			}
			return errors.Join(penstock.verifyRoutes(ctx), kafka.verifyRoutes(ctx))
		})
	})
}

func (s *session) readyGateway(ctx context.Context, g *gateway) error {
	process, err := servers.StartPenstock(ctx, servers.PenstockOptions{Dir: g.dir, Shards: s.Shards, CPUs: s.serverCPUList(), Config: gatewayConfig})
	if err != nil {
		return err
	}
	g.parts[brokersPart] = []*servers.Process{process}
	g.routes = []route{
		{name: "plain", series: plainPublishes},
		{name: "validated", series: validatedPublishes},
		{name: "ordered", series: orderedPublishes, keyBytes: load.PublishKeyBytes},
	}
	return s.openRoutes(ctx, g, process.HTTPAddr)
}

func (s *session) readyBridge(ctx context.Context, result *Result, g *gateway) error {
	s.progress("starting Apache Kafka %s and the bridge", servers.KafkaVersion)
	broker, err := servers.StartKafka(ctx, kafkaOptions(filepath.Join(g.dir, Kafka), s.serverCPUList()))
	if err != nil {
		return err
	}
	g.parts[brokersPart] = []*servers.Process{broker}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, linger := range bridgeLingers {
		front, err := servers.StartListener(ctx, g.dir, s.serverCPUList(), self, BridgeCommand, broker.Addr, linger.String())
		if err != nil {
			return err
		}
		g.parts[bridgePart] = append(g.parts[bridgePart], front)
	}
	g.routes = []route{{name: "plain", series: plainBridge}, {name: "ordered", series: orderedBridge, keyBytes: load.PublishKeyBytes}}
	if err := s.openRoutes(ctx, g, g.parts[bridgePart][0].Addr); err != nil {
		return err
	}
	if result.Kafka, err = s.tuneBehindBridge(ctx, result, g); err != nil {
		return fmt.Errorf("tune Kafka: %w", err)
	}
	for _, r := range g.routes {
		if err := s.chooseLinger(ctx, result, g, r); err != nil {
			return err
		}
	}
	return nil
}

// tuneBehindBridge opens each trial with small requests straight to Kafka. The bridge's batches are so few that they
// would take many minutes to get its code compiled.
func (s *session) tuneBehindBridge(ctx context.Context, result *Result, g *gateway) (Tuning, error) {
	direct, err := g.cluster.CreateTopic(ctx, "direct", workload.Small1.Shape, nil)
	if err != nil {
		return Tuning{}, err
	}
	t := tuner{
		session: s, workload: &Workload{Name: result.Workload, Goals: []Goal{{Metric: perCPU}}},
		nodes: g.brokers(), admin: g.cluster.Admin(), threads: new(shippedThreads),
		trial: func(ctx context.Context, plan load.Plan) (Sample, error) {
			plan.Window = trialWindow
			if _, err := s.timeWhole(ctx, g.deployment, direct, plan); err != nil {
				return Sample{}, err
			}
			return s.timePublishes(ctx, g, g.routes[0], plan)
		},
	}
	return t.tune(ctx)
}

// chooseLinger points the route at the bridge that does best on it.
func (s *session) chooseLinger(ctx context.Context, result *Result, g *gateway, r route) error {
	plan := s.plan()
	plan.Window = trialWindow
	var rates []float64
	for i, front := range g.parts[bridgePart] {
		r.topic.Gateway = front.Addr
		sample, err := s.timePublishes(ctx, g, r, plan)
		if err != nil {
			return err
		}
		s.progress("%s: %s, lingering for %v: %s", result.Workload, r.series, bridgeLingers[i], sample.summary())
		rates = append(rates, sample.RecordsPerCPUSecond)
	}
	best := slices.Index(rates, slices.Max(rates))
	r.topic.Gateway = g.parts[bridgePart][best].Addr
	result.Description += fmt.Sprintf(" For %s publishes the bridge's linger was %v.", r.name, bridgeLingers[best])
	return nil
}

// openRoutes creates the routes' topics, and makes an untimed run on each.
func (s *session) openRoutes(ctx context.Context, g *gateway, httpAddr string) (err error) {
	if g.cluster, err = load.Connect(g.brokers()[0].Addr); err != nil {
		return err
	}
	plan := s.plan()
	plan.Window = ramp
	for i := range g.routes {
		r := &g.routes[i]
		if r.topic, err = g.cluster.CreateTopic(ctx, r.name, publishShape(r.keyBytes), nil); err != nil {
			return err
		}
		r.topic.Gateway = httpAddr
		if _, err := s.timePublishes(ctx, g, *r, plan); err != nil {
			return err
		}
	}
	return nil
}

// runRoutes makes one run on each route.
func (s *session) runRoutes(ctx context.Context, result *Result, g *gateway, run int) error {
	plan := s.plan()
	plan.Window /= 2
	for _, r := range g.routes {
		if _, err := s.syncDisk(); err != nil {
			return err
		}
		var profile *profile
		if process := g.brokers()[0]; s.ProfileDir != "" && process.AdminAddr != "" {
			profile = s.newProfile(ctx, &broker{process: process}, result.Workload, plan.Window, run)
		}
		profile.start("-" + r.name)
		sample, err := s.timePublishes(ctx, g, r, plan)
		if err := errors.Join(err, profile.wait()); err != nil {
			return err
		}
		s.record(result, r.series, sample)
	}
	return nil
}

func (s *session) timePublishes(ctx context.Context, g *gateway, r route, plan load.Plan) (Sample, error) {
	sample, err := s.timeWhole(ctx, g.deployment, r.topic, plan)
	if err != nil {
		return Sample{}, fmt.Errorf("%s: %w", r.series, err)
	}
	return sample, nil
}

func (g *gateway) verifyRoutes(ctx context.Context) error {
	for _, r := range g.routes {
		if err := g.cluster.Verify(ctx, r.topic); err != nil {
			return fmt.Errorf("%s: %w", r.series, err)
		}
	}
	return nil
}
