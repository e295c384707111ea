package local

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/cluster"
)

// forwardTimeout ends an attempt at a silent broker, so that the next can go to its successor.
const forwardTimeout = 5 * time.Second

// owners are the clients of the other brokers' Kafka listeners. They carry finished batches, and never retry.
type owners struct {
	mu      sync.Mutex
	clients map[ownerKey]*kgo.Client
	closed  bool
}

// ownerKey includes the acks because a client puts its own on every request.
type ownerKey struct {
	addr    string
	acksAll bool
}

// forward sends b to the broker at addr, and returns its first offset.
func (o *owners) forward(ctx context.Context, addr string, topic *cluster.Topic, partition int32, b batch.Batch, acksAll bool) (int64, error) {
	client, err := o.client(ownerKey{addr, acksAll})
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	req := kmsg.NewPtrProduceRequest()
	req.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topic.Name, TopicID: topic.ID,
		// The client may still read a request after its context has ended.
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: slices.Clone(b)}},
	}}
	resp, err := req.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return 0, fmt.Errorf("%w: reach the partition's owner: %w", kerr.NetworkException, err)
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, fmt.Errorf("the broker at %s did not answer for the partition", addr)
	}
	answer := &resp.Topics[0].Partitions[0]
	if err = kerr.ErrorForCode(answer.ErrorCode); err != nil && answer.ErrorMessage != nil {
		err = fmt.Errorf("%s: %w", *answer.ErrorMessage, err)
	}
	return answer.BaseOffset, err
}

func (o *owners) client(key ownerKey) (*kgo.Client, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return nil, errClosed
	}
	if client := o.clients[key]; client != nil {
		return client, nil
	}
	opts := []kgo.Opt{kgo.SeedBrokers(key.addr), kgo.ClientID("penstock-gateway"), kgo.DialTimeout(forwardTimeout), kgo.DisableClientMetrics()}
	if !key.acksAll {
		opts = append(opts, kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
	}
	client, err := kgo.NewClient(opts...)
	if err != nil {
		return nil, fmt.Errorf("reach the partition's owner: %w", err)
	}
	if o.clients == nil {
		o.clients = map[ownerKey]*kgo.Client{}
	}
	o.clients[key] = client
	return client, nil
}

func (o *owners) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	for _, client := range o.clients {
		client.Close()
	}
}
