package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/penstock-io/penstock/tools/servers"
	"github.com/penstock-io/penstock/wal"
	"github.com/penstock-io/penstock/wal/vfs"
)

const (
	// Iceberg's files name each other by absolute paths. This one follows the broker to whichever directory it runs in.
	// Nothing expires, whenever that is.
	writtenWith = `
storage: {mode: shared_fs, durable.root: /proc/self/cwd/store}
kafka.offsets_retention_minutes: 52560000
topic_defaults: {retention.ms: -1}
`
	pruneAtOnce = "storage.local_retention: {time_minutes: 0, check_interval_minutes: 0.002}\nkafka.retention_check_interval_ms: 100\n"
	century     = "3153600000000"
)

// writer fills a broker, and remembers what it was told has been stored.
type writer struct {
	*broker
	contents
}

func writeFixture(t *testing.T, fixture string) {
	if _, err := os.Stat(fixture); err == nil {
		t.Fatalf("%s exists, and a fixture is never replaced", fixture)
	}
	dir := t.TempDir()
	w := &writer{broker: start(t, dir, writtenWith+pruneAtOnce), contents: contents{Topics: map[string]topic{}}}
	w.writeArchives()
	check(t, w.Stop())

	w.broker = start(t, dir, writtenWith+"kafka.retention_check_interval_ms: 100\n")
	w.writeCompacted()
	w.writePlain()
	w.writeAccess()
	w.writeTransactions()
	check(t, w.Stop())

	// Now only a crash is left to record. No segment is sealed in this life, so nothing is checkpointed for a minute.
	w.broker = start(t, dir, writtenWith)
	w.create(journalledTopic, 1, nil)
	w.produce(w.client(servers.Superuser), journalledTopic, 0, 30)
	w.ClusterID = must(w.kafka.BrokerMetadata(w.ctx))(t).Cluster
	for name, written := range w.Topics {
		written.Ends = w.ends(name)
		w.Topics[name] = written
	}
	check(t, w.Kill())
	w.loseUnsynced()

	run(t, dir, "metadata", "backup", backupFile, "--data-dir", "data")
	check(t, os.WriteFile(filepath.Join(dir, configFile), []byte(writtenWith), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, contentsFile), must(json.Marshal(w.contents))(t), 0o600))
	pack(t, dir, fixture)
}

func (w *writer) create(name string, partitions int32, settings map[string]string) {
	values := map[string]*string{}
	for key, value := range settings {
		values[key] = &value
	}
	created := must(w.kafka.CreateTopic(w.ctx, partitions, 1, values, name))(w.t)
	w.Topics[name] = topic{ID: fmt.Sprintf("%x", created.ID[:]), Settings: settings}
}

// produce sends one batch of count records, among them null and empty keys and values.
func (w *writer) produce(client *kgo.Client, name string, partition int32, count int) {
	records := make([]*kgo.Record, count)
	for i := range records {
		serial := len(w.Topics[name].Records) + i
		r := kgo.KeyStringRecord(fmt.Sprint("key-", serial), strings.Repeat(fmt.Sprintf("%s %d é\x00", name, serial), 1+i%4))
		switch r.Headers = []kgo.RecordHeader{{Key: "serial", Value: fmt.Append(nil, serial)}}; {
		case name == icebergTopic: // an Avro string in Confluent's frame
			r.Value = append(must(new(sr.ConfluentHeader).AppendEncode(nil, w.SchemaID, nil))(w.t), 2, byte('a'+i))
		case i == 1:
			r.Key, r.Value, r.Headers = nil, []byte{}, nil
		case i == 2:
			r.Key, r.Value = []byte{}, nil
		}
		r.Partition, records[i] = partition, r
	}
	w.send(client, name, records...)
}

func (w *writer) send(client *kgo.Client, name string, records ...*kgo.Record) {
	for i, r := range records {
		r.Topic, r.Timestamp = name, longAgo.Add(time.Duration(len(w.Topics[name].Records)+i)*time.Second)
	}
	check(w.t, client.ProduceSync(w.ctx, records...).FirstErr())
	written := w.Topics[name]
	for _, r := range records {
		written.Records = append(written.Records, recordOf(r))
	}
	w.Topics[name] = written
}

func (w *writer) segments(name, pattern string) []string {
	return must(filepath.Glob(filepath.Join(w.DataDir, "wal", "segments", w.Topics[name].ID+pattern)))(w.t)
}

// writeArchives leaves records of each kind that only the store has, and after them some that only the WAL has.
func (w *writer) writeArchives() {
	schema := sr.Schema{Schema: `{"type":"record","name":"Order","fields":[{"name":"item","type":"string"}]}`}
	w.Schema, w.SchemaID = schema.Schema, must(w.registry.CreateSchema(w.ctx, subject, schema))(w.t).ID
	w.create("flat", 2, map[string]string{"bufstream.archive.kind": "FLAT"})
	w.create("parquet", 2, map[string]string{"bufstream.archive.kind": "PARQUET"})
	w.create(icebergTopic, 2, map[string]string{
		"bufstream.archive.kind": "ICEBERG", "bufstream.archive.iceberg.catalog": "local", "bufstream.archive.iceberg.table": "shop.orders",
	})
	client := w.client(servers.Superuser)
	for _, name := range slices.Sorted(maps.Keys(w.Topics)) {
		for range 2 {
			w.produce(client, name, 0, 20)
			w.produce(client, name, 1, 10)
			must(w.admin.FlushArchive(w.ctx, name))(w.t)
		}
		w.await("the pruning of "+name, func() bool { return len(w.segments(name, "*.log")) == 0 })
		w.produce(client, name, 0, 5)
	}
}

