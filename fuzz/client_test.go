package fuzz

import (
	"bytes"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/tools/wire"
)

const (
	acksOne = 1
	acksAll = -1

	// patience bounds a wait that ends at once unless the broker is wrong.
	patience = 30 * time.Second
)

type topicPartition struct {
	topic     string
	partition int32
}

func (p topicPartition) String() string { return fmt.Sprintf("%s-%d", p.topic, p.partition) }

// A client never retries a produce or a fetch, so its errors are the broker's own.
type client struct{ *wire.Conn }

func dial(addr string) (client, error) {
	conn, err := wire.Dial(addr)
	if err != nil {
		return client{}, err
	}
	conn.Timeout = patience
	return client{conn}, nil
}

func receive[Response kmsg.Response](c client) (response Response, err error) {
	received, err := c.Receive()
	if err != nil {
		return response, err
	}
	return received.(Response), nil
}

func call[Response kmsg.Response](c client, request kmsg.Request) (response Response, err error) {
	if err := c.Send(request); err != nil {
		return response, err
	}
	return receive[Response](c)
}

// eventually repeats try until it succeeds, or patience runs out.
func eventually(try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (c client) createTopic(name string, partitions int32, settings ...kmsg.CreateTopicsRequestTopicConfig) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Version = 5
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: 1, Configs: settings}}
	response, err := call[*kmsg.CreateTopicsResponse](c, request)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

func (c client) deleteTopic(name string) error {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Version, request.TopicNames = 5, []string{name}
	response, err := call[*kmsg.DeleteTopicsResponse](c, request)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// topics returns every topic's metadata, by name.
func (c client) topics() (map[string]kmsg.MetadataResponseTopic, error) {
	response, err := call[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 12})
	if err != nil {
		return nil, err
	}
	topics := map[string]kmsg.MetadataResponseTopic{}
	for _, topic := range response.Topics {
		topics[*topic.Topic] = topic
	}
	return topics, nil
}

func (c client) newProducerID() (int64, error) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.Version = 4
	response, err := call[*kmsg.InitProducerIDResponse](c, request)
	if err != nil {
		return 0, err
	}
	return response.ProducerID, kerr.ErrorForCode(response.ErrorCode)
}

func (c client) sendProduce(p topicPartition, acks int16, records []byte) error {
	return c.Send(&kmsg.ProduceRequest{
		Version: 9, Acks: acks, TimeoutMillis: int32(patience.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{
			Topic:      p.topic,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.partition, Records: records}},
		}},
	})
}

func (c client) receiveProduce() (baseOffset int64, err error) {
	response, err := receive[*kmsg.ProduceResponse](c)
	if err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	return answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode)
}

func (c client) produce(p topicPartition, acks int16, records []byte) (baseOffset int64, err error) {
	if err := c.sendProduce(p, acks, records); err != nil {
		return 0, err
	}
	return c.receiveProduce()
}

// fetched is one partition's answer to a fetch.
type fetched struct {
	values        [][]byte
	highWatermark int64
}

func (c client) sendFetch(p topicPartition, offset int64, wait time.Duration) error {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = p.partition, offset, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID, request.MinBytes, request.MaxWaitMillis = 12, -1, 1, int32(wait.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return c.Send(request)
}

func (c client) receiveBatches() (answer kmsg.FetchResponseTopicPartition, err error) {
	response, err := receive[*kmsg.FetchResponse](c)
	if err != nil {
		return answer, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return answer, err
	}
	answer = response.Topics[0].Partitions[0]
	return answer, kerr.ErrorForCode(answer.ErrorCode)
}

// receiveFetch also checks that the records' offsets run on from offset.
func (c client) receiveFetch(offset int64) (fetched, error) {
	answer, err := c.receiveBatches()
	if err != nil {
		return fetched{}, err
	}
	values, err := decodeValues(answer.RecordBatches, offset)
	return fetched{values, answer.HighWatermark}, err
}

// decodeValues ignores a partial batch at the end, as every consumer must.
func decodeValues(data []byte, offset int64) (values [][]byte, err error) {
	var reader batch.Reader
	for len(data) >= batch.HeaderSize && len(data) >= batch.Batch(data).Size() {
		b := batch.Batch(data[:batch.Batch(data).Size()])
		if want := offset + int64(len(values)); b.BaseOffset() != want || !b.ChecksumOK() {
			return nil, fmt.Errorf("the batch due at offset %d has offset %d, checksum ok: %t", want, b.BaseOffset(), b.ChecksumOK())
		}
		if err := reader.Each(b, func(record *batch.Record) bool {
			values = append(values, bytes.Clone(record.Value))
			return true
		}); err != nil {
			return nil, err
		}
		data = data[len(b):]
	}
	return values, nil
}

func (c client) fetch(p topicPartition, offset int64, wait time.Duration) (fetched, error) {
	if err := c.sendFetch(p, offset, wait); err != nil {
		return fetched{}, err
	}
	return c.receiveFetch(offset)
}

// readAll returns the value at every offset from 0 up to the high watermark.
func (c client) readAll(p topicPartition) (values [][]byte, err error) {
	for wait := time.Duration(0); ; wait = patience / 2 {
		offset := int64(len(values))
		got, err := c.fetch(p, offset, wait)
		if err != nil {
			return nil, fmt.Errorf("fetching %v at offset %d: %w", p, offset, err)
		}
		values = append(values, got.values...)
		if int64(len(values)) >= got.highWatermark {
			return values, nil
		}
		if wait > 0 && len(got.values) == 0 {
			return nil, fmt.Errorf("%v serves nothing at offset %d, below its high watermark %d", p, offset, got.highWatermark)
		}
	}
}

func (c client) startOffset(p topicPartition) (int64, error) {
	const earliest = -2
	response, err := call[*kmsg.ListOffsetsResponse](c, &kmsg.ListOffsetsRequest{
		Version: 6, ReplicaID: -1,
		Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic:      p.topic,
			Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: p.partition, CurrentLeaderEpoch: -1, Timestamp: earliest}},
		}},
	})
	if err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

func (c client) deleteRecords(p topicPartition, before int64) (start int64, err error) {
	response, err := call[*kmsg.DeleteRecordsResponse](c, &kmsg.DeleteRecordsRequest{
		Version: 2, TimeoutMillis: int32(patience.Milliseconds()),
		Topics: []kmsg.DeleteRecordsRequestTopic{{
			Topic:      p.topic,
			Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: p.partition, Offset: before}},
		}},
	})
	if err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	return answer.LowWatermark, kerr.ErrorForCode(answer.ErrorCode)
}

func (c client) findCoordinator(group string) error {
	response, err := call[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: group})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

func (c client) commit(group string, p topicPartition, offset int64) error {
	response, err := call[*kmsg.OffsetCommitResponse](c, &kmsg.OffsetCommitRequest{
		Version: 8, Group: group, Generation: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic:      p.topic,
			Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: p.partition, Offset: offset, LeaderEpoch: -1}},
		}},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// committed returns a group's offset, or -1 if it has none.
func (c client) committed(group string, p topicPartition) (int64, error) {
	response, err := call[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{
		Version: 7, Group: group,
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: p.topic, Partitions: []int32{p.partition}}},
	})
	if err != nil {
		return 0, err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return 0, err
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

// awaitCoordinator returns the group's offset once its coordinator has loaded.
func (c client) awaitCoordinator(group string, p topicPartition) (offset int64, err error) {
	err = eventually(func() (err error) {
		if err = c.findCoordinator(group); err == nil {
			offset, err = c.committed(group, p)
		}
		return err
	})
	return offset, err
}
