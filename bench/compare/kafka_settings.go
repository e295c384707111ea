package compare

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// setThreads resizes the pools of the running brokers, which keep their compiled
// code. Kafka lets a pool at most double or halve in one step.
func (t *tuner) setThreads(ctx context.Context, want Threads) error {
	step := func(from, to int) int { return min(max(to, (from+1)/2), 2*from) }
	var ids []int32
	for i := range t.nodes {
		ids = append(ids, int32(i+1))
	}
	for now := t.threads; *now != want; {
		*now = Threads{Network: step(now.Network, want.Network), IO: step(now.IO, want.IO)}
		err := configureBrokers(ctx, t.admin, ids,
			kadm.AlterConfig{Name: networkThreads, Value: new(strconv.Itoa(now.Network))},
			kadm.AlterConfig{Name: ioThreads, Value: new(strconv.Itoa(now.IO))})
		if err != nil {
			return fmt.Errorf("set Kafka's threads to %+v: %w", *now, err)
		}
	}
	return nil
}

// configure changes the settings of a topic, and waits until they are in force.
func configure(ctx context.Context, admin *kadm.Client, topic string, changes ...kadm.AlterConfig) error {
	altered, err := admin.AlterTopicConfigs(ctx, changes, topic)
	if err != nil {
		return err
	}
	return awaitChanges(ctx, changes, altered, func() (kadm.ResourceConfigs, error) { return admin.DescribeTopicConfigs(ctx, topic) })
}

// configureBrokers is configure for Kafka itself.
func configureBrokers(ctx context.Context, admin *kadm.Client, ids []int32, changes ...kadm.AlterConfig) error {
	altered, err := admin.AlterBrokerConfigs(ctx, changes, ids...)
	if err != nil {
		return err
	}
	return awaitChanges(ctx, changes, altered, func() (kadm.ResourceConfigs, error) { return admin.DescribeBrokerConfigs(ctx, ids...) })
}

func awaitChanges(ctx context.Context, changes []kadm.AlterConfig, altered kadm.AlterConfigsResponses, describe func() (kadm.ResourceConfigs, error)) error {
	for _, answer := range altered {
		if answer.Err != nil {
			return fmt.Errorf("%w: %s", answer.Err, answer.ErrMessage)
		}
	}
	return waitFor(ctx, time.Minute, func() (bool, error) {
		described, err := describe()
		pending := func(resource kadm.ResourceConfig) bool {
			return slices.ContainsFunc(changes, func(change kadm.AlterConfig) bool { return !inForce(change, resource.Configs) })
		}
		return len(described) == len(altered) && !slices.ContainsFunc(described, pending), err
	})
}

func inForce(change kadm.AlterConfig, configs []kadm.Config) bool {
	return slices.ContainsFunc(configs, func(config kadm.Config) bool {
		if change.Op == kadm.DeleteConfig {
			return config.Key == change.Name && config.Source == kmsg.ConfigSourceDefaultConfig
		}
		return config.Key == change.Name && config.MaybeValue() == *change.Value
	})
}
