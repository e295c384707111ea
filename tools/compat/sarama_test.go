package compat

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// saramaSetup changes sarama's default configuration. sarama takes its request
// versions from the Kafka release that is named there.
type saramaSetup func(*sarama.Config)

var (
	saramaDefault    saramaSetup = func(*sarama.Config) {}
	saramaIdempotent saramaSetup = func(config *sarama.Config) {
		config.Version = sarama.MaxVersion
		config.Producer.Idempotent = true
		config.Producer.RequiredAcks = sarama.WaitForAll
		config.Net.MaxOpenRequests = 1
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
)

func (setup saramaSetup) produce(_ context.Context, to target, compression codec, records []record) error {
	config := setup.producerConfig()
	config.Producer.Compression = sarama.CompressionCodec(compression)
	producer, err := sarama.NewSyncProducer([]string{to.addr}, config)
	if err != nil {
		return err
	}
	return errors.Join(saramaSend(producer, to, records), producer.Close())
}

func (setup saramaSetup) producerConfig() *sarama.Config {
	config := sarama.NewConfig()
	setup(config)
	config.Producer.Return.Successes = true
	config.Producer.Flush.Frequency = 100 * time.Millisecond
	return config
}

func saramaSend(producer sarama.SyncProducer, to target, records []record) error {
	var messages []*sarama.ProducerMessage
	for _, r := range records {
		messages = append(messages, &sarama.ProducerMessage{Topic: to.topic, Key: sarama.StringEncoder(r.key), Value: sarama.StringEncoder(r.value)})
	}
	err := producer.SendMessages(messages)
	if failures, ok := errors.AsType[sarama.ProducerErrors](err); ok {
		return fmt.Errorf("%w The first: %w", err, failures[0])
	}
	return err
}

func saramaTransact(_ context.Context, to target, transactions []transaction) (err error) {
	config := saramaIdempotent.producerConfig()
	config.Producer.Transaction.ID = to.topic
	producer, err := sarama.NewSyncProducer([]string{to.addr}, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, producer.Close()) }()

	for _, t := range transactions {
		offsets := map[string][]*sarama.PartitionOffsetMetadata{to.topic: {{Partition: t.Partition, Offset: t.Offset}}}
		if err := producer.BeginTxn(); err != nil {
			return err
		}
		if err := errors.Join(saramaSend(producer, to, t.Records), producer.AddOffsetsToTxn(offsets, to.group)); err != nil {
			return err
		}
		end := producer.AbortTxn
		if t.Commit {
			end = producer.CommitTxn
		}
		if err := end(); err != nil {
			return err
		}
	}
	return nil
}

func (setup saramaSetup) consume(ctx context.Context, from target, count int) ([]record, error) {
	config := sarama.NewConfig()
	setup(config)
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	group, err := sarama.NewConsumerGroup([]string{from.addr}, from.group, config)
	if err != nil {
		return nil, err
	}

	session, leave := context.WithCancel(ctx)
	defer leave()
	handler := &saramaHandler{count: count, done: leave}
	// One session must do: nothing here gives the broker cause to rebalance.
	err = group.Consume(session, []string{from.topic}, handler)
	return handler.records, errors.Join(err, group.Close())
}

// saramaHandler collects records from all claims, and calls done at count.
type saramaHandler struct {
	count int
	done  func()

	mu      sync.Mutex
	records []record
}

func (*saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (h *saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		session.MarkMessage(m, "")
		h.add(record{key: string(m.Key), value: string(m.Value), partition: int(m.Partition)})
	}
	return nil
}

func (h *saramaHandler) add(r record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.records = append(h.records, r)
	if len(h.records) == h.count {
		h.done()
	}
}
