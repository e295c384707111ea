package backup

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/penstock-io/penstock/core/cluster"
	"github.com/penstock-io/penstock/core/cluster/restore"
	"github.com/penstock-io/penstock/tools/servers"
)

func (b *broker) register(subject, schema string) (id int) {
	registry, err := sr.NewClient(sr.URLs("http://" + b.HTTPAddr))
	check(b.t, err)
	b.await("the registry", func(cluster.Status) bool {
		id, err = registry.RegisterSchema(b.ctx, subject, sr.Schema{Schema: schema}, -1, -1)
		return err == nil
	})
	return id
}

// restore expects differences as kind:topic, in any order.
func (b *broker) restore(args []string, want ...string) {
	b.t.Helper()
	var report restore.Report
	check(b.t, json.Unmarshal([]byte(b.run(0, `"restored": true`, append([]string{"metadata", "restore", "--yes", "--json"}, args...)...)), &report))
	var got []string
	for _, d := range report.Differences {
		got = append(got, string(d.Kind)+":"+d.Topic)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		b.t.Fatalf("the differences are %v, want %v", got, want)
	}
}

func TestBackupOlderThanTheLogs(t *testing.T) {
	b := start(t, "")
	b.create("orders", 1)
	b.create("doomed", 1)
	b.create("reborn", 1)
	b.write("orders", 1, "before")
	b.write("reborn", 1, "first life")
	savedSchema := b.register("orders-value", `"string"`)
	file := b.backUp()
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the backup is %v, %v", info, err)
	}

	check(t, b.Stop())
	b.restart()
	_, err := b.kafka().DeleteTopics(b.ctx, "doomed", "reborn")
	check(t, err)
	_, err = b.kafka().UpdatePartitions(b.ctx, 2, "orders")
	check(t, err)
	reborn, busy, unnamed := b.create("reborn", 1), b.create("busy", 1), "recovered-"+b.create("late", 1)
	b.write("orders", 2, "after")
	b.write("reborn", 1, "second life")
	lostSchema := b.register("late-value", `"long"`)
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 1, -1)
	check(t, b.kafka().CommitAllOffsets(b.ctx, "readers", offsets))
	open := b.client(kgo.TransactionalID("open"), kgo.TransactionTimeout(15*time.Minute))
	check(t, open.BeginTransaction())
	check(t, open.ProduceSync(b.ctx, &kgo.Record{Topic: "busy", Value: []byte("never committed")}).FirstErr())
	b.write("busy", 1, "behind it")
	b.write("late", 1, "late")
	b.run(1, "never replaced", "metadata", "restore", file, "--yes")
	check(t, b.Stop()) // which waits for the deleted topics' files to go
	b.restart()
	b.lose("meta")
	b.run(1, "stop it first", "metadata", "restore", file, "--yes")
	check(t, b.Kill())

	named := "--name=" + busy + "=busy"
	b.run(1, "has an open transaction", "metadata", "restore", file, "--yes")
	b.run(1, "deleted since: left out", "metadata", "restore", file, named)
	b.run(1, "is the name of the topic", "metadata", "restore", file, named, "--yes", "--name", reborn+"=orders")
	b.run(1, "no topic that the backup lacks", "metadata", "restore", file, named, "--yes", "--name", "unheard=of")
	for i, value := range []string{"restored", "restored again"} {
		b.restore([]string{file, named, "--name", reborn + "=reborn"}, "deleted:doomed", "deleted:reborn", "grown:orders", "created:busy",
			"created:reborn", "created:"+unnamed, "created:"+cluster.OffsetsTopic, "created:"+cluster.TransactionsTopic)
		b.restart()
		b.write("orders", 1, value)
		if id := b.register("new-value", `"int"`); id <= lostSchema || b.register("orders-value", `"string"`) != savedSchema {
			t.Errorf("a new schema has the id %d, after %d and %d", id, savedSchema, lostSchema)
		}
		if i == 0 {
			check(t, b.Stop())
			b.lose("meta")
		}
	}

	b.rising(b.expect("orders", "0:before", "0:after", "0:restored", "0:restored again", "1:after")[:4]...)
	b.expect("reborn", "0:second life")
	_, _, err = b.client(kgo.TransactionalID("open")).ProducerID(b.ctx)
	check(t, err)
	b.expect("busy", "0:behind it")
	b.expect(unnamed, "0:late")
	if topics, err := b.kafka().ListTopics(b.ctx); err != nil || !slices.Equal(topics.Names(), []string{"busy", "orders", "reborn", unnamed}) {
		t.Errorf("the topics are %v, %v", topics.Names(), err)
	}
	if committed, err := b.kafka().FetchOffsets(b.ctx, "readers"); err != nil || committed["orders"][0].At != 1 {
		t.Errorf("the group is at %v, %v", committed, err)
	}
}

