package kafka_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/core/gateway/bus"
	"github.com/penstock-io/penstock/core/gateway/bus/bustest"
	"github.com/penstock-io/penstock/tools/servers"
)

// newPublisher returns a new topic, and the way to it.
func newPublisher(t *testing.T, b bus.Bus, settings map[string]*string) (string, bus.Publisher) {
	t.Helper()
	topic := bustest.NewTopic(t, broker.Addr, settings)
	return topic, bustest.Publisher(t, b, bustest.Route(topic))
}

func expectStored(t *testing.T, topic string, want map[string][]string) {
	t.Helper()
	count := 0
	for _, values := range want {
		count += len(values)
	}
	bustest.ExpectValues(t, bustest.OnKafka(t, nil, broker.Addr).Read(t, topic, count), want)
}

func publishBriefly(t *testing.T, p bus.Publisher, messages ...bus.Message) []error {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, errs := bustest.Publish(ctx, p, messages...)
	return errs
}

func TestContract(t *testing.T) {
	t.Run("default", func(t *testing.T) { bustest.Run(t, bustest.OnKafka(t, open(t, nil), broker.Addr)) })
	t.Run("not idempotent", func(t *testing.T) {
		b := open(t, func(c *config.Tuning) { c.Acks, c.Linger, c.BatchBytes = 1, 2*time.Millisecond, 16384 })
		bustest.Run(t, bustest.OnKafka(t, b, broker.Addr))
	})
}

func TestKeysArePartitionedAsByJava(t *testing.T) {
	_, p := newPublisher(t, open(t, nil), nil)
	for key, murmur2 := range map[string]int32{"21": -973932308, "foobar": -790332482, "abc": 479470107} {
		if got, want := bustest.MustPublish(t, p, bustest.Message(key, "v"))[0].Partition, murmur2&0x7fffffff%bustest.Partitions; got != want {
			t.Errorf("%s went to partition %d, want %d", key, got, want)
		}
	}
}

func TestARefusedRecordFailsAlone(t *testing.T) {
	b := open(t, func(c *config.Tuning) { c.Linger = 5 * time.Millisecond })
	topic, p := newPublisher(t, b, map[string]*string{"max.message.bytes": new("2000")})
	large, want := strings.Repeat("x", 3000), map[string][]string{}
	var senders sync.WaitGroup
	for sender := range 8 { // more than there are solo clients
		key := strconv.Itoa(sender)
		var call []bus.Message
		var wantErrs []error
		for i := range 400 { // too many for one of the topic's batches
			switch value := strconv.Itoa(i); {
			case i < 40*sender:
				call, wantErrs, want[key] = append(call, bustest.Message(key, value)), append(wantErrs, nil), append(want[key], value)
			case i == 40*sender:
				call, wantErrs = append(call, bustest.Message(key, large)), append(wantErrs, bus.ErrTooLarge)
			default:
				call, wantErrs = append(call, bustest.Message(key, value)), append(wantErrs, bus.ErrSkipped)
			}
		}
		want[""] = append(want[""], key)
		call, wantErrs = append(call, bustest.Message("", large), bustest.Message("", key)), append(wantErrs, bus.ErrTooLarge, nil)
		senders.Go(func() {
			_, errs := bustest.Publish(t.Context(), p, call...)
			bustest.ExpectErrors(t, errs, wantErrs...)
		})
	}
	senders.Wait()
	expectStored(t, topic, want)

	_, p = newPublisher(t, b, map[string]*string{"cleanup.policy": new("compact")})
	_, errs := bustest.Publish(t.Context(), p, bustest.Message("", "needs a key"), bustest.Message("k", "v"))
	bustest.ExpectErrors(t, errs, bus.ErrRefused, nil)
}

func TestATimedOutRecordIsNotOvertaken(t *testing.T) {
	topic, p := newPublisher(t, open(t, func(c *config.Tuning) { c.Extra.MaxBufferedMessages = 4 }), nil)
	bustest.MustPublish(t, p, bustest.Message("k", "1"))
	must(t, broker.Pause())
	late := bustest.Message("k", "2")
	longEnoughToSend, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	_, errs := bustest.Publish(longEnoughToSend, p, late)
	bustest.ExpectErrors(t, errs, context.DeadlineExceeded)
	clear(late.Value)
	bustest.ExpectErrors(t, publishBriefly(t, p, bustest.Message("k", "never sent")), context.DeadlineExceeded)
	m := bustest.Message("", "too many")
	bustest.ExpectErrors(t, publishBriefly(t, p, m, m, m, m), bus.ErrBusy, bus.ErrBusy, bus.ErrBusy, bus.ErrBusy)
	must(t, broker.Resume())
	bustest.MustPublish(t, p, bustest.Message("k", "3"))
	expectStored(t, topic, map[string][]string{"k": {"1", "2", "3"}})
}

