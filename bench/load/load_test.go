package load

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/bench/floor"
	"github.com/penstock-io/penstock/core/batch"
)

var keyed = Shape{
	Partitions: 8, Producers: 1, InFlight: 5, Acks: AcksAll, Idempotent: true,
	BatchesPerRequest: 3, RecordsPerBatch: 2, KeyBytes: 16, ValueBytes: 200,
}

func topicAt(addr string, shape Shape) *Topic {
	leader := Leader{Addr: addr}
	for partition := range int32(shape.Partitions) {
		leader.Partitions = append(leader.Partitions, partition)
	}
	return NewTopic("test", shape, leader)
}

// offlineProducer has no socket; its requests are taken from nextBurst.
func offlineProducer(topic *Topic) *producer {
	r := newRun(topic, Plan{})
	r.originMs = 1_700_000_000_000
	return newProducer(r, 0, topic.Leaders[0].Partitions)
}

// takeRequests decodes the producer's next bursts with kmsg, as a broker would.
func takeRequests(t *testing.T, p *producer, bursts int) (requests []kmsg.ProduceRequest) {
	t.Helper()
	headerBytes := len(formatter.AppendRequest(nil, &kmsg.ApiVersionsRequest{}, 0))
	for range bursts {
		for burst := bytes.Clone(p.nextBurst()); len(burst) > 0; {
			frame := burst[:4+binary.BigEndian.Uint32(burst)]
			burst = burst[len(frame):]
			if got := int(binary.BigEndian.Uint32(frame[frameCorrelationAt:])); got != len(requests) {
				t.Fatalf("request %d has correlation id %d", len(requests), got)
			}
			req := kmsg.ProduceRequest{Version: ProduceVersion}
			if err := req.ReadFrom(frame[headerBytes:]); err != nil {
				t.Fatal(err)
			}
			requests = append(requests, req)
		}
		p.answered = p.sent
	}
	return requests
}

func TestPatchedRequestsAreValid(t *testing.T) {
	topic := topicAt("", keyed)
	topic.identities[0].id, topic.identities[0].epoch = 42, 3
	p := offlineProducer(topic)
	requests := takeRequests(t, p, 20)
	if len(requests) != 100 || topic.Written() != 600 {
		t.Fatalf("got %d requests of %d records, want 100 of 600", len(requests), topic.Written())
	}

	var checker batch.Checker
	rules := batch.Rules{MaxBytes: 1 << 20, RequireKeys: true, NowMs: p.run.originMs}
	sequences := make([]int32, keyed.Partitions)
	for _, req := range requests {
		inRequest := make(map[int32]bool)
		for _, partition := range req.Topics[0].Partitions {
			b, err := checker.Check(bytes.Clone(partition.Records), &rules)
			if err != nil || !bytes.Equal(b, partition.Records) {
				t.Fatalf("a broker would refuse or correct a batch: %v", err)
			}
			if b.ProducerID() != 42 || b.ProducerEpoch() != 3 || b.BaseSequence() != sequences[partition.Partition] {
				t.Fatalf("got producer %d, epoch %d, sequence %d; want 42, 3, %d",
					b.ProducerID(), b.ProducerEpoch(), b.BaseSequence(), sequences[partition.Partition])
			}
			sequences[partition.Partition] += b.Count()
			inRequest[partition.Partition] = true
		}
		if len(inRequest) != keyed.BatchesPerRequest {
			t.Fatalf("a request has partitions %v, want %d different ones", inRequest, keyed.BatchesPerRequest)
		}
	}
	if slices.Contains(sequences, 0) {
		t.Errorf("a partition got nothing: %v", sequences)
	}
}

