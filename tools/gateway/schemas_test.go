package gateway

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/servers"
)

// format is a schema with the fields id and count, and records of it.
type format struct {
	name, extension, registryType, schema string

	good, withoutCount, malformed string
	messageIndexes                string
}

var formats = []format{
	{
		name: "proto", extension: ".proto", registryType: "PROTOBUF", schema: `syntax = "proto3"; message Event { string id = 1; int64 count = 2; }`,
		good: "\x0a\x01a\x10\x02", withoutCount: "\x0a\x01a", malformed: "\x10\x02\x0a\x05a", messageIndexes: "\x00",
	},
	{
		name: "avro", extension: ".avsc", registryType: "AVRO",
		schema: `{"type":"record","name":"Event","fields":[{"name":"id","type":"string"},{"name":"count","type":["null","long"]}]}`,
		good:   "\x02a\x02\x04", withoutCount: "\x02a\x00", malformed: "\x02a\x02\x04trailing",
	},
	{
		name: "json", extension: ".json", registryType: "JSON",
		schema: `{"type":"object","properties":{"id":{"type":"string"},"count":{"type":["integer","null"]}}}`,
		good:   `{"id":"a","count":2}`, withoutCount: `{"id":"a"}`, malformed: `{"id":5,"count":2}`,
	},
}

func schemaFiles() map[string]string {
	files := map[string]string{}
	for _, f := range formats {
		files[f.name+f.extension] = f.schema
	}
	return files
}

func (f format) frame(id uint32, body string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, id)) + f.messageIndexes + body
}

func (f format) register(t *testing.T, registry *servers.Process, target string) uint32 {
	t.Helper()
	body, err := json.Marshal(map[string]string{"schemaType": f.registryType, "schema": f.schema})
	must(t, err)
	a, err := post(registry, "/subjects/"+target+"-value/versions", string(body), "Content-Type", "application/vnd.schemaregistry.v1+json")
	if err != nil || a.code != 200 {
		t.Fatalf("register: %+v, %v", a, err)
	}
	return a.ID
}

// test publishes the good record, plain and framed, and has the others refused.
func (f format) test(t *testing.T, gateway *servers.Process, name string, id uint32) {
	t.Helper()
	for _, wrap := range []func(string) string{strings.Clone, func(body string) string { return f.frame(id, body) }} {
		publish(t, gateway, 200, name, wrap(f.good))
		expectViolation(t, publish(t, gateway, 400, name, wrap(f.withoutCount)), "count")
		publish(t, gateway, 400, name, wrap(f.malformed))
	}
}

func expectViolation(t *testing.T, a answer, field string) {
	t.Helper()
	if a.Error.Code != "INVALID_PAYLOAD" || !strings.Contains(a.Error.Message, fmt.Sprintf("field %q: ", field)) {
		t.Errorf("%+v does not name %s", a.Error, field)
	}
}

const registeredTopics = `
  registered-proto: {validation: {required_fields: [id, count]}}
  registered-avro: {validation: {required_fields: [id, count]}}
  registered-json: {validation: {required_fields: [id, count]}}
`

func testRegistered(t *testing.T, gateway, registry *servers.Process, side backEnd) {
	for _, f := range formats {
		name := "registered-" + f.name
		t.Run(name, func(t *testing.T) {
			side.create(t, name)
			id := f.register(t, registry, name)
			f.test(t, gateway, name, id)
			publish(t, gateway, 400, name, f.frame(id+100, f.good))
			expectValues(t, side.read(t, name), f.good, f.frame(id, f.good))
		})
	}
}

func TestBuiltInRegistry(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, "topics:"+registeredTopics)
	testRegistered(t, broker, broker, kafkaSide(broker.Addr))
}

func TestRegistryThatIsDownIsNoPass(t *testing.T) {
	t.Parallel()
	nobody, err := servers.ReserveAddr()
	must(t, err)
	broker := startBroker(t, fmt.Sprintf("bus: {schema_registry_url: \"http://%s\"}\ntopics:%s", nobody, registeredTopics))
	if a := publish(t, broker, 503, "registered-json", formats[2].good); a.Error.Code != "SCHEMA_UNAVAILABLE" {
		t.Errorf("got %+v", a)
	}
}

func TestPubSubAttachedSchema(t *testing.T) {
	t.Parallel()
	side := startPubSub(t)
	gateway := startGateway(t, side.busConfig()+"topics:"+registeredTopics)
	for i, kind := range []pubsubpb.Schema_Type{pubsubpb.Schema_PROTOCOL_BUFFER, pubsubpb.Schema_AVRO} {
		f := formats[i]
		name := "registered-" + f.name
		schema, err := side.GServer.CreateSchema(t.Context(), &pubsubpb.CreateSchemaRequest{
			Parent: "projects/test", SchemaId: f.name, Schema: &pubsubpb.Schema{Type: kind, Definition: f.schema},
		})
		must(t, err)
		_, err = side.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{
			Name: topicPrefix + name, SchemaSettings: &pubsubpb.SchemaSettings{Schema: schema.Name, Encoding: pubsubpb.Encoding_BINARY},
		})
		must(t, err)
		publish(t, gateway, 200, name, f.good)
		expectViolation(t, publish(t, gateway, 400, name, f.withoutCount), "count")
		expectValues(t, side.read(t, name), f.good)
	}
}

func TestRejectModeGuardsBothProtocols(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, "")
	side := kafkaSide(broker.Addr)
	producer := side.connect(t)
	for _, f := range formats {
		side.createWith(t, map[string]*string{"penstock.validate.mode": new("reject")}, f.name)
		id := f.register(t, broker, f.name)
		produce := func(value string) error {
			return producer.ProduceSync(t.Context(), &kgo.Record{Topic: f.name, Value: []byte(value)}).FirstErr()
		}
		must(t, produce(f.frame(id, f.good)))
		if err := produce(f.frame(id, f.malformed)); !errors.Is(err, kerr.InvalidRecord) {
			t.Errorf("%s: a malformed record gave %v", f.name, err)
		}
		publish(t, broker, 400, f.name, f.malformed)
		publish(t, broker, 200, f.name, f.good)
		expectValues(t, side.read(t, f.name), f.frame(id, f.good), f.good)
	}

	// These share a batch, which the topic refuses as a whole.
	results := publish(t, broker, 207, "json/batch", `{"id":"b"}`+"\n"+`{"id":5}`+"\n"+`{"id":"c"}`).Results
	if expectViolation(t, results[1], "id"); results[0].Status != "ok" || results[2].Status != "ok" {
		t.Errorf("the neighbours got %+v", results)
	}
}
