package group

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
)

// Each benchmark times one request to a very large group, which holds its shard for that long.
const largeTopics, largePartitionsEach, largeMembers = 160, 62, 1000

// indexedTopics finds a topic by id in constant time, as the broker does.
type indexedTopics struct {
	topicTable
	byID map[[16]byte]Topic
}

func (t indexedTopics) ByID(id [16]byte) (Topic, bool) {
	topic, found := t.byID[id]
	return topic, found
}

// forgetfulLog keeps nothing, so that only the Coordinator is timed.
type forgetfulLog struct{ memoryLog }

func (*forgetfulLog) Append([]batch.Record) error { return nil }

func newLargeWorld(b *testing.B) (w *world, names []string) {
	b.ReportAllocs()
	w = newWorld(b)
	topics := indexedTopics{w.topics, make(map[[16]byte]Topic)}
	for i := range largeTopics {
		topic := Topic{ID: [16]byte{byte(i), 9}, Name: fmt.Sprintf("topic-%03d", i), Partitions: largePartitionsEach}
		w.topics[topic.Name], topics.byID[topic.ID] = topic, topic
		names = append(names, topic.Name)
	}
	w.c = New(w.config, &forgetfulLog{}, topics)
	w.c.Start(w.now)
	return w, names
}

func (w *world) enter(id string, topics []string) {
	w.c.ConsumerGroupHeartbeat(w.now, testClient, w.peer(id, topics...).request(), func(resp *beatResponse) { wantCode(w.t, resp.ErrorCode, nil) })
}

// newCrowdedWorld has a consumer group in which every member has reached its target.
func newCrowdedWorld(b *testing.B) (w *world, names []string) {
	w, names = newLargeWorld(b)
	for range 2 {
		for i := range largeMembers {
			w.enter(fmt.Sprint(i), names)
		}
	}
	return w, names
}

func (w *world) commitOfAll(names []string) func() {
	req := &kmsg.OffsetCommitRequest{Version: 9, Group: testGroup, Generation: -1}
	for _, name := range names {
		partitions := make([]kmsg.OffsetCommitRequestTopicPartition, w.topics[name].Partitions)
		for i := range partitions {
			partitions[i].Partition = int32(i)
		}
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: name, Partitions: partitions})
	}
	reply := func(resp *kmsg.OffsetCommitResponse) { wantCode(w.t, resp.Topics[0].Partitions[0].ErrorCode, nil) }
	return func() { w.c.OffsetCommit(w.now, testClient, req, reply) }
}

func BenchmarkLargeFirstMember(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		w, names := newLargeWorld(b)
		b.StartTimer()
		w.enter("first", names)
	}
}

func BenchmarkLargeConsumerGroup(b *testing.B) {
	w, names := newCrowdedWorld(b)
	b.Run("describe", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			w.c.DescribeConsumerGroup(w.now, 1, testGroup, func(kmsg.ConsumerGroupDescribeResponseGroup) {})
		}
	})
	b.Run("join", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			w.enter("last", names)
			b.StopTimer()
			w.beat(w.peer("last").bareRequest(leaveEpoch))
			w.enter("0", names)
			b.StartTimer()
		}
	})
}

func BenchmarkLargeClassicRecord(b *testing.B) {
	w, _ := newLargeWorld(b)
	value := kmsg.GroupMetadataValue{Version: classicGroupValueVersion, Protocol: new("range"), Leader: new("0")}
	for i := range largeMembers {
		member := kmsg.GroupMetadataValueMember{MemberID: fmt.Sprint(i), Subscription: make([]byte, 2800), Assignment: make([]byte, 200)}
		value.Members = append(value.Members, member)
	}
	for b.Loop() {
		wantEqual(b, w.c.writeClassicGroup(w.now, testGroup, &value), nil)
	}
}

func BenchmarkLargeFirstCommit(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		w, names := newLargeWorld(b)
		commit := w.commitOfAll(names)
		b.StartTimer()
		commit()
	}
}

func BenchmarkLargeDeletion(b *testing.B) {
	w, names := newLargeWorld(b)
	commit := w.commitOfAll(names)
	for b.Loop() {
		b.StopTimer()
		commit()
		b.StartTimer()
		w.c.DeleteGroup(w.now, testGroup, func(err error) { wantEqual(b, err, nil) })
	}
}

func BenchmarkCommitOfFourOffsets(b *testing.B) {
	w, _ := newLargeWorld(b)
	commit := w.commitOfAll([]string{orders.Name})
	for b.Loop() {
		commit()
	}
}
