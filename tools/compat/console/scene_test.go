package console

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	password = "correct horse"
	hostile  = "<img src=//outside.invalid/x onerror=alert(1)>\x1b[31m\u202e/../?#&"
)

// scene fills a cluster with what the tours expect.
type scene struct {
	t      *testing.T
	opts   []kgo.Opt
	client *kgo.Client
	admin  *kadm.Client
}

func newScene(t *testing.T, opts ...kgo.Opt) *scene {
	s := &scene{t: t, opts: append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50*time.Millisecond))}
	s.client = s.connect()
	s.admin = kadm.NewClient(s.client)
	return s
}

func (s *scene) connect(opts ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(opts, s.opts...)...)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *scene) topic(name string, partitions int32, settings map[string]*string) {
	_, err := s.admin.CreateTopic(s.t.Context(), partitions, 1, settings, name)
	must(s.t, err)
}

func (s *scene) produce(records ...*kgo.Record) {
	must(s.t, s.client.ProduceSync(s.t.Context(), records...).FirstErr())
}

// commit gives a group the same offset in the first partitions of a topic.
func (s *scene) commit(group, topic string, partitions int32, offset int64) {
	var offsets kadm.Offsets
	for partition := range partitions {
		offsets.AddOffset(topic, partition, offset, -1)
	}
	must(s.t, s.admin.CommitAllOffsets(s.t.Context(), group, offsets))
}

// move asks until the brokers agree: one that has just started takes no partitions yet.
func (s *scene) move(placement kadm.AlterPartitionAssignmentsReq) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		moved, err := s.admin.AlterPartitionAssignments(s.t.Context(), placement)
		if err = cmp.Or(err, moved.Error()); err == nil || time.Now().After(deadline) {
			must(s.t, err)
			return
		}
	}
}

func (s *scene) orders() {
	s.createOrders()
	s.fillOrders()
}

func (s *scene) createOrders() {
	s.topic("orders", 4, map[string]*string{"retention.ms": new("86400000"), "bufstream.archive.kind": new("PARQUET")})
}

// fillOrders puts 100 records in each partition, and gives the group billing a lag of 60 in each.
func (s *scene) fillOrders() {
	var records []*kgo.Record
	began := time.Now().Add(-time.Minute)
	for i := range 400 {
		records = append(records, &kgo.Record{
			Topic: "orders", Partition: int32(i % 4), Timestamp: began.Add(time.Duration(i) * 137 * time.Millisecond), Key: fmt.Appendf(nil, "order-%d", i),
			Value:   fmt.Appendf(nil, `{"id":9007199254740993,"customer":"c-%d","items":[{"sku":"A-%d","count":2}],"paid":true}`, i*7%90, i),
			Headers: []kgo.RecordHeader{{Key: "source", Value: []byte("checkout")}},
		})
	}
	s.produce(records...)
	s.commit("billing", "orders", 4, 40)
}

// oddities makes records and a group that are hard to show.
func (s *scene) oddities() {
	s.topic("oddities", 1, nil)
	record := func(key string, value []byte) *kgo.Record {
		return &kgo.Record{Topic: "oddities", Key: []byte(key), Value: value}
	}
	marked := record(hostile, []byte(hostile))
	marked.Headers = []kgo.RecordHeader{{Key: hostile, Value: []byte(hostile)}}
	s.produce(marked, record("binary", []byte("\x00\x00\x00\x00\x07\x0cPenstock\xff\xfe and some more")), record("tombstone", nil),
		record("large", []byte(`{"text":"`+strings.Repeat("é", 100_000)+`"}`)))
	writer := s.connect(kgo.TransactionalID("writer"))
	for key, ending := range map[string]kgo.TransactionEndTry{"aborted": kgo.TryAbort, "committed": kgo.TryCommit} {
		must(s.t, writer.BeginTransaction())
		must(s.t, writer.ProduceSync(s.t.Context(), record(key, []byte("in a transaction"))).FirstErr())
		must(s.t, writer.EndTransaction(s.t.Context(), ending))
	}
	s.commit(hostile, "oddities", 1, 1)
}

// crowd makes more topics, partitions and groups than fit on a page.
func (s *scene) crowd() {
	s.topic("telemetry", 120, nil)
	for i := range 60 {
		s.topic(fmt.Sprintf("tenant-%02d", i), 1, nil)
		s.commit(fmt.Sprintf("report-%02d", i), "orders", 1, int64(100-i))
	}
}

// traffic writes to the topic clicks in waves until stop. A group of each protocol reads it.
func (s *scene) traffic() (stop func()) {
	const partitions = 6
	s.topic("clicks", partitions, nil)
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	nextGeneration := context.WithValue(context.Background(), "opt_in_kafka_next_gen_balancer_beta", true) //nolint:revive,staticcheck // franz-go's key
	var consumers []*kgo.Client
	for group, parent := range map[string]context.Context{"analytics": context.Background(), "search-indexer": nextGeneration} {
		consumer := s.connect(kgo.WithContext(parent), kgo.ConsumerGroup(group), kgo.ClientID(group+"-1"), kgo.ConsumeTopics("clicks"), kgo.AutoCommitInterval(time.Second))
		consumers = append(consumers, consumer)
		running.Go(func() {
			for ctx.Err() == nil {
				consumer.PollFetches(ctx)
			}
		})
	}
	running.Go(func() {
		value, beats := bytes.Repeat([]byte("click "), 50), time.Tick(50*time.Millisecond)
		for beat := 0; ctx.Err() == nil; beat++ {
			for range int(60 + 30*math.Sin(float64(beat)/120) + 10*math.Sin(float64(beat)/23)) {
				s.client.Produce(ctx, &kgo.Record{Topic: "clicks", Partition: int32(beat % partitions), Value: value}, nil)
			}
			<-beats
		}
	})
	return func() {
		cancel()
		running.Wait()
		for _, consumer := range consumers {
			consumer.Close()
		}
	}
}