func TestRequestsGoRoundSeparateTopics(t *testing.T) {
	topic := topicAt("", Shape{
		Partitions: 3, SeparateTopics: true, RoundRobin: true, Producers: 1, InFlight: 4,
		BatchesPerRequest: 1, RecordsPerBatch: 2, ValueBytes: 10, Headers: 5,
	})
	var names []string
	var log []batch.Batch
	for _, req := range takeRequests(t, offlineProducer(topic), 1) {
		sent := req.Topics[0].Partitions[0]
		names, log = append(names, fmt.Sprint(req.Topics[0].Topic, "/", sent.Partition)), append(log, sent.Records)
	}
	if want := []string{"test.000000/0", "test.000001/0", "test.000002/0", "test.000000/0"}; !slices.Equal(names, want) {
		t.Errorf("the requests went to %v, want %v", names, want)
	}
	if want := int64(8 * (10 + 5*24)); topic.WrittenBytes() != want {
		t.Errorf("counted %d bytes, want %d", topic.WrittenBytes(), want)
	}
	wantError(t, readLog(topic, log), "")
	topic.shape.Headers++
	wantError(t, readLog(topic, log), "the record at offset 0 has 5 of its 6 headers")
}

func TestReadBackAcceptsOnlyWhatWasWritten(t *testing.T) {
	cases := []struct {
		name   string
		damage func([]batch.Batch) []batch.Batch
		want   string
	}{
		{"intact", func(log []batch.Batch) []batch.Batch { return log }, ""},
		{"lost", func(log []batch.Batch) []batch.Batch { return slices.Delete(log, 2, 3) }, "record 2 of 5 was acknowledged but is lost"},
		{"lost tail", func(log []batch.Batch) []batch.Batch { return log[:4] }, "record 4 of 5 was acknowledged but is lost"},
		{"repeated", func(log []batch.Batch) []batch.Batch { return append(log, log[1]) }, "record 1 is repeated at offset 5"},
		{"replaced", func(log []batch.Batch) []batch.Batch { log[3] = log[0]; return log }, "record 0 is repeated at offset 3"},
		{"changed", func(log []batch.Batch) []batch.Batch { log[1][100]++; return log }, "the batch at offset 1 has a wrong checksum"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			topic := topicAt("", Shape{Partitions: 1, Producers: 1, InFlight: 5, BatchesPerRequest: 1, RecordsPerBatch: 1, ValueBytes: 100})
			var log []batch.Batch
			for _, req := range takeRequests(t, offlineProducer(topic), 1) {
				log = append(log, req.Topics[0].Partitions[0].Records)
			}
			wantError(t, readLog(topic, c.damage(log)), c.want)
		})
	}
}

// readLog verifies the topic as if its one partition held these batches.
func readLog(topic *Topic, log []batch.Batch) error {
	var fetched []byte
	var offset int64
	for _, b := range log {
		b.SetBaseOffset(offset)
		fetched, offset = append(fetched, b...), b.NextOffset()
	}
	fetched = append(fetched, fetched[:80]...) // a batch cut short, as a size limit leaves it
	seen := newLedger(topic)
	if err := seen.addBatches(0, fetched); err != nil {
		return err
	}
	return seen.complete()
}

// wantError takes an empty text to mean no error.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func TestARefusedBatchFailsTheRun(t *testing.T) {
	partitions := []kmsg.ProduceResponseTopicPartition{{}, {}, {ErrorCode: kerr.OutOfOrderSequenceNumber.Code}}
	resp := kmsg.ProduceResponse{Version: ProduceVersion, Topics: []kmsg.ProduceResponseTopic{{Topic: "test", Partitions: partitions}}}
	answer := resp.AppendTo(make([]byte, answerBytesBeforeBody))
	binary.BigEndian.PutUint32(answer, uint32(len(answer)-4))

	p := offlineProducer(topicAt("", keyed))
	if err := p.check(answer[:p.answerBytes]); !errors.Is(err, kerr.OutOfOrderSequenceNumber) {
		t.Fatalf("got %v, want the broker's error", err)
	}
}

func TestARequestAllocatesNothing(t *testing.T) {
	p := offlineProducer(topicAt("", keyed))
	p.run.opened = 0
	allocations := testing.AllocsPerRun(100, func() {
		p.nextBurst()
		p.run.acknowledge(0)
		p.answered = p.sent
	})
	if allocations != 0 {
		t.Fatalf("a burst allocates %v times", allocations)
	}
}

func TestALateRequestKeepsItsPlaceInTheSchedule(t *testing.T) {
	p := offlineProducer(topicAt("", keyed))
	p.run.RecordsPerSecond = 6 // one request a second
	p.run.now = 2500 * time.Millisecond
	p.nextBurst()
	if want := []time.Duration{0, time.Second, 2 * time.Second}; p.sent != 3 || !slices.Equal(p.due[:3], want) {
		t.Fatalf("sent %d requests due at %v, want 3 due at %v", p.sent, p.due, want)
	}
}

