package compat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
)

// kafka-go waits these out on every run, and its defaults are many seconds.
const (
	kafkaGoFetchWait   = 500 * time.Millisecond
	kafkaGoJoinBackoff = 200 * time.Millisecond
)

func kafkaGoProduceAcked(ctx context.Context, to target, compression codec, records []record) error {
	return kafkaGoWrite(ctx, &kafka.Writer{RequiredAcks: kafka.RequireAll}, to, compression, records)
}

// kafkaGoProduceUnacked leaves RequiredAcks at its default, which is acks=0,
// and hangs up as soon as the last request is written.
func kafkaGoProduceUnacked(ctx context.Context, to target, compression codec, records []record) error {
	return kafkaGoWrite(ctx, &kafka.Writer{}, to, compression, records)
}

func kafkaGoWrite(ctx context.Context, writer *kafka.Writer, to target, compression codec, records []record) error {
	// The shared default transport would keep stale metadata and connections.
	transport := &kafka.Transport{}
	defer transport.CloseIdleConnections()
	writer.Transport = transport
	writer.Addr, writer.Topic = kafka.TCP(to.addr), to.topic
	writer.Balancer, writer.Compression = &kafka.Hash{}, kafka.Compression(compression)
	return errors.Join(writer.WriteMessages(ctx, toKafkaGo(records)...), writer.Close())
}

func kafkaGoConsume(ctx context.Context, from target, count int) (records []record, err error) {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers: []string{from.addr}, Topic: from.topic, GroupID: from.group,
		MaxWait: kafkaGoFetchWait, JoinGroupBackoff: kafkaGoJoinBackoff,
	})
	defer func() { err = errors.Join(err, reader.Close()) }()

	var messages []kafka.Message
	for len(messages) < count {
		m, err := reader.FetchMessage(ctx)
		if err != nil {
			return nil, fmt.Errorf("after %d records: %w", len(messages), err)
		}
		messages = append(messages, m)
		records = append(records, fromKafkaGo(m))
	}
	return records, reader.CommitMessages(ctx, messages...)
}

// kafkaGoConnProduce uses the low-level Conn, which has an encoder of its own
// and old, fixed request versions.
func kafkaGoConnProduce(ctx context.Context, to target, compression codec, records []record) error {
	var byPartition [partitions][]kafka.Message
	for i, m := range toKafkaGo(records) {
		byPartition[i%partitions] = append(byPartition[i%partitions], m)
	}
	for partition, messages := range byPartition {
		err := withLeader(ctx, to, partition, func(conn *kafka.Conn) error {
			for batch := range slices.Chunk(messages, 100) {
				if _, err := conn.WriteCompressedMessages(kafka.Compression(compression).Codec(), batch...); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// kafkaGoConnConsume reads each assigned partition to its end with a Conn.
func kafkaGoConnConsume(ctx context.Context, from target, _ int) (records []record, err error) {
	group, err := kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID: from.group, Brokers: []string{from.addr}, Topics: []string{from.topic}, JoinGroupBackoff: kafkaGoJoinBackoff,
	})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, group.Close()) }()
	generation, err := nextGeneration(ctx, group)
	if err != nil {
		return nil, err
	}

	ends := map[int]int64{}
	for _, assigned := range generation.Assignments[from.topic] {
		err := withLeader(ctx, from, assigned.ID, func(conn *kafka.Conn) error {
			read, end, err := readToEnd(conn, assigned.Offset)
			records, ends[assigned.ID] = append(records, read...), end
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return records, generation.CommitOffsets(map[string]map[int]int64{from.topic: ends})
}

// nextGeneration waits out a coordinator that is still being created or loaded.
func nextGeneration(ctx context.Context, group *kafka.ConsumerGroup) (*kafka.Generation, error) {
	for {
		generation, err := group.Next(ctx)
		if code, ok := errors.AsType[kafka.Error](err); !ok || !code.Temporary() && code != kafka.NotCoordinatorForGroup {
			return generation, err
		}
	}
}

func readToEnd(conn *kafka.Conn, committed int64) (records []record, end int64, err error) {
	start, end, err := conn.ReadOffsets()
	if err != nil {
		return nil, 0, err
	}
	next, err := conn.Seek(max(start, committed), kafka.SeekAbsolute)
	for err == nil && next < end {
		batch := conn.ReadBatch(1, fetchMaxBytes)
		// The error that ends this loop is also what Close returns, if it is one.
		for m, err := batch.ReadMessage(); err == nil; m, err = batch.ReadMessage() {
			records, next = append(records, fromKafkaGo(m)), m.Offset+1
		}
		err = batch.Close()
	}
	return records, end, err
}

func withLeader(ctx context.Context, at target, partition int, use func(*kafka.Conn) error) error {
	conn, err := kafka.DialLeader(ctx, "tcp", at.addr, at.topic, partition)
	if err != nil {
		return err
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		return err
	}
	if err := use(conn); err != nil {
		return fmt.Errorf("partition %d: %w", partition, err)
	}
	return nil
}

func toKafkaGo(records []record) []kafka.Message {
	var messages []kafka.Message
	for _, r := range records {
		messages = append(messages, kafka.Message{Key: []byte(r.key), Value: []byte(r.value)})
	}
	return messages
}

func fromKafkaGo(m kafka.Message) record {
	return record{key: string(m.Key), value: string(m.Value), partition: m.Partition}
}
