package compare

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/penstock-io/penstock/bench/load"
	"github.com/penstock-io/penstock/tools/servers"
)

// The series of a failover are a server's name and one of these.
const (
	killed  = ", SIGKILL"
	drained = ", SIGTERM"
)

const (
	trickleInterval = 50 * time.Millisecond
	// brokerSession is Penstock's default.
	brokerSession = 3 * time.Second
	rejoinLimit   = 2 * time.Minute
)

func clusterFailover(ctx context.Context, s *session, result *Result) error {
	runs := s.Runs
	result.Description += fmt.Sprintf(" Runs: %d, each with %v of load before a signal.", runs, s.Window)
	return s.movedTo(s.allCPUs(), func() error {
		err := s.withDeployment(func(d *deployment) error {
			if err := s.startPenstockCluster(ctx, d); err != nil {
				return err
			}
			return s.failOver(ctx, result, d, penstockName, runs)
		})
		if err != nil || !s.starts(Kafka) {
			return err
		}
		return s.withDeployment(func(d *deployment) error {
			options := servers.KafkaOptions{Dir: d.dir, JVMFlags: kafkaHeap, Properties: penstockSession}
			if err := s.startKafkaCluster(ctx, d, options); err != nil {
				return err
			}
			return s.failOver(ctx, result, d, kafkaName, 1)
		})
	})
}

func (s *session) failOver(ctx context.Context, result *Result, d *deployment, server string, runs int) error {
	if err := d.createTopic(ctx); err != nil {
		return err
	}
	for run := range runs {
		victim := d.brokers()[run%clusterSize]
		for _, fault := range []struct {
			series string
			end    func() error
		}{{server + drained, victim.Stop}, {server + killed, victim.Kill}} {
			if err := d.reunite(ctx, server); err != nil {
				return fmt.Errorf("%s: wait for every broker to have its share: %w", fault.series, err)
			}
			longest, err := d.cluster.Trickle(ctx, d.topic, trickleInterval, func() error {
				time.Sleep(s.Window)
				return fault.end()
			})
			if err != nil {
				return fmt.Errorf("%s: %w", fault.series, err)
			}
			s.record(result, fault.series, Sample{PauseMicros: float64(longest.Microseconds())})
		}
	}
	return d.verify(ctx)
}

// reunite starts the broker that is down, if one is, and waits until the partitions are spread evenly and fully replicated.
func (d *deployment) reunite(ctx context.Context, server string) error {
	for _, broker := range d.brokers() {
		if broker.Running() != nil {
			if err := broker.Restart(ctx); err != nil {
				return err
			}
		}
	}
	return waitFor(ctx, rejoinLimit, func() (bool, error) {
		topics, err := d.cluster.Admin().ListTopics(ctx, d.topic.Name)
		if err != nil || slices.ContainsFunc(topics[d.topic.Name].Partitions.Sorted(), lacksReplica) {
			return false, err
		}
		if server == kafkaName { // which would do so by itself only after minutes
			if _, err := d.cluster.Admin().ElectLeaders(ctx, kadm.ElectPreferredReplica, topics.TopicsSet()); err != nil {
				return false, err
			}
		}
		err = d.cluster.FindLeaders(ctx, d.topic)
		short := func(leader load.Leader) bool { return len(leader.Partitions) < keyedShape.Partitions/clusterSize }
		return len(d.topic.Leaders) == clusterSize && !slices.ContainsFunc(d.topic.Leaders, short), err
	})
}

func lacksReplica(p kadm.PartitionDetail) bool { return len(p.ISR) < len(p.Replicas) }