func startFloor(t *testing.T, work floor.Work) (addr string) { return startFloorWith(t, work, nil) }

func startFloorWith(t *testing.T, work floor.Work, config *tls.Config) (addr string) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	addr, dir := listener.Addr().String(), t.TempDir()
	served := make(chan error)
	go func() { served <- floor.ServeTLS(t.Context(), listener, work, dir, config) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return addr
}

// windowCounter counts a run's window edges.
type windowCounter struct{ opened, closed int64 }

func (c *windowCounter) WindowOpened() error { c.opened++; return nil }
func (c *windowCounter) WindowClosed() error { c.closed++; return nil }
func (c *windowCounter) Sent(int64) error    { return nil }

// The byte bound ends each of these runs, so none depends on the machine's speed.
func TestRunAgainstTheFloor(t *testing.T) {
	cases := []struct {
		name  string
		shape Shape
		work  floor.Work
		rate  float64
	}{
		{"pipelined", keyed, floor.Answer, 0},
		{"requests larger than a socket's buffer", Shape{
			Partitions: 2, Producers: 1, InFlight: 1, BatchesPerRequest: 1, RecordsPerBatch: 5, ValueBytes: 1 << 20,
		}, floor.Write, 0},
		{"lz4", compressedShape(batch.LZ4), floor.Decompress, 0},
		{"zstd", compressedShape(batch.Zstd), floor.Decompress, 0},
		{"transactions", transactional, floor.Answer, 0},
		{"consumers", Shape{
			Partitions: 3, Producers: 2, InFlight: 5, BatchesPerRequest: 2, RecordsPerBatch: 16, ValueBytes: 1024, Consumers: 3,
		}, floor.Deliver, 0},
		{"end to end", Shape{
			Partitions: 4, Producers: 2, InFlight: 5, BatchesPerRequest: 1, RecordsPerBatch: 1, ValueBytes: 1024, Consumers: 1, EndToEnd: true,
		}, floor.Deliver, 20_000},
		{"a session", Shape{
			Partitions: 50, Producers: 2, InFlight: 5, RoundRobin: true, BatchesPerRequest: 1, RecordsPerBatch: 1, ValueBytes: 1024, Consumers: 2, Sessions: true,
		}, floor.Deliver, 0},
		{"the oldest versions, and a slow consumer", Shape{
			Partitions: 3, Producers: 2, InFlight: 5, OldestVersions: true, BatchesPerRequest: 2, RecordsPerBatch: 16, ValueBytes: 10, Consumers: 1, SlowConsumers: 1,
		}, floor.Deliver, 0},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			topic := topicAt(startFloor(t, c.work), c.shape)
			inFlightBytes := int64(c.shape.Producers*c.shape.InFlight) * int64(c.shape.BatchesPerRequest*c.shape.RecordsPerBatch) * max(500, c.shape.payloadBytes())
			var windows windowCounter
			plan := Plan{Window: time.Hour, MaxBytes: 12 * inFlightBytes, RecordsPerSecond: c.rate, Sleep: true, Step: time.Minute, Watcher: &windows}
			for run := int64(1); run <= 2; run++ { // the second starts from the first one's offsets
				result, err := Run(t.Context(), topic, plan)
				if err != nil {
					t.Fatal(err)
				}
				if windows != (windowCounter{run, run}) {
					t.Fatalf("after run %d the windows were %+v", run, windows)
				}
				if topic.WrittenBytes() < run*plan.MaxBytes {
					t.Fatalf("run %d ended after %d bytes, want %d", run, topic.WrittenBytes(), run*plan.MaxBytes)
				}
				if sum(result.Timeline) != result.Records {
					t.Fatalf("run %d counted %d records, but its timeline is %v", run, result.Records, result.Timeline)
				}
				if most := topic.Written() * int64(max(1, c.shape.Consumers)); result.Records <= 0 || result.Records > most {
					t.Fatalf("run %d counted %d records, want 1 to %d", run, result.Records, most)
				}
			}
		})
	}
}