func TestLostLogsStayOffline(t *testing.T) {
	b := start(t, "")
	b.create("orders", 1)
	file := b.backUp()
	b.write("orders", 1, "lost")
	check(t, b.Stop())
	b.lose("")

	b.restore([]string{file}, "no_log:orders")
	b.restart()
	b.await("the partition to be offline", func(s cluster.Status) bool { return len(s.Offline) == 1 && s.Offline[0].Topic == "orders" })
}

func TestTheWriteBufferRebuildsLostLogs(t *testing.T) {
	buffer := servers.Valkey(t, servers.ValkeyOptions{})
	b := start(t, fmt.Sprintf("storage.write_buffer: {backend: valkey, endpoints: [%q]}", buffer.Endpoints()[0]))
	b.create("orders", 1)
	file := b.backUp()
	check(t, b.Stop())
	b.restart()
	b.write("orders", 1, "buffered")
	check(t, b.Kill())
	b.lose("")

	b.restore([]string{file}, "no_log:orders")
	b.restart()
	b.write("orders", 1, "restored")
	b.rising(b.expect("orders", "0:buffered", "0:restored")...)
}

func TestRefusals(t *testing.T) {
	b, stranger := start(t, fmt.Sprintf("storage: {mode: shared_fs, durable.root: %q}", t.TempDir())), start(t, "")
	b.await("the start", func(cluster.Status) bool { return true })
	file, foreign := b.backUp(), stranger.backUp()
	b.create("orders", 1)
	b.write("orders", 1, "stored")
	_, err := b.admin().FlushArchive(b.ctx, "orders")
	check(t, err)
	check(t, b.Stop())
	b.run(1, "not a regular file", "metadata", "backup", t.TempDir())
	b.lose("meta")

	b.run(1, "give the broker's --config", "metadata", "backup", file)
	b.run(1, "run penstock restore", "metadata", "restore", file, "--yes")
	b.run(1, "belongs to", "metadata", "restore", foreign, "--yes")
	saved, err := os.ReadFile(file)
	check(t, err)
	for want, data := range map[string][]byte{
		"checksum":       bytes.Replace(saved, []byte(`"sequence":`), []byte(`"sequence":9`), 1),
		"newer":          bytes.Replace(saved, []byte(`"version":1`), []byte(`"version":2`), 1),
		"unexpected end": saved[:len(saved)/2],
	} {
		altered := filepath.Join(t.TempDir(), "altered")
		check(t, os.WriteFile(altered, data, 0o600))
		b.run(1, want, "metadata", "restore", altered, "--yes")
	}
	if _, err := os.Stat(filepath.Join(b.DataDir, "meta")); err == nil {
		t.Error("a refused restore has written something")
	}
}

// The second broker joins after the backup and takes a partition over. Its newest records are nowhere else.
func TestClusterWhosePartitionsHaveMoved(t *testing.T) {
	etcd := servers.Etcd(t)
	shared := fmt.Sprintf("storage: {mode: shared_fs, durable.root: %q}\ncluster: {etcd_endpoints: ['http://%s'], session_timeout_ms: 3000}\n", t.TempDir(), etcd.Addr)
	first := start(t, shared+"node_id: 1")
	first.create("orders", 2)
	first.write("orders", 2, "before")
	file := first.backUp()

	second := start(t, shared+"node_id: 2")
	second.await("a partition to move", func(s cluster.Status) bool {
		return len(s.Brokers) == 2 && s.Brokers[0].Partitions == 1 && s.Brokers[1].Partitions == 1
	})
	late := first.create("late", 2)
	first.write("orders", 2, "after")
	first.write("late", 2, "late")
	newer := second.backUp()
	first.run(1, "never replaced", "metadata", "restore", file, "--yes")

	empty := servers.Etcd(t)
	for _, b := range []*broker{first, second} {
		check(t, b.Kill())
		config, err := os.ReadFile(b.ConfigPath())
		check(t, err)
		check(t, os.WriteFile(b.ConfigPath(), []byte(strings.ReplaceAll(string(config), etcd.Addr, empty.Addr)), 0o600))
	}
	first.run(1, "nothing is known of the logs of the nodes [2]", "metadata", "restore", newer, "--yes")
	survey := filepath.Join(t.TempDir(), "survey")
	second.run(0, "of node 2", "metadata", "survey", survey)
	first.restore([]string{file, "--survey", survey, "--name", late + "=late"}, "created:late")

	second.restart()
	first.restart()
	first.write("orders", 2, "restored")
	records := first.expect("orders", "0:before", "0:after", "0:restored", "1:before", "1:after", "1:restored")
	first.rising(records[1:3]...)
	first.rising(records[4:6]...)
	first.expect("late", "0:late", "1:late")
}
