package tiers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// What ListOffsets takes in place of a time.
const (
	latest        = -1
	earliest      = -2
	earliestLocal = -4
)

type isolation int8

const (
	readUncommitted isolation = iota
	readCommitted
)

func (i isolation) level() kgo.IsolationLevel {
	if i == readCommitted {
		return kgo.ReadCommitted()
	}
	return kgo.ReadUncommitted()
}

func (t *Topic) offsets(query int64) ([]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: t.Name}}
	for partition := range int32(len(t.sent)) {
		asked := kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: query}
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, asked)
	}
	response, err := request.RequestWith(t.tb.Context(), t.broker)
	if err != nil {
		return nil, err
	}
	offsets := make([]int64, len(t.sent))
	for _, answer := range response.Topics[0].Partitions {
		if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
			return nil, err
		}
		offsets[answer.Partition] = answer.Offset
	}
	return offsets, nil
}

// fetch sends one request. next is where the next starts, and limit where the last would end.
func (t *Topic) fetch(partition int, offset int64, level isolation) (records []*kgo.Record, next, limit int64, err error) {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = int32(partition), offset, 8<<10
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MinBytes, request.MaxWaitMillis = int8(level), 1, int32(pollInterval.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{Topic: t.Name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	response, err := request.RequestWith(t.tb.Context(), t.broker)
	if err != nil {
		return nil, offset, 0, err
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: level.level(), Topic: t.Name, Partition: asked.Partition}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if level == readCommitted {
		return fetched.Records, next, fetched.LastStableOffset, fetched.Err
	}
	return fetched.Records, next, fetched.HighWatermark, fetched.Err
}

// read describes what consumers get from some offsets to the end. Like them, it asks again after a storage error.
func (t *Topic) read(starts []int64, level isolation) (described []string) {
	t.tb.Helper()
	for partition, offset := range starts {
		t.Await(func() error {
			for {
				records, next, limit, err := t.fetch(partition, offset, level)
				if _, answered := errors.AsType[*kerr.Error](err); answered && !errors.Is(err, kerr.KafkaStorageError) {
					t.Must(fmt.Errorf("partition %d at offset %d: %w", partition, offset, err))
				}
				for _, r := range records {
					described = append(described, describe(r))
				}
				if err != nil || next >= limit {
					return err
				}
				if next == offset {
					return fmt.Errorf("partition %d gives nothing at offset %d, though it ends at %d", partition, offset, limit)
				}
				offset = next
			}
		})
	}
	return described
}

// Verify reads the topic from its start at both isolation levels, and expects what was produced.
func (t *Topic) Verify() {
	t.tb.Helper()
	t.verifyFrom(make([]int64, len(t.sent)))
}

func (t *Topic) verifyFrom(starts []int64) {
	t.tb.Helper()
	t.Must(Compare("read_committed", t.read(starts, readCommitted), t.committedFrom(starts)))
	got := t.read(starts, readUncommitted)
	var want []string
	for partition, start := range starts {
		for _, s := range t.sent[partition] {
			text := describe(s.Record)
			if s.Offset >= start && (*s.fate != aborted || !t.transcoded || slices.Contains(got, text)) {
				want = append(want, text)
			}
		}
	}
	t.Must(Compare("read_uncommitted", got, want))
}
