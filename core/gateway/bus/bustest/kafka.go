package bustest

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/gateway/bus"
)

// Partitions is how many a topic from NewTopic has.
const Partitions = 3

var topics atomic.Int32

// OnKafka returns the harness for a bus whose topics are those of the broker at addr.
func OnKafka(_ *testing.T, b bus.Bus, addr string) Harness {
	return Harness{
		Bus:       b,
		NewTarget: func(t *testing.T) string { return NewTopic(t, addr, nil) },
		Read:      func(t *testing.T, target string, count int) []Stored { return readTopic(t, addr, target, count) },
	}
}

// Connect returns a client of the broker at addr, until the test ends.
func Connect(t *testing.T, addr string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr), kgo.MetadataMinAge(10*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// NewTopic creates a topic with these settings on the broker at addr, and returns its name.
func NewTopic(t *testing.T, addr string, settings map[string]*string) string {
	t.Helper()
	name := fmt.Sprint("bus-", topics.Add(1))
	CreateTopic(t, addr, name, settings)
	return name
}

// CreateTopic returns once each of the topic's partitions has a leader that answers.
func CreateTopic(t *testing.T, addr, name string, settings map[string]*string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	admin := kadm.NewClient(Connect(t, addr))
	if _, err := admin.CreateTopic(ctx, Partitions, -1, settings, name); err != nil {
		t.Fatal(err)
	}
	for ctx.Err() == nil {
		if ends, err := admin.ListEndOffsets(ctx, name); err == nil && ends.Error() == nil && len(ends[name]) == Partitions {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatalf("the topic %s has no leaders", name)
}

func readTopic(t *testing.T, addr, topic string, count int) []Stored {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	client := Connect(t, addr, kgo.ConsumeTopics(topic))
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err != nil {
		t.Fatal(err)
	}
	written := 0
	ends.Each(func(end kadm.ListedOffset) { written += int(end.Offset) })
	var stored []Stored
	for len(stored) < max(count, written) {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			t.Fatalf("after %d of %d records: %v", len(stored), count, err)
		}
		for r := range fetches.RecordsAll() {
			s := Stored{bus.Message{Key: r.Key, Value: r.Value}, bus.Receipt{Partition: r.Partition, Offset: r.Offset}}
			for _, h := range r.Headers {
				s.Headers = append(s.Headers, batch.Header{Key: []byte(h.Key), Value: h.Value})
			}
			stored = append(stored, s)
		}
	}
	return stored
}