func TestACrashOfTheBrokerLosesAndRepeatsNothing(t *testing.T) {
	topic, p := newPublisher(t, open(t, nil), nil)
	want := map[string][]string{}
	var senders, started sync.WaitGroup
	for sender := range 6 {
		key, values := strconv.Itoa(sender), make([]string, 300)
		for i := range values {
			values[i] = strconv.Itoa(i)
		}
		want[key] = values
		started.Add(1)
		senders.Go(func() {
			for i := 0; i < len(values); i += 1 + sender {
				var call []bus.Message
				for _, value := range values[i:min(i+1+sender, len(values))] {
					call = append(call, bustest.Message(key, value))
				}
				if bustest.MustPublish(t, p, call...); i == 0 {
					started.Done()
				}
			}
		})
	}
	started.Wait()
	err := errors.Join(broker.Kill(), broker.Restart(t.Context()))
	senders.Wait()
	must(t, err)
	expectStored(t, topic, want)
}

func TestARecreatedTopicIsFoundAgain(t *testing.T) {
	topic, p := newPublisher(t, open(t, nil), nil)
	bustest.MustPublish(t, p, bustest.Message("k", "old"))
	_, err := kadm.NewClient(bustest.Connect(t, broker.Addr)).DeleteTopic(t.Context(), topic)
	must(t, err)
	bustest.CreateTopic(t, broker.Addr, topic, nil)
	bustest.MustPublish(t, p, bustest.Message("k", "new"))
	expectStored(t, topic, map[string][]string{"k": {"new"}})
}

func TestATunedRouteHasItsOwnProducer(t *testing.T) {
	b := open(t, nil)
	topic, shared := newPublisher(t, b, nil)
	tuned := bustest.Route(topic)
	tuned.Name, tuned.Tuned, tuned.Tuning.BootstrapServers = "tuned", true, []string{broker.Addr}
	tuned.Tuning.Acks, tuned.Tuning.Extra.Compression = 0, "zstd"
	m := bustest.Message("k", strings.Repeat("compressible ", 100))
	if receipt := bustest.MustPublish(t, shared, m)[0]; receipt.Offset != 0 {
		t.Errorf("with acks=all: %+v", receipt)
	}
	if receipt := bustest.MustPublish(t, bustest.Publisher(t, b, tuned), m)[0]; receipt.Offset != -1 {
		t.Errorf("with acks=0: %+v", receipt)
	}
	consumer := bustest.Connect(t, broker.Addr, kgo.ConsumeTopics(topic))
	var records []*kgo.Record
	for len(records) < 2 {
		records = append(records, consumer.PollFetches(t.Context()).Records()...)
	}
	const zstd = 4
	if first, second := records[0], records[1]; first.ProducerID < 0 || first.Attrs.CompressionType() != 0 ||
		second.ProducerID >= 0 || second.Attrs.CompressionType() != zstd {
		t.Errorf("producer %d used codec %d, and %d used %d", first.ProducerID, first.Attrs.CompressionType(), second.ProducerID, second.Attrs.CompressionType())
	}
}

func TestBatchSizeEndsTheLinger(t *testing.T) {
	b := open(t, func(c *config.Tuning) { c.Linger, c.BatchBytes = time.Minute, 1000 })
	_, p := newPublisher(t, b, nil)
	for range 2 { // before the topic's partitions are known, and after
		bustest.MustPublish(t, p, bustest.Message("k", strings.Repeat("x", 2000)))
	}
	_, p = newPublisher(t, open(t, func(c *config.Tuning) { c.Linger = time.Minute }), nil)
	bustest.ExpectErrors(t, publishBriefly(t, p, bustest.Message("k", "small")), context.DeadlineExceeded)
}

func TestALargeRecordNeedsMessageMaxBytes(t *testing.T) {
	b := open(t, func(c *config.Tuning) { c.Extra.MessageMaxBytes = 3 << 20 })
	_, p := newPublisher(t, b, map[string]*string{"max.message.bytes": new("4000000")})
	_, errs := bustest.Publish(t.Context(), p, bus.Message{Value: make([]byte, 3<<20-100)}, bus.Message{Value: make([]byte, 3<<20)})
	bustest.ExpectErrors(t, errs, nil, bus.ErrTooLarge)
}

func TestAClusterThatIsDown(t *testing.T) {
	silent, err := servers.ReserveAddr()
	must(t, err)
	route := bustest.Route("t")
	p := bustest.Publisher(t, open(t, func(c *config.Tuning) { c.BootstrapServers, c.Extra.MessageTimeout = []string{silent}, time.Second }), route)
	_, errs := bustest.Publish(t.Context(), p, bustest.Message("k", "v"))
	bustest.ExpectErrors(t, errs, syscall.ECONNREFUSED)

	b := open(t, func(c *config.Tuning) { c.BootstrapServers = []string{silent} })
	p = bustest.Publisher(t, b, route)
	var waiting sync.WaitGroup
	waiting.Go(func() {
		_, errs := bustest.Publish(t.Context(), p, bustest.Message("", "v"))
		bustest.ExpectErrors(t, errs, kgo.ErrClientClosed)
	})
	must(t, b.Close())
	waiting.Wait()
}
