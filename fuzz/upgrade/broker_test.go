package upgrade

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/penstock-io/penstock/core/admin"
	"github.com/penstock-io/penstock/tools/servers"
)

// What every fixture has.
const (
	plainTopic       = "plain"
	compactedTopic   = "compacted"
	transactionTopic = "transactions"
	journalledTopic  = "journalled"
	icebergTopic     = "iceberg"

	group, openTransaction, subject = "readers", "left-open", icebergTopic + "-value"
	user, password                  = "alice", "only for the fixture"
	quotaKey, quotaRate             = "consumer_byte_rate", 50 << 20
)

// longAgo is before any clock that runs these tests.
var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// broker is a running Penstock, with clients that log in as its superuser.
type broker struct {
	*servers.Process
	t        *testing.T
	ctx      context.Context
	kafka    *kadm.Client
	admin    *admin.Client
	registry *sr.Client
}

func penstock(t *testing.T) string {
	if *binary != "" {
		return *binary
	}
	return must(servers.PenstockBinary(t.Context()))(t)
}

func start(t *testing.T, dir, config string) *broker {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(cancel)
	p := must(servers.StartPenstock(ctx, servers.PenstockOptions{
		Binary: penstock(t), Dir: dir, Shards: 2, Config: config, Security: servers.Security{RootPassword: password},
	}))(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(p.LogTail())
		}
		_ = p.Kill() // it may have been stopped
	})
	b := &broker{Process: p, t: t, ctx: ctx, admin: admin.NewClient(p.AdminAddr, admin.Access{User: servers.Superuser, Password: password})}
	b.kafka = kadm.NewClient(b.client(servers.Superuser))
	b.registry = must(sr.NewClient(sr.URLs("http://"+p.HTTPAddr), sr.BasicAuth(servers.Superuser, password)))(t)
	b.await("the HTTP listener", func() bool {
		_, err := b.registry.Subjects(ctx)
		return err == nil
	})
	return b
}

func (b *broker) client(name string, options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.SASL(scram.Auth{User: name, Pass: password}.AsSha256Mechanism()), kgo.MetadataMinAge(50*time.Millisecond))...))(b.t)
	b.t.Cleanup(client.Close)
	return client
}

func (b *broker) await(what string, done func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (b *broker) ends(name string) []int64 {
	listed := must(b.kafka.ListEndOffsets(b.ctx, name))(b.t)
	check(b.t, listed.Error())
	ends := make([]int64, len(listed[name]))
	for partition, end := range listed[name] {
		ends[partition] = end.Offset
	}
	return ends
}

// read returns the records below ends. Each partition must end with a record that the isolation level shows.
func (b *broker) read(as, name string, ends []int64, isolation kgo.IsolationLevel) (records []record) {
	b.t.Helper()
	client := b.client(as, kgo.ConsumeTopics(name), kgo.FetchIsolationLevel(isolation), kgo.FetchMaxWait(100*time.Millisecond))
	defer client.Close()
	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Minute)
	defer cancel()
	for unfinished := len(ends); unfinished > 0; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			b.t.Fatalf("%s, after %d records: %v", name, len(records), err)
		}
		for r := range fetches.RecordsAll() {
			if r.Offset < ends[r.Partition] {
				records = append(records, recordOf(r))
			}
			if r.Offset == ends[r.Partition]-1 {
				unfinished--
			}
		}
	}
	return sortRecords(records)
}

func recordOf(r *kgo.Record) record {
	headers := map[string]string{}
	for _, header := range r.Headers {
		headers[header.Key] = string(header.Value)
	}
	return record{
		Partition: r.Partition, Offset: r.Offset, TimestampMs: r.Timestamp.UnixMilli(), Key: r.Key, Value: r.Value, Headers: headers, ProducerID: r.ProducerID,
	}
}

func (r record) same(other record) bool {
	return r.Partition == other.Partition && r.Offset == other.Offset && r.TimestampMs == other.TimestampMs && maps.Equal(r.Headers, other.Headers) &&
		string(r.Key) == string(other.Key) && (r.Key == nil) == (other.Key == nil) &&
		string(r.Value) == string(other.Value) && (r.Value == nil) == (other.Value == nil)
}
