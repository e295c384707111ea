package stock

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/bench/events"
	"github.com/penstock-io/penstock/tools/servers"
)

// FranzGo is franz-go, in this process.
type FranzGo struct{}

// Produce implements Client.
func (FranzGo) Produce(ctx context.Context, job Job) error {
	client, err := newFranzClient(job)
	if err != nil {
		return err
	}
	defer client.Close()
	failure := kgo.AbortingFirstErrPromise(client)
	for range job.Passes {
		for _, event := range events.All() {
			client.Produce(ctx, &kgo.Record{Topic: job.Topic, Value: event}, failure.Promise())
		}
	}
	return errors.Join(client.Flush(ctx), failure.Err())
}

// Consume implements Client.
func (FranzGo) Consume(ctx context.Context, job Job) (consumed int64, err error) {
	client, err := newFranzClient(job, kgo.ConsumerGroup(job.Topic), kgo.ConsumeTopics(job.Topic))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	for consumed < job.Records() && err == nil {
		fetches := client.PollFetches(ctx)
		consumed, err = consumed+int64(fetches.NumRecords()), fetches.Err()
	}
	return consumed, err
}

func newFranzClient(job Job, opts ...kgo.Opt) (*kgo.Client, error) {
	if job.CAFile != "" {
		config, err := servers.Certificates{CAFile: job.CAFile}.ClientConfig()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.DialTLSConfig(config))
	}
	return kgo.NewClient(append(opts, kgo.SeedBrokers(job.Addr))...)
}
