package compat

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

var franzCodecs = map[codec]kgo.CompressionCodec{
	none:   kgo.NoCompression(),
	gzip:   kgo.GzipCompression(),
	snappy: kgo.SnappyCompression(),
	lz4:    kgo.Lz4Compression(),
	zstd:   kgo.ZstdCompression(),
}

func franzProduce(ctx context.Context, to target, compression codec, records []record) error {
	producer, err := kgo.NewClient(kgo.SeedBrokers(to.addr), kgo.DefaultProduceTopic(to.topic),
		kgo.ProducerBatchCompression(franzCodecs[compression]))
	if err != nil {
		return err
	}
	defer producer.Close()

	var messages []*kgo.Record
	for _, r := range records {
		messages = append(messages, kgo.KeyStringRecord(r.key, r.value))
	}
	return producer.ProduceSync(ctx, messages...).FirstErr()
}

func franzConsume(ctx context.Context, from target, count int) ([]record, error) {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(from.addr), kgo.ConsumeTopics(from.topic), kgo.ConsumerGroup(from.group))
	if err != nil {
		return nil, err
	}
	defer consumer.Close()

	var records []record
	for len(records) < count {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("after %d records: %w", len(records), err)
		}
		for m := range fetches.RecordsAll() {
			records = append(records, record{key: string(m.Key), value: string(m.Value), partition: int(m.Partition)})
		}
	}
	if err := consumer.CommitUncommittedOffsets(ctx); err != nil {
		return nil, err
	}
	return records, consumer.LeaveGroupContext(ctx)
}
