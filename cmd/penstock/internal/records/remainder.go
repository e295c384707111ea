package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/cmd/penstock/internal/position"
)

const probeBytes = 64 << 10

// remainder is what is still to be read: in each partition, from At up to End.
type remainder struct {
	client       *kgo.Client
	topic, group string
	spans        map[int32]position.Span
}

func findRemainder(ctx context.Context, client *kgo.Client, s Selection) (*remainder, error) {
	spans, err := position.Find(ctx, kadm.NewClient(client), s.Topic, s.From, nil)
	if err == nil {
		spans, err = position.Keep(spans, s.Topic, s.Partitions)
	}
	if err != nil {
		return nil, err
	}
	var furthest int64
	for _, span := range spans {
		furthest = max(furthest, span.End)
	}
	if s.From.Kind == position.Offset && s.From.Value > furthest {
		return nil, fmt.Errorf("offset %d is past the end, which is at %d", s.From.Value, furthest)
	}
	r := &remainder{client: client, topic: s.Topic, group: s.Group, spans: spans}
	return r, r.followGroup(ctx)
}

func (r *remainder) advance(partition int32, offset int64) {
	if span, known := r.spans[partition]; known && offset > span.At {
		span.At = offset
		r.spans[partition] = span
	}
}

func (r *remainder) isEmpty() bool {
	for _, span := range r.spans {
		if span.At < span.End {
			return false
		}
	}
	return true
}

// followGroup counts what the group has committed as read, whichever member read it.
func (r *remainder) followGroup(ctx context.Context) error {
	if r.group == "" {
		return nil
	}
	committed, err := kadm.NewClient(r.client).FetchOffsets(ctx, r.group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("group %s: %w", r.group, err)
	}
	for partition, offset := range committed[r.topic] {
		r.advance(partition, offset.At)
	}
	return nil
}

// skipGaps passes offsets that will never yield a record: those that another member has read, that retention has
// deleted, or that compaction has emptied. Silence alone proves nothing, as the broker may only be slow.
func (r *remainder) skipGaps(ctx context.Context) error {
	admin := kadm.NewClient(r.client)
	topics, err := admin.ListTopics(ctx, r.topic)
	if err = cmp.Or(err, topics.Error()); err != nil {
		return fmt.Errorf("topic %s: %w", r.topic, err)
	}
	starts, err := admin.ListStartOffsets(ctx, r.topic)
	if err = cmp.Or(err, r.followGroup(ctx)); err != nil {
		return err
	}
	for partition := range r.spans {
		if r.advance(partition, starts[r.topic][partition].Offset); r.spans[partition].At < r.spans[partition].End {
			r.probe(ctx, topics[r.topic], partition)
		}
	}
	return nil
}

// probe advances to a partition's next record, or past the batches that hold none. A failure changes nothing.
func (r *remainder) probe(ctx context.Context, topic kadm.TopicDetail, partition int32) {
	at := r.spans[partition].At
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, at, probeBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = 1 // committed
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, r.client.Broker(int(topic.Partitions[partition].Leader)))
	if err != nil || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return
	}
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: at, IsolationLevel: kgo.ReadCommitted(), Topic: topic.Topic, Partition: partition},
		&response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	if len(fetched.Records) > 0 {
		next = fetched.Records[0].Offset
	}
	if fetched.Err == nil {
		r.advance(partition, next)
	}
}
