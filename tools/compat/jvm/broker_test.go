package jvm

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/compat/trio"
	"github.com/penstock-io/penstock/tools/servers"
)

var againstKafka = flag.Bool("kafka", false, "run against Apache Kafka instead of Penstock")

const (
	// Only a broken client or broker gets near it.
	stepTimeout  = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// broker is a server or a cluster, and the test's own client of it. Methods that
// return no error fail the test instead.
type broker struct {
	*servers.Process // the first of nodes
	nodes            []*servers.Process
	t                *testing.T
	client           *kgo.Client
	admin            *kadm.Client
}

// startBroker runs the broker under test until t ends.
func startBroker(t *testing.T) *broker {
	t.Helper()
	if *againstKafka {
		return startKafka(t)
	}
	process, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Shards: 2})
	check(t, err)
	stopAtEnd(t, "Penstock", process)
	return connect(t, process)
}

func startKafka(t *testing.T) *broker {
	t.Helper()
	process, err := servers.StartKafka(t.Context(), servers.KafkaOptions{
		Dir:      t.TempDir(),
		JVMFlags: []string{"-XX:TieredStopAtLevel=1"},
		// Both only shorten a start. After a kill, Kafka waits out its old session.
		Properties: map[string]string{"broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "500"},
	})
	check(t, err)
	stopAtEnd(t, "Kafka", process)
	return connect(t, process)
}

// startCluster runs three of the broker under test until t ends.
func startCluster(t *testing.T) *broker {
	t.Helper()
	return connect(t, trio.Start(t, *againstKafka)...)
}

func connect(t *testing.T, nodes ...*servers.Process) *broker {
	t.Helper()
	b := &broker{Process: nodes[0], nodes: nodes, t: t}
	b.client = b.newClient()
	t.Cleanup(b.client.Close)
	b.admin = kadm.NewClient(b.client)
	return b
}

func (b *broker) newClient(opts ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	client, err := kgo.NewClient(append(opts,
		kgo.SeedBrokers(trio.Addrs(b.nodes)...), kgo.MetadataMinAge(pollInterval), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	check(b.t, err)
	return client
}

func (b *broker) createTopic(name string, partitions int32, settings map[string]*string) {
	b.t.Helper()
	_, err := b.admin.CreateTopic(step(b.t), partitions, int16(len(b.nodes)), settings, name)
	check(b.t, err)
	b.awaitTopic(name)
}

// awaitTopic is for Kafka, which confirms a new topic before it serves it.
func (b *broker) awaitTopic(name string) {
	b.t.Helper()
	await(b.t, func(ctx context.Context) error {
		_, err := listed(b.admin.ListEndOffsets(ctx, name))
		return err
	})
}

func (b *broker) produce(records ...*kgo.Record) {
	b.t.Helper()
	check(b.t, b.client.ProduceSync(step(b.t), records...).FirstErr())
}

// spread returns a record for each value, dealt to the partitions in turn.
func spread(topic string, partitions int, values ...string) []*kgo.Record {
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: []byte(value)}
	}
	return records
}

// offsets holds an offset for each partition of a topic.
type offsets []int64

func (o offsets) sum() (total int64) {
	for _, offset := range o {
		total += offset
	}
	return total
}

func (o offsets) of(topic string) (all kadm.Offsets) {
	for partition, offset := range o {
		all.AddOffset(topic, int32(partition), offset, -1)
	}
	return all
}

// listed converts a ListOffsets answer about one topic.
func listed(answer kadm.ListedOffsets, err error) (offsets, error) {
	if err := errors.Join(err, answer.Error()); err != nil {
		return nil, err
	}
	var found offsets
	for _, offset := range answer.Offsets().Sorted() {
		found = append(found, offset.At)
	}
	return found, nil
}

// committed returns the group's offsets in topic, with -1 where it has none.
func (b *broker) committed(ctx context.Context, group, topic string) (offsets, error) {
	answer, err := b.admin.FetchOffsetsForTopics(ctx, group, topic)
	if err := errors.Join(err, answer.Error()); err != nil {
		return nil, err
	}
	var found offsets
	for _, offset := range answer.Sorted() {
		found = append(found, offset.At)
	}
	return found, nil
}

func (b *broker) commit(group, topic string, at offsets) {
	b.t.Helper()
	// Kafka creates its offsets topic on first use, and refuses until then.
	await(b.t, func(ctx context.Context) error { return b.admin.CommitAllOffsets(ctx, group, at.of(topic)) })
}

func (b *broker) awaitCommitted(group, topic string, want offsets) {
	b.t.Helper()
	await(b.t, func(ctx context.Context) error {
		got, err := b.committed(ctx, group, topic)
		return errors.Join(err, same("the offsets of "+group, got, want))
	})
}

// awaitSettled returns a topic's end offsets once no transaction is open in it.
func (b *broker) awaitSettled(topic string) (ends offsets) {
	b.t.Helper()
	await(b.t, func(ctx context.Context) error {
		stable, stableErr := listed(b.admin.ListCommittedOffsets(ctx, topic))
		var err error
		ends, err = listed(b.admin.ListEndOffsets(ctx, topic))
		return errors.Join(stableErr, err, same("the last stable offsets of "+topic, stable, ends))
	})
	return ends
}

// read returns all of a topic, by partition and then by offset. No partition
// may have had all its records deleted.
func (b *broker) read(topic string, isolation kgo.IsolationLevel) []*kgo.Record {
	b.t.Helper()
	ends := b.awaitSettled(topic)
	// A partition may end in a marker, so markers must be seen too.
	consumer := b.newClient(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords())
	defer consumer.Close()

	ctx := step(b.t)
	partitions := make([][]*kgo.Record, len(ends))
	for reached := make(offsets, len(ends)); !slices.Equal(reached, ends); {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			b.t.Fatalf("reading %s, at %v of %v: %v", topic, reached, ends, err)
		}
		for record := range fetches.RecordsAll() {
			end := ends[record.Partition]
			reached[record.Partition] = min(record.Offset+1, end)
			if record.Offset < end && !record.Attrs.IsControl() {
				partitions[record.Partition] = append(partitions[record.Partition], record)
			}
		}
	}
	return slices.Concat(partitions...)
}

// step bounds one thing that a test waits for.
func step(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), stepTimeout)
	t.Cleanup(cancel)
	return ctx
}

// await calls attempt until it succeeds. Its error says what is still wrong.
func await(t *testing.T, attempt func(context.Context) error) {
	t.Helper()
	ctx := step(t)
	for err := attempt(ctx); err != nil; {
		time.Sleep(pollInterval)
		previous := err
		if err = attempt(ctx); err != nil && ctx.Err() != nil {
			t.Fatalf("still, after %v: %v", stepTimeout, previous)
		}
	}
}

// same returns an error that shows where got first departs from want.
func same[T comparable](what string, got, want []T) error {
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	if at == len(got) && at == len(want) {
		return nil
	}
	const shown = 5
	return fmt.Errorf("%s: got %d, want %d; from index %d, got %v, want %v",
		what, len(got), len(want), at, got[at:min(at+shown, len(got))], want[at:min(at+shown, len(want))])
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
