package compare

import (
	"context"
	"errors"
	"fmt"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/tools/servers"
)

const clusterSize = 3

func clusterLoad(ctx context.Context, s *session, result *Result) error {
	budgetBytes := s.MaxBytes / 8
	result.Description += describeBudget(budgetBytes) + s.describeRuns()
	return s.movedTo(s.allCPUs(), func() error {
		return s.withDeployment(func(kafka *deployment) error {
			if s.starts(Kafka) {
				if err := s.readyKafkaCluster(ctx, result, kafka); err != nil {
					return err
				}
			}
			return s.alternateClusters(ctx, result, kafka, budgetBytes)
		})
	})
}

// alternateClusters starts Penstock anew for each run. Kafka keeps its topic, which is read back at the end.
func (s *session) alternateClusters(ctx context.Context, result *Result, kafka *deployment, budgetBytes int64) error {
	for run := 1; run <= s.Runs; run++ {
		err := kafka.held(func() error {
			return s.withDeployment(func(d *deployment) error {
				d.budgetBytes = budgetBytes
				if err := s.startPenstockCluster(ctx, d); err != nil {
					return err
				}
				return s.runPenstock(ctx, result, d, run)
			})
		})
		if err != nil {
			return fmt.Errorf("%s, run %d: %w", penstockName, run, err)
		}
		if s.starts(Kafka) {
			sample, err := s.measureDeployment(ctx, kafka, nil)
			if err != nil {
				return fmt.Errorf("%s, run %d: %w", kafkaName, run, err)
			}
			s.record(result, kafkaName, sample)
		}
	}
	if !s.starts(Kafka) {
		return nil
	}
	return kafka.verify(ctx)
}

// held stops the brokers with SIGSTOP while work runs.
func (d *deployment) held(work func() error) (err error) {
	for _, broker := range d.brokers() {
		err = errors.Join(err, broker.Pause())
	}
	if err == nil {
		err = work()
	}
	for _, broker := range d.brokers() {
		err = errors.Join(err, broker.Resume())
	}
	return err
}

func (s *session) startPenstockCluster(ctx context.Context, d *deployment) error {
	config, err := d.startValkey(ctx, 2, "")
	if err != nil {
		return err
	}
	cluster, err := servers.StartCluster(ctx, servers.ClusterOptions{Dir: d.dir, Brokers: clusterSize, Shards: s.Shards, NoBuffer: true, Config: config})
	if err != nil {
		return err
	}
	d.parts[brokersPart], d.parts[etcdPart], d.parts[storePart] = cluster.Brokers, []*servers.Process{cluster.Etcd}, []*servers.Process{cluster.MinIO}
	return nil
}

func (s *session) startKafkaCluster(ctx context.Context, d *deployment, options servers.KafkaOptions) (err error) {
	s.progress("starting %d brokers of Apache Kafka %s", clusterSize, servers.KafkaVersion)
	d.parts[brokersPart], err = servers.StartKafkaCluster(ctx, options, clusterSize)
	return err
}

func (s *session) readyKafkaCluster(ctx context.Context, result *Result, d *deployment) (err error) {
	if err := s.startKafkaCluster(ctx, d, kafkaOptions(d.dir, "")); err != nil {
		return err
	}
	if err := d.createTopic(ctx); err != nil {
		return err
	}
	t := tuner{
		session: s, workload: &Workload{Name: result.Workload, Goals: []Goal{{Metric: perCPU}}},
		nodes: d.brokers(), admin: d.cluster.Admin(), threads: new(shippedThreads),
		trial: func(ctx context.Context, plan load.Plan) (Sample, error) {
			plan.Window = 2 * trialWindow // a cluster answers more slowly
			return s.timeLoad(ctx, d, plan)
		},
	}
	if result.Kafka, err = t.tune(ctx); err != nil {
		return fmt.Errorf("tune Kafka: %w", err)
	}
	return nil
}
