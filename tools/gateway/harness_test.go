package gateway

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/penstock-io/penstock/tools/servers"
)

const (
	partitions  = 3
	topicPrefix = "projects/test/topics/"
)

var againstKafka = flag.Bool("kafka", false, "put the gateway in front of Apache Kafka instead of Penstock")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// keep stops a process when the test ends.
func keep(t *testing.T, p *servers.Process, err error) *servers.Process {
	t.Helper()
	must(t, err)
	t.Cleanup(func() {
		if err := p.Stop(); err != nil || t.Failed() {
			t.Errorf("stopping: %v; the log ends:\n%s", err, p.LogTail())
		}
	})
	return p
}

func startBroker(t *testing.T, config string) *servers.Process {
	t.Helper()
	p, err := servers.StartPenstock(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Shards: 2, Config: config})
	return keep(t, p, err)
}

func startOutsideBroker(t *testing.T) *servers.Process {
	t.Helper()
	if !*againstKafka {
		return startBroker(t, "")
	}
	p, err := servers.StartKafka(t.Context(), servers.KafkaOptions{Dir: t.TempDir(), JVMFlags: []string{"-XX:TieredStopAtLevel=1"}})
	return keep(t, p, err)
}

func startGateway(t *testing.T, config string) *servers.Process {
	t.Helper()
	p, err := servers.StartGateway(t.Context(), servers.PenstockOptions{Dir: t.TempDir(), Config: config})
	return keep(t, p, err)
}

// overrides writes schema files, and returns the configuration that names their directory.
func overrides(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return fmt.Sprintf("schema_override: {schemas_dir: %q}\n", dir)
}

// answer is a publish's, or one result of a batch.
type answer struct {
	code     int
	Status   string
	Metadata struct {
		Topic     string
		Partition int32
		Offset    *int64
		MessageID string `json:"message_id"`
	}
	Error   struct{ Code, Message string }
	Results []answer
	ID      uint32 // the registry's
}

var web = &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// post sends headers that alternate between name and value.
func post(to *servers.Process, path, body string, headers ...string) (a answer, err error) {
	req, err := http.NewRequest(http.MethodPost, "http://"+to.HTTPAddr+path, strings.NewReader(body))
	if err != nil {
		return a, err
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	resp, err := web.Do(req)
	if err != nil {
		return a, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return a, err
	}
	a.code = resp.StatusCode
	return a, json.Unmarshal(text, &a)
}

func publish(t *testing.T, to *servers.Process, status int, name, body string, headers ...string) answer {
	t.Helper()
	a, err := post(to, "/v1/publish/"+name, body, headers...)
	must(t, err)
	if a.code != status {
		t.Fatalf("%s got %.100q: %+v, want status %d", name, body, a, status)
	}
	return a
}

// stored is a record as its bus holds it.
type stored struct {
	key, value string
	headers    map[string]string
	partition  int32
	codec      uint8
}

// backEnd is a test's own view of a bus.
type backEnd interface {
	create(t *testing.T, targets ...string)
	// read returns all that a target holds, with each key's records in order.
	read(t *testing.T, target string) []stored
}

// kafkaSide is the address of a broker.
type kafkaSide string

func (addr kafkaSide) connect(t *testing.T, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(opts, kgo.SeedBrokers(string(addr)), kgo.MetadataMinAge(50*time.Millisecond))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (addr kafkaSide) create(t *testing.T, targets ...string) {
	t.Helper()
	addr.createWith(t, nil, targets...)
}

func (addr kafkaSide) createWith(t *testing.T, settings map[string]*string, targets ...string) {
	t.Helper()
	created, err := kadm.NewClient(addr.connect(t)).CreateTopics(t.Context(), partitions, -1, settings, targets...)
	must(t, err)
	must(t, created.Error())
}

func (addr kafkaSide) read(t *testing.T, target string) (records []stored) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	client := addr.connect(t, kgo.ConsumeTopics(target), kgo.FetchMaxWait(50*time.Millisecond))
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, target)
	must(t, err)
	must(t, ends.Error())
	count := 0
	ends.Each(func(end kadm.ListedOffset) { count += int(end.Offset) })
	for len(records) < count {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		for r := range fetches.RecordsAll() {
			s := stored{string(r.Key), string(r.Value), map[string]string{}, r.Partition, r.Attrs.CompressionType()}
			for _, h := range r.Headers {
				s.headers[h.Key] = string(h.Value)
			}
			records = append(records, s)
		}
	}
	return records
}

type pubSubSide struct{ *pstest.Server }

func startPubSub(t *testing.T) pubSubSide {
	server := pstest.NewServerWithAddress("127.0.0.1:0")
	t.Cleanup(func() { must(t, server.Close()) })
	return pubSubSide{server}
}

func (s pubSubSide) busConfig() string {
	return fmt.Sprintf("bus: {type: pubsub, project_id: test, endpoint: %q}\n", s.Addr)
}

func (s pubSubSide) create(t *testing.T, targets ...string) {
	t.Helper()
	for _, target := range targets {
		_, err := s.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{Name: topicPrefix + target})
		must(t, err)
	}
}

func (s pubSubSide) read(_ *testing.T, target string) (records []stored) {
	for _, m := range s.Messages() {
		if m.Topic == topicPrefix+target {
			records = append(records, stored{key: m.OrderingKey, value: string(m.Data), headers: m.Attributes})
		}
	}
	return records
}

func expectValues(t *testing.T, got []stored, want ...string) {
	t.Helper()
	missing := map[string]int{}
	for _, value := range want {
		missing[value]++
	}
	for _, record := range got {
		missing[record.value]--
	}
	for value, count := range missing {
		if count != 0 {
			t.Errorf("the bus has %+d of %.100q", -count, value)
		}
	}
}
