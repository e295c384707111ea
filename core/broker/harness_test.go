package broker_test

import (
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/penstock-io/penstock/core/batch"
	"github.com/penstock-io/penstock/core/broker"
	"github.com/penstock-io/penstock/core/config"
	"github.com/penstock-io/penstock/tools/wire"
	"github.com/penstock-io/penstock/wal/vfs"
)

const topic = "events"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a broker with one topic, whose partitions are dealt to its shards in turn.
func start(t *testing.T, shards int, partitions int32) *broker.Broker {
	t.Helper()
	return startOn(t, vfs.OS, shards, partitions)
}

func startWith(t *testing.T, fs vfs.FS, adjust func(*config.Config)) *broker.Broker {
	t.Helper()
	cfg := config.Default()
	cfg.DataDir, cfg.Shards.Count = t.TempDir(), 1
	cfg.Kafka.ListenAddr, cfg.Admin.ListenAddr, cfg.HTTPAddr = "127.0.0.1:0", "127.0.0.1:0", ""
	adjust(&cfg)
	b, err := broker.Start(cfg, broker.Options{FS: fs, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return b
}

func startOn(t *testing.T, fs vfs.FS, shards int, partitions int32) *broker.Broker {
	t.Helper()
	b := startWith(t, fs, func(cfg *config.Config) { cfg.Shards.Count = shards })
	resp := kmsg.CreateTopicsResponse{Version: 4}
	dial(t, b).do(&kmsg.CreateTopicsRequest{Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: topic, NumPartitions: partitions, ReplicationFactor: 1},
	}}, &resp)
	if code := resp.Topics[0].ErrorCode; code != 0 {
		t.Fatalf("create topic: error %d", code)
	}
	return b
}

// client speaks versions without tagged fields, and exchanges frames without allocating.
type client struct {
	t     *testing.T
	conn  net.Conn
	input []byte
}

func dial(t *testing.T, b *broker.Broker) *client {
	t.Helper()
	conn, err := net.Dial("tcp", b.KafkaAddr())
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return &client{t: t, conn: conn, input: make([]byte, 4<<20)}
}

func frame(req kmsg.Request) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, req, 1) }

func (c *client) send(frames []byte) {
	if _, err := c.conn.Write(frames); err != nil {
		c.t.Error(err)
	}
}

// receive returns the next response's body, which is valid until the next call.
func (c *client) receive() []byte {
	if _, err := io.ReadFull(c.conn, c.input[:8]); err != nil {
		c.t.Fatal(err)
	}
	body := c.input[:binary.BigEndian.Uint32(c.input)-4]
	if _, err := io.ReadFull(c.conn, body); err != nil {
		c.t.Fatal(err)
	}
	return body
}

func (c *client) do(req kmsg.Request, resp kmsg.Response) {
	c.send(frame(req))
	must(c.t, resp.ReadFrom(c.receive()))
}

const produceVersion, fetchVersion = 8, 11

func produce(acks int16, valueBytes int, partitions ...int32) *kmsg.ProduceRequest {
	records := batch.Append(nil, batch.NoProducer, batch.None, []batch.Record{{TimestampMs: 4e11, Value: make([]byte, valueBytes)}})
	t := kmsg.ProduceRequestTopic{Topic: topic}
	for _, index := range partitions {
		t.Partitions = append(t.Partitions, kmsg.ProduceRequestTopicPartition{Partition: index, Records: records})
	}
	return &kmsg.ProduceRequest{Version: produceVersion, Acks: acks, Topics: []kmsg.ProduceRequestTopic{t}}
}

func fetch(offset int64, waitMs int32, partitions ...int32) *kmsg.FetchRequest {
	t := kmsg.FetchRequestTopic{Topic: topic}
	for _, index := range partitions {
		t.Partitions = append(t.Partitions, kmsg.FetchRequestTopicPartition{
			Partition: index, FetchOffset: offset, CurrentLeaderEpoch: -1, PartitionMaxBytes: 1 << 20,
		})
	}
	return &kmsg.FetchRequest{
		Version: fetchVersion, ReplicaID: -1, MaxWaitMillis: waitMs, MinBytes: 1, MaxBytes: 3 << 20, SessionEpoch: -1,
		Topics: []kmsg.FetchRequestTopic{t},
	}
}

// metric sums the series whose name and labels start with prefix.
func metric(t *testing.T, b *broker.Broker, prefix string) (sum float64) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+b.AdminAddr()+"/metrics", http.NoBody)
	must(t, err)
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	defer func() { must(t, resp.Body.Close()) }()
	page, err := io.ReadAll(resp.Body)
	must(t, err)
	for line := range strings.Lines(string(page)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			value, err := strconv.ParseFloat(fields[1], 64)
			must(t, err)
			sum += value
		}
	}
	return sum
}

// connect is dial for tests that need tagged fields, or expect to be hung up on.
func connect(t *testing.T, addr string) *wire.Conn {
	t.Helper()
	conn, err := wire.Dial(addr)
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return conn
}

func ask[Resp kmsg.Response](t *testing.T, conn *wire.Conn, req kmsg.Request) Resp {
	t.Helper()
	resp, err := conn.Do(req)
	must(t, err)
	return resp.(Resp)
}

func mustBeHungUp(t *testing.T, conn *wire.Conn) {
	t.Helper()
	if frame, err := conn.ReadRaw(); !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		t.Fatalf("got %d bytes and error %v, want the connection closed", len(frame), err)
	}
}
