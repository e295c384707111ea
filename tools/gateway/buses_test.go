package gateway

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/servers"
)

const commonTopics = `
license_key: "sl_live_0"
topics:
  signups: {target: "signups.v1"}
  unchecked: {validation: {enabled: false, required_fields: [id]}}
  schemaless: {validation: {required_fields: [id]}}
  carts:
    ordering: {enabled: true, partition_key_header: "x-user-id", idle_ttl_secs: 60}
  by-default-header: {ordering: {}}
  proto: {validation: {enabled: true, required_fields: [id, count]}}
  avro: {validation: {enabled: true, required_fields: [id, count]}}
  json: {target: json.v1, validation: {enabled: true, required_fields: [id, count]}}
`

const kafkaTopics = `
  prompt: {acks: "all", linger_ms: 0, batch_size: 16384}
  unconfirmed: {acks: "0", linger_ms: 100, batch_size: 262144}
  packed: {acks: "1", linger_ms: 50, extra: {compression.type: "lz4"}}
  elsewhere: {bootstrap_servers: %q}
`

const pubSubTopics = `
  prompt: {message_count_threshold: 1, delay_threshold_ms: 1}
  bulk: {message_count_threshold: 3, byte_threshold: 5242880, delay_threshold_ms: 10000}
`

var commonTargets = []string{"signups.v1", "unchecked", "schemaless", "carts", "by-default-header", "proto", "avro", "json.v1", "prompt"}

func TestLocalBus(t *testing.T) {
	t.Parallel()
	other := startBroker(t, "")
	broker := startBroker(t, overrides(t, schemaFiles())+commonTopics+fmt.Sprintf(kafkaTopics, other.Addr))
	testCommon(t, broker, kafkaSide(broker.Addr))
	testKafkaTuning(t, broker, kafkaSide(broker.Addr), kafkaSide(other.Addr))
}

func TestKafkaBus(t *testing.T) {
	t.Parallel()
	outside, other := startOutsideBroker(t), startBroker(t, "")
	busConfig := fmt.Sprintf(`
bus:
  type: kafka
  bootstrap_servers: %q
  schema_registry_url: "http://%s"
  acks: "all"
  linger_ms: 1
  batch_size: 131072
  extra: {compression.type: "zstd", enable.idempotence: "true"}
`, outside.Addr, other.HTTPAddr)
	gateway := startGateway(t, busConfig+overrides(t, schemaFiles())+commonTopics+fmt.Sprintf(kafkaTopics, other.Addr)+registeredTopics)
	testCommon(t, gateway, kafkaSide(outside.Addr))
	testKafkaTuning(t, gateway, kafkaSide(outside.Addr), kafkaSide(other.Addr))
	testRegistered(t, gateway, other, kafkaSide(outside.Addr))
}

func TestPubSubBus(t *testing.T) {
	t.Parallel()
	side := startPubSub(t)
	gateway := startGateway(t, side.busConfig()+overrides(t, schemaFiles())+commonTopics+pubSubTopics)
	testCommon(t, gateway, side)

	side.create(t, "bulk")
	if a := publish(t, gateway, 200, "bulk/batch", "1\n2\n3\n").Results[2]; string(side.Message(a.Metadata.MessageID).Data) != "3" {
		t.Errorf("%+v is not the third message", a)
	}
}

func testCommon(t *testing.T, gateway *servers.Process, side backEnd) {
	side.create(t, commonTargets...)
	t.Run("target", func(t *testing.T) {
		if a := publish(t, gateway, 200, "signups", "\x00\xff", "X-Record-Trace", "t1", "Authorization", "Bearer x"); a.Metadata.Topic != "signups.v1" {
			t.Errorf("got %+v", a)
		}
		publish(t, gateway, 404, "signups.v1", "v")
		publish(t, gateway, 413, "signups", strings.Repeat("v", 11<<20))
		if got := side.read(t, "signups.v1"); len(got) != 1 || got[0].value != "\x00\xff" || !maps.Equal(got[0].headers, map[string]string{"trace": "t1"}) {
			t.Errorf("the bus has %.100v", got)
		}
		publish(t, gateway, 200, "prompt", "v")
	})
	t.Run("validation", func(t *testing.T) {
		publish(t, gateway, 200, "unchecked", "not JSON")
		results := publish(t, gateway, 207, "schemaless/batch", `{"id":1}`+"\n"+`{"id":null}`+"\n"+`{"id":3}`).Results
		expectViolation(t, results[1], "id")
		expectValues(t, side.read(t, "schemaless"), `{"id":1}`, `{"id":3}`)
		for _, f := range formats {
			f.test(t, gateway, f.name, 7)
			expectValues(t, side.read(t, strings.Replace(f.name, "json", "json.v1", 1)), f.good, f.frame(7, f.good))
		}
	})
	t.Run("ordering", func(t *testing.T) {
		publish(t, gateway, 400, "carts", "v", "X-Partition-Key", "k")
		publish(t, gateway, 200, "by-default-header", "v", "X-Partition-Key", "k")
		const keys, each = 8, 20
		var publishers sync.WaitGroup
		for key := range keys {
			publishers.Go(func() {
				for n := 0; n < each; n += 2 {
					if a, err := post(gateway, "/v1/publish/carts/batch", fmt.Sprintf("%d\n%d", n, n+1), "X-User-Id", fmt.Sprint("user-", key)); a.code != 200 {
						t.Errorf("%+v, %v", a, err)
					}
				}
			})
		}
		publishers.Wait()
		counts := expectCounting(t, side, "carts")
		for key := range keys {
			if got := counts[fmt.Sprint("user-", key)]; got != each {
				t.Errorf("key %d has %d records", key, got)
			}
		}
	})
}

// expectCounting checks that each key's values are 0, 1, 2 and so on, in the partition that Java would choose. It returns
// how many each key has.
func expectCounting(t *testing.T, side backEnd, target string) map[string]int {
	t.Helper()
	counts, java := map[string]int{}, kgo.StickyKeyPartitioner(nil).ForTopic(target)
	_, partitioned := side.(kafkaSide)
	for _, r := range side.read(t, target) {
		if r.value != strconv.Itoa(counts[r.key]) {
			t.Fatalf("key %s has %s in place %d", r.key, r.value, counts[r.key])
		}
		if want := java.Partition(&kgo.Record{Key: []byte(r.key)}, partitions); partitioned && int(r.partition) != want {
			t.Fatalf("key %s is in partition %d, not %d", r.key, r.partition, want)
		}
		counts[r.key]++
	}
	return counts
}

func testKafkaTuning(t *testing.T, gateway *servers.Process, side, other kafkaSide) {
	t.Run("tuning", func(t *testing.T) {
		side.create(t, "unconfirmed", "packed")
		other.create(t, "elsewhere")
		if a := publish(t, gateway, 200, "unconfirmed", "v"); a.Metadata.Offset != nil {
			t.Errorf("acks=0 gave the offset %d", *a.Metadata.Offset)
		}
		if a := publish(t, gateway, 200, "elsewhere", "far"); a.Metadata.Offset == nil || *a.Metadata.Offset != 0 {
			t.Errorf("got %+v", a)
		}
		expectValues(t, other.read(t, "elsewhere"), "far")

		const lz4 = 3
		publish(t, gateway, 200, "packed", strings.Repeat("v", 1000), "X-Record-A", "b")
		for _, r := range side.read(t, "packed") {
			if r.codec != lz4 {
				t.Errorf("the codec is %d", r.codec)
			}
		}
	})
}
