package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	retryInterval = 10 * time.Millisecond
	retryLimit    = time.Minute
	// partitionsAtOnce keeps a request below the 10,000 metadata records that Kafka allows it.
	partitionsAtOnce = 9000
)

// Cluster does the untimed work around a run, through an ordinary client.
type Cluster struct {
	options []kgo.Opt
	client  *kgo.Client
	admin   *kadm.Client
}

// Connect returns a client for the cluster that the brokers at addrs belong to.
func Connect(addrs ...string) (*Cluster, error) { return ConnectWith(kgo.SeedBrokers(addrs...)) }

// ConnectWith is Connect for a client's options. Their TLS and login go for the timed connections too.
func ConnectWith(options ...kgo.Opt) (*Cluster, error) {
	client, err := newClient(options)
	if err != nil {
		return nil, err
	}
	return &Cluster{options: options, client: client, admin: kadm.NewClient(client)}, nil
}

// newClient returns a client that retries promptly.
func newClient(options []kgo.Opt, more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(slices.Concat(options, more), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(retryInterval), kgo.RequestTimeoutOverhead(retryLimit),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryInterval }))...)
}

// Security says whether connections have TLS, and whether they log in with SASL.
func (c *Cluster) Security() (tls, sasl bool) {
	d := dialerLike(c.client)
	return d.tls != nil, len(d.mechanisms) > 0
}

// Admin gives access to the rest of the cluster's administration.
func (c *Cluster) Admin() *kadm.Client { return c.admin }

// Close drops the client's connections.
func (c *Cluster) Close() { c.client.Close() }

// CreateTopic creates a topic for the shape, and waits until every partition's
// leader serves it and the coordinators that the shape needs are ready.
func (c *Cluster) CreateTopic(ctx context.Context, name string, shape Shape, settings map[string]string) (*Topic, error) {
	configs := make(map[string]*string, len(settings))
	for key, value := range settings {
		configs[key] = &value
	}
	if shape.SegmentBytes > 0 {
		configs["segment.bytes"] = new(strconv.Itoa(shape.SegmentBytes))
	}
	topic := NewTopic(name, shape)
	topic.dialer = dialerLike(c.client)
	partitions := shape.Partitions / len(topic.names)
	created, err := c.admin.CreateTopics(ctx, int32(min(partitions, partitionsAtOnce)), int16(cmp.Or(shape.Replicas, -1)), configs, topic.names...)
	for _, answer := range created {
		if err = answer.Err; err != nil && answer.ErrMessage != "" {
			err = fmt.Errorf("%w (%s)", err, answer.ErrMessage)
		}
		if err != nil {
			break
		}
	}
	if err == nil && partitions > partitionsAtOnce {
		var grown kadm.CreatePartitionsResponses
		grown, err = c.admin.UpdatePartitions(ctx, partitions, topic.names...)
		err = cmp.Or(err, grown.Error())
	}
	if err == nil {
		err = c.FindLeaders(ctx, topic)
	}
	for i := 0; err == nil && i < len(topic.identities); i++ {
		err = retry(ctx, func() error { return c.initProducer(ctx, topic, i) })
	}
	if err == nil {
		err = retry(ctx, func() error { return c.verifyCommits(ctx, topic) })
	}
	if err == nil && shape.Activity == Rebalance {
		err = c.formGroup(ctx, topic)
	}
	if err != nil {
		return nil, fmt.Errorf("create topic %s: %w", name, err)
	}
	return topic, nil
}

// DeleteTopic deletes a topic. The broker may remove its files later.
func (c *Cluster) DeleteTopic(ctx context.Context, topic *Topic) error {
	deleted, err := c.admin.DeleteTopics(ctx, topic.names...)
	err = cmp.Or(err, deleted.Error())
	if err == nil && topic.shape.Activity == Rebalance {
		err = c.disbandGroup(ctx, topic)
	}
	if err != nil {
		return fmt.Errorf("delete topic %s: %w", topic.Name, err)
	}
	return nil
}

// FindLeaders waits until every partition's leader serves it, and notes them in the topic.
func (c *Cluster) FindLeaders(ctx context.Context, topic *Topic) error {
	return retry(ctx, func() error { return c.findLeaders(ctx, topic) })
}

func (c *Cluster) findLeaders(ctx context.Context, topic *Topic) error {
	metadata, err := c.admin.Metadata(ctx, topic.names...)
	if err != nil {
		return err
	}
	led := make(map[int32][]int32)
	for partition := range int32(topic.shape.Partitions) {
		name, index := topic.locate(partition)
		detail := metadata.Topics[name]
		found, ok := detail.Partitions[index]
		if err := cmp.Or(detail.Err, found.Err); err != nil || !ok {
			return cmp.Or[error](err, kerr.LeaderNotAvailable)
		}
		led[found.Leader] = append(led[found.Leader], partition)
		topic.ID, topic.Replicas = detail.ID, len(found.Replicas)
	}
	topic.Leaders = nil
	for _, broker := range metadata.Brokers {
		if partitions := led[broker.NodeID]; len(partitions) > 0 {
			addr := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
			topic.Leaders = append(topic.Leaders, Leader{Addr: addr, Partitions: partitions})
		}
	}
	if len(led) == 0 || len(led) != len(topic.Leaders) {
		return kerr.LeaderNotAvailable
	}
	// A broker may name itself as the leader before it has opened the partition.
	_, err = c.endOffsets(ctx, topic)
	return err
}

func (c *Cluster) endOffsets(ctx context.Context, topic *Topic) ([]int64, error) {
	listed, err := c.admin.ListEndOffsets(ctx, topic.names...)
	if err != nil {
		return nil, err
	}
	if err := listed.Error(); err != nil {
		return nil, err
	}
	offsets := make([]int64, topic.shape.Partitions)
	for partition := range offsets {
		end, ok := listed.Lookup(topic.locate(int32(partition)))
		if !ok {
			return nil, kerr.UnknownTopicOrPartition
		}
		offsets[partition] = end.Offset
	}
	return offsets, nil
}

func (c *Cluster) initProducer(ctx context.Context, topic *Topic, index int) error {
	req, producer := kmsg.NewPtrInitProducerIDRequest(), &topic.identities[index]
	if topic.shape.Activity == Transact {
		req.TransactionalID, req.TransactionTimeoutMillis = new(topic.clientName(index)), transactionTimeoutMs
	}
	resp, err := req.RequestWith(ctx, c.client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return err
	}
	producer.id, producer.epoch = resp.ProducerID, resp.ProducerEpoch
	return nil
}

// retry repeats attempt while it fails with an error that Kafka calls retriable.
func retry(ctx context.Context, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, retryLimit)
	defer cancel()
	for {
		err := attempt()
		if !kerr.IsRetriable(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		case <-time.After(retryInterval):
		}
	}
}