// writeCompacted overwrites five keys, deletes one, waits for compaction, and then keeps it from ever running again.
func (w *writer) writeCompacted() {
	w.create(compactedTopic, 1, map[string]string{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0.0", "delete.retention.ms": century})
	client := w.client(servers.Superuser)
	const keys, rounds = 5, 4
	for i := range keys * rounds {
		r := kgo.KeyStringRecord(fmt.Sprint("key-", i%keys), fmt.Sprint("value-", i))
		if i == keys*rounds-2 {
			r.Value = nil
		}
		w.send(client, compactedTopic, r)
	}
	must(w.admin.FlushArchive(w.ctx, compactedTopic))(w.t) // which seals the segment
	w.await("compaction", func() bool {
		return len(w.read(servers.Superuser, compactedTopic, []int64{keys * rounds}, kgo.ReadUncommitted())) == keys
	})
	must(w.kafka.AlterTopicConfigs(w.ctx, []kadm.AlterConfig{{Name: "min.compaction.lag.ms", Value: new(century)}}, compactedTopic))(w.t)
	written := w.Topics[compactedTopic]
	written.Records, written.Settings["min.compaction.lag.ms"] = written.Records[keys*(rounds-1):], century
	w.Topics[compactedTopic] = written
}

func (w *writer) writePlain() {
	w.create(plainTopic, 2, map[string]string{"max.message.bytes": "123456"})
	w.produce(w.client(servers.Superuser, kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression())), plainTopic, 0, 10)
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	for i, codec := range codecs { // each by an idempotent producer
		w.produce(w.client(servers.Superuser, kgo.ProducerBatchCompression(codec)), plainTopic, int32(i%2), 20)
	}
	w.Offsets = map[int32]int64{0: 17, 1: 4}
	var offsets kadm.Offsets
	for partition, offset := range w.Offsets {
		offsets.AddOffset(plainTopic, partition, offset, -1)
	}
	check(w.t, w.kafka.CommitAllOffsets(w.ctx, group, offsets))
}

func (w *writer) writeAccess() {
	login := kadm.UpsertSCRAM{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}
	check(w.t, must(w.kafka.AlterUserSCRAMs(w.ctx, nil, []kadm.UpsertSCRAM{login}))(w.t).Error())
	right := kadm.NewACLs().Allow("User:" + user).Topics(plainTopic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead)
	check(w.t, must(w.kafka.CreateACLs(w.ctx, right))(w.t)[0].Err)
	check(w.t, must(w.kafka.AlterClientQuotas(w.ctx, []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new(user)}}, Ops: []kadm.AlterClientQuotaOp{{Key: quotaKey, Value: quotaRate}},
	}}))(w.t)[0].Err)
}

// writeTransactions commits, aborts, leaves one open, and commits behind that.
func (w *writer) writeTransactions() {
	w.create(transactionTopic, 2, nil)
	begin := func(id string, committed bool) *kgo.Client {
		client := w.client(servers.Superuser, kgo.TransactionalID(id), kgo.TransactionTimeout(15*time.Minute))
		check(w.t, client.BeginTransaction())
		from := len(w.Topics[transactionTopic].Records)
		w.produce(client, transactionTopic, 0, 4)
		w.produce(client, transactionTopic, 1, 3)
		for i := range w.Topics[transactionTopic].Records[from:] {
			w.Topics[transactionTopic].Records[from+i].Uncommitted = !committed
		}
		return client
	}
	check(w.t, begin("committed", true).EndTransaction(w.ctx, kgo.TryCommit))
	check(w.t, begin("aborted", false).EndTransaction(w.ctx, kgo.TryAbort))
	begin(openTransaction, false)
	check(w.t, begin("committed-later", true).EndTransaction(w.ctx, kgo.TryCommit))
	client := w.client(servers.Superuser)
	w.produce(client, transactionTopic, 0, 1)
	w.produce(client, transactionTopic, 1, 1)
}

// loseUnsynced does to one segment what a power loss could, so that its records are in the journal alone.
func (w *writer) loseUnsynced() {
	segment := w.segments(journalledTopic, "*.log")[0]
	size := must(os.Stat(segment))(w.t).Size()
	check(w.t, os.Truncate(segment, 0))
	check(w.t, os.Truncate(segment, size))
	found := must(wal.Inspect(vfs.ReadOnly, filepath.Join(w.DataDir, "wal")))(w.t).Findings
	if !slices.ContainsFunc(found, func(f wal.Finding) bool { return f.Kind == wal.Journalled }) {
		w.t.Fatalf("the journals have nothing to replay: %v", found)
	}
}
