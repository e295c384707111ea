package stock

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/bench/events"
)

// FranzGo is franz-go, in this process.
type FranzGo struct{}

// Produce implements Client.
func (FranzGo) Produce(ctx context.Context, job Job) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(job.Addr))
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
	client, err := kgo.NewClient(kgo.SeedBrokers(job.Addr), kgo.ConsumerGroup(job.Topic), kgo.ConsumeTopics(job.Topic))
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
