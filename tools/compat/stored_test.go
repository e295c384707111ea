package compat

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/tools/wire"
)

const (
	codecMask = 0b111
	// A batch's length field does not count itself or the offset before it.
	batchPrefixBytes = 12
	// Far more than the file, so that no batch is cut short.
	fetchMaxBytes = 16 << 20
)

// storedBatches fetches a partition's batches below end, still compressed.
func storedBatches(from target, partition int32, end int64) ([]kmsg.RecordBatch, error) {
	conn, err := wire.Dial(from.addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()

	var batches []kmsg.RecordBatch
	for offset := int64(0); offset < end; {
		bytes, err := fetch(conn, from.topic, partition, offset)
		if err != nil {
			return nil, err
		}
		if len(bytes) == 0 {
			return nil, fmt.Errorf("no records at offset %d, though the partition ends at %d", offset, end)
		}
		for len(bytes) > 0 {
			var batch kmsg.RecordBatch
			if err := batch.ReadFrom(bytes); err != nil {
				return nil, fmt.Errorf("the batch at offset %d: %w", offset, err)
			}
			if batch.FirstOffset != offset {
				return nil, fmt.Errorf("a batch starts at offset %d, want %d", batch.FirstOffset, offset)
			}
			batches = append(batches, batch)
			offset += int64(batch.LastOffsetDelta) + 1
			bytes = bytes[batchPrefixBytes+batch.Length:]
		}
	}
	return batches, nil
}

func fetch(conn *wire.Conn, topic string, partition int32, offset int64) ([]byte, error) {
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, fetchMaxBytes
	req := kmsg.NewPtrFetchRequest()
	req.Version = 12 // the last that names topics
	req.MinBytes, req.MaxWaitMillis = 1, int32(wire.DefaultTimeout.Milliseconds()/2)
	req.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	resp, err := conn.Do(req)
	if err != nil {
		return nil, err
	}
	topics := resp.(*kmsg.FetchResponse).Topics
	if len(topics) != 1 || len(topics[0].Partitions) != 1 {
		return nil, fmt.Errorf("asked for one partition and got %+v", resp)
	}
	return topics[0].Partitions[0].RecordBatches, kerr.ErrorForCode(topics[0].Partitions[0].ErrorCode)
}
