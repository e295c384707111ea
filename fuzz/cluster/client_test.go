package cluster

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/wire"
)

// newClient gives up on a silent broker within seconds, so that the time until writes resume is mostly the cluster's.
func newClient(addrs []string, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(addrs...),
		kgo.DialTimeout(time.Second),
		kgo.ProduceRequestTimeout(2 * time.Second),
		kgo.RequestTimeoutOverhead(2 * time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.RetryTimeout(5 * time.Second),
		kgo.AlwaysRetryEOF(), // a kill may come at a connection's first request
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(8 << 10),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.StopProducerOnDataLossDetected(),
		kgo.UnknownTopicRetries(-1),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
	}, opts...)...)
}

// client has no history of its own, so it is free of what earlier clients have learned.
func (r *rig) client(opts ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	client, err := newClient(r.Addrs(), opts...)
	r.must(err)
	r.t.Cleanup(client.Close)
	return client
}

func (r *rig) admin() *kadm.Client { return kadm.NewClient(r.client()) }

func (r *rig) createTopic(name string, partitions int32, configs settings) (id kadm.TopicID) {
	r.t.Helper()
	admin, values := r.admin(), map[string]*string{}
	for key, value := range configs {
		values[key] = &value
	}
	r.await("the topic "+name, func(ctx context.Context) error {
		// An attempt that timed out may have worked.
		if _, err := admin.CreateTopic(ctx, partitions, 1, values, name); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		topics, err := admin.ListTopics(ctx, name)
		id = topics[name].ID
		return errors.Join(err, topics.Error())
	})
	return id
}

func (r *rig) deleteTopic(name string) {
	r.t.Helper()
	admin := r.admin()
	r.await("the deletion of "+name, func(ctx context.Context) error {
		if _, err := admin.DeleteTopic(ctx, name); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return err
		}
		return nil
	})
}

// ledBy waits until a broker leads some partitions of a topic, and returns those.
func (r *rig) ledBy(broker int, topic string) (partitions []int32) {
	r.t.Helper()
	admin := r.admin()
	r.await(fmt.Sprintf("broker %d to lead part of %s", broker+1, topic), func(ctx context.Context) error {
		topics, err := admin.ListTopics(ctx, topic)
		for _, p := range topics[topic].Partitions.Sorted() {
			if p.Leader == int32(broker+1) {
				partitions = append(partitions, p.Partition)
			}
		}
		if len(partitions) == 0 {
			return errors.Join(err, fmt.Errorf("the topic is %+v", topics[topic]))
		}
		return nil
	})
	return partitions
}

// numbered is the value that a plain test writes at an offset.
func numbered(offset int64) []byte { return fmt.Appendf(nil, "%0200d", offset) }

// produceNumbered fills a partition's offsets from and up to those given.
func (r *rig) produceNumbered(topic string, partition int32, from, to int64) {
	r.t.Helper()
	var records []*kgo.Record
	for offset := from; offset < to; offset++ {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Value: numbered(offset)})
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	r.must(r.client(kgo.AllowIdempotentProduceCancellation()).ProduceSync(ctx, records...).FirstErr())
	if got := records[0].Offset; got != from {
		r.t.Fatalf("%s-%d goes on at offset %d, want %d", topic, partition, got, from)
	}
}

// expectNumbered checks that a partition holds exactly the offsets from and up to those given.
func (r *rig) expectNumbered(topic string, partition int32, from, to int64) {
	r.t.Helper()
	admin := r.admin()
	var start, end kadm.ListedOffset
	r.await("the offsets of "+topic, func(ctx context.Context) error {
		starts, startErr := admin.ListStartOffsets(ctx, topic)
		ends, endErr := admin.ListEndOffsets(ctx, topic)
		start, end = starts[topic][partition], ends[topic][partition]
		return errors.Join(startErr, endErr, start.Err, end.Err)
	})
	if start.Offset != from || end.Offset != to {
		r.t.Fatalf("%s-%d has the offsets from %d to %d, want from %d to %d", topic, partition, start.Offset, end.Offset, from, to)
	}

	consumer := r.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().At(from)}}))
	defer consumer.PurgeTopicsFromClient(topic)
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	for next := from; next < to; {
		fetches := consumer.PollFetches(ctx)
		r.must(fetches.Err())
		for record := range fetches.RecordsAll() {
			if record.Offset != next || !slices.Equal(record.Value, numbered(next)) {
				r.t.Fatalf("%s-%d: got %q at offset %d, want the record of offset %d", topic, partition, record.Value, record.Offset, next)
			}
			next++
		}
	}
}

// The rest is for requests that go to one broker, once, whatever the metadata says.

func ask[Response kmsg.Response](addr string, request kmsg.Request) (response Response, err error) {
	conn, err := wire.Dial(addr)
	if err != nil {
		return response, err
	}
	defer conn.Close()
	conn.Timeout = patience
	answer, err := conn.Do(request)
	if err != nil {
		return response, err
	}
	return answer.(Response), nil
}

const noProducerID = -1

// encodeBatch makes a batch of one record.
func encodeBatch(producerID int64, sequence int32, value []byte) []byte {
	record := kmsg.Record{Value: value}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: producerID, FirstSequence: sequence,
		NumRecords: 1, Records: record.AppendTo(nil),
	}
	if producerID == noProducerID {
		batch.ProducerEpoch, batch.FirstSequence = -1, -1
	}
	const lengthEnd, checksumEnd = 12, 21
	encoded := batch.AppendTo(nil)
	batch.Length = int32(len(encoded) - lengthEnd)
	batch.CRC = int32(crc32.Checksum(encoded[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}

// produceAt sends a batch with acks=all.
func produceAt(addr, topic string, partition int32, batch []byte) (offset int64, err error) {
	response, err := ask[*kmsg.ProduceResponse](addr, &kmsg.ProduceRequest{
		Version: 9, Acks: -1, TimeoutMillis: 5000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}}}},
	})
	if err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	return answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode)
}

// fetchAt does not wait for records.
func fetchAt(addr, topic string, partition int32, offset int64) (kmsg.FetchResponseTopicPartition, error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID = 12, -1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := ask[*kmsg.FetchResponse](addr, request)
	if err != nil {
		return kmsg.FetchResponseTopicPartition{}, err
	}
	answer := response.Topics[0].Partitions[0]
	return answer, kerr.ErrorForCode(answer.ErrorCode)
}

func (r *rig) expectRetriable(what string, err error) {
	r.t.Helper()
	if !kerr.IsRetriable(err) {
		r.t.Fatalf("%s: got the error %v, want a retriable one", what, err)
	}
}
